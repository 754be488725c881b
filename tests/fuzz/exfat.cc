// Mounts, repairs or salvages an exFAT volume for a round, with a judge of who owns each cluster.
#include "servers/exfat/exfat.h"

#include "tests/exfat/judge.h"
#include "tests/fuzz/round.h"

namespace fuzz {
namespace {

using exfat::test::Judge;

constexpr Offset disk_size = 128 << 10;

bool touches(const Judge::Extents& extents, fs::Extent bytes) {
    return std::ranges::any_of(extents, [&](fs::Extent each) { return overlap(each, bytes); });
}

struct ExfatWorld final : World {
    ExfatWorld() : World(disk_size) {}

    void check_write(fs::Extent extent) override {
        INVARIANT(!at_first || !touches(at_first->shared, extent));
    }
    void check_text(std::string_view text) override { INVARIANT(is_printable(text)); }

    [[nodiscard]] Judge judge(const exfat::Geometry& geometry) const {
        return {geometry, [this](Offset offset, Bytes bytes) { disk.read(offset, bytes); }};
    }

    std::optional<Judge> at_first;
};

template <typename T>
std::vector<T> read_some(const SparseDisk& disk, Offset offset, Offset count) {
    offset = std::min(offset, disk_size);
    std::vector<T> some(std::min(count, (disk_size - offset) / sizeof(T)));
    disk.read(offset, std::as_writable_bytes(std::span(some)));
    return some;
}

// So that mutations get past them.
void mend_checksums(SparseDisk& disk, std::string_view input) {
    using exfat::Slot;
    const auto boot = disk.get<exfat::BootSector>(0);
    const unsigned shift = std::clamp<unsigned>(boot.sector_shift, 9, 12);
    const Offset summed = Offset{exfat::region_sectors - 1} << shift;
    disk.set(summed, exfat::boot_checksum(read_some<std::byte>(disk, 0, summed)));
    for (std::size_t at = sizeof(Line); at < input.size(); at += sizeof(Line)) {
        const Offset offset = SparseDisk::choices_of(input.substr(at)).number * sizeof(Slot);
        Slot slot = offset < disk_size ? disk.get<Slot>(offset) : Slot{};
        if (slot.type == exfat::type_file || slot.type == 0xa0) {
            slot.checksum = exfat::checksum_of(read_some<Slot>(disk, offset, slot.detail + 1));
            disk.set(offset, slot);
        } else if (slot.type == exfat::type_up_case) {
            const Offset sector =
                boot.heap_sector + (exfat::index_of(slot.first) << boot.cluster_shift % 16);
            slot.word = exfat::add_up(0U, read_some<std::byte>(disk, sector << shift, slot.size));
            disk.set(offset, slot);
        }
    }
}

} // namespace

void try_exfat(std::string_view input) {
    const auto choices = SparseDisk::choices_of(input).bytes;
    ExfatWorld world;
    world.disk.fill(input);
    if (choices[18] % 16 != 1) {
        mend_checksums(world.disk, input);
    }
    const bool salvage = choices[0] % 4 == 2;
    const auto geometry = exfat::read_geometry(world, salvage);
    if (!geometry) {
        INVARIANT(is_printable(geometry.error()));
        return;
    }
    if (geometry->whole_clusters == geometry->clusters) {
        world.at_first = world.judge(*geometry);
    }
    world.read_only = salvage || choices[0] % 16 == 1;
    const std::string limit = "cache_bytes=" + std::to_string(choices[1] * 64);
    const std::array arguments = {"exfat", limit.c_str()};
    const auto volume = volume::Volume::mount(
        world, world,
        {.keys = {2, arguments.data()}, .read_only = world.read_only, .salvage = salvage},
        exfat::mount);
    INVARIANT(volume || salvage);
    if (!volume) {
        return;
    }
    const bool changed = try_volume(world, **volume, std::span(choices).subspan<2, 16>());
    // Only a sound volume is changed, no damage comes to light later, and it stays sound.
    INVARIANT(!changed || !world.warnings.contains("the volume is damaged"));
    INVARIANT(!changed || !world.at_first ||
              (world.at_first->sound && world.judge(*geometry).sound));
}

} // namespace fuzz
