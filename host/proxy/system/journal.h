// Messages for the user: on stderr, or in syslog once the proxy is in the background.
//
// The guest has a hand in most of them, so none may steer a terminal or fill a log.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "host/proxy/system/system.h"

namespace proxy {

// Each control character becomes '?'.
[[nodiscard]] std::string printable(std::string_view text);

class Journal {
public:
    void use_syslog(std::string_view directory);

    // One line each. The proxy names each problem once.
    void report(std::string_view problem);
    void relay(std::string_view line);        // the stack's
    void report_end(std::string_view reason); // of the guest, which no flood of its own hides
    void add_detail(std::string_view line);   // to a line of the stack's; it is no news
    void inform(std::string_view line);
    void name_loss(std::string_view problem); // of a file, which no limit may hide

    // On a terminal it stands below all lines, until the next one or an empty one.
    void show_progress(std::string_view text);

    // What `unmount` is to pass on, a line each: all since the last such question, within limits.
    [[nodiscard]] std::string take_news();
    [[nodiscard]] bool has_news_of_stack() const { return !told_.empty(); }

private:
    void emit(int priority, const std::string& line);

    std::string syslog_prefix_;
    std::set<std::string> reported_;
    std::map<std::string, unsigned> told_; // how many lines each server has had relayed
    std::string news_;
    std::uint64_t left_out_ = 0;
    Clock::time_point minute_began_;
    unsigned lines_this_minute_ = 0;
    bool shows_progress_ = false;
};

} // namespace proxy
