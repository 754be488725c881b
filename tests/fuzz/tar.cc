// Mounts an archive for a round, perhaps cut short. Nothing can change it.
#include <numeric>

#include "servers/tar/format.h"
#include "servers/tar/header.h"
#include "tests/fuzz/round.h"

namespace fuzz {
namespace {

// So that mutations get past the checksums. Only a block that has one is taken for a header.
void put_checksums_right(SparseDisk& disk) {
    constexpr tar::Field field = tar::field::checksum;
    for (Offset at = 0; at + tar::block_size <= disk.size(); at += tar::block_size) {
        auto block = disk.get<std::array<unsigned char, tar::block_size>>(at);
        if (block[field.offset] == '0' && block[field.offset + 6] == '\0') {
            std::fill_n(&block[field.offset], field.size, ' ');
            const unsigned sum = std::accumulate(block.begin(), block.end(), 0U);
            std::snprintf(reinterpret_cast<char*>(&block[field.offset]), 7, "%06o", sum);
            disk.set(at, block);
        }
    }
}

} // namespace

void try_tar(std::string_view input) {
    const auto choices = SparseDisk::choices_of(input).bytes;
    World world(choices[0] % 4 == 1 ? Offset{choices[1]} * 61 : 32 << 10);
    world.read_only = true;
    world.disk.fill(input);
    put_checksums_right(world.disk);
    const auto volume = volume::Volume::mount(world, world, {.read_only = true}, tar::mount);
    INVARIANT(volume ? !try_volume(world, **volume, std::span(choices).subspan<2, 16>())
                     : is_printable(volume.error()));
}

} // namespace fuzz
