// Further threads in the root task's own space. They never fault: all of its image is present.
#pragma once

#include <l4/syscalls.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace root {

// Each is that many thread numbers, and that many UTCBs, after the service thread.
enum class OwnThread : std::uint8_t { director = 1, probe = 2, watchdog = 3, courier = 4 };
inline constexpr unsigned own_thread_count = 5;

inline l4::ThreadId id_of(OwnThread thread) {
    return l4::ThreadId::global(l4::kip().root_task_id().number() + l4::Word(thread), 1);
}

// For the service thread to call. `entry` must not return.
[[nodiscard]] inline bool start_own_thread(OwnThread thread, std::string_view name, void (*entry)(),
                                           std::span<std::byte> stack, l4::Word priority) {
    l4::name_in_traces(id_of(thread), name.data(), name.size());
    const l4::ThreadId self = l4::myself();
    const l4::Word utcb =
        reinterpret_cast<l4::Word>(&l4::utcb()) + l4::Word(thread) * l4::utcb_size;
    if (l4::thread_control(id_of(thread), self, self, self, utcb) != l4::Error::none) {
        return false;
    }
    l4::schedule(id_of(thread), priority);
    const l4::Word top = (reinterpret_cast<l4::Word>(stack.data()) + stack.size()) & ~l4::Word{15};
    return !l4::start_thread(id_of(thread), reinterpret_cast<l4::Word>(entry), top - 8).failed();
}

} // namespace root
