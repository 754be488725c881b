// Mounts an ext volume for a round, perhaps read-only or cut short, and perhaps with a journal to
// replay.
#include "servers/ext/ext.h"

#include "tests/fuzz/round.h"

namespace fuzz {

void try_ext(std::string_view input) {
    const auto choices = SparseDisk::choices_of(input).bytes;
    World world(choices[0] % 8 == 1 ? Offset{choices[1]} * 4099 : 2 << 20);
    world.read_only = choices[0] % 8 == 2;
    world.surveys = false;
    world.disk.fill(input);
    const auto mount = [&] {
        return volume::Volume::mount(world, world, {.read_only = world.read_only}, ext::mount);
    };
    const auto volume = mount();
    if (!volume) {
        INVARIANT(is_printable(volume.error()));
        return;
    }
    try_volume(world, **volume, std::span(choices).subspan<2, 16>());
    INVARIANT(world.warnings.empty() ? mount().has_value() : is_printable(world.warnings));
}

} // namespace fuzz
