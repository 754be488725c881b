#include "libfs/server/dispatch/call_handler.h"

#include "libfs/server/dispatch/only_once.h"

namespace fs {
namespace {

// The empty path is a directory that exists, and that has no name here to give up.
Result<void> check_names(const Call& call) {
    const bool links = call.operation.effect == protocol::links_name;
    if (call.operation.paths == 1) {
        return call.path.empty() ? fail(Error::already_exists) : Result<void>();
    }
    if (call.new_path.empty()) {
        return fail(links ? Error::already_exists : Error::busy);
    }
    return call.path.empty() ? fail(links ? Error::not_permitted : Error::busy) : Result<void>();
}

} // namespace

// No route has right_attributes beside another right, so none gets round the layers with a call.
Result<Capability*> CallHandler::authorize_call(l4::ThreadId caller, CapabilityId id,
                                                const Call& call, std::string_view path) {
    Capability* capability = TRY(exports_.authorize(caller, id, 0));
    // A server that withholds rights judges its commands by itself.
    const Rights rights = call.is_on_volume()
                              ? capability->rights | capability->withheld
                              : capability->rights & exports_.allowed(*capability, path);
    if (!includes(rights, protocol::right_attributes) || !call.is_allowed_by(rights)) {
        return fail(Error::access_denied);
    }
    if (capability->directory ? call.is_on_bytes() : !path.empty()) {
        return fail(capability->directory ? Error::is_directory : Error::not_directory);
    }
    return is_plain_path(path) ? Result<Capability*>(capability) : fail(Error::invalid_argument);
}

Result<void> CallHandler::relay(l4::ThreadId caller, const idl::Envelope& to,
                                const idl::Operation& operation, void* body) {
    Call call{operation, body, to.path, to.new_path};
    Capability& from = *TRY(authorize_call(caller, to.capability, call, call.path));
    const Capability& other =
        operation.paths == 2 ? *TRY(authorize_call(caller, to.new_capability, call, call.new_path))
                             : from;
    if (call.changes_names()) {
        TRY(check_names(call));
    }
    if (!may_move(from, other) ||
        (operation.effect == protocol::swaps_names && !may_move(other, from))) {
        return fail(Error::cross_device);
    }
    if (operation.effect == protocol::changes_bytes && from.object->is_mounted() && !from.mounted) {
        return fail(Error::busy);
    }
    if (operation.effect == protocol::changes_bytes) {
        from.object->end_trays();
        exports_.held_pages().before_change(*from.object, HeldPages::everything);
    } else if (operation.effect == protocol::reads_bytes) {
        exports_.held_pages().before_read(*from.object, HeldPages::everything);
    } else if (call.is_on_volume()) {
        TRY(exports_.held_pages().flush(from));
    }
    Capability& opener = from.opener();
    opener.holds_state |= operation.effect == protocol::holds_lock;
    call.opener = opener.id();
    call.label = exports_.name(from.label());

    const auto perform = [&] { return from.object->perform(call, *other.object); };
    if (!operation.once) {
        return perform();
    }
    const std::uint64_t digest = digest_of(call.new_path, digest_of(call.path, operation.number));
    return change_once(caller, to.token, Deed::call, digest, perform);
}

} // namespace fs
