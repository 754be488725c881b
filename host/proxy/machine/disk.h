// Answers one of the guest's disks: idl/host_disk.idl.
#pragma once

#include "host/proxy/image/leases.h"
#include "host/proxy/machine/host_end.h"
#include "host/proxy/system/journal.h"
#include "host/proxy/system/workers.h"

namespace proxy {

class Disk {
public:
    Disk(channel::DiskMemory& memory, Descriptor doorbell, Image& image, Leases& leases,
         Workers& workers, Journal& journal)
        : guest(memory, std::move(doorbell)), image_(image), leases_(leases), workers_(workers),
          journal_(journal) {}

    // Says whether it did anything. Throws a Breach.
    bool serve();

    // Whether the guest is waiting for the host.
    [[nodiscard]] bool is_working() const { return working_; }

    HostEnd<channel::DiskMemory> guest;
    bool takes_bound = false; // see HostDisk::Bound

private:
    using HostDisk = protocol::HostDisk;

    // Each that succeeds answers, at once or later.
    fs::Result<void> take(const HostDisk::Attach& attach);
    fs::Result<void> take(HostDisk::Read read);
    fs::Result<void> take(const HostDisk::Write& write);
    fs::Result<void> take(const HostDisk::Flush& flush);
    fs::Result<void> take(HostDisk::Grant grant);
    fs::Result<void> take(const HostDisk::Collect& collect);
    fs::Result<void> take(const HostDisk::Revoke& revoke);
    fs::Result<void> take(const HostDisk::Measure& measure);
    fs::Result<void> take(const HostDisk::Bound& bound);
    fs::Result<void> take(const HostDisk::Resize& resize);

    fs::Result<void> check_range(fs::Extent range);
    std::uint64_t was_written(std::uint64_t lease);

    void answer(auto body);
    void answer_io(auto body, const char* what, Result<> result);
    void refuse(fs::Error error);

    Image& image_;
    Leases& leases_;
    Workers& workers_;
    Journal& journal_;
    bool working_ = false;
    std::function<void()> when_drained_;
};

} // namespace proxy
