// ext volumes that e2fsprogs makes, changes and judges.
#pragma once

#include <ext2fs/ext2_fs.h>

#include <algorithm>

#include "tests/volume/harness/mounted.h"

namespace ext {

volume::Mounted mount(volume::Mount& mount);

namespace test {

using namespace volume::test;
using fs::Error;
using fs::Offset;

inline const bool is_long = std::getenv("BAKLAVA_TEST_LONG") != nullptr;
constexpr Offset superblock = 1024;

// A small one is full of old bytes, which must never show.
inline Disk mkfs(Offset size, const std::string& options) {
    static const std::string stale(64 * kib, 'S');
    Disk disk(size);
    for (Offset at = 0; size <= 4 * mib && at < size; at += stale.size()) {
        disk.poke(at, stale);
    }
    const std::string output =
        disk.give_to("mke2fs -qF -U 01234567-89ab-cdef-0123-456789abcdef -E nodiscard,"
                     "hash_seed=fedcba98-7654-3210-fedc-ba9876543210 " +
                     options);
    REQUIRE_MESSAGE(!output.contains("failed: "), output);
    return disk;
}

// `commands` are lines.
inline std::string debugfs(Disk& disk, const std::string& commands) {
    return disk.give_to("printf '%s\\n' '" + commands + "' | debugfs -w -f -");
}

// The number that debugfs gives behind `words`, or else by itself.
inline Offset ask(const Disk& disk, const std::string& command, const std::string& words = "\n") {
    const std::string output = disk.show_to("debugfs -R '" + command + "'");
    REQUIRE_MESSAGE(output.contains(words), output);
    return std::stoull(output.substr(output.find(words) + words.size()));
}

inline std::string complaints(const Disk& disk) {
    const std::string output = disk.show_to("e2fsck -fn -E no_optimize_extents");
    return std::ranges::count(output, '\n') == 7 && output.ends_with(" blocks\n") ? "" : output;
}

class Mounted : public volume::test::Mounted {
public:
    explicit Mounted(Disk image, const Options& options = {})
        : volume::test::Mounted(ext::mount, std::move(image), options) {}

    // Remounts.
    std::string fsck() {
        std::string said;
        offline([&] { said = complaints(disk); });
        return said + environment.warnings;
    }
    std::string debug(const std::string& commands) {
        std::string said;
        offline([&] { said = debugfs(disk, commands); });
        return said;
    }
    bool is_read_only() { return ((*this)->features() & protocol::volume_read_only) != 0; }
};

inline std::string refusal(Disk disk, const Options& options = {}) {
    return volume::test::refusal(ext::mount, disk, options);
}

} // namespace test
} // namespace ext
