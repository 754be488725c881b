// The memory of the two channels: idl/gateway.idl and idl/host_disk.idl.
#pragma once

#include <protocol/gateway.h>
#include <protocol/host_disk.h>

#include <optional>

#include "libfs/channel/parameters.h"
#include "libfs/channel/rings.h"

namespace channel {

static_assert(std::max(protocol::Gateway::most_bytes, protocol::HostDisk::most_bytes) <=
              sizeof(protocol::ChannelWords));

class AttributeSlots {
public:
    void publish(const fs::Attributes& attributes) {
        write(slots_[index_of(attributes.identity)], attributes);
    }

    void clear() {
        for (protocol::GatewaySlot& slot : slots_) {
            if (slot.attributes.kind != protocol::kind_absent) {
                write(slot, {});
            }
        }
    }

    // What that identity's slot holds, perhaps of another file. None while it is being written.
    [[nodiscard]] std::optional<fs::Attributes> read(std::uint64_t identity) const {
        const protocol::GatewaySlot& slot = slots_[index_of(identity)];
        const std::uint64_t version = load(slot.version);
        const fs::Attributes copy = snapshot(slot.attributes);
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        const bool is_whole = version % 2 == 0 && load(slot.version) == version;
        return is_whole ? std::optional(copy) : std::nullopt;
    }

private:
    static_assert(protocol::gateway_slots == 1U << protocol::gateway_slot_bits);

    static std::size_t index_of(std::uint64_t identity) {
        const auto hash = std::uint32_t((identity ^ (identity >> 32)) * protocol::slot_multiplier);
        return hash >> (32 - protocol::gateway_slot_bits);
    }

    static void write(protocol::GatewaySlot& slot, const fs::Attributes& attributes) {
        store(slot.version, slot.version + 1);
        __atomic_thread_fence(__ATOMIC_RELEASE);
        slot.attributes = attributes;
        store(slot.version, slot.version + 1);
    }

    protocol::GatewaySlot slots_[protocol::gateway_slots];
};

struct GatewayMemory {
    template <typename Message>
    using Half = Side<Message, protocol::gateway_depth, protocol::gateway_buffer_bytes>;

    Half<protocol::GatewayRequest> host;
    Half<protocol::GatewayReply> guest;
    AttributeSlots slots;
};

struct DiskMemory {
    template <typename Message>
    using Half = Side<Message, protocol::host_disk_depth, protocol::host_disk_buffer_bytes>;

    Half<protocol::HostDiskReply> host;
    Half<protocol::HostDiskRequest> guest;
};

// The `error` of a reply. A failed IPC, and any number that is no exception, is input_output.
constexpr fs::Error error_from(std::uint64_t number) {
    return number <= protocol::last_error_number ? fs::Error(number) : fs::Error::input_output;
}

} // namespace channel
