#include "libfs/server/dispatch/server_handler.h"

#include <protocol/lifecycle.h>
#include <task/task.h>

#include <array>
#include <cstdlib>
#include <utility>

#include "libfs/common/path.h"

namespace fs {
namespace {

protocol::Lifecycle::Client lifecycle() {
    return {{task::own_startup().root_thread}};
}

Result<void> authorize_root(l4::ThreadId caller) {
    return task::is_root(caller) ? Result<void>() : fail(Error::access_denied);
}

Result<void> authorize_operator(l4::ThreadId caller) {
    return lifecycle().vouch_operator(task::id_of(caller.raw).raw);
}

[[noreturn]] void fail_to_start(Error error, std::size_t on) {
    static_cast<void>(lifecycle().failed(std::to_underlying(error), on));
    std::abort();
}

// `path` of `root`, with as many rights as it can have. It leaves those in `grant`.
Result<Opened> open_for_connection(Object& root, std::string_view path, Grant& grant) {
    if (!is_plain_path(path)) {
        return fail(Error::invalid_argument);
    }
    grant.directory = TRY(root.lookup(path)).attributes.kind == protocol::kind_directory;
    grant.mounted = !grant.directory;
    const std::uint64_t flags = grant.mounted ? protocol::open_mounted : 0;
    auto opened = root.open(path, grant.directory ? read_rights : all_rights, flags);
    if (!opened && (opened.error() == Error::read_only || opened.error() == Error::access_denied)) {
        grant.rights = read_rights;
        return root.open(path, read_rights, flags);
    }
    return opened;
}

} // namespace

void Service::renew_rights(bool restricts) {
    exports_->renew_rights(restricts ? this : nullptr);
}

void ServerHandler::start() {
    service_.exports_ = &exports_;
    std::vector<Handle> below;
    for (std::size_t on = 0; on < task::dependency_count(); ++on) {
        auto handle = Handle::connect(on, task::Principal::own);
        if (!handle) {
            fail_to_start(handle.error(), on);
        }
        below.push_back(*std::move(handle));
    }
    if (const auto started = service_.start(std::move(below)); !started) {
        fail_to_start(started.error(), protocol::no_dependency);
    }
    static_cast<void>(lifecycle().started(service_.per_app() ? 1 : 0));
}

Result<FileId> ServerHandler::connect(l4::ThreadId caller, Word holder, Word on, Word principal) {
    if (holder != task::id_of(caller.raw).raw) {
        TRY(authorize_root(caller));
    }
    if (stopped_) {
        return fail(Error::input_output);
    }
    exports_.catch_up();
    std::array<char, 256> label_text;
    std::array<char, 4096> path_text;
    const auto [resolved, account, label, path] =
        TRY(lifecycle().vouch(holder, on, principal, label_text, path_text));
    std::vector<Handle> below;
    while (service_.per_app() && below.size() < task::dependency_count()) {
        below.push_back(TRY(Handle::connect(below.size(), task::Principal{resolved})));
    }
    Grant grant{{holder}, all_rights, TRY(service_.connect(label, std::move(below))), nullptr};
    grant.account = account;
    if (path.empty()) {
        grant.directory = TRY(grant.object->attributes()).kind == protocol::kind_directory;
    } else {
        Opened opened = TRY(open_for_connection(*grant.object, path, grant));
        if (opened.handed_over != nullptr) {
            return opened.handed_over->hand_over({holder});
        }
        grant.object = std::move(opened.object);
    }
    return exported(TRY(exports_.connect(label, std::move(grant))));
}

void ServerHandler::task_ended(l4::ThreadId caller, Word task) {
    if (authorize_root(caller)) {
        exports_.task_ended({task});
        rings_.close_rings({task});
        transfers_.close_window({task});
    }
}

Result<void> ServerHandler::stop(l4::ThreadId caller) {
    TRY(authorize_root(caller));
    stopped_ = true;
    const auto closed = exports_.revoke_all();
    TRY(service_.stop());
    return closed;
}

void ServerHandler::wake(l4::ThreadId caller) {
    if (service_.alarm_.acknowledge(caller) && !stopped_) {
        exports_.catch_up();
        service_.wake();
    }
}

Result<protocol::Statistics> ServerHandler::statistics(l4::ThreadId caller) {
    TRY(authorize_operator(caller));
    exports_.catch_up();
    return exports_.statistics_with_memory();
}

Result<protocol::Inspect::CapabilitiesReply> ServerHandler::capabilities(l4::ThreadId caller,
                                                                         Word position) {
    TRY(authorize_operator(caller));
    exports_.catch_up();
    records_.clear();
    const CapabilityTable& table = exports_.table();
    for (; position < table.slots() && records_.size() < protocol::max_records; ++position) {
        const Capability* capability = table.slot(position);
        if (capability == nullptr || capability->object == nullptr) {
            continue;
        }
        protocol::CapabilityRecord& record = records_.emplace_back();
        record.id = capability->id();
        record.holder = capability->holder.raw;
        record.rights = capability->rights;
        if (const Capability* parent = capability->held_ancestor()) {
            record.parent = parent->id();
        }
        if (const auto& extents = capability->extents) {
            record.extents = extents->size();
            record.bytes = extents->end() - extents->start();
        }
        exports_.name(capability->label()).copy(record.label, sizeof record.label - 1);
    }
    return protocol::Inspect::CapabilitiesReply{position, records_};
}

Result<std::string_view> ServerHandler::path_of(l4::ThreadId caller, CapabilityId id) {
    TRY(authorize_operator(caller));
    exports_.catch_up();
    const Capability* capability = exports_.table().find(id);
    if (capability == nullptr || capability->object == nullptr) {
        return fail(Error::not_found);
    }
    const std::shared_ptr<Object> object = capability->object;
    path_ = TRY(object->path_to_show());
    return path_.size() < protocol::max_path ? Result<std::string_view>(path_)
                                             : fail(Error::not_found);
}

Result<void> ServerHandler::reset_statistics(l4::ThreadId caller) {
    TRY(authorize_operator(caller));
    exports_.catch_up();
    exports_.statistics() = {};
    return {};
}

} // namespace fs
