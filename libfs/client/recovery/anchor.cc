// What a handle does when its server has died: wait for the successor, find out whether changes
// were lost, and open the same file again.
//
// A handle that has a loss to report keeps its dead capability until it has done so. Every call
// then ends up here, so none needs a check of its own. Nothing here allocates, since a mapping's
// handle recovers on the pager thread.
#include "libfs/client/recovery/anchor.h"

#include <l4/utcb.h>
#include <protocol/capability.h>
#include <protocol/directory.h>
#include <task/task.h>

#include <cstdlib>

#include "libfs/client/recovery/lockout.h"

namespace fs {
namespace {

// A request that was under way at this many crashes is taken for their cause.
constexpr unsigned crashes_of_poison = 2;

constexpr std::uint64_t lasting_flags =
    protocol::open_directory | protocol::open_mounted | protocol::open_itself;

bool is_absence(Error error) {
    return error == Error::not_found || error == Error::not_directory ||
           error == Error::is_directory || error == Error::meets_link ||
           error == Error::nothing_there;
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
        root.local_id, from.rights, from.flags & lasting_flags, {}, from.path());
}

// The root of a tree is whatever the stack file names, and its identity is not recorded.
bool is_same_file(const Provenance& from, const Attributes& found) {
    return from.identity == 0 ||
           (found.identity == from.identity && found.generation == from.generation);
}

Result<void> close_capability(const FileId& id) {
    return protocol::Capability::Client{server_of(id)}.close(id.local_id);
}

} // namespace

Result<void> Anchor::close() {
    auto closed = close_capability(id_);
    if (!closed) [[unlikely]] {
        closed = end_after_death(closed.error());
    }
    if (provenance_->state.lost) [[unlikely]] {
        closed = fail(Error::input_output);
    }
    static_cast<void>(release());
    return closed;
}

// Counts a death against the call, and says why it can't be made again, if so.
Result<void> Anchor::await_successor(Attempt& attempt, bool taken) const {
    Provenance& from = *provenance_;
    Connection& connection = *from.connection;
    if (from.state.locked) {
        Lockout::note_lost_lock();
    }
    const std::uint64_t crashes = connection.location().crashes;
    if (!connection.locate()) {
        return fail(Error::input_output);
    }
    const task::Location& now = connection.location();
    attempt.crashes += taken && now.crashes != crashes ? 1 : 0;
    if (from.state.pins != 0 && task::is_server(task::self())) {
        end_for_lost_pins();
    }
    from.state.lost |= from.state.pins != 0 || from.state.locked ||
                       (from.state.changed && from.losses != now.losses);
    const bool in_doubt = attempt.losses && *attempt.losses != now.losses;
    if (in_doubt || attempt.crashes >= crashes_of_poison) {
        return fail(Error::input_output);
    }
    if (from.state.lost && !from.state.mapped) {
        return fail(Lockout::lets_pass(now.thread) ? Error::input_output : Error::no_locks);
    }
    return {};
}

// Gives server_gone if it should be tried again.
Result<void> Anchor::reopen() const {
    Provenance& from = *provenance_;
    Connection& connection = *from.connection;
    const task::Location located = connection.location();
    if (connection.is_root(from)) {
        connection.found_dead(id_);
    }
    const bool is_new = !connection.has_capability();
    const FileId root = TRY(connection.capability());
    if (!Lockout::lets_pass(connection.location().thread) && !from.state.mapped) {
        return fail(Error::no_locks);
    }
    if (connection.location().losses != located.losses) {
        return fail(Error::server_gone);
    }
    const auto opened = from.state.orphan ? fail(Error::not_found) : open_again(from, root);
    // The root was revoked, and the file with it, since it came by a directory route.
    if (opened == fail(Error::bad_capability) && !is_new && root.server == located.thread.raw) {
        return fail(Error::bad_capability);
    }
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
            static_cast<void>(close_capability(opened->opened));
            connection.found_dead(opened->opened);
        }
        from.state.orphan = true;
        // The file itself may be what was lost.
        from.state.lost |= from.losses != located.losses && includes(from.rights, write_rights);
        return fail(from.state.lost ? Error::input_output : Error::stale);
    }
    from.top = connection.location().thread;
    from.losses = located.losses;
    id_ = opened->opened;
    return {};
}

Result<void> Anchor::recover(Error error, Attempt& attempt) const {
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
    if (error == Error::bad_capability &&
        (!connection.locate() || (is_at_top() && connection.location().thread == from.top))) {
        return fail(error);
    }
    for (;; taken = was_taken(Error::server_gone)) {
        TRY(await_successor(attempt, taken));
        const auto reopened = reopen();
        if (reopened || reopened.error() != Error::server_gone) {
            return reopened;
        }
    }
}

// A handle further down meets its server's death itself.
void Anchor::catch_up() const {
    Provenance& from = *provenance_;
    if (is_at_top() && from.connection->locate() && !from.state.changed &&
        from.connection->location().thread == from.top) {
        from.losses = from.connection->location().losses;
    }
}

Result<void> Anchor::outlive_route(Attempt& attempt) const {
    const bool taken = was_taken(Error::server_gone);
    Connection& connection = *provenance_->connection;
    const task::Location before = connection.location();
    if (!connection.locate()) {
        return fail(Error::input_output);
    }
    const task::Location& now = connection.location();
    attempt.crashes += taken && now.crashes != before.crashes ? 1 : 0;
    const bool may_be_done = taken && !attempt.token.empty();
    if (may_be_done) {
        attempt.token = attempt.token.as_retry();
    }
    const bool in_doubt = may_be_done && now.losses != before.losses;
    return in_doubt || attempt.crashes >= crashes_of_poison ? fail(Error::input_output)
                                                            : Result<void>();
}

// A handle that closes needs no successor, unless to learn what became of its changes.
Result<void> Anchor::end_after_death(Error error) const {
    Provenance& from = *provenance_;
    if (from.connection == nullptr || !is_end(error)) {
        return fail(error == Error::server_gone ? Error::input_output : error);
    }
    if (!from.state.changed && from.state.pins == 0) {
        return {};
    }
    Attempt attempt;
    return await_successor(attempt, false) ? Result<void>() : fail(Error::input_output);
}

std::unexpected<Error> Anchor::report(Error error) const {
    return fail(provenance_->take_loss() || Lockout::is_on() ? Error::input_output : error);
}

Result<void> Anchor::flush() const {
    const auto flushed = persist(
        [](const FileId& id) { return protocol::File::Client{server_of(id)}.flush(id.local_id); });
    Provenance& from = *provenance_;
    if (from.connection == nullptr) {
        return flushed;
    }
    if (from.connection->is_bypassed()) {
        static_cast<void>(from.connection->locate());
    }
    const bool own_loss = from.take_loss();
    const bool any_loss = from.connection->take_loss();
    // The top server would tell of the same loss again.
    if (const FileId& root = from.connection->known_capability();
        any_loss && !is_at_top() && from.connection->is_bypassed() && root.server != 0) {
        static_cast<void>(protocol::File::Client{server_of(root)}.flush(root.local_id));
    }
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
