#include "libfs/server/dispatch/directory_handler.h"

#include <task/restart.h>

#include <bit>

#include "libfs/common/path.h"
#include "libfs/server/dispatch/only_once.h"

namespace fs {
namespace {

constexpr std::uint64_t open_changes = protocol::open_create | protocol::open_truncate;
constexpr std::uint64_t open_flags = open_changes | protocol::open_exclusive |
                                     protocol::open_directory | protocol::open_itself |
                                     protocol::open_probe | protocol::open_blind;

// Else an app could keep any file that it may read from being changed.
[[gnu::cold, gnu::noinline]] bool is_mount_by_server(l4::ThreadId caller, std::uint64_t flags) {
    return flags == protocol::open_mounted && task::is_server(task::id_of(caller.raw));
}

// If this fails, the handle is still this server's, and closes with `opened`.
[[gnu::noinline]] Result<protocol::Directory::OpenReply> hand_over(const Opened& opened,
                                                                   l4::ThreadId caller) {
    const FileId file = TRY(opened.handed_over->hand_over(task::id_of(caller.raw)));
    return protocol::Directory::OpenReply{file, opened.attributes};
}

// An open of the empty path.
[[gnu::noinline]] Result<Opened> reopen(const Capability& capability, Rights rights,
                                        std::uint64_t flags) {
    if ((flags & protocol::open_create) != 0 && (flags & protocol::open_exclusive) != 0) {
        return fail(Error::already_exists);
    }
    if (capability.directory && ((rights & protocol::right_write) | (flags & open_changes)) != 0) {
        return fail(Error::is_directory);
    }
    if (!capability.directory && (flags & protocol::open_directory) != 0) {
        return fail(Error::not_directory);
    }
    if ((flags & protocol::open_truncate) != 0) {
        TRY(Exports::resize(capability, 0));
    }
    const Attributes attributes = TRY(capability.object->attributes());
    return Opened{capability.object, attributes};
}

Result<void> check(const protocol::Creation& made) {
    constexpr std::uint32_t mode_bits = 07777 | 0777 << protocol::masked_mode_shift;
    return includes(protocol::settable_fields, made.given) && includes(mode_bits, made.mode)
               ? Result<void>()
               : fail(Error::invalid_argument);
}

// An open that may change something.
[[gnu::noinline]] Result<Opened> open_once(l4::ThreadId caller, const Capability& parent,
                                           Rights rights, std::uint64_t flags, Token token,
                                           const protocol::Creation& made, std::string_view path) {
    TRY(check(made));
    const Creating creating(made);
    const OnlyOnce request(token, Deed::open, digest_of(path));
    TRY(request.check(caller));
    // Any client can claim to repeat. That must not rid it of an open_exclusive that a layer has
    // added, so the record holds what was asked (as a length) and which file came (as an offset).
    const std::uint64_t asked = rights * (Token::flag_bits + 1) + flags;
    const auto earlier = request.recall();
    const bool is_done = earlier && earlier->length == asked;
    flags &= is_done ? ~(open_changes | protocol::open_exclusive) : flags;
    auto opened =
        path.empty() ? reopen(parent, rights, flags) : parent.object->open(path, rights, flags);
    if (!opened) {
        return opened;
    }
    const std::uint64_t file =
        opened->attributes.identity ^ std::rotl(opened->attributes.generation, 24);
    if (!is_done) {
        request.record({file, asked});
    } else if (earlier->offset != file) {
        return fail(Error::stale);
    }
    return opened;
}

} // namespace

[[gnu::always_inline]] inline Result<Capability*>
DirectoryHandler::authorize_path(l4::ThreadId caller, CapabilityId id, Rights needed,
                                 std::string_view path) {
    Capability* capability = TRY(exports_.authorize(caller, id, needed));
    if (!capability->directory && !path.empty()) {
        return fail(Error::not_directory);
    }
    TRY(exports_.check_path(*capability, path, needed));
    return is_plain_path(path) ? Result<Capability*>(capability) : fail(Error::invalid_argument);
}

[[gnu::flatten]] Result<protocol::Directory::OpenReply>
DirectoryHandler::open(l4::ThreadId caller, CapabilityId id, Rights rights, std::uint64_t flags,
                       const protocol::Creation& made, std::string_view path) {
    // The reply has the attributes, so it takes the right to see them.
    const Rights needed = rights | protocol::right_attributes |
                          ((flags & open_changes) != 0 ? protocol::right_change : 0);
    Capability& parent = *TRY(authorize_path(caller, id, needed, path));
    const bool creates_directory =
        (flags & protocol::open_create) != 0 && (flags & protocol::open_directory) != 0;
    const Token token = Token::in(flags);
    flags &= ~token.word();
    if (((flags & ~open_flags) != 0 && !is_mount_by_server(caller, flags)) || creates_directory) {
        return fail(Error::invalid_argument);
    }
    const auto path_bytes =
        std::uint32_t(std::min(parent.path_bytes + path.size(), protocol::max_path));
    if (!exports_.table().has_room(parent.account,
                                   path_bytes)) { // before anything is created or truncated
        return fail(Error::too_many_open);
    }
    const bool is_plain = token.empty() && (flags & protocol::open_create) == 0;
    const bool is_same = path.empty() && !(parent.directory && rights == read_rights &&
                                           parent.object->sees_every_listing());
    Result<Opened> opened = !is_plain ? open_once(caller, parent, rights, flags, token, made, path)
                            : is_same ? reopen(parent, rights, flags)
                                      : parent.object->open(path, rights, flags);
    if (!opened) {
        return fail(opened.error());
    }
    if (opened->handed_over != nullptr) {
        return hand_over(*opened, caller);
    }
    exports_.held_pages().after_truncation(opened->attributes);
    const bool directory = opened->attributes.kind == protocol::kind_directory;
    const Origin origin = parent.directory ? Origin::opened : Origin::delegated;
    const CapabilityId child = TRY(exports_.derive(
        parent, origin,
        {task::id_of(caller.raw), directory ? parent.rights : rights, std::move(opened->object),
         parent.extents, directory, (flags & protocol::open_mounted) != 0, path_bytes}));
    return Result<Directory::OpenReply>(std::in_place, exported(child), opened->attributes);
}

Result<Attributes> DirectoryHandler::status(l4::ThreadId caller, CapabilityId id,
                                            std::string_view path) {
    return TRY(authorize_path(caller, id, protocol::right_attributes, path))->object->status(path);
}

Result<protocol::Directory::LookupReply>
DirectoryHandler::lookup(l4::ThreadId caller, CapabilityId id, std::string_view path) {
    Object& object = *TRY(authorize_path(caller, id, protocol::right_attributes, path))->object;
    found_ = TRY(object.lookup(path));
    if (found_.canonical.size() >= protocol::max_path) {
        return fail(Error::name_too_long);
    }
    return Directory::LookupReply{found_.attributes, found_.canonical};
}

Result<protocol::Directory::ListReply> DirectoryHandler::list(l4::ThreadId caller, CapabilityId id,
                                                              std::uint64_t position) {
    Object& object = *TRY(exports_.authorize_directory(caller, id, protocol::right_read))->object;
    TRY(object.list(position, fresh_listing()));
    return Directory::ListReply{listing_->entries(), listing_->names()};
}

Result<void> DirectoryHandler::make_directory(l4::ThreadId caller, CapabilityId id,
                                              std::uint64_t token, const protocol::Creation& made,
                                              std::string_view path) {
    Object& object = *TRY(authorize_path(caller, id, protocol::right_change, path))->object;
    TRY(check(made));
    const Creating creating(made);
    return path.empty() ? fail(Error::already_exists)
                        : change_once(caller, token, Deed::make_directory, digest_of(path),
                                      [&] { return object.make_directory(path); });
}

Result<void> DirectoryHandler::remove(l4::ThreadId caller, CapabilityId id, std::uint64_t kind,
                                      std::uint64_t token, std::string_view path) {
    Object& object = *TRY(authorize_path(caller, id, protocol::right_change, path))->object;
    if (kind != protocol::kind_file && kind != protocol::kind_directory) {
        return fail(Error::invalid_argument);
    }
    return path.empty() ? fail(Error::busy)
                        : change_once(caller, token, Deed::remove, digest_of(path),
                                      [&] { return object.remove(path, kind); });
}

Result<void> DirectoryHandler::rename(l4::ThreadId caller, CapabilityId id, CapabilityId new_id,
                                      std::uint64_t token, std::string_view path,
                                      std::string_view new_path) {
    const Capability& from = *TRY(authorize_path(caller, id, protocol::right_change, path));
    const Capability& to = *TRY(authorize_path(caller, new_id, protocol::right_change, new_path));
    if (path.empty() || new_path.empty()) {
        return fail(Error::busy);
    }
    if (!may_move(from, to)) {
        return fail(Error::cross_device);
    }
    return change_once(caller, token, Deed::rename, digest_of(new_path, digest_of(path)),
                       [&] { return from.object->rename(path, *to.object, new_path); });
}

} // namespace fs
