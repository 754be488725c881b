// Answers the guest's disk: idl/host_disk.idl.
#pragma once

#include <optional>

#include "host/proxy/host_end.h"
#include "host/proxy/journal.h"
#include "host/proxy/leases.h"
#include "host/proxy/workers.h"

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

private:
    using Request = protocol::HostDiskRequest;

    void take(const Request& request);
    void transfer(const Request& request);
    fs::Result<std::uint64_t> grant(const Request& request);
    std::uint64_t collect(std::uint64_t number);
    void answer(const fs::Result<std::uint64_t>& result);
    void answer_io(const char* what, Result<> result);

    Image& image_;
    Leases& leases_;
    Workers& workers_;
    Journal& journal_;
    bool working_ = false;
    std::optional<std::uint64_t> answer_when_drained_;
};

} // namespace proxy
