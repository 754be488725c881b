// The user thread control block: a thread's virtual registers.
#pragma once

#include <cstddef>
#include <l4/types.h>

namespace l4 {

inline constexpr Word utcb_size = 1024;
/// A thread's local ID is its UTCB location plus this.
inline constexpr Word utcb_message_offset = 512;

/// Bits of `Utcb::preempt_flags`.
namespace preempt_flags {
inline constexpr std::uint8_t signal = 1 << 5;
inline constexpr std::uint8_t delay = 1 << 6;
inline constexpr std::uint8_t pending = 1 << 7;
} // namespace preempt_flags

struct Utcb {
    Word unused_low[16];
    Word buffers_descending[buffer_register_count]; // see br()
    ThreadId global_id;
    Word processor;
    Word user_handle;
    ThreadId pager;
    ThreadId exception_handler;
    std::uint8_t preempt_flags;
    std::uint8_t coprocessor_flags;
    std::uint8_t unused_flags[6];
    Word error_code;
    Timeouts transfer_timeouts;
    ThreadId intended_receiver;
    ThreadId sender; // VirtualSender going out, ActualSender coming in
    Word thread_word_1;
    Word thread_word_0;
    Word unused_high[2];
    Word word_size_mask;
    Word mr[message_register_count];

    [[nodiscard]] Word& br(unsigned index) {
        return buffers_descending[buffer_register_count - 1 - index];
    }
    [[nodiscard]] Tag tag() const { return {mr[0]}; }
    [[nodiscard]] IpcError ipc_error() const { return {error_code}; }

    void accept(Acceptor acceptor) { br(0) = acceptor.raw; }
    /// Arms receive buffer `index`. Every buffer but the last must be made with `more`.
    void set_buffer(unsigned index, StringItem buffer) {
        br(1 + 2 * index) = buffer.header;
        br(2 + 2 * index) = buffer.address;
    }

    /// Items take message registers `index` and `index + 1`.
    void put(unsigned index, MapItem item) {
        mr[index] = item.header;
        mr[index + 1] = item.fpage.raw;
    }
    void put(unsigned index, StringItem item) {
        mr[index] = item.header;
        mr[index + 1] = item.address;
    }
    [[nodiscard]] MapItem map_item(unsigned index) const { return {mr[index], {mr[index + 1]}}; }
    [[nodiscard]] StringItem string_item(unsigned index) const {
        return {mr[index], mr[index + 1]};
    }
};

static_assert(sizeof(Utcb) == utcb_size);
static_assert(offsetof(Utcb, mr) == utcb_message_offset);
static_assert(offsetof(Utcb, error_code) == utcb_message_offset - 72);
static_assert(offsetof(Utcb, global_id) == utcb_message_offset - 120);

inline ThreadId my_local_id() {
    Word address = 0;
    asm("mov %%gs:0, %0" : "=r"(address)); // constant for a thread, so the compiler may cache it
    return {address};
}

/// The UTCB of a thread of the caller's own space.
inline Utcb& utcb_of(ThreadId local_id) {
    return *reinterpret_cast<Utcb*>(local_id.raw - utcb_message_offset);
}

inline Utcb& utcb() {
    return utcb_of(my_local_id());
}
inline ThreadId myself() {
    return utcb().global_id;
}
inline ThreadId my_pager() {
    return utcb().pager;
}

/// An IPC names a sender of the receiver's own space by its local ID. This undoes that.
inline ThreadId global_id_of(ThreadId sender) {
    return sender.is_local() ? utcb_of(sender).global_id : sender;
}

} // namespace l4
