#include "libfs/server/dispatch/capability_handler.h"

#include <task/restart.h>

namespace fs {
namespace {

bool is_from_server(l4::ThreadId caller) {
    return task::is_server(task::id_of(caller.raw));
}

// A grant of what `parent` reaches, at the cost of `account` if the caller may choose that.
Grant child_grant(l4::ThreadId caller, const Capability& parent, task::Id holder, Rights rights,
                  Account account) {
    return {.holder = holder,
            .rights = rights,
            .object = parent.object,
            .extents = parent.extents,
            .directory = parent.directory,
            .path_bytes = parent.directory ? parent.path_bytes : 0,
            .account = account < Accounts::count && is_from_server(caller) ? account : 0};
}

} // namespace

Result<void> CapabilityHandler::close(l4::ThreadId caller, CapabilityId id) {
    return exports_.close(*TRY(exports_.authorize(caller, id, 0)));
}

Result<CapabilityId> CapabilityHandler::delegate(l4::ThreadId caller, CapabilityId id, Word task,
                                                 Rights rights, Account account) {
    Capability& parent = *TRY(exports_.authorize(caller, id, rights));
    return exports_.derive(parent, Origin::delegated,
                           child_grant(caller, parent, {task}, rights, account));
}

Result<protocol::Capability::DelegateExtentsReply>
CapabilityHandler::delegate_extents(l4::ThreadId caller, CapabilityId id, Word task, Rights rights,
                                    Account account, Offset start,
                                    std::span<const Extent> extents) {
    Capability& parent = *TRY(exports_.authorize_file(caller, id, rights));
    if (!includes(protocol::right_read | protocol::right_write, rights)) {
        return fail(Error::invalid_argument);
    }
    const auto compose = [&](const ExtentMap& outer) {
        return outer.compose(start, extents, protocol::max_extents);
    };
    const auto map = std::make_shared<const ExtentMap>(
        TRY(parent.extents != nullptr ? compose(*parent.extents)
                                      : compose(ExtentMap::identity(TRY(parent.object->size())))));
    Grant grant = child_grant(caller, parent, {task}, rights, account);
    grant.extents = map;
    const CapabilityId child = TRY(exports_.derive(parent, Origin::delegated, std::move(grant)));
    return protocol::Capability::DelegateExtentsReply{child, map->end()};
}

Result<void> CapabilityHandler::hand_over(l4::ThreadId caller, CapabilityId id, Word task) {
    return exports_.hand_over(*TRY(exports_.authorize_file(caller, id, 0)), {task});
}

Result<Capability*> CapabilityHandler::child_of(l4::ThreadId caller, CapabilityId id,
                                                CapabilityId child_id) {
    const Capability& parent = *TRY(exports_.authorize(caller, id, 0));
    Capability* child = exports_.table().find_child(parent, child_id);
    return child != nullptr ? Result<Capability*>(child) : fail(Error::not_found);
}

Result<l4::Word> CapabilityHandler::revoke(l4::ThreadId caller, CapabilityId id,
                                           CapabilityId child_id) {
    Capability& child = *TRY(child_of(caller, id, child_id));
    exports_.leases().recall_beneath(child);
    const bool written = exports_.table().collect_written(child);
    exports_.table().revoke(child);
    return written ? 1 : 0;
}

Result<l4::Word> CapabilityHandler::collect_written(l4::ThreadId caller, CapabilityId id,
                                                    CapabilityId child_id) {
    Capability& child = *TRY(child_of(caller, id, child_id));
    exports_.mappings().protect_beneath(child);
    exports_.leases().collect_beneath(child);
    return exports_.table().collect_written(child) ? 1 : 0;
}

Result<protocol::Capability::ExtentsReply> CapabilityHandler::extents(l4::ThreadId caller,
                                                                      CapabilityId id) {
    const ExtentMap* map = TRY(exports_.authorize(caller, id, 0))->extents.get();
    if (map == nullptr) {
        return protocol::Capability::ExtentsReply{};
    }
    extents_ = map->extents();
    return protocol::Capability::ExtentsReply{map->start(), extents_};
}

Result<l4::Word> CapabilityHandler::lease(l4::ThreadId caller, CapabilityId id) {
    return exports_.leases().grant(*TRY(exports_.authorize_file(caller, id, 0)));
}

Result<l4::Word> CapabilityHandler::reserve(l4::ThreadId caller, CapabilityId id, Offset length) {
    Capability& file = *TRY(exports_.authorize_file(caller, id, protocol::right_write));
    if (file.extents != nullptr && is_from_server(caller)) {
        return exports_.leases().grant(file, true);
    }
    TRY(exports_.authorize_file(caller, id, growth_rights));
    if (exports_.held_pages().holds_any_of(*file.object)) {
        return fail(Error::not_supported);
    }
    file.holds_state = true;
    file.object->end_trays();
    return file.object->reserve_for_host(length);
}

Result<l4::Word> CapabilityHandler::measure(l4::ThreadId caller, CapabilityId id, Word number,
                                            Word stops) {
    Lessor* lessor =
        TRY(exports_.authorize_file(caller, id, protocol::right_write))->object->lessor();
    if (!is_from_server(caller)) {
        return fail(Error::access_denied);
    }
    return lessor != nullptr ? lessor->measure(number, stops != 0) : fail(Error::not_supported);
}

Result<void> CapabilityHandler::claim(l4::ThreadId caller, CapabilityId id, Account owner,
                                      Offset offset, Offset length, Word writes) {
    const Capability& file = *TRY(exports_.authorize_file(caller, id, 0));
    if (!is_from_server(caller) || file.extents != nullptr) {
        return fail(Error::access_denied);
    }
    if (offset >= max_offset || length >= max_offset) {
        return fail(Error::out_of_range);
    }
    return file.object->claim({owner, {offset, length}, writes != 0});
}

} // namespace fs
