// idl/directory.idl
#pragma once

#include <protocol/directory.h>

#include "libfs/server/exports/exports.h"

namespace fs {

class DirectoryHandler {
public:
    using Directory = protocol::Directory;

    explicit DirectoryHandler(Exports& exports) : exports_(exports) {
        exports.desks().open_directory = [this](task::Id holder, CapabilityId id,
                                                std::string_view path) {
            return open({holder.raw}, id, read_rights, protocol::open_directory, {}, path);
        };
    }

    Result<Directory::OpenReply> open(l4::ThreadId caller, CapabilityId id, Rights rights,
                                      std::uint64_t flags, const protocol::Creation& made,
                                      std::string_view path);
    Result<Directory::LookupReply> lookup(l4::ThreadId caller, CapabilityId id,
                                          std::string_view path);
    Result<Attributes> status(l4::ThreadId caller, CapabilityId id, std::string_view path);
    Result<Directory::ListReply> list(l4::ThreadId caller, CapabilityId id, std::uint64_t position);
    Result<void> make_directory(l4::ThreadId caller, CapabilityId id, std::uint64_t token,
                                const protocol::Creation& made, std::string_view path);
    Result<void> remove(l4::ThreadId caller, CapabilityId id, std::uint64_t kind,
                        std::uint64_t token, std::string_view path);
    Result<void> rename(l4::ThreadId caller, CapabilityId id, CapabilityId new_id,
                        std::uint64_t token, std::string_view path, std::string_view new_path);

    // A reply may point into it until it is sent.
    [[nodiscard]] Listing& fresh_listing() {
        listing_->clear();
        return *listing_;
    }

private:
    Result<Capability*> authorize_path(l4::ThreadId caller, CapabilityId id, Rights needed,
                                       std::string_view path);

    Exports& exports_;

    // A reply points into these until it is sent.
    Found found_;
    std::unique_ptr<Listing> listing_ = std::make_unique<Listing>();
};

} // namespace fs
