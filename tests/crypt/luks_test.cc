// The cipher, the plain bytes and the header's checks. test_crypt.py has volumes of real tools.
#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <random>

#include "servers/crypt/hashing.h"
#include "servers/crypt/volume.h"

using namespace luks;
using Buffer = std::vector<std::byte>;

Bytes luks::take_working_memory(std::size_t /*size*/) {
    return {};
}

void luks::release_working_memory(Bytes /*memory*/) {}

namespace {

struct Memory final : Device {
    explicit Memory(std::size_t size) : bytes(size) {}

    [[nodiscard]] Offset size() const override { return bytes.size(); }
    fs::Result<void> read(Offset offset, Bytes into) override {
        REQUIRE(offset + into.size() <= size());
        std::memcpy(into.data(), bytes.data() + offset, into.size());
        return {};
    }
    fs::Result<void> write(Offset offset, ConstBytes from) override {
        REQUIRE(offset + from.size() <= size());
        std::memcpy(bytes.data() + offset, from.data(), from.size());
        return {};
    }
    fs::Result<void> flush() override { return {}; }
    void put(Offset offset, std::string_view text) {
        std::memcpy(&bytes[offset], text.data(), text.size());
    }
    template <typename T>
    void put_number(Offset offset, T value) {
        value = std::byteswap(value);
        std::memcpy(&bytes[offset], &value, sizeof value);
    }

    Buffer bytes;
};

Buffer from_hex(const std::string& digits) {
    Buffer bytes;
    for (std::size_t at = 0; at < digits.size(); at += 2) {
        bytes.push_back(static_cast<std::byte>(std::stoi(digits.substr(at, 2), nullptr, 16)));
    }
    return bytes;
}

constexpr std::string_view sound_json = R"({"keyslots":{"0":{"type":"luks2","key_size":64,
 "af":{"type":"luks1","stripes":4000,"hash":"sha256"}, "area":
 {"type":"raw","offset":"32768","size":"258048","encryption":"aes-xts-plain64","key_size":64},
 "kdf":{"type":"argon2id","time":4,"memory":65536,"cpus":2,"salt":"\/\/\/\/AAAAAAAA"}}},
 "tokens":{}, "segments":{"0":{"type":"crypt","offset":"294912","size":"dynamic","iv_tweak":"0",
 "encryption":"aes-xts-plain64", "sector_size":4096}},
 "digests":{"0":{"type":"pbkdf2","keyslots":["0"],"segments":["0"],"hash":"sha1","iterations":1000,
 "salt":"AAAAAAAAAAAA","digest":"AAAAAAAAAAAAAAAAAAAAAAAAAAA="}},
 "config":{"json_size":"12288","keyslots_size":"262144"}})";
constexpr Offset copy_size = 16384;
constexpr Offset device_size = 294912 + 9000;

std::string changed(std::string_view from, std::string_view to) {
    std::string json(sound_json);
    return json.replace(json.find(from), from.size(), to);
}

void put_copy(Memory& device, Offset offset, std::string_view json, std::uint64_t sequence = 1) {
    const Bytes copy = Bytes(device.bytes).subspan(offset, copy_size);
    wipe(copy);
    device.put(offset, offset == 0 ? "LUKS\xba\xbe" : "SKUL\xba\xbe");
    device.put_number(offset + 6, std::uint16_t{2});
    device.put_number(offset + 8, copy_size);
    device.put_number(offset + 16, sequence);
    device.put(offset + 72, "sha256");
    device.put_number(offset + 256, offset);
    device.put(offset + 4096, json);
    digest(Hash::sha256, {copy}, copy.subspan(448, 32));
}

void check_says(Memory& device, std::string_view words) {
    const auto header = read_header(device);
    const std::string said = header ? "accepted" : header.error();
    CHECK_MESSAGE(said.contains(words), said, " lacks ", std::string(words));
}

} // namespace

TEST_CASE("both kinds of AES give IEEE 1619's vector 4") {
    const Buffer key = from_hex("2718281828459045235360287471352631415926535897932384626433832795");
    Buffer plain(512);
    std::ranges::generate(plain, [next = 0]() mutable { return static_cast<std::byte>(next++); });
    for (const Aes aes : {best_aes(), Aes::constant_time}) {
        const Xts cipher(key, 512, aes);
        Buffer sector = plain;
        cipher.encrypt(0, sector);
        CHECK(Buffer(sector.begin(), sector.begin() + 32) ==
              from_hex("27a7479befa1d476489f308cd4cfa6e2a96e4bbe3208ff25287dd3819616e89c"));
        cipher.decrypt(0, sector);
        CHECK(sector == plain);
    }
}

TEST_CASE("a volume acts as an array of bytes, and leaves all around its segment alone") {
    std::mt19937 random{5}; // NOLINT(cert-msc32-c,cert-msc51-cpp)
    const auto noise = [&] { return static_cast<std::byte>(random()); };
    for (const Offset sector : {512, 4096}) {
        constexpr Extent data{1536, 32768};
        Memory device(data.offset + data.length + 700);
        // The tweak passes 32 bits on the way.
        Unlocked unlocked{Secret(sector == 512 ? 32 : 64), {data, sector, 0xffff'fff0}};
        std::ranges::generate(unlocked.key.bytes(), noise);
        Buffer staging(8192);
        Volume volume(device, unlocked, staging);
        Buffer model(data.length);
        REQUIRE(volume.write(0, model) == data.length);
        for (int round = 0; round < 300; ++round) {
            const Offset offset = random() % data.length & (round % 3 == 0 ? ~(sector - 1) : ~0UL);
            Buffer bytes(random() % (round % 5 == 0 ? 20000 : 600));
            const std::size_t fits = std::min(bytes.size(), data.length - offset);
            if (round % 2 == 0) {
                std::ranges::generate(bytes, noise);
                REQUIRE(volume.write(offset, bytes) == fits);
                std::copy_n(bytes.begin(), fits, &model[offset]);
            } else {
                REQUIRE(volume.read(offset, bytes) == fits);
                REQUIRE(std::equal(bytes.data(), bytes.data() + fits, &model[offset]));
            }
        }
        CHECK(volume.write(data.length, model).error() == fs::Error::no_space);
        CHECK(volume.read(data.length, model) == 0);
        CHECK(volume.sectors_under({sector + 1, sector})->offset == data.offset + sector);
        CHECK(volume.sectors_under({sector + 1, sector})->length == 2 * sector);

        const Bytes stored = Bytes(device.bytes).subspan(data.offset, data.length);
        Xts(unlocked.key.bytes(), sector, Aes::constant_time).decrypt(0xffff'fff0, stored);
        CHECK(std::ranges::equal(stored, model));
        wipe(stored);
        CHECK(device.bytes == Buffer(device.size()));
    }
}

TEST_CASE("the newer sound copy of a LUKS2 header counts") {
    Memory device(device_size);
    check_says(device, "not a LUKS volume");
    put_copy(device, 0, sound_json, 2);
    put_copy(device, copy_size, changed(R"(tweak":"0)", R"(tweak":"8)"), 3);
    const Header header = read_header(device).value();
    CHECK(header.segment.first_tweak == 8);
    CHECK(header.segment.bytes.length == 8192);
    CHECK(header.keyslots.at(0).derivation.salt == from_hex("ffffff000000000000"));
    CHECK(header.warnings.empty());
    CHECK(unlock(device, header, {}).error().reason.contains("keyslot 0 needs 64 MiB"));

    device.put(5000, "?");
    CHECK(read_header(device)->warnings.at(0).contains("wrong checksum, so its backup is used"));
    device.put(copy_size + 8, "?");
    check_says(device, "first copy has a wrong checksum, and its second has an impossible size");
}

TEST_CASE("LUKS2 metadata is refused with the cause") {
    const auto says = [](std::string_view words, std::string_view from, const std::string& to) {
        Memory device(device_size);
        put_copy(device, 0, changed(from, to));
        check_says(device, words);
    };
    says("malformed", "{}", "{");
    says("malformed", "{}", std::string(99, '[') + std::string(99, ']'));
    says("keyslot 0 asks for 4000000 iterations", R"(time":4)", R"(time":4000000)");
    says("the key digest asks for", ":1000,", ":4294967295,");
    says("overlaps the header", "294912", "290816");
    says("cut short", "294912", "9994912");
    says("cut short", "dynamic", "12288");
    says("detached", "294912", "0");
    says("no valid 'size'", "dynamic", "512");
    says("no valid 'sector_size'", ":4096", ":1000");
    says("no valid 'offset'", "32768", "4096");
    says("no valid 'size'", "258048", "999999");
    says("no valid 'stripes'", "4000", "0");
    says("no valid 'memory'", "65536", "99999999999");
    says("no valid 'digest'", "AAAAAAAAAAAAAAAAAAAAAAAAAAA=", "");
    says("no key of 7 bytes", ":64", ":7");
    says("uses 'scrypt'", "argon2id", "scrypt");
    says("unsupported hash 'whirl?pool'", "sha1", "whirl\x1bpool");
    says("unsupported cipher 'serpent", "aes-xts-plain64\", ", "serpent-xts-plain64\",");
    says("integrity protection ('aead')", "\"iv_t", R"("integrity":{"type":"aead"},"iv_t)");
    says("reencryption is unfinished", "\"json_s",
         R"("requirements":{"mandatory":["online-reencrypt-v2"]},"json_s)");
    says("requires 'opal'", "\"json_s", R"("requirements":{"mandatory":["opal"]},"json_s)");
    says("no usable keyslot", "[\"0\"]", "[]");
}

TEST_CASE("whatever is accepted of damaged metadata keeps keyslots and data apart") {
    std::mt19937 random{7}; // NOLINT(cert-msc32-c,cert-msc51-cpp)
    constexpr std::string_view letters = "0123456789\"{}[],:\\";
    Memory device(device_size);
    int accepted = 0;
    for (int round = 0; round < 1000; ++round) {
        std::string json(sound_json);
        json[random() % json.size()] = letters[random() % letters.size()];
        put_copy(device, 0, json);
        if (const auto header = read_header(device)) {
            const Keyslot& slot = header->keyslots.at(0);
            const Extent data = header->segment.bytes;
            REQUIRE(slot.offset >= 2 * copy_size);
            REQUIRE(slot.offset + slot.material_size() <= data.offset);
            REQUIRE(data.offset + data.length <= device_size);
            ++accepted;
        }
    }
    CHECK(accepted > 10);
}

TEST_CASE("a LUKS1 header is refused with the cause") {
    const auto says = [](std::string_view words, Offset offset, std::uint32_t value) {
        Memory device(device_size);
        device.put(0, "LUKS\xba\xbe");
        device.put_number(6, std::uint16_t{1});
        device.put(8, "aes");
        device.put(40, "xts-plain64");
        device.put(72, "sha1");
        for (Offset slot = 1; slot < 8; ++slot) {
            device.put_number(208 + 48 * slot, 0xdeadU);
        }
        const std::vector<std::pair<Offset, std::uint32_t>> fields{
            {104, 512}, {108, 64}, {164, 1}, {208, 0xac71f3}, {212, 1}, {248, 8}, {252, 4000}};
        for (const auto& [at, number] : fields) {
            device.put_number(at, number);
        }
        device.put_number(offset, value);
        check_says(device, words);
    };
    says("accepted", 212, 1000);
    says("unknown version 3", 4, 0xbabe0003);
    says("unsupported cipher 'aes-cbc-plain64'", 40, 0x6362632d);
    says("keyslot 0 does not lie between", 104, 507);
    says("keyslot 0 does not lie between", 248, 1);
    says("cut short", 104, ~0U);
    says("no key of 0 bytes", 108, 0);
    says("has no iterations", 164, 0);
    says("neither enabled nor disabled", 208, 1);
    says("4000 stripes", 252, ~0U);
    says("no usable keyslot", 208, 0xdead);
}
