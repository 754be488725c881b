// The operations of a Handle that deal in names. They all go to the base server.
#include <cstring>

#include "libfs/client/handle.h"
#include "libfs/common/path.h"

namespace fs {
namespace {

protocol::Directory::Client directory_at(const FileId& id) {
    return {server_of(id)};
}

} // namespace

[[gnu::flatten]] Result<Attributes> Handle::open_in(const Handle& directory, std::string_view path,
                                                    Rights rights, std::uint64_t flags) {
    if (directory.starts_at_root(path)) [[unlikely]] {
        return open_for_app(directory, path, rights, flags);
    }
    constexpr std::uint64_t only_once = protocol::open_exclusive | protocol::open_truncate;
    Anchor::Attempt attempt{(flags & only_once) != 0 ? directory.anchor_.next_token() : Token()};
    if ((flags & (protocol::open_create | protocol::open_truncate)) != 0) {
        directory.anchor_.expect_change();
    }
    for (;;) {
        const FileId& base = directory.base();
        const auto reply = directory_at(base).open(
            base.local_id, rights, flags | attempt.token.word(), Creating::wanted(), path);
        if (!reply) [[unlikely]] {
            TRY(directory.anchor_.recover(reply.error(), attempt));
            continue;
        }
        adopt(directory, path, rights, flags, reply->opened, reply->attributes);
        return reply->attributes;
    }
}

Result<Attributes> Handle::open_for_app(const Handle& directory, std::string_view path,
                                        Rights rights, std::uint64_t flags) {
    const Place place = TRY(directory.place_for_app(path));
    return open_in(*place.directory, place.path, rights, flags);
}

Result<OpenedHandle> Handle::open(std::string_view path, Rights rights, std::uint64_t flags) const {
    Result<OpenedHandle> opened;
    const auto attributes = opened->handle.open_in(*this, path, rights, flags);
    if (attributes) {
        opened->attributes = *attributes;
    } else {
        opened = fail(attributes.error());
    }
    return opened;
}

Result<Attributes> Handle::status(std::string_view path) const {
    if (starts_at_root(path)) [[unlikely]] {
        const Place place = TRY(place_for_app(path));
        return place.directory->status(place.path);
    }
    const auto ask = [&](const FileId& base) {
        return directory_at(base).status(base.local_id, path);
    };
    auto result = ask(base());
    if (!result && is_end(result.error())) [[unlikely]] { // not persist(), which copies the result
        Anchor::Attempt attempt;
        const auto recovered = anchor_.recover(result.error(), attempt);
        result = recovered ? anchor_.persist(attempt, ask) : fail(recovered.error());
    }
    return result;
}

Result<Found> Handle::lookup(std::string_view path) const {
    if (starts_at_root(path)) [[unlikely]] {
        const Place place = TRY(place_for_app(path));
        const Found found = TRY(place.directory->lookup(place.path));
        return Found{found.attributes, path.starts_with('/')
                                           ? join_paths("/", found.canonical)
                                           : beneath(found.canonical, anchor_.provenance().path())};
    }
    std::array<char, protocol::max_path> canonical;
    const auto reply = TRY(anchor_.persist([&](const FileId& base) {
        return directory_at(base).lookup(base.local_id, path, canonical);
    }));
    return Found{reply.attributes, std::string(reply.canonical)};
}

Result<void> Handle::list(std::uint64_t position, Listing& listing) const {
    listing.clear();
    if (is_foreign()) [[unlikely]] {
        const Place place = TRY(place_for_app(""));
        return TRY(place.directory->open(place.path, read_rights, protocol::open_directory))
            .handle.list(position, listing);
    }
    const auto reply = TRY(anchor_.persist([&](const FileId& base) {
        return directory_at(base).list(base.local_id, position, listing.room_for_entries(),
                                       listing.room_for_names());
    }));
    return listing.take(reply.entries.size(), reply.names.size());
}

Result<void> Handle::make_directory(std::string_view path) const {
    if (starts_at_root(path)) [[unlikely]] {
        const Place place = TRY(place_for_app(path));
        return place.directory->make_directory(place.path);
    }
    anchor_.expect_change();
    Anchor::Attempt attempt{anchor_.next_token()};
    TRY(anchor_.persist(attempt, [&](const FileId& base) {
        return directory_at(base).make_directory(base.local_id, attempt.token.word(),
                                                 Creating::wanted(), path);
    }));
    anchor_.note_change_of_volume();
    return {};
}

Result<void> Handle::remove(std::string_view path, std::uint64_t kind) const {
    if (starts_at_root(path)) [[unlikely]] {
        const Place place = TRY(place_for_app(path));
        return place.directory->remove(place.path, kind);
    }
    anchor_.expect_change();
    Anchor::Attempt attempt{anchor_.next_token()};
    TRY(anchor_.persist(attempt, [&](const FileId& base) {
        return directory_at(base).remove(base.local_id, kind, attempt.token.word(), path);
    }));
    Connection::removed(anchor_.provenance(), path);
    return {};
}

Result<void> Handle::meet(const Handle& other, Anchor::Attempt& attempt) const {
    while (other.base().server != base().server) {
        if (task::slot_of(other.base().server) != task::slot_of(base().server)) {
            return fail(Error::cross_device);
        }
        for (const Handle* each : {this, &other}) {
            TRY(each->anchor_.persist(attempt, [](const FileId& base) {
                return directory_at(base).status(base.local_id, {});
            }));
        }
    }
    return {};
}

Result<void> Handle::rename(std::string_view path, const Handle& new_directory,
                            std::string_view new_path) const {
    if ((starts_at_root(path) || new_directory.starts_at_root(new_path)) && !path.empty() &&
        !new_path.empty()) [[unlikely]] {
        const Place from = TRY(place_for_app(path));
        const Place to = TRY(new_directory.place_for_app(new_path));
        return from.directory->rename(from.path, *to.directory, to.path);
    }
    anchor_.expect_change();
    Anchor::Attempt attempt{anchor_.next_token()};
    TRY(anchor_.persist(attempt, [&](const FileId& base) -> Result<void> {
        TRY(meet(new_directory, attempt));
        return directory_at(base).rename(base.local_id, new_directory.base().local_id,
                                         attempt.token.word(), path, new_path);
    }));
    Connection::renamed(anchor_, path, new_directory.anchor_, new_path);
    return {};
}

} // namespace fs
