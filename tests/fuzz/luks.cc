// An input is a byte of choices, a binary header of 592 bytes, and LUKS2's JSON. Both copies of a
// LUKS2 header are made from these, with right checksums unless the input chooses otherwise.
#include "servers/crypt/hashing.h"
#include "servers/crypt/unlock.h"
#include "tests/fuzz/fuzz.h"

namespace luks {

Bytes take_working_memory(std::size_t size) {
    return {new std::byte[size], size};
}

void release_working_memory(Bytes memory) {
    delete[] memory.data();
}

} // namespace luks

namespace fuzz {
namespace {

constexpr std::size_t binary_size = 592;
constexpr Offset copy_size = 16384;

class LuksDevice final : public block::Device {
public:
    [[nodiscard]] Offset size() const override { return disk.size(); }
    fs::Result<void> read(Offset offset, Bytes bytes) override {
        disk.read(offset, bytes);
        return {};
    }
    fs::Result<void> write(Offset /*offset*/, ConstBytes /*bytes*/) override {
        broken("a header is never written", __FILE__, __LINE__);
    }
    fs::Result<void> flush() override { return {}; }

    SparseDisk disk{4 << 20};
};

void put_copy(SparseDisk& disk, Offset start, std::string_view input, bool sealed) {
    std::string copy(copy_size, '\0');
    input.copy(copy.data(), binary_size);
    input.copy(&copy[4096], copy_size - 4096, binary_size);
    const Bytes bytes = std::as_writable_bytes(std::span(copy));
    if (start != 0) {
        copy.replace(0, 4, "SKUL");
        copy[262] ^= copy_size >> 8;
    }
    if (sealed && copy[7] != 1) {
        copy.replace(448, 64, 64, '\0');
        luks::digest(luks::Hash::sha256, {bytes}, bytes.subspan(448, 32));
    }
    disk.write(start, bytes);
}

bool is_quick(const luks::Derivation& derivation) {
    return derivation.iterations <= 2000 && derivation.iterations * derivation.memory_kib <= 2000 &&
           derivation.memory_kib <= 2000;
}

} // namespace

void try_luks(std::string_view input) {
    if (input.size() < 1 + binary_size) {
        return;
    }
    LuksDevice device;
    put_copy(device.disk, 0, input.substr(1), (input[0] & 1) == 0);
    if ((input[0] & 2) != 0) {
        put_copy(device.disk, copy_size, input.substr(1), (input[0] & 4) == 0);
    }
    const auto header = luks::read_header(device);
    if (!header) {
        INVARIANT(is_printable(header.error()));
        return;
    }
    const fs::Extent data = header->segment.bytes;
    INVARIANT(std::ranges::all_of(header->warnings, is_printable));
    INVARIANT(data.offset >= binary_size && data.offset < device.size());
    INVARIANT(data.length != 0 && data.length <= device.size() - data.offset);
    INVARIANT(data.length % header->segment.sector_size == 0 && !header->keyslots.empty());
    bool quick = is_quick(header->digest_derivation);
    for (const luks::Keyslot& slot : header->keyslots) {
        INVARIANT(slot.offset >= binary_size && slot.offset + slot.material_size() <= data.offset);
        quick = quick && is_quick(slot.derivation);
    }
    // Unlocking takes a hundred times as long as the rest. The keyslots hold only zeros.
    if (quick && std::hash<std::string_view>()(input) % 64 == 0) {
        const auto unlocked = luks::unlock(device, *header, std::as_bytes(std::span("wrong\n", 6)));
        INVARIANT(!unlocked && is_printable(unlocked.error().reason));
    }
}

} // namespace fuzz
