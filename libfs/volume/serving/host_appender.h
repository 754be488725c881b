// The host of the virtual machine, as the appender of a reserve: see idl/lease.idl.
//
// The capability that reaches the reserved storage stays with this server, and can't read.
#pragma once

#include "libfs/client/handle.h"
#include "libfs/volume/reserve.h"

namespace volume {

class HostAppender final : public Appender {
public:
    // `lease` gets the host's number for it, in begin().
    HostAppender(fs::Handle& device, std::uint64_t& lease) : device_(device), told_(&lease) {}
    HostAppender(const HostAppender&) = delete;
    HostAppender& operator=(const HostAppender&) = delete;
    ~HostAppender() override;

    Result<void> begin(Offset start, const std::vector<Extent>& extents) override;
    Result<Offset> measure(bool stops) override;

private:
    fs::Handle& device_;
    std::uint64_t* told_;
    Offset first_byte_ = 0; // on the device
    fs::FileId parent_{};
    fs::FileId child_{};
    std::uint64_t lease_ = 0;
};

} // namespace volume
