// One block of a directory: records that follow each other, and fill it.
//
// A record is unused if its inode is 0, and may be longer than its name needs. A block's checksum,
// and a node of an index, lie in such slack, so any block can be read in the same way.
#pragma once

#include "servers/ext/layout/library.h"

namespace ext {

using Entry = ext2_dir_entry;

[[nodiscard]] inline std::string_view name_of(const Entry& entry) {
    return {entry.name, entry.name_len & 0xffU};
}

// Whether it is in use, and neither "." nor "..".
[[nodiscard]] inline bool is_listed(const Entry& entry) {
    return entry.inode != 0 && name_of(entry) != "." && name_of(entry) != "..";
}

// What an entry says.
struct Naming {
    std::string_view name;
    Number number = 0;
    std::uint8_t type = 0;

    [[nodiscard]] static Naming of(const Entry& entry) {
        return {name_of(entry), entry.inode, static_cast<std::uint8_t>(entry.name_len >> 8)};
    }
    [[nodiscard]] std::size_t size() const {
        return (EXT2_DIR_ENTRY_HEADER_LEN + name.size() + 3) & ~3UL;
    }
    void write_to(Entry& entry) const;
};

class Entries {
public:
    struct Iterator {
        std::byte* at;

        Entry& operator*() const { return *reinterpret_cast<Entry*>(at); }
        void operator++() { at += length_of(**this); }
        bool operator==(const Iterator&) const = default;
    };

    // The last `tail` bytes are kept for a checksum.
    explicit Entries(Bytes block, std::size_t tail = 0) : block_(block), tail_(tail) {}

    // All else but clear() needs this to be true.
    [[nodiscard]] bool is_sound() const;

    [[nodiscard]] Iterator begin() const { return {block_.data()}; }
    [[nodiscard]] Iterator end() const { return {block_.data() + block_.size()}; }
    [[nodiscard]] Bytes bytes() const { return block_; }
    [[nodiscard]] std::size_t capacity() const { return block_.size() - tail_; }
    [[nodiscard]] std::size_t offset_of(const Entry& entry) const {
        return reinterpret_cast<const std::byte*>(&entry) - block_.data();
    }

    [[nodiscard]] Entry* find(std::string_view name) const;
    // A record with enough slack for it, or null.
    [[nodiscard]] Entry* find_room(const Naming& naming) const;
    // Gives the new record, which has the rest of the slack.
    static Entry& insert(Entry& room, const Naming& naming);
    void remove(Entry& entry) const;
    // Leaves one unused record, which it gives.
    Entry& clear() const; // NOLINT(*-nodiscard)
    // Takes the records of a shorter block, at the same offsets.
    void adopt(const Entries& shorter) const;

private:
    // A block of 64 KiB is one byte too long for the field.
    [[nodiscard]] static std::size_t length_of(const Entry& entry) {
        return entry.rec_len == 0 || entry.rec_len == UINT16_MAX ? UINT16_MAX + 1 : entry.rec_len;
    }
    static void set_length(Entry& entry, std::size_t length) {
        entry.rec_len = std::min<std::size_t>(length, UINT16_MAX);
    }

    Bytes block_;
    std::size_t tail_;
};

} // namespace ext
