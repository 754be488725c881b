#include "servers/view/media.h"

#include <protocol/media.h>

#include <array>

namespace view::media {
namespace {

protocol::Media::Client root() {
    return {{task::own_startup().root_thread}};
}

} // namespace

std::uint64_t edition() {
    return root().edition().value_or(0);
}

std::vector<Volume> volumes() {
    std::vector<Volume> all;
    std::array<char, protocol::max_task_name + 1> point;
    std::array<char, protocol::max_task_name + 1> server;
    while (const auto each = root().shown(all.size(), point, server)) {
        all.push_back({std::string(each->point), each->shown.on, each->shown.read_only != 0});
    }
    return all;
}

} // namespace view::media
