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

bool Listing::add(std::string_view name, const Attributes& attributes, std::uint64_t next) {
    if (count_ == entries_.size() || name.size() > names_.size() - name_bytes_) {
        return false;
    }
    protocol::Entry& entry = entries_[count_];
    entry.attributes = attributes;
    entry.name_length = name.size();
    entry.next = next;
    name_starts_[count_++] = static_cast<std::uint16_t>(name_bytes_);
    std::memcpy(names_.data() + name_bytes_, name.data(), name.size());
    name_bytes_ += name.size();
    return true;
}

[[gnu::flatten]] Result<Attributes> Handle::open_in(const Handle& directory, std::string_view path,
                                                    Rights rights, std::uint64_t flags) {
    if (directory.is_foreign() && !path.empty()) [[unlikely]] {
        return open_for_app(directory, path, rights, flags);
    }
    constexpr std::uint64_t only_once = protocol::open_exclusive | protocol::open_truncate;
    Attempt attempt{(flags & only_once) != 0 ? Token::next() : Token()};
    for (;;) {
        const FileId& from = directory.base_;
        const auto reply =
            directory_at(from).open(from.local_id, rights, flags | attempt.token.word(), path);
        if (!reply) [[unlikely]] {
            TRY(directory.recover(reply.error(), attempt));
            continue;
        }
        base_ = reply->opened;
        last_size_ = reply->attributes.size;
        if (directory.provenance_->connection != nullptr) [[likely]] {
            provenance_ = &Provenance::make(*directory.provenance_, path);
            provenance_->rights = rights;
            provenance_->flags = flags;
            provenance_->identity = reply->attributes.identity;
            provenance_->generation = reply->attributes.generation;
            if ((flags & (protocol::open_create | protocol::open_truncate)) != 0) {
                provenance_->note_made();
            }
        }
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
    if (is_foreign() && !path.empty()) [[unlikely]] {
        const Place place = TRY(place_for_app(path));
        return place.directory->status(place.path);
    }
    const auto ask = [&] { return directory_at(base_).status(base_.local_id, path); };
    auto result = ask();
    if (!result && is_end(result.error())) [[unlikely]] { // not persist(), which copies the result
        Attempt attempt;
        const auto recovered = recover(result.error(), attempt);
        result = recovered ? persist(attempt, ask) : fail(recovered.error());
    }
    return result;
}

Result<Found> Handle::lookup(std::string_view path) const {
    if (is_foreign() && !path.empty()) [[unlikely]] {
        const Place place = TRY(place_for_app(path));
        const Found found = TRY(place.directory->lookup(place.path));
        std::string_view rest = found.canonical;
        for (std::string_view way = provenance_->path(); !way.empty(); take_name(way)) {
            take_name(rest);
        }
        return Found{found.attributes, std::string(rest)};
    }
    std::array<char, protocol::max_path> canonical;
    const auto reply =
        TRY(persist([&] { return directory_at(base_).lookup(base_.local_id, path, canonical); }));
    return Found{reply.attributes, std::string(reply.canonical)};
}

Result<void> Handle::list(std::uint64_t position, Listing& listing) const {
    listing.clear();
    if (is_foreign()) [[unlikely]] {
        const Place place = TRY(place_for_app(""));
        return TRY(place.directory->open(place.path, read_rights, protocol::open_directory))
            .handle.list(position, listing);
    }
    const auto reply = TRY(persist([&] {
        return directory_at(base_).list(base_.local_id, position, listing.entries_, listing.names_);
    }));
    std::size_t start = 0;
    for (std::size_t index = 0; index < reply.entries.size(); ++index) {
        if (reply.entries[index].name_length > reply.names.size() - start) {
            return fail(Error::bad_message);
        }
        listing.name_starts_[index] = static_cast<std::uint16_t>(start);
        start += reply.entries[index].name_length;
    }
    listing.count_ = reply.entries.size();
    listing.name_bytes_ = start;
    return {};
}

Result<void> Handle::make_directory(std::string_view path) const {
    if (is_foreign() && !path.empty()) [[unlikely]] {
        const Place place = TRY(place_for_app(path));
        return place.directory->make_directory(place.path);
    }
    Attempt attempt{Token::next()};
    TRY(persist(attempt, [&] {
        return directory_at(base_).make_directory(base_.local_id, attempt.token.word(), path);
    }));
    if (provenance_->connection != nullptr) {
        provenance_->connection->note_change();
    }
    return {};
}

Result<void> Handle::remove(std::string_view path, std::uint64_t kind) const {
    if (is_foreign() && !path.empty()) [[unlikely]] {
        const Place place = TRY(place_for_app(path));
        return place.directory->remove(place.path, kind);
    }
    Attempt attempt{Token::next()};
    TRY(persist(attempt, [&] {
        return directory_at(base_).remove(base_.local_id, kind, attempt.token.word(), path);
    }));
    Connection::removed(*provenance_, path);
    return {};
}

Result<void> Handle::rename(std::string_view path, const Handle& new_directory,
                            std::string_view new_path) const {
    if ((is_foreign() || new_directory.is_foreign()) && !path.empty() && !new_path.empty())
        [[unlikely]] {
        const Place from = TRY(place_for_app(path));
        const Place to = TRY(new_directory.place_for_app(new_path));
        return from.directory->rename(from.path, *to.directory, to.path);
    }
    const FileId& to = new_directory.base_;
    Attempt attempt{Token::next()};
    TRY(persist(attempt, [&]() -> Result<void> {
        while (to.server != base_.server) {
            if (task::slot_of(to.server) != task::slot_of(base_.server)) {
                return fail(Error::cross_device);
            }
            // One of them has yet to find out that its server has a successor.
            for (const Handle* each : {this, &new_directory}) {
                TRY(each->persist(attempt, [&] {
                    return directory_at(each->base_).status(each->base_.local_id, {});
                }));
            }
        }
        return directory_at(base_).rename(base_.local_id, to.local_id, attempt.token.word(), path,
                                          new_path);
    }));
    Connection::renamed(*provenance_, path, *new_directory.provenance_, new_path);
    return {};
}

} // namespace fs
