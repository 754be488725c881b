#include "apps/cuts/workload.h"

#include <baklava.h>
#include <dirent.h>
#include <fcntl.h>
#include <l4/ipc.h>
#include <sys/stat.h>
#include <task/memory.h>
#include <task/restart.h>
#include <task/stack.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

namespace cuts {
namespace {

constexpr const char* untold_loss =
    ". No server that died had said that it held unsynced changes, as one that keeps writes in its "
    "memory must, with task::set_unsynced";

std::span<char> allocate(std::size_t size) {
    return {reinterpret_cast<char*>(task::allocate(size).value().data()), size};
}

std::uint64_t count_losses() {
    const auto location = task::locate(0);
    if (!location) {
        fail("a server did not start again");
    }
    if (location->crashes != 0) {
        fail("a server crashed or hung");
    }
    return location->losses;
}

void require(bool holds, const std::string& what) {
    if (!holds) {
        fail(what + " failed: " + std::strerror(errno));
    }
}

std::uint32_t adler32(std::string_view bytes) {
    constexpr std::uint32_t modulus = 65521;
    std::uint32_t low = 1;
    std::uint32_t high = 0;
    for (const char byte : bytes) {
        low = (low + static_cast<unsigned char>(byte)) % modulus;
        high = (high + low) % modulus;
    }
    return high << 16 | low;
}

Contents contents_of(const FilePointer& file) {
    return file ? Contents(file->bytes()) : std::nullopt;
}

} // namespace

Workload::Workload(Random random, Directories directories, std::function<bool()> has_power)
    : random_(random), directories_(std::move(directories)), has_power_(std::move(has_power)),
      noise_(allocate(4 * max_transfer)), buffer_(allocate(4 * max_transfer)),
      ring_(baklava_ring_open()) {
    require(ring_ != nullptr, "opening a ring");
    std::ranges::generate(noise_, [this] { return char(1 + random_.below(255)); });
    for (std::size_t volume = 0; volume < directories_.size(); ++volume) {
        for (const std::string_view name : {"a", "b.txt", "a long name that takes several slots",
                                            "deep/c", "deep/Déjà vu", "deep/folder"}) {
            Name& added = names_.emplace_back();
            added.path = directories_[volume] + "/" + std::string(name);
            added.volume = volume;
            added.for_directory = name.ends_with("folder");
        }
    }
}

void Workload::step() {
    lengthened_ = appended_to_ = nullptr;
    doing_.clear();
    for (Descriptor& descriptor : descriptors_) {
        descriptor.was_changed = descriptor.changed;
    }
    ++steps_;
    take_step();
    in_use_ = nullptr;
    // Another of its descriptors may still work, and show it without the change that failed.
    for (Descriptor& descriptor : descriptors_) {
        if (abandoned_ && descriptor.file == abandoned_) {
            close_file(descriptor);
        }
    }
    if (count_losses() != losses_) {
        recover();
    } else if (!surprise_.empty()) {
        fail(surprise_ + (has_power_ ? "" : untold_loss));
    }
}

void Workload::close_all() {
    lengthened_ = appended_to_ = nullptr;
    for (Descriptor& descriptor : descriptors_) {
        close_file(descriptor);
    }
    if (!surprise_.empty()) {
        fail(surprise_);
    }
}

void Workload::finish() {
    recover();
    for (const Name& name : names_) {
        if (name.file && !name.for_directory) {
            std::printf("file %08x %s\n", unsigned{adler32(name.file->bytes())}, name.path.c_str());
        }
    }
    std::printf("done %lu %lu %lu\n", steps_, recoveries_ - 1, real_losses_);
}

std::string Workload::last_step() const {
    return "step " + std::to_string(steps_) + (doing_.empty() ? "" : " (" + doing_ + ")");
}

std::string Workload::path_in_use() const {
    if (in_use_ == nullptr || !in_use_->file) {
        return "";
    }
    const auto name = std::ranges::find(names_, in_use_->file, &Name::file);
    return name != names_.end() ? " of " + name->path : " of a removed file";
}

bool Workload::check(const char* call, long result, long expected, Descriptor* through) {
    const int error = result < 0 ? errno : 0;
    if (doing_.empty()) {
        doing_ = call + path_in_use();
    }
    if (result == expected) {
        return true;
    }
    if (error == ENOSPC) {
        leave_untested("the volume became full; give the stack a larger one");
    }
    told_ |= error == EIO;
    if (through != nullptr) {
        through->told |= error == EIO || error == ESTALE;
    }
    if (is_stale_orphan()) {
        abandoned_ = in_use_->file;
        return false;
    }
    note_surprise(call + path_in_use() +
                  (error != 0 ? std::string(" failed: ") + std::strerror(error)
                              : " gave " + std::to_string(result) + ", where " +
                                    std::to_string(expected) + " was due"));
    return false;
}

// A file without a name can't be opened again, so it ends with any server that it was open through.
bool Workload::is_stale_orphan() const {
    const int error = errno;
    struct stat status{};
    const bool stale = in_use_ != nullptr && in_use_->file &&
                       std::ranges::count(names_, in_use_->file, &Name::file) == 0 &&
                       fstat(in_use_->number, &status) != 0 && errno == ESTALE;
    errno = error;
    return stale;
}

void Workload::note_surprise(const std::string& what) {
    if (surprise_.empty()) {
        surprise_ = "in step " + std::to_string(steps_) + ", with the transfer mode `" +
                    baklava_transfer() + "`, " + what;
    }
}

// Any of write, fsync and close must tell of a loss. The write changes nothing that the model has.
void Workload::probe(Descriptor& descriptor) {
    const File& file = *descriptor.file;
    if (random_.one_in(3) && !descriptor.appends && file.least_size() != 0 && !file.moved) {
        check("pwrite", pwrite(descriptor.number, file.bytes().data(), 1, 0), 1, &descriptor);
    } else if (random_.one_in(2)) {
        check("fsync", fsync(descriptor.number), 0, &descriptor);
    } else {
        check("close", close(std::exchange(descriptor.number, -1)), 0, &descriptor);
    }
}

void Workload::recover() {
    ++recoveries_;
    const bool is_loss_counted = count_losses() != losses_;
    in_use_ = nullptr;
    if (lengthened_) {
        lengthened_->allow_gap();
    }
    if (appended_to_) {
        appended_to_->allow_earlier_append();
    }
    std::vector<FilePointer> vouched_for;
    for (Descriptor& descriptor : descriptors_) {
        if (descriptor.was_changed && descriptor.changed && !descriptor.told) {
            const std::uint64_t before = count_losses();
            probe(descriptor);
            if (!descriptor.told && before == count_losses()) {
                vouched_for.push_back(descriptor.file);
            }
        }
        close_file(descriptor);
    }
    const std::uint64_t at_probes = count_losses();
    // A loss is told once, so a sync may fail again only after another.
    losses_ = at_probes;
    for (bool excused = true; !check("sync", baklava_sync(), 0);) {
        const std::uint64_t before = std::exchange(losses_, count_losses());
        require(errno == EIO && (losses_ != before || std::exchange(excused, false)),
                "sync, again and again,");
        excused |= losses_ != before;
    }
    if (count_losses() != at_probes) {
        vouched_for.clear();
    }

    const std::vector<Contents> found = read_everything();
    const std::string lost = differences(found);
    if (const std::string broken = broken_promise(names_, found); !broken.empty()) {
        fail(broken);
    }
    if (!lost.empty() && !told_ && !has_power_) {
        fail("no call gave EIO, yet " + lost + (is_loss_counted ? "" : untold_loss));
    }
    real_losses_ += lost.empty() ? 0 : 1;
    for (std::size_t index = 0; index < names_.size(); ++index) {
        Name& name = names_[index];
        if (found[index] != contents_of(name.file)) {
            if (std::ranges::count(vouched_for, name.file) != 0 && !name.file->moved) {
                fail("the descriptor of " + name.path + " gave no error, yet " + lost);
            }
        }
        name.file = found[index] ? std::make_shared<File>(*found[index]) : nullptr;
        name.note_synced(steps_);
    }
    surprise_.clear();
    told_ = false;
}

// Nothing of this task's is unsynced, so no kill may make any of these calls fail.
std::vector<Contents> Workload::read_everything() {
    baklava_set_transfer("auto");
    for (const std::string& top : directories_) {
        if (const std::string path = top + "/deep";
            access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
            fail("the directory " + path + " is gone, which was synced before step 1");
        }
    }
    std::vector<Contents> found;
    for (const Name& name : names_) {
        const int number = open(name.path.c_str(), O_RDONLY);
        if (number < 0) {
            require(errno == ENOENT, "opening " + name.path);
            found.emplace_back();
            continue;
        }
        const long count = name.for_directory ? 0 : ::read(number, buffer_.data(), buffer_.size());
        require(count >= 0 && close(number) == 0, "reading " + name.path);
        found.emplace_back(std::string(buffer_.data(), count));
    }
    check_listings(found);
    return found;
}

void Workload::check_listings(const std::vector<Contents>& found) const {
    std::vector<std::string> listed;
    for (const std::string& top : directories_) {
        for (const std::string& path : {top, top + "/deep"}) {
            DIR* directory = opendir(path.c_str());
            require(directory != nullptr, "opening " + path);
            errno = 0;
            while (const dirent* entry = readdir(directory)) {
                if (entry->d_name[0] != '.' && std::strcmp(entry->d_name, "deep") != 0) {
                    listed.push_back(path + "/" + entry->d_name);
                }
            }
            require(errno == 0 && closedir(directory) == 0, "listing " + path);
        }
    }
    for (std::size_t index = 0; index < names_.size(); ++index) {
        if (std::erase(listed, names_[index].path) != (found[index] ? 1U : 0U)) {
            fail("the listing is wrong about " + names_[index].path);
        }
    }
    if (!listed.empty()) {
        fail("the listing has " + listed.front() + ", which nobody made");
    }
}

std::string Workload::differences(const std::vector<Contents>& found) const {
    const auto size_of = [](const Contents& contents) {
        return contents ? std::to_string(contents->size()) + " bytes" : "no file";
    };
    std::string text;
    for (std::size_t index = 0; index < names_.size(); ++index) {
        const Contents wanted = contents_of(names_[index].file);
        const Contents& actual = found[index];
        if (actual == wanted) {
            continue;
        }
        text += (text.empty() ? "" : "; ") + names_[index].path + " has " + size_of(actual) +
                " in place of " + size_of(wanted);
        if (actual && wanted) {
            const auto at = std::ranges::mismatch(*actual, *wanted).in1 - actual->begin();
            text += ", and differs from byte " + std::to_string(at);
        }
    }
    return text;
}

} // namespace cuts
