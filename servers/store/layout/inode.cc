#include "servers/store/layout/inode.h"

#include <algorithm>
#include <utility>

#include "libfs/common/text_words.h"
#include "servers/store/layout/chunk.h"

namespace store {
namespace {

bool is_possible_inode(const Inode& inode) {
    return inode.object >= root_directory && inode.object < lobby_object &&
           inode.kind != protocol::kind_absent && inode.kind <= protocol::kind_block_device &&
           inode.mode <= 07777 && inode.size < fs::max_offset && inode.reach < fs::max_offset >> 19;
}

bool is_possible_name(std::string_view name) {
    const auto is_plain = [](std::size_t /*at*/, fs::TextWord word) {
        return (fs::zero_bytes(word) | fs::zero_bytes(word ^ fs::each_byte('/'))) == 0;
    };
    return name.size() >= sizeof(fs::TextWord)
               ? name.size() <= most_name_bytes && fs::all_words(name, is_plain)
               : !name.empty() && name != "." && name != ".." &&
                     std::ranges::none_of(name, [](char each) { return each == '/' || each == 0; });
}

// An entry starts with this. Unless it stands alone, a Mask follows, and the fields that it names.
struct Head {
    Object object : object_bits;
    std::uint64_t mode : 12;
    std::uint64_t kind : 4;
    std::uint64_t flags : 8;
};
using Mask = std::uint16_t;

// Calls `visit(field, its usual value)` for the rest, in order.
[[gnu::always_inline]] constexpr void visit_fields(auto& inode, auto visit) {
    visit(inode.size, 0U);
    visit(inode.blocks, blocks_for(inode.size));
    visit(inode.reach, (inode.size + chunk_size - 1) / chunk_size);
    visit(inode.modified, 0);
    visit(inode.changed, inode.modified);
    visit(inode.created, inode.changed);
    visit(inode.accessed, inode.created);
    visit(inode.owner, 0U);
    visit(inode.group, inode.owner);
    visit(inode.links, 1U);
    visit(inode.device, 0U);
    visit(inode.renewals, 0U);
}

// For each half of a mask.
constexpr auto bytes_of_fields = [] {
    std::array<std::array<std::uint8_t, 64>, 2> bytes{};
    const Inode inode;
    unsigned number = 0;
    visit_fields(inode, [&](auto field, auto /*usual*/) {
        for (unsigned half = 0; half < 64; ++half) {
            bytes[number / 6][half] += (half >> number % 6 & 1) * sizeof field;
        }
        ++number;
    });
    return bytes;
}();

} // namespace

[[gnu::flatten]] std::string_view Entry::pack(std::span<char, most_bytes> buffer) const {
    char* end = buffer.data();
    const auto put = [&](auto field) { end = std::ranges::copy(bytes_of(field), end).out; };
    put(Head{inode.object, inode.mode, inode.kind, inode.flags});
    if (!inode.has(Inode::stands_alone)) {
        Mask mask = 0;
        Mask bit = 1;
        put(mask);
        visit_fields(inode, [&](auto field, auto usual) {
            if (field != usual) {
                mask |= bit;
                put(field);
            }
            bit <<= 1;
        });
        std::memcpy(&buffer[sizeof(Head)], &mask, sizeof mask);
    }
    return {buffer.data(), end + name.copy(end, most_name_bytes)};
}

std::string_view name_in_entry(std::string_view value) {
    std::size_t start = sizeof(Head);
    if (value.size() >= start + sizeof(Mask) &&
        (load<Head>(value).flags & Inode::stands_alone) == 0) {
        const auto mask = load<Mask>(&value[start]);
        start += sizeof mask + bytes_of_fields[0][mask % 64] + bytes_of_fields[1][mask / 64 % 64];
    }
    return value.substr(std::min(start, value.size()));
}

[[gnu::flatten]] std::optional<Entry> unpack_entry(std::string_view value) {
    std::optional<Entry> entry(std::in_place);
    entry->name = name_in_entry(value);
    if (!is_possible_name(entry->name)) {
        entry.reset();
        return entry;
    }
    Inode& inode = entry->inode;
    const auto head = load<Head>(value);
    inode.object = head.object;
    inode.mode = head.mode;
    inode.kind = head.kind;
    inode.flags = head.flags;
    const bool has_fields = entry->name.size() + sizeof head != value.size();
    if (has_fields) {
        const auto mask = load<Mask>(&value[sizeof head]);
        const char* at = &value[sizeof head + sizeof mask];
        unsigned bit = 1;
        visit_fields(inode, [&]<typename T>(T& field, auto usual) {
            field = (mask & std::exchange(bit, bit << 1)) != 0
                        ? load<T>(std::exchange(at, at + sizeof(T)))
                        : usual;
        });
    }
    if (!is_possible_inode(inode) || inode.object == root_directory ||
        has_fields == inode.has(Inode::stands_alone) ||
        (!has_fields && inode.kind == protocol::kind_directory)) {
        entry.reset();
    }
    return entry;
}

std::optional<Inode> unpack_inode(std::string_view value) {
    const Inode inode = value.size() == sizeof(Inode) ? load<Inode>(value) : Inode{};
    const bool is_sound = is_possible_inode(inode) && inode.has(Inode::stands_alone);
    return is_sound ? std::optional(inode) : std::nullopt;
}

} // namespace store
