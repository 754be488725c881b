// One end of a channel (idl/channel.idl). Plain C++, since the host's proxy uses it too.
//
// An end keeps its own counts, and reads each of the other side's words once. So whatever that side
// writes, this one only ever copies a message from within the ring.
#pragma once

#include <protocol/channel.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "libfs/common/types.h"

namespace channel {

inline constexpr std::size_t page_bytes = 4096;

// A sleeper says so and then looks for a message, and a sender sends and then looks for a sleeper.
// Only a fence between the two keeps them from missing each other, and QEMU before 8.1 leaves out
// those of a guest with one processor. So the first stretch of a nap is no longer than this.
inline constexpr std::uint64_t first_nap_microseconds = 1000;

template <typename MessageType, std::size_t Depth, std::size_t BufferBytes>
struct Side {
    using Message = MessageType;
    static constexpr std::size_t depth = Depth;
    static_assert(BufferBytes % page_bytes == 0);

    alignas(page_bytes) protocol::ChannelHeader header;
    alignas(page_bytes) Message messages[Depth];
    alignas(page_bytes) std::byte buffers[Depth][BufferBytes];
};

inline std::uint64_t load(const std::uint64_t& word) {
    return __atomic_load_n(&word, __ATOMIC_ACQUIRE);
}

inline void store(std::uint64_t& word, std::uint64_t value) {
    __atomic_store_n(&word, value, __ATOMIC_RELEASE);
}

// A copy that the compiler can't replace by later reads of the original.
template <typename T>
T snapshot(const T& shared) {
    T copy;
    std::memcpy(&copy, &shared, sizeof copy);
    asm volatile("" : : "r"(&copy) : "memory");
    return copy;
}

template <typename Own, typename Other>
class Rings {
public:
    // Goes on from the counts in memory, with every answered request behind it.
    Rings(Own& own, const Other& other)
        : own_(own), other_(other), sent_(own.header.count),
          received_(std::min(sent_, load(other.header.count))) {
        store(own_.header.version, protocol::channel_version);
    }

    [[nodiscard]] bool versions_agree() const {
        return load(other_.header.version) == protocol::channel_version;
    }

    // True if the doorbell must be rung.
    [[nodiscard]] bool send(const typename Own::Message& message) {
        own_.messages[sent_ % Own::depth] = message;
        store(own_.header.count, ++sent_);
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
        const std::uint64_t nap = load(other_.header.nap);
        return std::exchange(last_nap_seen_, nap) != nap && nap != 0;
    }

    // More than the depth only if the other side is at fault.
    [[nodiscard]] std::uint64_t waiting() const { return load(other_.header.count) - received_; }

    [[nodiscard]] typename Other::Message receive() {
        return snapshot(other_.messages[received_++ % Other::depth]);
    }

    // For the side that asks.
    [[nodiscard]] std::uint64_t unanswered() const { return sent_ - received_; }

    // Look for a message once more before sleeping.
    void begin_nap() {
        store(own_.header.nap, ++naps_);
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    }
    void end_nap() { store(own_.header.nap, 0); }

    [[nodiscard]] fs::Bytes own_buffer(std::size_t tag = 0) const { return own_.buffers[tag]; }
    [[nodiscard]] fs::ConstBytes other_buffer(std::size_t tag = 0) const {
        return other_.buffers[tag];
    }

protected:
    Own& own_;
    const Other& other_;

private:
    std::uint64_t sent_;
    std::uint64_t received_;
    std::uint64_t naps_ = sent_ << 32; // so that a successor repeats none
    std::uint64_t last_nap_seen_ = 0;
};

} // namespace channel
