// Commands that run as children of the shell, side by side. A built-in one runs in a copy of the
// shell, which is given its words as they were typed.
#pragma once

#include <sys/types.h>

#include "apps/shell/language/setting.h"

namespace shell {

inline constexpr int not_runnable_status = 126;
inline constexpr int not_found_status = 127;

// As sh's -c, for a script that this shell has made.
inline constexpr const char* copy_option = "--copy";

class Job {
public:
    // One in the background reads /dev/null, and Ctrl-C doesn't reach it.
    enum class Place : std::uint8_t { foreground, background };

    explicit Job(Place place) : place_(place) {}

    void start_pipeline(const std::vector<SimpleCommand>& commands);
    // `app` is one of the stack file, or empty for the shell's own.
    void start_command(const Words& words, const std::string& app = "");

    // False if an interruption came first, which only a job in the background lets it.
    bool wait();
    [[nodiscard]] bool has_ended();

    // That of the last stage that failed. A stage that only lost its reader has not failed, and nor
    // has one whose status is an answer, such as grep's "no match", unless it is the last.
    [[nodiscard]] int status() const;

    [[nodiscard]] OrErrno<void> signal(int number) const;
    [[nodiscard]] pid_t group() const { return group_; }

private:
    struct Stage {
        std::string name;
        pid_t process = 0; // until it is reaped
        int status = 0;
        bool may_answer = false;
        bool lost_something = false; // in the shell's hands: a redirection, or a pattern's matches
        HeldFiles files;
    };

    void start_stage(const SimpleCommand& command, const Descriptor& input,
                     const Descriptor& output);
    void launch(Stage& stage, const Words& words, const std::string& app);
    void spawn(Stage& stage, const char* path, const Words& arguments, const std::string& app);
    bool reap(Stage& stage, int options) const;

    Place place_;
    pid_t group_ = 0;
    std::vector<Stage> stages_;
};

} // namespace shell
