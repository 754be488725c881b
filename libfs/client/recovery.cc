// What a handle does when its server has died: wait for the successor, find out whether changes
// were lost, and open the same file again.
//
// A handle that has a loss to report keeps its dead capability until it has done so. Every call
// then ends up here, so none needs a check of its own. Nothing here allocates, since a mapping's
// handle recovers on the pager thread.
#include <l4/utcb.h>
#include <protocol/capability.h>
#include <task/task.h>

#include <cstdlib>

#include "libfs/client/handle.h"

namespace fs {
namespace {

// A request that was under way at this many crashes is taken for their cause.
constexpr unsigned crashes_of_poison = 2;

constexpr std::uint64_t lasting_flags = protocol::open_directory | protocol::open_mounted;

bool is_absence(Error error) {
    return error == Error::not_found || error == Error::not_directory ||
           error == Error::is_directory;
}

bool was_taken(Error error) {
    return error == Error::server_gone && l4::utcb().ipc_error().in_receive_phase();
}

// A server's pins are its clients', and only its own restart can tell them.
[[noreturn]] void end_for_lost_pins() {
    task::set_unsynced(true);
    task::report("the pins that it held below were lost");
    std::abort();
}

Result<protocol::Directory::OpenReply> open_again(const Provenance& from, const FileId& root) {
    if (from.connection->is_root(from)) {
        return protocol::Directory::OpenReply{
            root, TRY(protocol::File::Client{server_of(root)}.attributes(root.local_id))};
    }
    return protocol::Directory::Client{server_of(root)}.open(
        root.local_id, from.rights, from.flags & lasting_flags, from.path());
}

// The root of a tree is whatever the stack file names, and its identity is not recorded.
bool is_same_file(const Provenance& from, const Attributes& found) {
    return from.identity == 0 ||
           (found.identity == from.identity && found.generation == from.generation);
}

} // namespace

Handle& root() {
    static Handle& handle = *new Handle(Handle::of_app()); // exit handlers may still use files
    return handle;
}

Handle Handle::of_app() {
    Handle handle(task::root_directory());
    if (handle.is_open()) {
        handle.provenance_ =
            &Connection::make(0, task::Principal::own, {handle.base_, task::first_location()});
    }
    return handle;
}

Result<Handle> Handle::connect(std::size_t on, task::Principal principal) {
    const task::Connection made = TRY(task::connect(on, principal));
    Handle handle(made.id);
    handle.provenance_ = &Connection::make(on, principal, made);
    if (const auto found = handle.ask_base(); found && found->kind == protocol::kind_file) {
        handle.provenance_->identity = found->identity;
        handle.provenance_->generation = found->generation;
    }
    return handle;
}

std::optional<Handle::Source> Handle::source() const {
    const Provenance& from = *provenance_;
    if (from.connection == nullptr || from.state.orphan) {
        return std::nullopt;
    }
    return Source{from.path(), from.identity, from.generation};
}

Handle::Handle(const FileId& base, const Handle& root, const Source& source, Rights rights)
    : base_(base) {
    if (root.provenance_->connection != nullptr) {
        provenance_ = &Provenance::make(*root.provenance_, source.path);
        provenance_->rights = rights;
        provenance_->flags = 0;
        provenance_->identity = source.identity;
        provenance_->generation = source.generation;
    }
}

// Counts a death against the call, and says why it can't be made again, if so.
Result<void> Handle::await_successor(Attempt& attempt, bool taken) const {
    Provenance& from = *provenance_;
    Connection& connection = *from.connection;
    const std::uint64_t crashes = connection.location().crashes;
    if (!connection.locate()) {
        return fail(Error::input_output);
    }
    const task::Location& now = connection.location();
    attempt.crashes += taken && now.crashes != crashes ? 1 : 0;
    if (from.state.pins != 0 && task::is_server(task::self())) {
        end_for_lost_pins();
    }
    from.state.lost |= from.state.pins != 0 || (from.state.changed && from.losses != now.losses);
    const bool in_doubt = attempt.losses && *attempt.losses != now.losses;
    if (in_doubt || attempt.crashes >= crashes_of_poison ||
        (from.state.lost && !from.state.mapped)) {
        return fail(Error::input_output);
    }
    return {};
}

// Gives server_gone if it should be tried again.
Result<void> Handle::reopen() const {
    Provenance& from = *provenance_;
    Connection& connection = *from.connection;
    const task::Location located = connection.location();
    if (connection.is_root(from)) {
        connection.found_dead(base_);
    }
    const bool is_new = !connection.has_capability();
    const FileId root = TRY(connection.capability());
    if (connection.location().losses != located.losses) {
        return fail(Error::server_gone);
    }
    const auto opened = from.state.orphan ? fail(Error::not_found) : open_again(from, root);
    if (!opened && is_end(opened.error())) {
        connection.found_dead(root);
        const bool is_hopeless = is_new && opened.error() == Error::bad_capability;
        return fail(is_hopeless ? Error::input_output : Error::server_gone);
    }
    if (!opened && !is_absence(opened.error())) {
        return fail(opened.error());
    }
    if (!opened || !is_same_file(from, opened->attributes)) {
        if (opened) {
            static_cast<void>(Handle(opened->opened).close());
            connection.found_dead(opened->opened);
        }
        from.state.orphan = true;
        // The file itself may be what was lost.
        from.state.lost |= from.losses != located.losses && includes(from.rights, write_rights);
        return fail(from.state.lost ? Error::input_output : Error::stale);
    }
    from.top = connection.location().thread;
    from.losses = located.losses;
    base_ = opened->opened;
    last_size_ = opened->attributes.size;
    return {};
}

Result<void> Handle::recover(Error error, Attempt& attempt) const {
    bool taken = was_taken(error);
    const Provenance& from = *provenance_;
    if (from.connection == nullptr || !is_end(error)) {
        return fail(error == Error::server_gone ? Error::input_output : error);
    }
    Connection& connection = *from.connection;
    if (taken && !attempt.token.empty()) {
        attempt.token = attempt.token.as_retry();
        attempt.losses = attempt.losses.value_or(connection.location().losses);
    }
    // The top server's own capability ends before it does only because somebody revoked it. One
    // that was handed over also ends with any view that it came through.
    const bool is_tops = task::slot_of(base_.server) == task::slot_of(from.top.raw);
    if (error == Error::bad_capability &&
        (!connection.locate() || (is_tops && connection.location().thread == from.top))) {
        return fail(error);
    }
    read_ = write_ = attributes_ = {};
    reading_ = {};
    writing_ = {};
    shared_.forget_slot();
    for (;; taken = was_taken(Error::server_gone)) {
        TRY(await_successor(attempt, taken));
        const auto reopened = reopen();
        if (reopened || reopened.error() != Error::server_gone) {
            return reopened;
        }
    }
}

// A handle that closes needs no successor, unless to learn what became of its changes.
Result<void> Handle::end_after_death(Error error) const {
    Provenance& from = *provenance_;
    if (from.connection == nullptr || !is_end(error)) {
        return fail(error == Error::server_gone ? Error::input_output : error);
    }
    if (!from.state.changed && from.state.pins == 0) {
        return {};
    }
    Attempt attempt;
    return await_successor(attempt, false);
}

std::unexpected<Error> Handle::report(Error error) const {
    return fail(provenance_->take_loss() ? Error::input_output : error);
}

Result<void> Handle::flush() const {
    const auto flushed =
        persist([&] { return protocol::File::Client{server_of(base_)}.flush(base_.local_id); });
    Provenance& from = *provenance_;
    if (from.connection == nullptr) {
        return flushed;
    }
    const bool own_loss = from.take_loss();
    const bool any_loss = from.connection->take_loss();
    if (flushed) {
        from.state.changed = false;
        from.losses = from.connection->location().losses;
        if (from.connection->is_root(from)) {
            from.connection->flushed_all();
        }
    }
    return own_loss || any_loss ? fail(Error::input_output) : flushed;
}

} // namespace fs
