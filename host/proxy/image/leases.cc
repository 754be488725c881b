#include "host/proxy/image/leases.h"

namespace proxy {
namespace {

// In extents of 16 bytes. This bounds what the guest can make the proxy remember.
constexpr std::size_t max_weight = 1 << 20;
constexpr std::size_t max_ended = max_weight / 16;

std::size_t weight_of(const fs::ExtentMap& map) {
    return 16 + map.size();
}

} // namespace

fs::Result<std::uint64_t> Leases::grant(Image& image, fs::Rights rights, fs::Offset start,
                                        std::span<const fs::Extent> extents) {
    if (image.read_only() && (rights & protocol::right_write) != 0) {
        return fs::fail(fs::Error::read_only);
    }
    // This refuses any extent outside the image.
    auto map = TRY(fs::ExtentMap::identity(image.size()).compose(start, extents, extents.size()));
    if (weight_ + weight_of(map) > max_weight) {
        return fs::fail(fs::Error::no_memory);
    }
    weight_ += weight_of(map);
    by_number_[++last_number_] = std::make_shared<Lease>(Lease{image, std::move(map), rights});
    return last_number_;
}

std::shared_ptr<Lease> Leases::find(std::uint64_t number) const {
    const auto found = by_number_.find(number);
    return found != by_number_.end() ? found->second : nullptr;
}

void Leases::revoke(std::uint64_t number) {
    if (auto entry = by_number_.extract(number)) {
        Lease& lease = *draining_.emplace_back(std::move(entry.mapped()));
        lease.revoked = true;
        weight_ -= weight_of(lease.map);
        // If a server below the format has died, the format has yet to ask what was appended.
        if (lease.rights == protocol::right_write) {
            ended_[number] = lease.filled;
        }
    }
    if (ended_.size() > max_ended) {
        ended_.erase(ended_.begin());
    }
}

fs::Offset Leases::measure(std::uint64_t number, bool stops) {
    if (const auto lease = find(number)) {
        lease->revoked = lease->revoked || stops;
        return lease->filled;
    }
    const auto ended = ended_.find(number);
    return ended != ended_.end() ? ended->second : 0;
}

void Leases::revoke_all(const Image* image) {
    for (auto next = by_number_.begin(); next != by_number_.end();) {
        const auto& [number, lease] = *next++;
        if (image == nullptr || &lease->image == image) {
            revoke(number);
        }
    }
}

bool Leases::have_drained() {
    std::erase_if(draining_, [](const auto& lease) { return lease->reads_in_flight == 0; });
    return draining_.empty();
}

} // namespace proxy
