// What real devices may say and QEMU's don't.
#include <doctest/doctest.h>

#include "servers/disk/ata.h"
#include "servers/disk/binding.h"
#include "servers/disk/nvme_formats.h"

using namespace disk;

namespace {

ata::IdentifyData old_disk() {
    ata::IdentifyData words{};
    words[49] = 0x0300;
    words[60] = 0x5678;
    words[61] = 0x0234;
    return words;
}

} // namespace

TEST_CASE("an ATA disk with 28-bit addresses, whose newer words are not valid") {
    ata::IdentifyData words = old_disk();
    words[82] = words[83] = words[106] = 0xFFFF;
    const ata::Identity identity = ata::parse(words).value();
    CHECK(identity.geometry == Geometry{0x0234'5678, 512, 128 << 10});
    CHECK_FALSE(identity.flush);
    CHECK(ata::frame(identity, {Operation::write, 0x0123'4567, 256}) ==
          ata::Frame{0x27, 0x80, 0xCA, 0, 0x67, 0x45, 0x23, 0x41});
}

TEST_CASE("an ATA disk with 48-bit addresses and 4096-byte sectors") {
    ata::IdentifyData words = old_disk();
    words[83] = 0x7400;
    words[100] = words[102] = 1;
    words[106] = 0x5000;
    words[117] = 2048;
    const ata::Identity identity = ata::parse(words).value();
    CHECK(identity.geometry.sectors == 0x1'0000'0001);
    CHECK(identity.geometry.sector_size == 4096);
    CHECK(identity.flush == ata::Code::flush_cache_ext);
    CHECK(ata::frame(identity, {Operation::read, 0x0605'0403'0201, 0x0102}) ==
          ata::Frame{0x27, 0x80, 0x25, 0, 1, 2, 3, 0x40, 4, 5, 6, 0, 2, 1});

    words[106] = 0x6003; // 4096-byte physical sectors only
    CHECK(ata::parse(words)->geometry.sector_size == 512);
}

TEST_CASE("an ATA disk queues commands if it says so, and has 48-bit addresses") {
    ata::IdentifyData words = old_disk();
    words[75] = 15;
    words[76] = 0x0106;
    CHECK(ata::parse(words)->queue_depth == 1);
    words[83] = 0x7400;
    words[84] = 0x4020;
    CHECK(ata::parse(words)->queue_depth == 16);
    CHECK(ata::parse(words)->has_logs);
    words[76] = words[84] = 0xFFFF;
    CHECK(ata::parse(words)->queue_depth == 1);
    CHECK_FALSE(ata::parse(words)->has_logs);

    CHECK(ata::queued_frame({Operation::write, 0x0605'0403'0201, 0x0102}, 31) ==
          ata::Frame{0x27, 0x80, 0x61, 2, 1, 2, 3, 0x40, 4, 5, 6, 1, 0xF8});
    CHECK(ata::queue_error_frame() ==
          ata::Frame{0x27, 0x80, 0x2F, 0, 0x10, 0, 0, 0, 0, 0, 0, 0, 1});
}

TEST_CASE("ATA's checksum counts if it is there") {
    ata::IdentifyData words = old_disk();
    words[255] = 0x54A5;
    CHECK(ata::parse(words));
    words[60] ^= 1;
    CHECK_FALSE(ata::parse(words));
}

TEST_CASE("NVMe's limits are in its own smallest pages") {
    const nvme::Capabilities capabilities{0x0042'0023'1400'03FF};
    CHECK(capabilities.page_size() == 16384);
    CHECK(capabilities.doorbell_stride() == 32);
    CHECK(capabilities.longest_queue() == 1024);
    CHECK(capabilities.ready_limit() >= 10 * second);
    CHECK(capabilities.has_block_commands());

    nvme::IdentifyData data{};
    CHECK(nvme::parse_controller(data, 16384).largest_transfer == buffer_size);
    data[77] = 2;
    CHECK(nvme::parse_controller(data, 16384).largest_transfer == 65536);
    data[77] = 255;
    CHECK(nvme::parse_controller(data, 16384).largest_transfer == buffer_size);
}

TEST_CASE("a binding ends for good with another serial number, another namespace or an absence") {
    const auto identity_with = [](std::size_t changed) {
        nvme::IdentifyData data{};
        data[changed] = 1;
        return std::pair{nvme::parse_controller(data, 4096).serial, nvme::name_of_namespace(data)};
    };
    const auto confirm = [&](Binding& binding, std::size_t changed) {
        struct Identity {
            std::array<std::uint8_t, 20> serial;
            nvme::NamespaceName name;
        };
        const auto [serial, name] = identity_with(changed);
        return binding.confirm(Identity{serial, name}).has_value();
    };
    for (const std::size_t changed : {3, 4, 23, 24, 103, 104, 127, 128}) {
        const bool is_same = changed == 3 || changed == 24 || changed == 103 || changed == 128;
        Binding binding{};
        binding.note_absence(true);
        CHECK(confirm(binding, 0));
        CHECK(confirm(binding, changed) == is_same);
        CHECK(confirm(binding, 0) == is_same);
        binding.note_absence(true);
        CHECK((!confirm(binding, 0) && binding.has_ended()));
    }
}

TEST_CASE("an NVMe namespace has the format that it names") {
    nvme::IdentifyData data{};
    CHECK_FALSE(nvme::parse_namespace(data).value());
    data[1] = 1;
    data[26] = 0x21; // format 17
    data[99] = 1;
    data[128 + 4 * 17 + 2] = 12;
    CHECK(nvme::parse_namespace(data).value() == Geometry{256, 4096, buffer_size, true});
    data[128 + 4 * 17] = 8;
    CHECK_FALSE(nvme::parse_namespace(data));
}

TEST_CASE("an NVMe transfer needs a list from its third page on") {
    using Pointers = std::array<std::uint64_t, 2>;
    nvme::PageList list{};
    const auto pointers = [&](std::uint64_t address, std::size_t size, std::size_t page) {
        return nvme::page_pointers(address, size, page, list, 0x2000);
    };
    CHECK(pointers(0x80000, 8192, 8192) == Pointers{0x80000, 0});
    CHECK(pointers(0x80200, 8192, 8192) == Pointers{0x80200, 0x82000});
    CHECK(pointers(0x80000, 16384, 8192) == Pointers{0x80000, 0x82000});
    CHECK(pointers(0x80200, 16384, 8192) == Pointers{0x80200, 0x2000});
    CHECK(list == nvme::PageList{0x82000, 0x84000});
    CHECK(pointers(0x80E00, buffer_size, 4096) == Pointers{0x80E00, 0x2000});
    CHECK(list.back() == 0x80000 + buffer_size);
}
