// Salvages a FAT volume, and then mounts (and so repairs) it for a round, with a judge of who owns
// each cluster.
#include "servers/fat/fat.h"

#include "tests/fuzz/ownership.h"
#include "tests/fuzz/round.h"

namespace fuzz {
namespace {

struct FatWorld final : World {
    FatWorld() : World(3 << 20) {}

    void check_write(fs::Extent extent) override { INVARIANT(!at_first->touches_shared(extent)); }
    void check_text(std::string_view text) override { INVARIANT(is_printable(text)); }

    // A volume that another system left dirty keeps its leftovers.
    [[nodiscard]] bool is_sound(const fat::Geometry& geometry) const {
        return Ownership(disk, geometry, warnings.contains("is kept, for fsck.fat")).sound();
    }

    std::optional<Ownership> at_first;
};

} // namespace

void try_fat(std::string_view input) {
    const auto choices = SparseDisk::choices_of(input).bytes;
    FatWorld world;
    world.disk.fill(input);
    if (choices[18] % 2 == 0) {
        try_salvage(world, fat::mount);
    }
    const auto geometry = fat::read_geometry(world);
    if (!geometry) {
        INVARIANT(is_printable(geometry.error()));
        return;
    }
    world.at_first.emplace(world.disk, *geometry, true);
    world.read_only = choices[0] % 16 == 1;
    const std::string limit = "cache_bytes=" + std::to_string(choices[1] * 64);
    const std::array arguments = {"fat", limit.c_str()};
    const auto volume = volume::Volume::mount(
        world, world, {.keys = {2, arguments.data()}, .read_only = world.read_only}, fat::mount);
    INVARIANT(volume.has_value());
    const bool sound = world.is_sound(*geometry);
    INVARIANT(sound || world.writes == 0);

    const bool changed = try_volume(world, **volume, std::span(choices).subspan<2, 16>());
    // Only a sound volume is changed, no damage comes to light later, and it stays sound.
    INVARIANT(!changed || (sound && !world.warnings.contains("the volume is damaged") &&
                           world.is_sound(*geometry)));
}

} // namespace fuzz
