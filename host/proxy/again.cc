#include "host/proxy/again.h"

#include <fcntl.h>

namespace proxy {

Again::Again(Descriptor file, Descriptor lock, std::vector<std::string> command)
    : file_(std::move(file)), lock_(std::move(lock)), first_size_(lseek(file_.get(), 0, SEEK_END)),
      command_(std::move(command)) {}

void Again::keep(std::string_view log) const {
    if (file_.is_open()) {
        must(write(file_.get(), log.data(), log.size()), "keeping the boot's log");
    }
}

void Again::start_if_kept() const {
    if (!file_.is_open() || lseek(file_.get(), 0, SEEK_END) == first_size_) {
        return;
    }
    std::vector<char*> words(command_.size() + 1);
    for (std::size_t index = 0; index < command_.size(); ++index) {
        words[index] = const_cast<char*>(command_[index].c_str());
    }
    must(fcntl(file_.get(), F_SETFD, 0), "fcntl");
    if (lock_.is_open()) {
        must(fcntl(lock_.get(), F_SETFD, 0), "fcntl");
    }
    must(execv(words[0], words.data()), "starting the next boot");
}

} // namespace proxy
