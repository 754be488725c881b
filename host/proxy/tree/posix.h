// Linux's forms of kinds, times and device numbers, for the faces of the tree.
#pragma once

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "libfs/common/types.h"

namespace proxy {

// By kind_*.
inline constexpr auto file_types =
    std::to_array<mode_t>({0, S_IFREG, S_IFDIR, S_IFLNK, S_IFIFO, S_IFSOCK, S_IFCHR, S_IFBLK});
static_assert(file_types.size() == protocol::kind_block_device + 1);

inline constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;

[[nodiscard]] inline std::uint64_t kind_of(mode_t mode) {
    return std::ranges::find(file_types, mode & S_IFMT) - file_types.begin();
}

[[nodiscard]] inline timespec to_timespec(std::int64_t time) {
    const auto [seconds, rest] = std::div(time, nanoseconds_per_second);
    return rest < 0 ? timespec{seconds - 1, rest + nanoseconds_per_second}
                    : timespec{seconds, rest};
}

// The nearest that the file interface has, and that doesn't stand for something else.
[[nodiscard]] inline std::int64_t from_timespec(const timespec& time) {
    constexpr std::int64_t last_second = INT64_MAX / nanoseconds_per_second - 1;
    const std::int64_t exact =
        std::clamp<std::int64_t>(time.tv_sec, -last_second, last_second) * nanoseconds_per_second +
        time.tv_nsec;
    const bool is_taken = exact == protocol::time_keep || exact == protocol::time_now;
    return is_taken ? std::min(protocol::time_keep, protocol::time_now) - 1 : exact;
}

[[nodiscard]] inline dev_t to_dev(std::uint32_t device) {
    constexpr std::uint32_t minor_mask = (1U << protocol::device_minor_bits) - 1;
    return makedev(device >> protocol::device_minor_bits, device & minor_mask);
}

[[nodiscard]] inline std::uint32_t from_dev(dev_t device) {
    return major(device) << protocol::device_minor_bits | minor(device);
}

} // namespace proxy
