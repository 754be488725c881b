// Reads a partition table and chooses from it. GPT checksums are put right, unless the input
// chooses otherwise.
#include "servers/partition/choice.h"
#include "servers/partition/crc32.h"
#include "tests/fuzz/fuzz.h"
#include "tests/partition/known_formats.h"

namespace fuzz {
namespace {

class PartitionedDisk final : public block::Device {
public:
    explicit PartitionedDisk(Offset size) : disk(size) {}

    [[nodiscard]] Offset size() const override { return disk.size(); }
    fs::Result<void> read(Offset offset, Bytes bytes) override {
        disk.read(offset, bytes);
        return --reads_to_failure != 0 ? fs::Result<void>() : fs::fail(fs::Error::input_output);
    }
    fs::Result<void> write(Offset /*offset*/, ConstBytes /*bytes*/) override {
        broken("a table is never written", __FILE__, __LINE__);
    }
    fs::Result<void> flush() override { return {}; }

    SparseDisk disk;
    int reads_to_failure = 0;
};

void put_checksum(SparseDisk& disk, Offset field, Offset start, Offset length) {
    if (length <= 32768 && start <= disk.size() && length <= disk.size() - start) {
        std::vector<std::byte> bytes(length);
        disk.set(field, std::uint32_t{0});
        disk.read(start, bytes);
        disk.set(field, partition::crc32(bytes));
    }
}

void seal_gpt(SparseDisk& disk, Offset header, Offset sector_size) {
    if (header < disk.size() && disk.size() - header >= sector_size &&
        disk.get<char>(header) == 'E') {
        put_checksum(disk, header + 88, disk.get<Offset>(header + 72) * sector_size,
                     Offset{disk.get<std::uint32_t>(header + 80)} *
                         disk.get<std::uint32_t>(header + 84));
        put_checksum(disk, header + 16, header, disk.get<std::uint32_t>(header + 12));
    }
}

} // namespace

void try_partition(std::string_view input) {
    const auto choices = SparseDisk::choices_of(input).bytes;
    PartitionedDisk device((1 << 20) - choices[0] * 4096 - choices[1] * 16);
    device.disk.fill(input);
    for (const Offset sector_size : {512, 4096}) {
        if (choices[2] % 2 == 0) {
            seal_gpt(device.disk, sector_size, sector_size);
        }
        if (choices[2] / 2 % 2 == 0) {
            seal_gpt(device.disk, (1 << 20) - sector_size, sector_size);
        }
    }
    const auto choose = [&](std::optional<std::uint64_t> number) {
        device.reads_to_failure = choices[3];
        const auto choice =
            partition::choose(device, choices[4] % 2 == 0 ? 512 : 4096, partition::known_formats(),
                              {number, {"fat", "crypt"}});
        INVARIANT(std::ranges::all_of(choice.warnings, is_printable));
        INVARIANT(std::ranges::count(choice.volumes, true, &partition::Volume::chosen) <= 1);
        for (const partition::Volume& volume : choice.volumes) {
            INVARIANT(is_printable(volume.contents.label + "."));
        }
        INVARIANT(choice.bytes ? choice.bytes->offset <= device.size() &&
                                     choice.bytes->length <= device.size() - choice.bytes->offset
                               : is_printable(choice.bytes.error()));
        return choice.bytes.value_or(fs::Extent{});
    };
    choose(std::nullopt);
    const fs::Extent one = choose(choices[5] + 1);
    const fs::Extent other = choose(choices[5] + choices[6] + 2);
    INVARIANT(!overlap(one, other) || choices[3] != 0);
}

} // namespace fuzz
