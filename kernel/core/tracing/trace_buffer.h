// The trace buffer, as the host reads it: host/baklava/tracing/ has the other side.
//
//     Header | names, up to `events_offset` | a ring of Events, in which the oldest give way
//
// A count grows only once its record is whole, so the machine may stop at any instruction.
#pragma once

#include <l4/types.h>

namespace kernel::trace {

using l4::Word;

inline constexpr Word events_offset = Word{1} << 20;

/// Says that in the reply to a certain request, one word is a number of bytes and no payload.
struct SizeRule {
    Word request_tag;
    Word reply_tag;
    Word word;
};

struct alignas(l4::page_size) Header {
    Word stamp_khz;
    Word event_count; // with those that have given way
    Word name_bytes;  // each name is a thread ID, a length, and the text in whole words
    Word rule_count;  // the host writes the rules before boot
    SizeRule rules[32];
};

enum class Kind : std::uint8_t { message = 1, failure, map, grant, unmap, page_fault };

/// Of a message.
namespace flag {
inline constexpr std::uint8_t call = 1;   // the sender now waits for the answer
inline constexpr std::uint8_t reply = 2;  // the receiver did
inline constexpr std::uint8_t errand = 4; // the kernel calls, or takes the answer, for the thread
} // namespace flag

/// docs/using/tracing.md says what the words hold for each kind.
struct Event {
    Word stamp;
    Word began;
    l4::ThreadId thread;
    l4::ThreadId partner;
    Word subject;
    Word size;
    Word detail;
    Kind kind;
    std::uint8_t flags;
    std::uint8_t unused[6];
};
static_assert(sizeof(Event) == 64);

} // namespace kernel::trace
