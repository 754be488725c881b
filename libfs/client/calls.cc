// The operations of idl/calls.idl, which a Handle tells apart by their effects alone.
#include "libfs/client/handle.h"
#include "libfs/client/recovery/lockout.h"

namespace fs {
namespace {

// What a later restart must know of a call that has succeeded.
void remember(const Call& call, const Anchor& directory, const Anchor& new_directory) {
    if (call.operation.effect == protocol::changes_bytes) {
        directory.note_change();
    } else if (call.operation.effect == protocol::moves_name) {
        Connection::renamed(directory, call.path, new_directory, call.new_path);
    } else if (call.operation.effect == protocol::swaps_names) {
        Connection::swapped(directory, call.path, new_directory, call.new_path);
    } else if (call.changes()) {
        directory.note_change_of_volume();
    } else if (const auto* lock = call.as<call::Lock>()) {
        directory.provenance().state.locked = lock->holds != 0 && directory.connection() != nullptr;
        if (directory.provenance().state.locked) {
            Lockout::note_lock(directory.provenance().top);
        }
    }
}

} // namespace

Result<void> Handle::perform(const Call& call, const Handle& new_directory) const {
    const bool has_two = call.operation.paths == 2;
    const bool is_judged =
        !call.path.empty() &&
        (call.path.front() == '/' || call.operation.effect != protocol::tells_of_volume);
    if (is_judged &&
        (starts_at_root(call.path) || (has_two && new_directory.starts_at_root(call.new_path)))) {
        const Place from = TRY(place_for_app(call.path));
        const Place to = has_two ? TRY(new_directory.place_for_app(call.new_path)) : from;
        TRY(from.directory->perform(call.at(from.path, to.path), *to.directory));
        if (auto* spell = call.as<call::Spell>()) {
            spell->key.insert(spell->key.begin(), '/');
        }
        return {};
    }
    if (call.changes()) {
        anchor_.expect_change();
    }
    Anchor::Attempt attempt{call.operation.once ? anchor_.next_token() : Token()};
    const auto done = anchor_.persist(attempt, [&](const FileId& base) -> Result<void> {
        if (has_two) {
            TRY(meet(new_directory, attempt));
        }
        const idl::Envelope to{base.local_id, new_directory.base().local_id, attempt.token.word(),
                               call.path, call.new_path};
        return call.visit([&](auto& body) { return call::send(server_of(base), to, body); });
    });
    if (done) {
        remember(call, anchor_, new_directory.anchor_);
        return {};
    }
    const bool tells_of_loss = call.operation.effect == protocol::changes_bytes ||
                               call.operation.effect == protocol::holds_lock;
    return tells_of_loss ? anchor_.report(done.error()) : done;
}

Result<bool> Handle::ignores_case() const {
    return (TRY(ask(call::Features{})).flags & protocol::volume_ignores_case) != 0;
}

} // namespace fs
