#include "servers/qcow2/header.h"

#include <array>

namespace qcow2 {
namespace {

using std::uint32_t;
using std::uint64_t;

constexpr uint32_t magic = 0x514649fb;
constexpr std::size_t max_backing_name = 1023;
constexpr std::size_t length_of_version_2 = 72;
constexpr std::size_t length_of_version_3 = 104;
constexpr uint64_t known_incompatible = 31;
constexpr uint64_t known_compatible = 1; // lazy refcounts, which a writer need not use

namespace field {
constexpr std::size_t version = 4, backing_offset = 8, backing_length = 16, cluster_bits = 20;
constexpr std::size_t size = 24, encryption = 32, l1_entries = 36, l1_offset = 40;
constexpr std::size_t refcount_offset = 48, refcount_clusters = 56, snapshots = 60;
constexpr std::size_t snapshot_offset = 64, incompatible = 72, compatible = 80, autoclear = 88;
constexpr std::size_t refcount_order = 96, length = 100, compression = 104;
} // namespace field

namespace extension {
constexpr uint32_t end = 0, backing_format = 0xe2792aca, feature_names = 0x6803f857;
constexpr uint32_t bitmaps = 0x23852875, encryption = 0x0537be77, data_file = 0x44415441;
} // namespace extension

Refusal damaged(std::string_view what) {
    return Refusal("the image's header is damaged: " + std::string(what));
}

std::string_view text_of(ConstBytes bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

bool is_control(unsigned char character) {
    return character < ' ' || character == 0x7f;
}

// `names` is the image's own table of them, which may be empty.
std::string name_of_feature(unsigned bit, ConstBytes names) {
    constexpr std::size_t row = 48;
    for (; names.size() >= row; names = names.subspan(row)) {
        if (names[0] == std::byte{0} && names[1] == std::byte(bit)) {
            std::string name(text_of(names.subspan(2, row - 2)));
            std::erase_if(name, [](unsigned char each) { return each < ' ' || each > '~'; });
            return "'" + name + "' (bit " + std::to_string(bit) + ")";
        }
    }
    return "bit " + std::to_string(bit);
}

// Gives the table of feature names.
Explained<ConstBytes> read_extensions(Header& header, ConstBytes area) {
    ConstBytes names;
    while (area.size() >= 8 && load<uint32_t>(area, 0) != extension::end) {
        const std::size_t length = load<uint32_t>(area, 4);
        if (length > area.size() - 8) {
            return damaged("an extension is too long");
        }
        const ConstBytes data = area.subspan(8, length);
        switch (load<uint32_t>(area, 0)) {
        case extension::backing_format:
            header.backing_format = text_of(data);
            break;
        case extension::feature_names:
            names = data;
            break;
        case extension::bitmaps:
            if (length >= 24 && (header.autoclear & Header::bitmaps_are_valid) != 0) {
                header.bitmaps = load<uint32_t>(data, 0);
                header.bitmap_directory = {load<uint64_t>(data, 16), load<uint64_t>(data, 8)};
            }
            break;
        case extension::encryption:
        case extension::data_file:
            break;
        default:
            header.has_unknown_parts = true;
        }
        area = area.subspan(std::min(area.size(), 8 + round_up(length, 8)));
    }
    return names;
}

// All that follows the fields of version 2.
Explained<void> read_rest(Header& header, ConstBytes bytes) {
    std::size_t length = length_of_version_2;
    if (header.version == 3) {
        if (bytes.size() < length_of_version_3) {
            return damaged("it is cut short");
        }
        header.incompatible = load<uint64_t>(bytes, field::incompatible);
        header.autoclear = load<uint64_t>(bytes, field::autoclear);
        header.has_unknown_parts =
            (load<uint64_t>(bytes, field::compatible) & ~known_compatible) != 0;
        header.refcount_order = load<uint32_t>(bytes, field::refcount_order);
        length = load<uint32_t>(bytes, field::length);
        if (length < length_of_version_3 || length > bytes.size()) {
            return damaged("its length is impossible");
        }
    }
    std::size_t end = bytes.size();
    if (const Offset at = load<uint64_t>(bytes, field::backing_offset); at != 0) {
        const std::size_t size = load<uint32_t>(bytes, field::backing_length);
        if (size > max_backing_name || at < length || at > end || size > end - at) {
            return damaged("the backing file's name is out of place");
        }
        header.backing_name = text_of(bytes.subspan(at, size));
        end = at;
    }
    const ConstBytes names = TRY(read_extensions(header, bytes.first(end).subspan(length)));
    if (header.backing_format.size() > 15 ||
        std::ranges::any_of(header.backing_name + header.backing_format, is_control)) {
        return damaged("the backing file's name or format is no text");
    }
    if (const uint64_t unknown = header.incompatible & ~known_incompatible; unknown != 0) {
        return Refusal("the image needs a feature of qcow2 that is not supported: " +
                       name_of_feature(std::countr_zero(unknown), names));
    }
    const unsigned compression =
        length > field::compression ? load<std::uint8_t>(bytes, field::compression) : 0;
    if (compression > 1) {
        return Refusal("the image uses compression type " + std::to_string(compression) +
                       "; only zlib and zstd are supported");
    }
    header.uses_zstd = compression == 1;
    if (header.uses_zstd != header.has(Header::other_compression)) {
        return damaged("it names two compression types");
    }
    return {};
}

Explained<void> check(const Header& header, Offset file_size) {
    if (header.has(Header::external_data)) {
        return Refusal("the image keeps its bytes in an external data file, which is not "
                       "supported; `qemu-img convert -O qcow2` makes one file of both");
    }
    if (header.refcount_order > 6 ||
        (header.has(Header::extended_l2) && header.cluster_bits < 14)) {
        return damaged("its refcounts or its L2 entries have an impossible size");
    }
    const Extent l1 = header.l1_table;
    if (l1.length > max_l1_table || header.size >= fs::max_offset ||
        round_up(header.size, header.span()) >> header.span_bits() > l1.length / 8) {
        return damaged("the L1 table's size doesn't fit the disk's");
    }
    if (l1.length != 0 && (l1.offset == 0 || l1.offset % header.cluster_size() != 0)) {
        return damaged("the L1 table is out of place");
    }
    if (l1.length != 0 && (l1.offset > file_size || l1.length > file_size - l1.offset)) {
        return Refusal("the image is cut short: its L1 table is missing");
    }
    return {};
}

// Gives what follows the text.
std::size_t put_text(Bytes bytes, std::size_t at, std::string_view text) {
    std::ranges::copy(std::as_bytes(std::span(text)), bytes.subspan(at).begin());
    return at + text.size();
}

// The header comes last, so a power cut leaves no image without its tables.
Result<void> write_image(File& file, const Header& header, ConstBytes first_bytes) {
    const Offset cluster = header.cluster_size();
    const Offset length = round_up(end_of(header.l1_table), cluster);
    const Offset old_length = file.size();
    if (old_length < length) {
        TRY(file.resize(length));
    }
    TRY(block::write_zeros(file, 0, std::min(old_length, length)));
    const Offset block = end_of(header.refcount_table);
    std::vector<std::byte> bytes(8);
    store<uint64_t>(bytes, 0, block);
    TRY(file.write(header.refcount_table.offset, bytes));
    bytes.resize(2 * length / cluster);
    for (std::size_t at = 0; at < bytes.size(); at += 2) {
        store<std::uint16_t>(bytes, at, 1);
    }
    TRY(file.write(block, bytes));
    TRY(file.flush());
    if (const ConstBytes rest = first_bytes.subspan(block::atom_size); !is_all_zeros(rest)) {
        TRY(file.write(block::atom_size, rest)); // of a long name
        TRY(file.flush());
    }
    TRY(file.write(0, first_bytes.first(block::atom_size)));
    return file.flush();
}

} // namespace

Explained<Header> read_header(File& file) {
    const Refusal unreadable("the image's header can't be read");
    std::vector<std::byte> bytes(std::min<Offset>(file.size(), length_of_version_2));
    if (!file.read(0, bytes)) {
        return unreadable;
    }
    if (bytes.size() < 8 || load<uint32_t>(bytes, 0) != magic) {
        return Refusal("this is no qcow2 image");
    }
    Header header;
    header.version = load<uint32_t>(bytes, field::version);
    if (header.version != 2 && header.version != 3) {
        return Refusal("qcow version " + std::to_string(header.version) +
                       " is not supported, only 2 and 3; try `qemu-img convert -O qcow2`");
    }
    if (bytes.size() < length_of_version_2) {
        return damaged("it is cut short");
    }
    if (load<uint32_t>(bytes, field::encryption) != 0) {
        return Refusal("the image uses qcow2's own encryption, which is not supported; "
                       "`qemu-img convert` can take that off");
    }
    header.cluster_bits = load<uint32_t>(bytes, field::cluster_bits);
    if (header.cluster_bits < 9 || header.cluster_bits > 21) {
        return damaged("clusters must have from 512 bytes to 2 MiB");
    }
    header.size = load<uint64_t>(bytes, field::size);
    header.l1_table = {load<uint64_t>(bytes, field::l1_offset),
                       Offset{load<uint32_t>(bytes, field::l1_entries)} * 8};
    header.refcount_table = {load<uint64_t>(bytes, field::refcount_offset),
                             load<uint32_t>(bytes, field::refcount_clusters) *
                                 header.cluster_size()};
    header.snapshots = load<uint32_t>(bytes, field::snapshots);
    header.snapshot_table = load<uint64_t>(bytes, field::snapshot_offset);
    bytes.resize(std::min(file.size(), header.cluster_size()));
    if (!file.read(0, bytes)) {
        return unreadable;
    }
    TRY(read_rest(header, bytes));
    TRY(check(header, file.size()));
    return header;
}

Result<void> update_header(File& file, const Header& header) {
    std::array<std::byte, block::atom_size> bytes{};
    TRY(file.read(0, bytes));
    store<uint64_t>(bytes, field::refcount_offset, header.refcount_table.offset);
    store<uint32_t>(bytes, field::refcount_clusters,
                    header.refcount_table.length >> header.cluster_bits);
    if (header.version == 3) {
        store<uint64_t>(bytes, field::incompatible, header.incompatible);
        store<uint64_t>(bytes, field::autoclear, header.autoclear);
    }
    return file.write(0, bytes);
}

// Some formats leave their first sectors empty, but none this many.
Result<bool> is_blank(File& file) {
    std::vector<std::byte> start(std::min(file.size(), Header().cluster_size()));
    TRY(file.read(0, start));
    return is_all_zeros(start);
}

Explained<void> make_empty_image(File& file, Offset size, std::optional<std::string_view> backing,
                                 std::string_view backing_format) {
    Header header{.size = round_up(size, block::atom_size)}; // QEMU ignores a part of a sector
    const Offset cluster = header.cluster_size();
    header.refcount_table = {cluster, cluster};
    header.l1_table = {3 * cluster, round_up(size, header.span()) / header.span() * 8};
    if (header.l1_table.length > max_l1_table) {
        return Refusal("the disk is too large for a qcow2 image");
    }
    const std::string_view backing_name = backing.value_or("");
    if (backing && (backing_name.empty() || backing_name.size() > max_backing_name ||
                    std::ranges::any_of(backing_name, is_control))) {
        return Refusal("the name of a backing file must have from 1 to 1023 bytes, and no "
                       "control character");
    }
    std::vector<std::byte> bytes(block::atom_size + backing_name.size() + backing_format.size());
    store<uint32_t>(bytes, 0, magic);
    store<uint32_t>(bytes, field::version, header.version);
    store<uint32_t>(bytes, field::cluster_bits, header.cluster_bits);
    store<uint64_t>(bytes, field::size, header.size);
    store<uint32_t>(bytes, field::l1_entries, header.l1_table.length / 8);
    store<uint64_t>(bytes, field::l1_offset, header.l1_table.offset);
    store<uint64_t>(bytes, field::refcount_offset, header.refcount_table.offset);
    store<uint32_t>(bytes, field::refcount_clusters, 1);
    store<uint32_t>(bytes, field::refcount_order, header.refcount_order);
    store<uint32_t>(bytes, field::length, length_of_version_3);
    if (backing) {
        store<uint32_t>(bytes, length_of_version_3, extension::backing_format);
        store<uint32_t>(bytes, length_of_version_3 + 4, backing_format.size());
        const std::size_t name =
            round_up(put_text(bytes, length_of_version_3 + 8, backing_format), 8) + 8;
        store<uint64_t>(bytes, field::backing_offset, name);
        store<uint32_t>(bytes, field::backing_length, backing_name.size());
        put_text(bytes, name, backing_name);
    }
    if (!write_image(file, header, bytes)) {
        return Refusal("the new image can't be written; is there room for it?");
    }
    return {};
}

// With the smallest clusters and the widest refcounts, tables take a thirtieth of the disk's size.
// The rest is for the last, partly used clusters of each kind, and for reserves.
Offset most_growth(Offset disk_size) {
    return disk_size + disk_size / 16 + 64 * mib;
}

} // namespace qcow2
