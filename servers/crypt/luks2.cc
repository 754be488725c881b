// LUKS2 has two copies of its header, one behind the other, each 4096 binary bytes and then JSON,
// under one checksum. Keyslots follow, then the data. The sound copy with the higher sequence
// number counts, and the other is never repaired.
#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "libfs/common/result.h"
#include "servers/crypt/fields.h"
#include "servers/crypt/hashing.h"
#include "servers/crypt/json.h"

namespace luks {
namespace {

constexpr std::string_view secondary_magic = "SKUL\xba\xbe";
constexpr std::size_t binary_size = 4096;
constexpr Offset min_copy_size = 16 << 10;
constexpr Offset max_copy_size = 4 << 20;
constexpr Offset max_keyslots_size = 128 << 20;
constexpr std::uint64_t max_keyslots = 32;
constexpr std::uint64_t max_argon2_kib = 4 << 20;
constexpr std::uint64_t max_count = std::numeric_limits<std::uint32_t>::max();

struct Copy {
    std::vector<std::byte> bytes;
    std::uint64_t sequence = 0;
};

// The error completes "the first copy ...", and is empty if nothing there looks like a header.
Explained<Copy> read_copy(Device& device, Offset offset) {
    std::array<std::byte, 512> start{};
    if (offset + start.size() > device.size()) {
        return Refusal("");
    }
    if (!device.read(offset, start)) {
        return Refusal("can't be read");
    }
    const ConstBytes fields = start;
    if (text_in(fields.first(6)) != (offset == 0 ? primary_magic : secondary_magic)) {
        return Refusal("");
    }
    if (const std::uint64_t version = big_endian(fields.subspan(6, 2)); version != 2) {
        return Refusal("has the unknown version " + std::to_string(version));
    }
    const Offset size = big_endian(fields.subspan(8, 8));
    if (!std::has_single_bit(size) || size < min_copy_size || size > max_copy_size ||
        big_endian(fields.subspan(256, 8)) != offset || (offset != 0 && offset != size)) {
        return Refusal("has an impossible size or offset");
    }
    if (offset + size > device.size()) {
        return Refusal("is cut short");
    }
    const Explained<Hash> hash = hash_named(text_in(fields.subspan(72, 32)));
    if (!hash) {
        return Refusal("has an unknown kind of checksum");
    }
    Copy copy{std::vector<std::byte>(size), big_endian(fields.subspan(16, 8))};
    if (!device.read(offset, copy.bytes)) {
        return Refusal("can't be read");
    }
    const Bytes checksum = Bytes(copy.bytes).subspan(448, 64);
    std::ranges::fill(checksum, std::byte{});
    const Bytes computed = checksum.first(size_of(*hash));
    digest(*hash, {copy.bytes}, computed);
    if (!std::ranges::equal(computed, fields.subspan(448, computed.size()))) {
        return Refusal("has a wrong checksum");
    }
    return copy;
}

// Without a sound first copy, the second may be behind one of any size.
Explained<Copy> find_second_copy(Device& device) {
    std::string flaw;
    for (Offset at = min_copy_size; at <= max_copy_size; at *= 2) {
        Explained<Copy> found = read_copy(device, at);
        if (found) {
            return found;
        }
        if (flaw.empty()) {
            flaw = found.error();
        }
    }
    return Refusal(flaw);
}

Explained<Copy> best_copy(Device& device, std::vector<std::string>& warnings) {
    Explained<Copy> first = read_copy(device, 0);
    Explained<Copy> second =
        first ? read_copy(device, first->bytes.size()) : find_second_copy(device);
    if (first && second) {
        if (second->sequence > first->sequence) {
            return second;
        }
        return first;
    }
    const auto flaw = [](const Explained<Copy>& copy) {
        return copy.error().empty() ? "is missing" : copy.error();
    };
    if (first) {
        warnings.push_back("the LUKS header's second copy " + flaw(second));
        return first;
    }
    if (second) {
        warnings.push_back("the LUKS header " + flaw(first) + ", so its backup is used");
        return second;
    }
    if (first.error().empty() && second.error().empty()) {
        return Refusal("not a LUKS volume");
    }
    return damaged("its first copy " + flaw(first) + ", and its second " + flaw(second));
}

bool lists(const Json& array, std::string_view name) {
    return std::ranges::find(array.children, name, &Json::text) != array.children.end();
}

// A part of the metadata, with the name that messages call it by.
class Part {
public:
    Part(const Json& json, std::string name) : json_(json), name_(std::move(name)) {}

    [[nodiscard]] Part operator[](std::string_view key) const { return {json_[key], name_}; }
    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] bool has(std::string_view key) const {
        return json_[key].kind != Json::Kind::absent;
    }

    [[nodiscard]] Explained<std::string_view> text(std::string_view key) const {
        if (json_[key].kind != Json::Kind::string) {
            return bad(key);
        }
        return json_[key].text;
    }

    [[nodiscard]] Explained<std::uint64_t> number(std::string_view key, std::uint64_t least,
                                                  std::uint64_t most) const {
        const std::optional<std::uint64_t> value = json_[key].number();
        if (!value || *value < least || *value > most) {
            return bad(key);
        }
        return *value;
    }

    [[nodiscard]] Explained<std::vector<std::byte>> bytes(std::string_view key,
                                                          std::size_t least) const {
        std::optional<std::vector<std::byte>> value = json_[key].base64();
        if (!value || value->size() < least || value->size() > 64) {
            return bad(key);
        }
        return std::move(*value);
    }

    [[nodiscard]] Explained<void> expect_type(std::string_view wanted) const {
        const std::string_view type = TRY(text("type"));
        return type == wanted ? Explained<void>() : unsupported(type);
    }

    [[nodiscard]] Refusal unsupported(std::string_view type) const {
        return Refusal(name_ + " uses " + quoted(type) + ", which is not supported");
    }

    [[nodiscard]] Refusal bad(std::string_view key) const {
        return damaged(name_ + " has no valid " + quoted(key));
    }

private:
    const Json& json_;
    std::string name_;
};

Explained<void> check_requirements(const Json& requirements) {
    const Json& mandatory =
        requirements.kind == Json::Kind::object ? requirements["mandatory"] : requirements;
    if (mandatory.children.empty()) {
        return {};
    }
    const std::string_view name = mandatory.children.front().text;
    if (name.contains("reencrypt")) {
        return Refusal("the LUKS volume's reencryption is unfinished (" + quoted(name) +
                       "); finish it with cryptsetup");
    }
    return Refusal("the LUKS volume requires " + quoted(name) + ", which is not supported");
}

Explained<Segment> segment_of(const Part& part, const Device& device, Offset metadata_end) {
    TRY(part.expect_type("crypt"));
    if (part.has("integrity")) {
        const std::string_view type = TRY(part["integrity"].text("type"));
        return Refusal("the LUKS volume has integrity protection (" + quoted(type) +
                       "), which is not supported");
    }
    TRY(check_cipher(TRY(part.text("encryption"))));
    Segment segment;
    segment.sector_size = TRY(part.number("sector_size", small_sector, 4096));
    if (!std::has_single_bit(segment.sector_size)) {
        return part.bad("sector_size");
    }
    segment.first_tweak = TRY(part.number("iv_tweak", 0, ~std::uint64_t{0}));
    const Offset offset = TRY(part.number("offset", 0, fs::max_offset));
    segment.bytes = TRY(rest_of(device, offset, segment.sector_size));
    if (offset < metadata_end) {
        return damaged("the data overlaps the header or its keyslots");
    }
    if (offset % small_sector != 0) {
        return part.bad("offset");
    }
    if (TRY(part.text("size")) != "dynamic") {
        const Offset size = TRY(part.number("size", 1, fs::max_offset));
        if (size % segment.sector_size != 0) {
            return part.bad("size");
        }
        if (size > segment.bytes.length) {
            return Refusal("the LUKS volume is cut short: it has " +
                           std::to_string(segment.bytes.length) + " of " + std::to_string(size) +
                           " bytes of data");
        }
        segment.bytes.length = size;
    }
    return segment;
}

Explained<Derivation> derivation_of(const Part& part) {
    Derivation derivation;
    const std::string_view type = TRY(part.text("type"));
    if (type == "pbkdf2") {
        derivation.hash = TRY(hash_named(TRY(part.text("hash"))));
        derivation.iterations = TRY(part.number("iterations", 1, max_count));
    } else if (type == "argon2i" || type == "argon2id") {
        derivation.kind =
            type == "argon2i" ? Derivation::Kind::argon2i : Derivation::Kind::argon2id;
        derivation.iterations = TRY(part.number("time", 1, max_count));
        derivation.lanes = TRY(part.number("cpus", 1, 0xffffff));
        derivation.memory_kib =
            TRY(part.number("memory", std::uint64_t{8} * derivation.lanes, max_argon2_kib));
    } else {
        return part.unsupported(type);
    }
    derivation.salt = TRY(part.bytes("salt", 8));
    return checked_work(std::move(derivation), part.name());
}

Explained<Keyslot> keyslot_of(const Part& part, unsigned number, Extent room) {
    const Part area = part["area"];
    TRY(part.expect_type("luks2"));
    TRY(area.expect_type("raw"));
    TRY(part["af"].expect_type("luks1"));
    TRY(part["af"].number("stripes", Keyslot::stripes, Keyslot::stripes));
    TRY(check_cipher(TRY(area.text("encryption"))));
    Keyslot slot{.number = number};
    slot.derivation = TRY(derivation_of(part["kdf"]));
    slot.derived_key_size = TRY(checked_key_size(TRY(area.number("key_size", 0, max_count))));
    slot.volume_key_size = TRY(checked_key_size(TRY(part.number("key_size", 0, max_count))));
    slot.diffusion = TRY(hash_named(TRY(part["af"].text("hash"))));
    const Offset end = room.offset + room.length;
    slot.offset = TRY(area.number("offset", room.offset, end));
    TRY(area.number("size", slot.material_size(), end - slot.offset));
    return slot;
}

// Those of priority 2 come first. Priority 0 means that a keyslot is used only when asked for.
void add_keyslots(Header& header, const Json& all, const Json& bound, Extent room) {
    for (const std::uint64_t priority : {2, 1}) {
        for (unsigned number = 0; number < max_keyslots; ++number) {
            const std::string name = std::to_string(number);
            if (!lists(bound, name) || all[name]["priority"].number().value_or(1) != priority) {
                continue;
            }
            if (auto slot = keyslot_of(Part(all[name], "keyslot " + name), number, room)) {
                header.keyslots.push_back(std::move(*slot));
            } else {
                header.warnings.push_back("keyslot " + name + " can't be used: " + slot.error());
            }
        }
    }
}

} // namespace

Explained<Header> read_luks2(Device& device) {
    Header header;
    const Copy copy = TRY(best_copy(device, header.warnings));
    const auto parsed = Json::parse(text_in(ConstBytes(copy.bytes).subspan(binary_size)));
    if (!parsed) {
        return damaged("its JSON is malformed, or too large");
    }
    const Json& json = *parsed;
    TRY(check_requirements(json["config"]["requirements"]));

    const Part config(json["config"], "the configuration");
    const Offset json_size = copy.bytes.size() - binary_size;
    TRY(config.number("json_size", json_size, json_size));
    const Extent room{2 * copy.bytes.size(),
                      TRY(config.number("keyslots_size", 0, max_keyslots_size))};

    const std::vector<Json>& segments = json["segments"].children;
    if (segments.size() != 1) {
        return damaged("it has " + std::to_string(segments.size()) + " data segments, not one");
    }
    header.segment =
        TRY(segment_of(Part(segments[0], "the data segment"), device, room.offset + room.length));

    const std::vector<Json>& digests = json["digests"].children;
    const auto found = std::ranges::find_if(
        digests, [&](const Json& each) { return lists(each["segments"], segments[0].name); });
    if (found == digests.end()) {
        return damaged("the data segment has no key digest");
    }
    const Part key_digest(*found, "the key digest");
    TRY(key_digest.expect_type("pbkdf2"));
    header.digest_derivation = TRY(derivation_of(key_digest));
    header.digest = TRY(key_digest.bytes("digest", 20));
    add_keyslots(header, json["keyslots"], (*found)["keyslots"], room);
    return header;
}

} // namespace luks
