#include "libfs/server/exports/exports.h"

#include <task/heap.h>
#include <task/memory.h>
#include <task/stack.h>
#include <task/task.h>

#include <algorithm>

#include "libfs/server/claims.h"
#include "libfs/server/exports/failed_flushes.h"

namespace fs {
namespace {

bool has_memory_to_spare(Account account) {
    const auto usage = task::memory_usage(account);
    return usage && usage->room >= Accounts::step * Accounts::share_bytes;
}

} // namespace

FileId exported(CapabilityId id) {
    return {task::main_thread().raw, id};
}

Exports::Exports()
    : accounts_(shares_per_account, has_memory_to_spare),
      table_(accounts_, [this](Capability& capability) { on_end(capability); }) {}

protocol::Statistics Exports::statistics_with_memory() const {
    protocol::Statistics all = statistics_;
    all.heap_bytes = task::heap_bytes_in_use();
    all.shares = accounts_.total();
    return all;
}

Result<Capability*> Exports::authorize_directory(l4::ThreadId caller, CapabilityId id,
                                                 Rights needed) {
    Capability* capability = TRY(authorize(caller, id, needed));
    return capability->directory ? Result<Capability*>(capability) : fail(Error::not_directory);
}

Result<CapabilityId> Exports::connect(std::string_view label, Grant grant) {
    const Label number = std::ranges::find(labels_, label) - labels_.begin();
    if (number == labels_.size()) {
        labels_.emplace_back(label);
    }
    if (!grant.directory) {
        failed_flushes::add_client(label);
    }
    grant.account = grant.account != 0 ? grant.account : task::slot_of(grant.holder.raw);
    Capability& connection = *TRY(table_.connect(number, std::move(grant)));
    restrict(connection);
    return adopt(connection);
}

void Exports::restrict(Capability& capability) const {
    if (capability.object != nullptr) {
        const Rights granted = capability.rights | capability.withheld;
        capability.rights = granted & allowed(capability, {});
        capability.withheld = granted & ~capability.rights;
    }
}

void Exports::renew_rights(Service* judge) {
    judge_ = judge;
    for (std::size_t index = 0; index < table_.slots(); ++index) {
        Capability* const held = table_.slot(index);
        if (held == nullptr || held->object == nullptr) {
            continue;
        }
        if (held->directory && held->object->subtree() == nullptr) {
            held->object->writers_ -= (held->rights & growth_rights) != 0 ? 1 : 0;
            restrict(*held);
            held->object->writers_ += (held->rights & growth_rights) != 0 ? 1 : 0;
        } else if (!includes(allowed(*held, {}), held->rights)) {
            table_.revoke(*held);
        }
    }
}

Result<void> Exports::close(Capability& capability) {
    closing_ = {};
    table_.close(capability);
    return closing_;
}

Result<void> Exports::revoke_all() {
    closing_ = {};
    table_.revoke_all();
    return held_pages_.has_untold_loss() ? fail(Error::input_output) : closing_;
}

void Exports::task_ended(task::Id task) {
    std::erase(living_, task);
    // Nothing outlives a server that it came through, so a lock is never lost alone.
    if (task::is_server(task)) {
        for (std::size_t index = 0; index < table_.slots(); ++index) {
            if (Capability* held = table_.slot(index); held != nullptr && held->holder == task) {
                table_.revoke(*held);
            }
        }
        forget_claims_of(as_keeper(task::slot_of(task.raw)));
    }
    table_.close_all_of(task);
    boards_.close(task);
    desks_.close(task);
}

// The writer of a lost append may have ended without looking. So each capability to the file tells
// of it once, and so does each to a directory, whose flush stands for the whole volume.
// A disk whose flush fails may have lost any client's writes, so each of them hears of that too.
Result<void> Exports::flush(Capability& capability) {
    table_.note_flush();
    const Result<void> stored = held_pages_.flush(capability);
    const Result<void> own = capability.object->flush();
    const Result<void> flushed = stored ? own : stored;
    const std::string_view label = name(capability.label());
    const bool is_whole_file = !capability.directory && capability.held_ancestor() == nullptr;
    if (is_whole_file && own == fail(Error::input_output)) {
        capability.object->latest_loss_ = table_.note_loss();
        failed_flushes::note(label);
    }
    const bool is_due = is_whole_file && failed_flushes::is_due(label);
    // A caller that has died meanwhile hears nothing.
    if (is_due && task::name_of(capability.holder)) {
        failed_flushes::note_heard(label);
    }
    const std::uint64_t loss =
        capability.directory ? table_.latest_loss() : capability.object->latest_loss_;
    return table_.take_loss(capability, loss) || is_due ? fail(Error::input_output) : flushed;
}

Result<void> Exports::resize(const Capability& capability, Offset size) {
    Object& file = *capability.object;
    file.end_trays();
    return file.is_mounted() && !capability.mounted ? fail(Error::busy) : file.resize(size);
}

Result<void> Exports::hand_over(Capability& capability, task::Id holder) {
    // Only its holder's death would close the file, and that notice may have come already.
    if (std::ranges::find(living_, holder) == living_.end()) {
        TRY(task::name_of(holder));
        living_.push_back(holder);
    }
    table_.revoke_children(capability);
    revoke_routes(capability, all_rights);
    unpin_all(capability);
    unwatch(capability);
    clear_desk(capability);
    ways_down_.close(capability);
    held_pages_.note_end(capability, false);
    mappings_.recall(capability);
    leases_.recall(capability);
    capability.holder = holder;
    return {};
}

// A write gives a hole, or bytes that are shared, a place of their own, and there is then a better
// route. But a client and the layers keep a route until it fails. So the route for writing to a
// hole is a *detour*: a child of the capability, which ends after so many writes that asking anew
// adds little to them.
CapabilityId Exports::detour_of(Capability& capability) {
    constexpr std::uint8_t writes_per_detour = 32;
    if (table_.find(capability.holder, capability.detour) == nullptr) {
        const Rights rights = capability.rights & (protocol::right_write | protocol::right_read);
        capability.detour = derive(capability, Origin::delegated,
                                   {.holder = capability.holder,
                                    .rights = rights,
                                    .object = capability.object,
                                    .writes_left = writes_per_detour})
                                .value_or(0);
    }
    return capability.detour != 0 ? capability.detour : capability.id();
}

Result<Route> Exports::route(Capability& capability, Rights right, Offset offset) {
    if (capability.extents != nullptr) {
        const Route own{exported(capability.id()), capability.extents->start(),
                        capability.extents->end()};
        return offset >= own.start ? Result<Route>(own) : fail(Error::out_of_range);
    }
    Object& object = *capability.object;
    // A capability to a directory below would let its holder look up names unseen by this server.
    Shortcut shortcut;
    if (right == protocol::right_change) {
        shortcut = {.below = object.growth_below(), .whole = true};
    } else if (!capability.directory) {
        shortcut = TRY(object.shortcut(right, offset));
        if (right != protocol::right_attributes) {
            held_pages_.keep_clear(object, offset, shortcut);
        }
    }
    if (shortcut.below == nullptr) {
        const bool is_hole = shortcut.zeros && right == protocol::right_read;
        const bool lapses = shortcut.zeros && right == protocol::right_write;
        return Route{exported(lapses ? detour_of(capability) : capability.id()), shortcut.start,
                     shortcut.end, is_hole};
    }
    // Mapping a page for writing will let its holder read it too.
    const Rights rights = right == protocol::right_write
                              ? right | (capability.rights & protocol::right_read)
                              : rights_of_route(right);
    const Routes::Request request{
        capability.id(), capability.holder, capability.account, right, rights, offset};
    auto route = object.routes_.give(request, shortcut);
    if (route && route->hole) {
        route->target = exported(capability.id());
    } else if (route && route->covers(offset) && object.routes_.revoke_replaced(request, *route)) {
        object.note_written();
    }
    return route;
}

Result<protocol::Entrance> Exports::enter_below(Capability& capability, task::Id holder,
                                                const Entering& way, const Terms& terms) {
    const auto ask = [&](bool renew) -> Result<protocol::Entrance> {
        const FileId foothold = TRY(capability.object->routes_.foothold(
            capability.id(), capability.account, *way.below, renew));
        return protocol::Subtree::Client{server_of(foothold)}.enter(
            foothold.local_id, holder.raw, terms.rights, terms.uses, terms.fences, way.path);
    };
    auto entrance = ask(false);
    if (!entrance && is_end(entrance.error())) {
        TRY(way.below->status("")); // which finds the successor of a server that has died
        entrance = ask(true);
    }
    // It is not the caller's capability that has ended.
    return !entrance && is_end(entrance.error()) ? fail(Error::input_output) : entrance;
}

Result<void> Exports::pin(Capability& capability, Extent range) {
    Object& object = *capability.object;
    if (object.pins_.count(capability.id()) == protocol::max_pins) {
        return fail(Error::no_space);
    }
    TRY(object.pin(range));
    object.pins_.add(capability.id(), range);
    return {};
}

Result<void> Exports::unpin(Capability& capability, Extent range) {
    Object& object = *capability.object;
    return object.pins_.remove(capability.id(), range) ? object.unpin(range)
                                                       : fail(Error::not_found);
}

void Exports::unpin_all(Capability& capability) {
    Object& object = *capability.object;
    object.pins_.remove_all(capability.id(),
                            [&](Extent range) { static_cast<void>(object.unpin(range)); });
}

Result<std::size_t> Exports::watch(Capability& capability) {
    Object& object = *capability.object;
    if (!object.publishes()) {
        return fail(Error::not_supported);
    }
    if (object.is_appended_to()) {
        object.end_trays();
    }
    return boards_.watch(capability.holder, {accounts_, capability.account}, capability.id(),
                         object.watchers_, TRY(object.attributes()));
}

void Exports::unwatch(Capability& capability) {
    if (capability.object->is_watched()) {
        boards_.unwatch(capability.holder, capability.id(), capability.object->watchers_);
    }
}

inline void Exports::clear_desk(Capability& capability) {
    Object& object = *capability.object;
    if (object.trays_ != nullptr) {
        object.end_trays_of(&capability);
    }
    if (capability.markable) {
        desks_.forbid_mark(capability);
    }
    if (object.subtree_ != nullptr) {
        object.subtree_->note_end_of(capability.id());
    }
}

void Exports::revoke_routes(Capability& capability, Rights rights) {
    if (capability.object->routes_.revoke(capability.id(), rights)) {
        capability.object->note_written();
    }
}

void Exports::on_end(Capability& capability) {
    if (capability.object == nullptr) {
        return;
    }
    clear_desk(capability);
    ways_down_.close(capability);
    held_pages_.note_end(capability, capability.object->capabilities_ == 1);
    if (!capability.object->routes_.empty()) {
        revoke_routes(capability, all_rights);
    }
    if (!capability.object->pins_.empty()) {
        unpin_all(capability);
    }
    if (capability.holds_state) [[unlikely]] {
        capability.object->opener_ended(capability.id());
    }
    unwatch(capability);
    mappings_.recall(capability);
    leases_.recall(capability);
    capability.object->mounts_ -= capability.mounted ? 1 : 0;
    capability.object->writers_ -= (capability.rights & growth_rights) != 0 ? 1 : 0;
    if (--capability.object->capabilities_ == 0) {
        const auto closed = capability.object->close();
        closing_ = closing_ ? closed : closing_;
    }
}

} // namespace fs
