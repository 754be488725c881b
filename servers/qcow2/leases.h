// Leases for writing (idl/lease.idl) on capabilities whose route ends at this server. Each is a
// lease on the matching bytes of the file below, so the host writes there by itself.
//
// A format's reserve usually lies in clusters that the image lacks. It gets free ones, which become
// the disk's as far as the host has filled them, whenever the format asks how far that is.
#pragma once

#include "libfs/client/handle.h"
#include "libfs/server/lessor.h"
#include "servers/qcow2/image.h"

namespace qcow2 {

class Leases final : public fs::Lessor {
public:
    Leases(Image& image, fs::Handle& file, Environment& environment)
        : image_(image), file_(file), environment_(environment) {}

    Result<std::uint64_t> grant(fs::Rights rights, const fs::Layout& layout) override;
    bool collect(std::uint64_t number) override;
    bool revoke(std::uint64_t number) override;
    Result<Offset> measure(std::uint64_t number, bool stops) override;

    // Comes before a write to that range of the disk.
    void end_reserves_in(Extent range);
    [[nodiscard]] bool has_reserves() const;

private:
    struct Lease {
        fs::FileId parent;
        fs::FileId child;
        Offset start; // in the leased file
        std::optional<Reserve> reserve;
    };

    [[nodiscard]] Result<std::uint64_t> pass_on(Lease& lease, const std::vector<Extent>& extents);
    [[nodiscard]] Result<Offset> measure_below(std::uint64_t number, bool stops);

    Image& image_;
    fs::Handle& file_;
    Environment& environment_;
    std::map<std::uint64_t, Lease> by_number_;
    bool is_futile_ = false; // the bytes below are not the host's
};

} // namespace qcow2
