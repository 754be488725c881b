#include "libfs/client/capability.h"

#include <protocol/capability.h>
#include <protocol/lease.h>

namespace fs {
namespace {

protocol::Capability::Client client(const FileId& id) {
    return {server_of(id)};
}

} // namespace

Result<FileId> delegate(const FileId& parent, task::Id holder, Rights rights, Account account) {
    return FileId{parent.server,
                  TRY(client(parent).delegate(parent.local_id, holder.raw, rights, account))};
}

Result<Route> delegate(const FileId& parent, task::Id holder, Rights rights, Offset start,
                       std::span<const Extent> extents, Account account) {
    const auto reply = TRY(client(parent).delegate_extents(parent.local_id, holder.raw, rights,
                                                           account, start, extents));
    return Route{{parent.server, reply.child}, start, reply.end};
}

Result<bool> revoke(const FileId& parent, const FileId& child) {
    return TRY(client(parent).revoke(parent.local_id, child.local_id)) != 0;
}

Result<bool> collect_written(const FileId& parent, const FileId& child) {
    return TRY(client(parent).collect_written(parent.local_id, child.local_id)) != 0;
}

Result<Layout> layout_of(const FileId& capability) {
    std::vector<Extent> extents(protocol::max_extents);
    const auto reply = TRY(client(capability).extents(capability.local_id, extents));
    extents.resize(reply.extents.size());
    return Layout{reply.start, std::move(extents)};
}

Result<std::uint64_t> lease(const FileId& capability) {
    return protocol::Lease::Client{server_of(capability)}.lease(capability.local_id);
}

Result<void> claim(const FileId& file, const Claim& claim) {
    return client(file).claim(file.local_id, claim.owner, claim.range.offset, claim.range.length,
                              claim.writes ? 1 : 0);
}

} // namespace fs
