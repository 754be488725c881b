// Opens a qcow2 image, reads it, writes to it, and opens it again. The choices say where the file
// ends, whether it may be written or grow, and which ranges are used.
#include "servers/qcow2/image.h"
#include "tests/fuzz/fuzz.h"

namespace fuzz {
namespace {

using fs::Extent;
using fs::Result;

class ImageFile final : public qcow2::File, public qcow2::Environment {
public:
    [[nodiscard]] Offset size() const override { return length; }
    Result<void> read(Offset offset, Bytes bytes) override {
        INVARIANT(bytes.empty() || offset + bytes.size() <= length);
        disk.read(bytes.empty() ? 0 : offset, bytes);
        return {};
    }
    Result<void> write(Offset offset, ConstBytes bytes) override {
        INVARIANT(may_change && offset + bytes.size() <= length);
        disk.write(offset, bytes);
        return {};
    }
    Result<void> flush() override { return {}; }
    Result<void> resize(Offset size) override {
        INVARIANT(may_change);
        if (is_fixed || size > disk.size()) {
            return fs::fail(fs::Error::no_space);
        }
        disk.write(std::min(size, length),
                   std::vector<std::byte>(std::max(size, length) - std::min(size, length)));
        length = size;
        return {};
    }
    void warn(std::string_view message) override { INVARIANT(is_printable(message)); }
    void take_routes_back(Extent /*range*/) override {}

    SparseDisk disk{1 << 20};
    Offset length = 0;
    bool may_change = false;
    bool is_fixed = false;
};

// A second reader: the header, the refcount table, the L1 table, and the first clusters they name.
std::vector<Extent> tables_of(const ImageFile& file) {
    const auto word = [&](Offset at) { return std::byteswap(file.disk.get<Offset>(at)); };
    const Offset cluster = Offset{1} << (word(16) & 0xff);
    std::vector<Extent> tables{{0, cluster}};
    const auto add = [&](Extent table) {
        const bool is_in_place = table.offset % cluster == 0 && table.offset <= file.length &&
                                 table.length <= file.length - table.offset;
        if (is_in_place) {
            tables.push_back(table);
        }
        return is_in_place;
    };
    for (const auto& [table, flags] :
         {std::pair(Extent{word(48), (word(56) >> 32) * cluster}, Offset{0}),
          std::pair(Extent{word(40), (word(32) & 0xffff'ffff) * 8}, qcow2::sole_flag)}) {
        const Offset length = add(table) ? std::min<Offset>(table.length, 64) : 0;
        for (Offset at = 0; at < length; at += 8) {
            add({word(table.offset + at) & ~flags, cluster});
        }
    }
    return tables;
}

// What can't be read is left out.
std::vector<std::byte> bytes_in(qcow2::Image& image, Extent range) {
    std::vector<std::byte> bytes(range.length);
    bytes.resize(image.read(range.offset, bytes).value_or(0));
    return bytes;
}

void check_route(ImageFile& file, qcow2::Image& image, const Result<qcow2::Placement>& route) {
    if (!route || route->source != qcow2::Source::file) {
        return;
    }
    const std::vector<Extent> tables = tables_of(file);
    Offset at = route->start;
    for (const Extent& extent : route->extents) {
        INVARIANT(std::ranges::none_of(tables, [&](Extent each) { return overlap(each, extent); }));
        std::vector<std::byte> bytes(extent.length);
        INVARIANT(file.read(extent.offset, bytes) && bytes == bytes_in(image, {at, extent.length}));
        at += extent.length;
    }
    INVARIANT(at == route->end && at <= image.size());
}

} // namespace

void try_qcow2(std::string_view input) {
    const auto choices = SparseDisk::choices_of(input).bytes;
    ImageFile file;
    ImageFile backing;
    file.disk.fill(input);
    file.length = choices[0] * 1024 + choices[1];
    file.is_fixed = choices[2] % 4 == 1;
    backing.length = choices[3] * 300;
    const auto open = [&](bool read_only) -> qcow2::Explained<std::unique_ptr<qcow2::Image>> {
        return qcow2::Image::open(file, TRY(qcow2::read_header(file)), &backing, file, read_only);
    };
    const auto opened = open(choices[2] % 4 == 2);
    INVARIANT(opened || is_printable(opened.error()));
    if (!opened || (*opened)->size() == 0) {
        return;
    }
    qcow2::Image& image = **opened;
    const Extent watched{0, std::min<Offset>(image.size(), 128 << 10)};
    const auto place = [&](std::size_t choice) { return choices[choice] * 509 % watched.length; };
    for (std::size_t choice = 4; choice < 8; ++choice) {
        check_route(file, image, image.place_for_reading(place(choice)));
    }
    check_route(file, image, image.place_for_reading(image.size() - 1));
    std::vector<std::byte> model = bytes_in(image, watched);
    file.may_change = !image.is_read_only();
    INVARIANT(!file.may_change || model.size() == watched.length);
    for (std::size_t choice = 8; choice < 16; choice += 2) {
        const Offset at = place(choice);
        const std::vector data(std::min<Offset>(choices[choice + 1] * 37, watched.length - at),
                               std::byte(choice));
        const std::size_t count = image.write(at, data).value_or(0);
        std::copy_n(data.begin(), count, model.begin() + (count != 0 ? at : 0));
        INVARIANT(image.flush());
        check_route(file, image, image.place_for_writing(at));
    }
    INVARIANT(image.stop());
    if (file.may_change) {
        const auto again = open(false);
        INVARIANT(again && !(*again)->is_read_only());
        INVARIANT(bytes_in(**again, watched) == model);
    }
}

} // namespace fuzz
