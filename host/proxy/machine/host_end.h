// The proxy's end of a channel (idl/channel.idl). It maps the guest's pages read-only.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <memory>
#include <stdexcept>

#include "host/proxy/settings.h"
#include "host/proxy/system/process.h"
#include "libfs/channel/layouts.h"

namespace proxy {

// The guest has broken a channel's own rules, so nothing that it says can be matched up any more.
struct Breach : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// The mapping lasts as long as the process.
template <typename Memory>
Memory& map_channel(const Descriptor& memory, std::uint64_t offset) {
    struct stat status{};
    must(fstat(memory.get(), &status), "the guest's memory");
    // A page that QEMU cut off would be a SIGBUS here.
    const int seals = must(fcntl(memory.get(), F_GET_SEALS), "the guest's memory");
    if ((seals & F_SEAL_SHRINK) == 0 || offset + sizeof(Memory) > std::uint64_t(status.st_size)) {
        throw std::runtime_error("the guest's memory is too small, or not sealed");
    }
    void* address =
        mmap(nullptr, sizeof(Memory), PROT_READ, MAP_SHARED, memory.get(), off_t(offset));
    auto& channel = *static_cast<Memory*>(must(address, "mmap"));
    must(mprotect(&channel.host, sizeof channel.host, PROT_READ | PROT_WRITE), "mprotect");
    return channel;
}

template <typename Memory>
class HostEnd : public channel::Rings<decltype(Memory::host), decltype(Memory::guest)> {
public:
    HostEnd(Memory& memory, Descriptor doorbell)
        : HostEnd::Rings(memory.host, memory.guest), doorbell_(std::move(doorbell)) {
        must(fcntl(doorbell_.get(), F_SETFL, O_NONBLOCK), "a doorbell");
    }

    // If the socket is full, the bell is ringing already.
    void post(const typename decltype(Memory::host)::Message& message) {
        if (this->send(message)) {
            ::send(doorbell_.get(), "", 1, MSG_NOSIGNAL);
        }
    }

    // The number of messages that have come, which may be at most `limit`.
    [[nodiscard]] std::uint64_t arrivals(std::uint64_t limit) const {
        const std::uint64_t count = this->waiting();
        if (count > limit) {
            throw Breach("a ring index is out of range");
        }
        if (count != 0 && !this->versions_agree()) {
            throw Breach("it speaks another version of the protocol");
        }
        return count;
    }

    void set_poll_time(std::chrono::microseconds time) {
        channel::store(this->own_.header.poll_microseconds, time.count());
    }

    [[nodiscard]] int doorbell() const { return doorbell_.get(); }
    void silence_doorbell() { static_cast<void>(read_available(doorbell_)); }

private:
    Descriptor doorbell_;
};

} // namespace proxy
