// The operations of a Handle that deal in names. They all go to the base server.
#include <algorithm>

#include "libfs/client/handle.h"

namespace fs {
namespace {

protocol::Directory::Client directory(const FileId& id) {
    return {server_of(id)};
}

} // namespace

bool Listing::add(std::string_view name, const Attributes& attributes, std::uint64_t next) {
    if (count_ == entries_.size() || name.size() > names_.size() - name_bytes_) {
        return false;
    }
    entries_[count_] = {attributes, name.size(), next};
    name_starts_[count_++] = static_cast<std::uint16_t>(name_bytes_);
    std::ranges::copy(name, names_.begin() + name_bytes_);
    name_bytes_ += name.size();
    return true;
}

Result<OpenedHandle> Handle::open(std::string_view path, Rights rights, std::uint64_t flags) const {
    const auto reply = TRY(directory(base_).open(base_.local_id, rights, flags, path));
    OpenedHandle opened{Handle(reply.opened), reply.attributes};
    opened.handle.last_size_ = reply.attributes.size;
    return opened;
}

Result<Found> Handle::lookup(std::string_view path) const {
    std::array<char, protocol::max_path> canonical;
    const auto reply = TRY(directory(base_).lookup(base_.local_id, path, canonical));
    return Found{reply.attributes, std::string(reply.canonical)};
}

Result<void> Handle::list(std::uint64_t position, Listing& listing) const {
    listing.clear();
    const auto reply =
        TRY(directory(base_).list(base_.local_id, position, listing.entries_, listing.names_));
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
    return directory(base_).make_directory(base_.local_id, path);
}

Result<void> Handle::remove(std::string_view path, std::uint64_t kind) const {
    return directory(base_).remove(base_.local_id, kind, path);
}

Result<void> Handle::rename(std::string_view path, const Handle& new_directory,
                            std::string_view new_path) const {
    if (new_directory.base_.server != base_.server) {
        return fail(Error::cross_device);
    }
    return directory(base_).rename(base_.local_id, new_directory.base_.local_id, path, new_path);
}

} // namespace fs
