// The operations of a Handle that deal in names. They all go to the base server.
#include <cstring>

#include "libfs/client/handle.h"

namespace fs {
namespace {

protocol::Directory::Client client(const FileId& id) {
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
    const auto reply = client(directory.base_).open(directory.base_.local_id, rights, flags, path);
    if (!reply) [[unlikely]] {
        return fail(reply.error());
    }
    base_ = reply->opened;
    last_size_ = reply->attributes.size;
    return reply->attributes;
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
    return client(base_).status(base_.local_id, path);
}

Result<Found> Handle::lookup(std::string_view path) const {
    std::array<char, protocol::max_path> canonical;
    const auto reply = TRY(client(base_).lookup(base_.local_id, path, canonical));
    return Found{reply.attributes, std::string(reply.canonical)};
}

Result<void> Handle::list(std::uint64_t position, Listing& listing) const {
    listing.clear();
    const auto reply =
        TRY(client(base_).list(base_.local_id, position, listing.entries_, listing.names_));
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
    return client(base_).make_directory(base_.local_id, path);
}

Result<void> Handle::remove(std::string_view path, std::uint64_t kind) const {
    return client(base_).remove(base_.local_id, kind, path);
}

Result<void> Handle::rename(std::string_view path, const Handle& new_directory,
                            std::string_view new_path) const {
    if (new_directory.base_.server != base_.server) {
        return fail(Error::cross_device);
    }
    return client(base_).rename(base_.local_id, new_directory.base_.local_id, path, new_path);
}

} // namespace fs
