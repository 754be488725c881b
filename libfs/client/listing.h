// What a directory tells of its names.
#pragma once

#include <protocol/directory.h>

#include <array>
#include <cstring>
#include <string>
#include <string_view>

#include "libfs/common/types.h"

namespace fs {

struct Found {
    Attributes attributes{}; // kind_absent if only the last name is missing
    std::string canonical;
};

// A stretch of a directory's entries.
class Listing {
public:
    // False, and nothing is added, if the listing is full.
    [[nodiscard]] bool add(std::string_view name, const Attributes& attributes,
                           std::uint64_t next) {
        Attributes* place = add(name, next);
        if (place != nullptr) {
            *place = attributes;
        }
        return place != nullptr;
    }
    // The same, for attributes that the caller then writes in place. Null if the listing is full.
    [[nodiscard]] Attributes* add(std::string_view name, std::uint64_t next) {
        if (count_ == entries_.size() || name.size() > names_.size() - name_bytes_) {
            return nullptr;
        }
        protocol::Entry& entry = entries_[count_];
        entry.name_length = name.size();
        entry.next = next;
        name_starts_[count_++] = static_cast<std::uint16_t>(name_bytes_);
        std::memcpy(names_.data() + name_bytes_, name.data(), name.size());
        name_bytes_ += name.size();
        return &entry.attributes;
    }
    void clear() { count_ = name_bytes_ = 0; }

    [[nodiscard]] std::size_t size() const { return count_; }
    [[nodiscard]] bool empty() const { return count_ == 0; }
    [[nodiscard]] const protocol::Entry& entry(std::size_t index) const { return entries_[index]; }
    [[nodiscard]] std::string_view name(std::size_t index) const {
        return {names_.data() + name_starts_[index], entries_[index].name_length};
    }

    [[nodiscard]] std::span<const protocol::Entry> entries() const {
        return {entries_.data(), count_};
    }
    [[nodiscard]] std::span<const char> names() const { return {names_.data(), name_bytes_}; }

    // For receiving one: where a reply goes, and then how much of each came.
    [[nodiscard]] std::span<protocol::Entry> room_for_entries() { return entries_; }
    [[nodiscard]] std::span<char> room_for_names() { return names_; }
    [[nodiscard]] Result<void> take(std::size_t entries, std::size_t name_bytes) {
        std::size_t start = 0;
        for (std::size_t index = 0; index < entries; ++index) {
            if (entries_[index].name_length > name_bytes - start) {
                return fail(Error::bad_message);
            }
            name_starts_[index] = static_cast<std::uint16_t>(start);
            start += entries_[index].name_length;
        }
        count_ = entries;
        name_bytes_ = start;
        return {};
    }

private:
    std::size_t count_ = 0;
    std::size_t name_bytes_ = 0;
    std::array<protocol::Entry, protocol::max_entries> entries_;
    std::array<std::uint16_t, protocol::max_entries> name_starts_;
    std::array<char, protocol::max_entry_names> names_;
};

} // namespace fs
