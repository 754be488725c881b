// What the fuzz targets share. docs/testing/fuzzing.md says what each one checks.
#pragma once

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string_view>

#include "libfs/common/types.h"

// A broken invariant ends the run as a sanitizer's report does, and libFuzzer saves the input.
#define INVARIANT(...) ((__VA_ARGS__) ? void() : ::fuzz::broken(#__VA_ARGS__, __FILE__, __LINE__))

namespace fuzz {

using fs::Bytes;
using fs::ConstBytes;
using fs::Offset;

[[noreturn]] inline void broken(const char* invariant, const char* file, int line) {
    std::fprintf(stderr, "%s:%d: broken invariant: %s\n", file, line, invariant);
    std::abort();
}

// A disk is nearly all zeros, so an input lists only its other lines. The first line of an input
// is not on the disk: it holds the target's own choices.
struct [[gnu::packed]] Line {
    std::uint16_t number;
    std::array<std::uint8_t, 32> bytes;
};

class SparseDisk {
public:
    explicit SparseDisk(Offset size) : size_(size) {}

    // Puts an input's lines on the disk.
    void fill(std::string_view input);
    [[nodiscard]] static Line choices_of(std::string_view input);

    [[nodiscard]] Offset size() const { return size_; }
    // Both insist on a range inside the disk.
    void read(Offset offset, Bytes bytes) const;
    void write(Offset offset, ConstBytes bytes);

    template <typename T>
    [[nodiscard]] T get(Offset offset) const {
        T value;
        read(offset, std::as_writable_bytes(std::span(&value, 1)));
        return value;
    }
    template <typename T>
    void set(Offset offset, const T& value) {
        write(offset, std::as_bytes(std::span(&value, 1)));
    }

private:
    static constexpr Offset page_size = 4096;

    Offset size_;
    std::map<Offset, std::array<std::byte, page_size>> pages_;
};

[[nodiscard]] inline bool overlap(fs::Extent one, fs::Extent other) {
    return std::max(one.offset, other.offset) <
           std::min(one.offset + one.length, other.offset + other.length);
}

// Fit for a terminal: UTF-8, not empty, and with no control character but the line feed.
[[nodiscard]] bool is_printable(std::string_view text);

void try_fat(std::string_view input);
void try_exfat(std::string_view input);
void try_ext(std::string_view input);
void try_store(std::string_view input);
void try_tar(std::string_view input);
void try_partition(std::string_view input);
void try_qcow2(std::string_view input);
void try_dmar(std::string_view input);
void try_luks(std::string_view input);
void try_acpi(std::string_view input);
void try_configuration(std::string_view input);
void try_usb(std::string_view input);

} // namespace fuzz
