#include "host/proxy/journal.h"

#include <syslog.h>

#include <cstdio>

namespace proxy {
namespace {

constexpr std::size_t kept_problems = 10;
constexpr unsigned lines_per_minute = 300;

} // namespace

std::string printable(std::string_view text) {
    std::string result;
    for (const unsigned char byte : text) {
        const bool is_c1 = byte >= 0x80 && byte < 0xA0 && result.ends_with('\xC2');
        if (is_c1) {
            result.pop_back();
        }
        result += is_c1 || byte < ' ' || byte == 0x7F ? '?' : char(byte);
    }
    return result;
}

void Journal::use_syslog(std::string_view directory) {
    openlog("baklava", LOG_PID, LOG_USER);
    syslog_prefix_ = printable(directory) + ": ";
}

void Journal::relay(std::string_view problem) {
    recent_.push_back(printable(problem));
    emit(LOG_WARNING, recent_.back());
    if (recent_.size() > kept_problems) {
        recent_.pop_front();
    }
}

void Journal::report_end(std::string_view reason) {
    lines_this_minute_ = 0;
    report(reason);
}

void Journal::inform(std::string_view line) {
    emit(LOG_INFO, printable(line));
}

std::string Journal::recent() const {
    std::string text;
    for (const std::string& line : recent_) {
        text += line + '\n';
    }
    return text;
}

void Journal::emit(int priority, const std::string& line) {
    if (const auto now = Clock::now(); now - minute_began_ >= std::chrono::minutes(1)) {
        minute_began_ = now;
        lines_this_minute_ = 0;
    }
    if (lines_this_minute_ > lines_per_minute) {
        return;
    }
    const char* text = lines_this_minute_++ < lines_per_minute
                           ? line.c_str()
                           : "baklava: too many messages; the rest of this minute's are dropped";
    if (syslog_prefix_.empty()) {
        std::fprintf(stderr, "%s\n", text);
    } else {
        syslog(priority, "%s%s", syslog_prefix_.c_str(), text);
    }
}

} // namespace proxy
