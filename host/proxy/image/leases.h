// The parts of the images that the guest lets the proxy read and overwrite for its files.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "host/proxy/image/image.h"
#include "libfs/server/exports/extent_map.h"

namespace proxy {

struct Lease {
    Image& image;
    fs::ExtentMap map;
    fs::Rights rights;
    fs::Offset filled = map.start(); // how far appends have got, if it is on a reserve
    bool revoked = false;
    bool written = false;
    unsigned reads_in_flight = 0;

    [[nodiscard]] bool allows(fs::Rights right, fs::Offset start, fs::Offset end) const {
        return !revoked && fs::includes(rights, right) && start >= map.start() && end <= map.end();
    }

    // Calls `move` with each piece of `bytes` and its place in the image.
    template <typename Span, typename Move>
    [[nodiscard]] Result<> for_each_piece(fs::Offset offset, Span bytes, Move move) const {
        while (!bytes.empty()) {
            const auto extent = map.locate(offset);
            if (!extent) {
                return fail(ERANGE);
            }
            const std::size_t length = std::min<fs::Offset>(extent->length, bytes.size());
            TRY(move(extent->offset, bytes.first(length)));
            bytes = bytes.subspan(length);
            offset += length;
        }
        return {};
    }
};

class Leases {
public:
    // Gives the lease's number.
    [[nodiscard]] fs::Result<std::uint64_t> grant(Image& image, fs::Rights rights, fs::Offset start,
                                                  std::span<const fs::Extent> extents);

    // Null if there is none, or no longer.
    [[nodiscard]] std::shared_ptr<Lease> find(std::uint64_t number) const;

    // How far appends under it have got, or 0 if it is unknown. With `stops` none follows.
    [[nodiscard]] fs::Offset measure(std::uint64_t number, bool stops);

    // No I/O starts under a revoked lease, but some may still be in flight.
    void revoke(std::uint64_t number);
    void revoke_all(const Image* image = nullptr); // by default of every image
    [[nodiscard]] bool have_drained();

private:
    std::unordered_map<std::uint64_t, std::shared_ptr<Lease>> by_number_;
    std::vector<std::shared_ptr<Lease>> draining_;
    std::map<std::uint64_t, fs::Offset> ended_; // what was filled under the latest that only wrote
    std::uint64_t last_number_ = 0;
    std::size_t weight_ = 0;
};

} // namespace proxy
