#include "host/proxy/system/journal.h"

#include <syslog.h>

#include <cstdio>

namespace proxy {
namespace {

// A server that says much, as `audit` can, must not crowd out one that says little.
constexpr unsigned news_per_server = 8;
constexpr std::size_t most_servers = 16;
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

void Journal::report(std::string_view problem) {
    if (const auto [line, is_new] = reported_.insert("baklava: " + printable(problem)); is_new) {
        emit(LOG_WARNING, *line);
        news_ += *line + '\n';
    }
}

void Journal::relay(std::string_view line) {
    const std::string text = printable(line);
    emit(LOG_WARNING, text);
    const std::string server = text.substr(0, text.find(':'));
    if ((told_.size() < most_servers || told_.contains(server)) &&
        told_[server] < news_per_server) {
        ++told_[server];
        news_ += text + '\n';
    } else {
        ++left_out_;
    }
}

void Journal::report_end(std::string_view reason) {
    lines_this_minute_ = 0;
    report(reason);
}

void Journal::add_detail(std::string_view line) {
    emit(LOG_WARNING, printable(line));
}

void Journal::inform(std::string_view line) {
    emit(LOG_INFO, printable(line));
}

void Journal::name_loss(std::string_view problem) {
    show_progress("");
    std::fprintf(stderr, "baklava: %s\n", printable(problem).c_str());
}

void Journal::show_progress(std::string_view text) {
    if (shows_progress_ || (!text.empty() && isatty(STDERR_FILENO) != 0)) {
        std::fprintf(stderr, "\r%.*s\033[K", int(text.size()), text.data());
        shows_progress_ = !text.empty();
    }
}

std::string Journal::take_news() {
    if (left_out_ != 0) {
        news_ += "baklava: lines that are left out here: " + std::to_string(left_out_) + '\n';
    }
    told_.clear();
    left_out_ = 0;
    return std::exchange(news_, {});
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
        show_progress("");
        std::fprintf(stderr, "%s\n", text);
    } else {
        syslog(priority, "%s%s", syslog_prefix_.c_str(), text);
    }
}

} // namespace proxy
