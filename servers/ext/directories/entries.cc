#include "servers/ext/directories/entries.h"

#include <algorithm>

namespace ext {
namespace {

std::size_t used_by(const Entry& entry) {
    return entry.inode != 0 ? Naming::of(entry).size() : 0;
}

} // namespace

void Naming::write_to(Entry& entry) const {
    entry.inode = number;
    entry.name_len = type << 8 | name.size();
    std::ranges::copy(name, static_cast<char*>(entry.name));
}

bool Entries::is_sound() const {
    for (std::size_t at = 0; at < block_.size();) {
        const std::size_t left = block_.size() - at;
        if (left < EXT2_DIR_ENTRY_HEADER_LEN) {
            return false;
        }
        const Entry& entry = *Iterator{&block_[at]};
        const std::size_t length = length_of(entry);
        if (length % 4 != 0 || length > left || length < Naming::of(entry).size()) {
            return false;
        }
        const std::string_view name = name_of(entry);
        if (entry.inode != 0 && (name.empty() || name.contains('/') || name.contains('\0'))) {
            return false;
        }
        at += length;
    }
    return true;
}

Entry* Entries::find(std::string_view name) const {
    for (Entry& entry : *this) {
        const std::string_view each = name_of(entry);
        if (each.size() == name.size() && each.back() == name.back() && each == name &&
            entry.inode != 0) {
            return &entry;
        }
    }
    return nullptr;
}

Entry* Entries::find_room(const Naming& naming) const {
    const std::size_t needed = naming.size();
    for (Entry& entry : *this) {
        if (length_of(entry) - used_by(entry) >= needed &&
            offset_of(entry) + length_of(entry) <= capacity()) {
            return &entry;
        }
    }
    return nullptr;
}

Entry& Entries::insert(Entry& room, const Naming& naming) {
    const std::size_t used = used_by(room);
    const std::size_t length = length_of(room);
    Entry& entry = *Iterator{reinterpret_cast<std::byte*>(&room) + used};
    set_length(room, used);
    set_length(entry, length - used);
    naming.write_to(entry);
    return entry;
}

void Entries::remove(Entry& entry) const {
    Entry* previous = nullptr;
    for (Iterator each = begin(); &*each != &entry; ++each) {
        previous = &*each;
    }
    const std::size_t length = length_of(entry);
    std::memset(&entry, 0, length);
    if (previous != nullptr) {
        set_length(*previous, length_of(*previous) + length);
    } else {
        set_length(entry, length);
    }
}

Entry& Entries::clear() const {
    std::memset(block_.data(), 0, block_.size());
    if (tail_ != 0) {
        Entry& tail = *Iterator{&block_[capacity()]};
        set_length(tail, tail_);
        tail.name_len = EXT2_DIR_NAME_LEN_CSUM;
    }
    set_length(*begin(), capacity());
    return *begin();
}

void Entries::adopt(const Entries& shorter) const {
    std::size_t last = 0;
    for (const Entry& entry : shorter) {
        last = shorter.offset_of(entry);
    }
    std::ranges::copy(shorter.block_, block_.begin());
    set_length(*Iterator{&block_[last]}, capacity() - last);
}

} // namespace ext
