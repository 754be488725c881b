#include "libfs/driver/service.h"

#include <protocol/lifecycle.h>
#include <task/heap.h>
#include <task/restart.h>
#include <task/task.h>

#include <array>

namespace driver {
namespace {

protocol::Lifecycle::Client lifecycle() {
    return {{task::own_startup().root_thread}};
}

fs::Result<void> authorize_operator(l4::ThreadId caller) {
    return lifecycle().vouch_operator(task::id_of(caller.raw).raw);
}

} // namespace

void Service::announce_start() {
    static_cast<void>(lifecycle().started(0));
}

fs::Result<fs::FileId> Service::connect(l4::ThreadId caller, l4::Word holder, l4::Word on,
                                        l4::Word principal) {
    if (holder != task::id_of(caller.raw).raw) {
        return fs::fail(fs::Error::access_denied);
    }
    std::array<char, 256> label;
    std::array<char, 4096> path;
    const auto vouched = TRY(lifecycle().vouch(holder, on, principal, label, path));
    clients_[{holder}] = vouched.path;
    return fs::FileId{task::main_thread().raw, 0};
}

void Service::task_ended(l4::ThreadId caller, l4::Word task) {
    if (task::is_root(caller) && clients_.erase({task}) != 0) {
        forget({task});
    }
}

fs::Result<void> Service::stop(l4::ThreadId caller) {
    if (!task::is_root(caller)) {
        return fs::fail(fs::Error::access_denied);
    }
    is_stopped_ = true;
    shut_down();
    return {};
}

fs::Result<std::string_view> Service::admit(l4::ThreadId caller) {
    task::note_progress();
    ++requests_;
    const auto client = clients_.find(task::id_of(caller.raw));
    if (client == clients_.end() || is_stopped_) {
        return fs::fail(fs::Error::access_denied);
    }
    return client->second;
}

fs::Result<protocol::Statistics> Service::statistics(l4::ThreadId caller) const {
    TRY(authorize_operator(caller));
    protocol::Statistics counts{};
    counts.requests = requests_;
    counts.heap_bytes = task::heap_bytes_in_use();
    return counts;
}

fs::Result<void> Service::reset_statistics(l4::ThreadId caller) {
    TRY(authorize_operator(caller));
    requests_ = 0;
    return {};
}

fs::Result<protocol::Inspect::CapabilitiesReply> Service::capabilities(l4::ThreadId caller,
                                                                       l4::Word position) {
    TRY(authorize_operator(caller));
    return protocol::Inspect::CapabilitiesReply{position, {}};
}

fs::Result<std::string_view> Service::path_of(l4::ThreadId caller, l4::Word /*capability*/) {
    TRY(authorize_operator(caller));
    return fs::fail(fs::Error::not_found);
}

} // namespace driver
