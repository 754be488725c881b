// One round of fuzzing a format: it walks and reads a mounted volume, and then changes it as the
// input chooses. A format's target adds what only it can judge.
#pragma once

#include <optional>

#include "libfs/volume/volume.h"
#include "tests/fuzz/fuzz.h"

namespace fuzz {

// All that is around the volume.
class World : public block::Device, public volume::Environment {
public:
    explicit World(Offset size) : disk(size) {}

    [[nodiscard]] Offset size() const override { return disk.size(); }
    fs::Result<void> read(Offset offset, Bytes bytes) override;
    fs::Result<void> write(Offset offset, ConstBytes bytes) override;
    fs::Result<void> flush() override { return {}; }

    volume::Time now() override { return 1'700'000'000'000'000'000; }
    void warn(std::string_view message) override;
    Bytes keepsake() override { return kept_; }

    // For the format's own invariants: of bytes that the volume or a route writes, and of names
    // and warnings.
    virtual void check_write(fs::Extent /*extent*/) {}
    virtual void check_text(std::string_view /*text*/) {}

    SparseDisk disk;
    std::size_t writes = 0;
    bool read_only = false;
    // If not, damage that the format has yet to meet may harm other files, or fail any call.
    bool surveys = true;
    std::string warnings;

private:
    std::vector<std::byte> kept_ = std::vector<std::byte>(volume::keepsake_size);
};

// Takes 16 bytes of choices, stops the volume in the end, and says whether it was changed.
bool try_volume(World& world, volume::Volume& volume, std::span<const std::uint8_t, 16> choices);

// Mounts with `salvage`, if that opens the volume. Nothing is written, and no byte of the device
// is given as two files', unless one is a guess.
void try_salvage(World& world, volume::Mounter mounter);

} // namespace fuzz
