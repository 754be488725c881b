// What the root task has to say or do about devices. It waits here for the supervisor, since the
// service thread can't print, and can't end a task in the middle of that task's call.
#pragma once

#include <task/id.h>

#include <string>
#include <vector>

#include "servers/root/supervision/output.h"

namespace root::devices {

struct News {
    std::string text;
    bool is_only_logged;
    task::Id culprit{}; // a driver that is to end as crashed
};

inline std::vector<News> news;

inline void log(const Line& line) {
    news.push_back({std::string{line.message()}, true});
}

inline void report(const Line& line, task::Id culprit = {}) {
    news.push_back({std::string{line.message()}, false, culprit});
}

} // namespace root::devices
