// Takes a crash's backtrace from the guest's log, and has another program add names and lines.
#pragma once

#include <string>
#include <vector>

#include "host/proxy/system/journal.h"

namespace proxy {

class Backtraces {
public:
    Backtraces(Journal& journal, std::vector<std::string> explainer)
        : journal_(journal), explainer_(std::move(explainer)) {}

    // False if the line is no part of a backtrace.
    bool take(const std::string& line);

private:
    // Empty if the explainer fails.
    std::string explain(const std::string& text);

    Journal& journal_;
    std::vector<std::string> explainer_;
    std::string text_;
    // Requests wait for the explainer, so a guest can't have it run for longer than this in all.
    Clock::duration time_left_ = std::chrono::seconds(10);
};

} // namespace proxy
