#include "libfs/server/dispatch/subtree_handler.h"

#include <task/restart.h>
#include <task/task.h>

#include "libfs/common/name_filter.h"
#include "libfs/common/path.h"

namespace fs {

Result<Capability*> SubtreeHandler::authorize_route(l4::ThreadId caller, CapabilityId id,
                                                    Rights needed) {
    Capability* route = TRY(exports_.authorize(caller, id, needed));
    return route->object->subtree() != nullptr ? Result<Capability*>(route)
                                               : fail(Error::not_supported);
}

Result<Subtree*> SubtreeHandler::authorize_listing(l4::ThreadId caller, CapabilityId id,
                                                   Word lookups) {
    Subtree* subtree = TRY(authorize_route(caller, id, protocol::right_read))->object->subtree();
    return lookups == 0 || subtree->repays_listing(lookups) ? Result<Subtree*>(subtree)
                                                            : fail(Error::busy);
}

// It is priced as a long path would be, but what is opened through it doesn't pay again.
Result<CapabilityId> SubtreeHandler::add_route(Capability& parent, Origin origin, task::Id holder,
                                               Rights rights,
                                               const std::shared_ptr<Object>& route) {
    const std::size_t shares = route->subtree()->extra_bytes() / Accounts::share_bytes + 1;
    const auto bytes = static_cast<std::uint32_t>(shares * CapabilityTable::path_bytes_per_share);
    const CapabilityId id = TRY(exports_.derive(parent, origin,
                                                {.holder = holder,
                                                 .rights = rights,
                                                 .object = route,
                                                 .directory = true,
                                                 .path_bytes = bytes}));
    exports_.table().find(holder, id)->path_bytes = 0;
    return id;
}

Result<protocol::Entrance> SubtreeHandler::enter(l4::ThreadId caller, CapabilityId id, Word task,
                                                 Rights rights, Word uses,
                                                 std::span<const std::uint32_t> fences,
                                                 std::string_view path) {
    Capability& from = *TRY(exports_.authorize_directory(caller, id, protocol::right_attributes));
    if (!is_plain_path(path) || (task != from.holder.raw && !task::is_server(from.holder))) {
        return fail(Error::invalid_argument);
    }
    rights &= exports_.allowed(from, path);
    Terms terms{rights & from.rights, uses & protocol::all_uses, {fences.begin(), fences.end()}};
    Entering entering = TRY(from.object->enter(path, terms));
    if (terms.fences.size() > protocol::max_fences ||
        !includes(terms.rights, protocol::right_attributes)) {
        return fail(Error::not_supported);
    }
    if (entering.route == nullptr) {
        return Exports::enter_below(from, {task}, entering, terms);
    }
    const CapabilityId route =
        TRY(add_route(from, Origin::delegated, {task}, terms.rights, entering.route));
    return protocol::Entrance{exported(route), terms.rights, terms.uses};
}

Result<protocol::Subtree::WatchDirectoryReply>
SubtreeHandler::watch_directory(l4::ThreadId caller, CapabilityId id, Word number,
                                std::string_view path) {
    Capability& outer = *TRY(authorize_route(caller, id, protocol::right_attributes));
    std::uint64_t& counter = *TRY(exports_.desks().counter(outer.holder, number));
    if (!is_plain_path(path)) {
        return fail(Error::invalid_argument);
    }
    const Subtree::Inner inner = TRY(outer.object->subtree()->descend(path));
    const CapabilityId route =
        TRY(add_route(outer, Origin::opened, outer.holder, outer.rights, inner.route));
    inner.route->subtree()->count_in(counter, route);
    return Replies::WatchDirectoryReply{{exported(route), outer.rights, inner.uses},
                                        inner.identity,
                                        inner.generation,
                                        inner.parent};
}

// An open that gets no tray has still succeeded, and the tray's head says so.
Result<protocol::Subtree::OpenBeneathReply>
SubtreeHandler::open_beneath(l4::ThreadId caller, CapabilityId id, Rights rights, Word flags,
                             const protocol::Creation& made, Word tray, Offset length, Offset size,
                             std::string_view path) {
    const auto reply = directories_.open(caller, id, rights, flags, made, path);
    if (!reply) {
        return fail(reply.error());
    }
    const task::Id holder = task::id_of(caller.raw);
    Capability* file = exports_.table().find(holder, reply->opened.local_id);
    if (file != nullptr && reply->opened.server == task::main_thread().raw &&
        reply->attributes.kind == protocol::kind_file && file->is_opened() &&
        !exports_.held_pages().holds_any_of(*file->object)) {
        exports_.desks().welcome(*file, tray, reply->attributes.size, size, length);
    } else {
        static_cast<void>(exports_.desks().free_tray(holder, tray));
    }
    return Result<Replies::OpenBeneathReply>(std::in_place, reply->opened, reply->attributes);
}

Result<protocol::Subtree::ListBeneathReply>
SubtreeHandler::list_beneath(l4::ThreadId caller, CapabilityId id, Word position, Word lookups) {
    Subtree& subtree = *TRY(authorize_listing(caller, id, lookups));
    Listing& listing = directories_.fresh_listing();
    const bool ends = TRY(subtree.list_and_look_ahead(position, listing));
    return Replies::ListBeneathReply{ends ? 1U : 0U, listing.entries(), listing.names()};
}

Result<std::span<const l4::Word>> SubtreeHandler::filter_names(l4::ThreadId caller, CapabilityId id,
                                                               Word lookups) {
    Subtree& subtree = *TRY(authorize_listing(caller, id, lookups));
    filter_ = make_name_filter(TRY(subtree.name_hashes()), protocol::max_filter_words);
    return filter_;
}

} // namespace fs
