#include "host/proxy/image/leases.h"

namespace proxy {
namespace {

// In extents of 16 bytes. This bounds what the guest can make the proxy remember.
constexpr std::size_t max_weight = 1 << 20;
constexpr std::size_t max_orphans = max_weight / 16;

std::size_t weight_of(const fs::ExtentMap& map) {
    return 16 + map.size();
}

} // namespace

fs::Result<std::uint64_t> Leases::grant(fs::Rights rights, fs::Offset start,
                                        std::span<const fs::Extent> extents) {
    if (image_.read_only() && (rights & protocol::right_write) != 0) {
        return fs::fail(fs::Error::read_only);
    }
    // This refuses any extent outside the image.
    auto map = TRY(fs::ExtentMap::identity(image_.size()).compose(start, extents, extents.size()));
    if (weight_ + weight_of(map) > max_weight) {
        return fs::fail(fs::Error::no_memory);
    }
    weight_ += weight_of(map);
    by_number_[++last_number_] = std::make_shared<Lease>(Lease{std::move(map), rights});
    return last_number_;
}

std::shared_ptr<Lease> Leases::find(std::uint64_t number) const {
    const auto found = by_number_.find(number);
    return found != by_number_.end() ? found->second : nullptr;
}

void Leases::revoke(std::uint64_t number) {
    if (auto entry = by_number_.extract(number)) {
        entry.mapped()->revoked = true;
        weight_ -= weight_of(entry.mapped()->map);
        draining_.push_back(std::move(entry.mapped()));
    }
}

fs::Offset Leases::measure(std::uint64_t number, bool stops) {
    if (const auto lease = find(number)) {
        lease->rights = stops ? 0 : lease->rights;
        return lease->filled;
    }
    const auto orphan = orphans_.find(number);
    return orphan != orphans_.end() ? orphan->second : 0;
}

// The format above a disk that has restarted has yet to ask what was appended.
void Leases::revoke_all() {
    while (!by_number_.empty()) {
        const auto& [number, lease] = *by_number_.begin();
        orphans_[number] = lease->filled;
        revoke(number);
    }
    while (orphans_.size() > max_orphans) {
        orphans_.erase(orphans_.begin());
    }
}

bool Leases::have_drained() {
    std::erase_if(draining_, [](const auto& lease) { return lease->reads_in_flight == 0; });
    return draining_.empty();
}

} // namespace proxy
