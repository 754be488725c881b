#include "servers/store/layout/inode.h"

namespace store {
namespace {

bool is_possible_inode(const Inode& inode) {
    return inode.object >= root_directory && inode.object < lobby_object &&
           inode.kind != protocol::kind_absent && inode.kind <= protocol::kind_block_device &&
           inode.mode <= 07777 && inode.size < fs::max_offset && inode.reach < fs::max_offset >> 19;
}

bool is_possible_name(std::string_view name) {
    return !name.empty() && name.size() <= most_name_bytes && name != "." && name != ".." &&
           !name.contains('/') && !name.contains('\0');
}

} // namespace

std::string_view Entry::pack(std::span<char, most_bytes> buffer) const {
    const std::size_t size = inode.has(Inode::stands_alone) ? Inode::head_size : sizeof inode;
    std::memcpy(buffer.data(), &inode, sizeof inode);
    return {buffer.data(), size + name.copy(&buffer[size], most_name_bytes)};
}

std::optional<Entry> unpack_entry(std::string_view value) {
    if (value.size() < Inode::head_size) {
        return {};
    }
    Entry entry;
    value.copy(reinterpret_cast<char*>(&entry.inode), Inode::head_size);
    if (entry.inode.has(Inode::stands_alone) && entry.inode.kind != protocol::kind_directory) {
        entry.name = value.substr(Inode::head_size);
    } else if (value.size() > sizeof(Inode) && !entry.inode.has(Inode::stands_alone)) {
        entry = {load<Inode>(value), value.substr(sizeof(Inode))};
    }
    const bool is_sound = is_possible_inode(entry.inode) && is_possible_name(entry.name) &&
                          entry.inode.object != root_directory;
    return is_sound ? std::optional(entry) : std::nullopt;
}

std::optional<Inode> unpack_inode(std::string_view value) {
    const Inode inode = value.size() == sizeof(Inode) ? load<Inode>(value) : Inode{};
    const bool is_sound = is_possible_inode(inode) && inode.has(Inode::stands_alone);
    return is_sound ? std::optional(inode) : std::nullopt;
}

} // namespace store
