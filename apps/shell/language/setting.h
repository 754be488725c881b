// What surrounds one command: its descriptors and its environment. The shell changes its own for as
// long as it takes to run a built-in command, or to start a child, which inherits them.
#pragma once

#include <array>

#include "apps/shell/invocation.h"
#include "apps/shell/language/parser.h"

namespace shell {

// Files that a command was redirected to, by path. Closing one may be the first that anyone hears
// of a lost write, so the shell holds each until the command has ended.
class HeldFiles {
public:
    OrErrno<int> open(const std::string& path, int flags);
    void close(Invocation& shell);

private:
    std::vector<std::pair<std::string, Descriptor>> files_;
};

class Setting {
public:
    Setting() = default;
    Setting(const Setting&) = delete;
    Setting& operator=(const Setting&) = delete;
    ~Setting();

    // Makes the standard descriptor `number` a copy of `source`.
    [[nodiscard]] OrErrno<void> attach(int number, int source);

    // False after the first failure, which it reports.
    [[nodiscard]] bool apply(const SimpleCommand& command, HeldFiles& files, Invocation& shell);

private:
    OrErrno<void> redirect(const Redirection& redirection, HeldFiles& files);

    std::array<std::optional<Descriptor>, 3> originals_; // one that was closed has the number -1
    std::vector<std::pair<std::string, std::optional<std::string>>> old_values_;
};

// The command still gets what was found on a damaged volume, but `shell` fails.
Words expand_words(const std::vector<Word>& words, Invocation& shell);

} // namespace shell
