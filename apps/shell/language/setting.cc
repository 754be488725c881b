#include "apps/shell/language/setting.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <ranges>

#include "apps/shell/language/pattern.h"
#include "libfs/common/result.h"

namespace shell {

OrErrno<int> HeldFiles::open(const std::string& path, int flags) {
    files_.emplace_back(path, TRY(Descriptor::open(path, flags)));
    return files_.back().second.number();
}

void HeldFiles::close(Invocation& shell) {
    for (auto& [path, file] : std::exchange(files_, {})) {
        shell.check(file.close(), path);
    }
}

Setting::~Setting() {
    for (int number = 0; const auto& original : originals_) {
        if (original && original->number() >= 0) {
            dup2(original->number(), number);
        } else if (original) {
            close(number);
        }
        ++number;
    }
    for (const auto& [name, value] : std::views::reverse(old_values_)) {
        static_cast<void>(value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str()));
    }
}

OrErrno<void> Setting::attach(int number, int source) {
    if (auto& original = originals_[static_cast<std::size_t>(number)]; !original) {
        const int copy = fcntl(number, F_DUPFD_CLOEXEC, static_cast<int>(originals_.size()));
        if (copy < 0 && errno != EBADF) {
            return std::unexpected(errno);
        }
        original.emplace(copy);
    }
    return checked(dup2(source, number));
}

OrErrno<void> Setting::redirect(const Redirection& redirection, HeldFiles& files) {
    using enum Redirection::Kind;
    if (redirection.kind == duplicate) {
        return attach(redirection.descriptor, redirection.target[0] - '0');
    }
    const int writing = O_WRONLY | O_CREAT | (redirection.kind == append ? O_APPEND : O_TRUNC);
    const int file =
        TRY(files.open(redirection.target, redirection.kind == read ? O_RDONLY : writing));
    return attach(redirection.descriptor, file);
}

bool Setting::apply(const SimpleCommand& command, HeldFiles& files, Invocation& shell) {
    for (const Redirection& redirection : command.redirections) {
        if (!shell.check(redirect(redirection, files), redirection.target)) {
            return false;
        }
    }
    for (const std::string& assignment : command.assignments) {
        if (command.words.empty()) {
            return shell.fail(assignment + ": a variable is set by export, or for one command");
        }
        const std::string name = assignment.substr(0, assignment.find('='));
        const char* old = std::getenv(name.c_str());
        old_values_.emplace_back(name,
                                 old != nullptr ? std::optional<std::string>(old) : std::nullopt);
        if (!shell.check(checked(setenv(name.c_str(), &assignment[name.size() + 1], 1)), name)) {
            return false;
        }
    }
    return true;
}

Words expand_words(const std::vector<Word>& words, Invocation& shell) {
    Words expanded;
    for (const Word& word : words) {
        const auto [paths, damaged] =
            has_wildcard(word.pattern) ? expand(word.pattern) : Expansion{};
        if (damaged) {
            shell.fail(word.text, EIO);
        }
        if (paths.empty()) {
            expanded.push_back(word.text);
        }
        expanded.insert(expanded.end(), paths.begin(), paths.end());
    }
    return expanded;
}

} // namespace shell
