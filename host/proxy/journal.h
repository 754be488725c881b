// Messages for the user: on stderr, or in syslog once the proxy is in the background.
//
// The guest has a hand in most of them, so none may steer a terminal or fill a log.
#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "host/proxy/system.h"

namespace proxy {

// Each control character becomes '?'.
[[nodiscard]] std::string printable(std::string_view text);

class Journal {
public:
    void use_syslog(std::string_view directory);

    // One line each.
    void report(std::string_view problem) { relay("baklava: " + std::string(problem)); }
    void relay(std::string_view problem);
    void report_end(std::string_view reason); // of the guest, which no flood of its own hides
    void inform(std::string_view line);

    // The last few problems, a line each.
    [[nodiscard]] std::string recent() const;

private:
    void emit(int priority, const std::string& line);

    std::string syslog_prefix_;
    std::deque<std::string> recent_;
    Clock::time_point minute_began_;
    unsigned lines_this_minute_ = 0;
};

} // namespace proxy
