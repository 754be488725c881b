#include "libfs/server/server_handler.h"

#include <task/task.h>

#include "libfs/common/path.h"

namespace fs {
namespace {

constexpr Rights right_inspect = 16;

Result<void> authorize_root(l4::ThreadId caller) {
    return task::is_root(caller) ? Result<void>() : fail(Error::access_denied);
}

std::vector<Handle> handles(std::span<const FileId> ids) {
    return {ids.begin(), ids.end()};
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

Result<l4::Word> ServerHandler::start(l4::ThreadId caller, std::span<const FileId> below) {
    TRY(authorize_root(caller));
    TRY(service_.start(handles(below)));
    return service_.per_app() ? 1 : 0;
}

Result<FileId> ServerHandler::connect(l4::ThreadId caller, Word task, std::string_view label,
                                      std::span<const FileId> below, std::string_view path) {
    TRY(authorize_root(caller));
    Grant grant{{task}, all_rights, TRY(service_.connect(label, handles(below))), nullptr};
    if (path.empty()) {
        grant.directory = TRY(grant.object->attributes()).kind == protocol::kind_directory;
    } else {
        Opened opened = TRY(open_for_connection(*grant.object, path, grant));
        if (opened.handed_over != nullptr) {
            return opened.handed_over->hand_over({task});
        }
        grant.object = std::move(opened.object);
    }
    return exported(TRY(exports_.connect(label, std::move(grant))));
}

Result<CapabilityId> ServerHandler::connect_inspector(l4::ThreadId caller, Word task) {
    TRY(authorize_root(caller));
    return exports_.connect({}, {{task}, right_inspect, nullptr, nullptr});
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
        service_.wake();
    }
}

Result<void> ServerHandler::authorize_inspector(l4::ThreadId caller, CapabilityId id) {
    const Capability* capability = exports_.table().find(task::id_of(caller.raw), id);
    if (capability == nullptr) {
        return fail(Error::bad_capability);
    }
    return includes(capability->rights, right_inspect) ? Result<void>()
                                                       : fail(Error::access_denied);
}

Result<protocol::Statistics> ServerHandler::statistics(l4::ThreadId caller, CapabilityId id) {
    TRY(authorize_inspector(caller, id));
    return exports_.statistics_with_memory();
}

Result<protocol::Inspect::CapabilitiesReply>
ServerHandler::capabilities(l4::ThreadId caller, CapabilityId id, Word position) {
    TRY(authorize_inspector(caller, id));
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

} // namespace fs
