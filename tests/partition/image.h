// Disks in memory with tables that no tool would write. test_partition.py has those that sfdisk
// does.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>

#include "servers/partition/choice.h"
#include "servers/partition/crc32.h"
#include "tests/partition/known_formats.h"

namespace partition {

struct Image final : Device {
    static constexpr Offset sectors = 256;
    static constexpr Offset last = sectors - 1;

    explicit Image(Offset sector_size = 512) : sector(sector_size), bytes(sectors * sector) {}

    [[nodiscard]] Offset size() const override { return bytes.size(); }

    fs::Result<void> read(Offset offset, fs::Bytes buffer) override {
        REQUIRE((offset <= size() && buffer.size() <= size() - offset));
        if (bad_byte >= offset && bad_byte < offset + buffer.size()) {
            return fs::fail(fs::Error::input_output);
        }
        std::ranges::copy(std::span(bytes).subspan(offset, buffer.size()), buffer.begin());
        return {};
    }

    fs::Result<void> write(Offset /*offset*/, fs::ConstBytes /*bytes*/) override {
        FAIL("a table is never written");
        return {};
    }
    fs::Result<void> flush() override { return {}; }

    template <typename T>
    void put(Offset at, Offset offset, T value) {
        std::memcpy(&bytes.at(at * sector + offset), &value, sizeof value);
    }

    void text(Offset at, Offset offset, std::string_view value) {
        std::memcpy(&bytes.at(at * sector + offset), value.data(), value.size());
    }

    void fat(Offset at, std::uint16_t length, std::string_view label = "NO NAME") {
        put<std::uint16_t>(at, 11, sector);
        text(at, 13, "\1\1");
        text(at, 16, "\2");
        put(at, 19, length);
        text(at, 21, "\xf8\1");
        text(at, 38, "\x29");
        text(at, 43, label);
        text(at, 510, "\x55\xaa");
    }

    void mbr_entry(Offset at, Offset place, std::uint8_t type, std::uint32_t start,
                   std::uint32_t length) {
        put(at, 446 + place * 16 + 4, type);
        put(at, 446 + place * 16 + 8, std::array{start, length});
        text(at, 510, "\x55\xaa");
    }

    // Both copies of a GPT with four entries, of which the third is used.
    void gpt(Offset first, Offset final, std::u16string_view name = u"") {
        mbr_entry(0, 0, 0xee, 1, last);
        for (const Offset at : {Offset{1}, last}) {
            const Offset array = at == 1 ? 2 : last - 1;
            put(array, 256, 1);
            put(array, 256 + 32, std::array{first, final});
            for (std::size_t index = 0; index < name.size(); ++index) {
                put(array, 256 + 56 + 2 * index, name[index]);
            }
            text(at, 0, "EFI PART");
            put(at, 8, std::array{0x10000, 92});
            put(at, 24, std::array<Offset, 4>{at, sectors - at, 8, last - 8});
            put(at, 72, array);
            put(at, 80, std::array{4, 128});
        }
        seal();
    }

    void seal() {
        for (const Offset at : {Offset{1}, last}) {
            put(at, 88, crc32(std::span(bytes).subspan((at == 1 ? 2 : last - 1) * sector, 512)));
            put(at, 16, 0);
            put(at, 16, crc32(std::span(bytes).subspan(at * sector, 92)));
        }
    }

    // The warnings, then the error or "START+LENGTH" in sectors, on lines of their own.
    std::string outcome(std::optional<std::uint64_t> number = {}, Offset block_size = 512) {
        const Choice choice = choose(*this, block_size, known_formats(), {number, {"fat"}});
        std::string lines;
        for (const std::string& warning : choice.warnings) {
            lines += warning + "\n";
        }
        lines += choice.remark.empty() ? "" : choice.remark + "\n";
        if (!choice.bytes) {
            return lines + choice.bytes.error();
        }
        return lines + std::to_string(choice.bytes->offset / sector) + "+" +
               std::to_string(choice.bytes->length / sector);
    }

    Offset sector;
    std::vector<std::byte> bytes;
    Offset bad_byte = fs::max_offset;
};

} // namespace partition
