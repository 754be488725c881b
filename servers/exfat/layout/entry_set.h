// An entry's slots: the head, the name, and then extras such as a vendor's, under one checksum.
#pragma once

#include <cstring>

#include "servers/exfat/layout/names.h"

namespace exfat {

using Set = std::vector<Slot>;
using SetView = std::span<const Slot>;

// Clusters, as a slot names them.
struct Allocation {
    enum class Kind : std::uint8_t { neighbours, chain, whole_chain };

    Cluster first = Cluster::none;
    Kind kind = Kind::chain; // a whole chain goes on to its end mark, and `size` is its limit
    Offset size = 0;

    [[nodiscard]] static Allocation of(Cluster first, Offset size, unsigned flags) {
        return {first, (flags & no_chain) != 0 ? Kind::neighbours : Kind::chain, size};
    }
    [[nodiscard]] static Allocation of_root(Cluster first) {
        return {first, Kind::whole_chain, max_directory_size};
    }
    // Some devices record no size for a directory that has clusters, and some an end mark for one
    // that has none.
    [[nodiscard]] static Allocation of(const Head& head) {
        const StreamSlot& stream = head.stream;
        if (head.is_directory() && stream.size == 0 && stream.first != Cluster::none &&
            stream.first != end_of_chain) {
            return (stream.flags & no_chain) != 0 ? of(stream.first, 1, no_chain)
                                                  : of_root(stream.first);
        }
        return of(stream.first, stream.size, stream.flags);
    }
};

[[nodiscard]] inline Head head_of(SetView set) {
    return {std::bit_cast<FileSlot>(set[0]), std::bit_cast<StreamSlot>(set[1])};
}

[[nodiscard]] inline std::uint16_t checksum_of(SetView set) {
    const ConstBytes bytes = std::as_bytes(set);
    return add_up(add_up(std::uint16_t{0}, bytes.first(2)), bytes.subspan(4));
}

// Whether the slots are of the right types for a file or directory, whatever their checksum.
[[nodiscard]] inline bool has_file_shape(SetView set) {
    if (set.size() < 3 || set[0].type != type_file || set[0].detail + 1U != set.size() ||
        set[1].type != type_stream) {
        return false;
    }
    const std::uint32_t own = head_of(set).own_slots();
    constexpr std::uint8_t extra = type_in_use | type_secondary | type_benign;
    for (std::uint32_t index = 2; index < set.size(); ++index) {
        // A name that was made shorter may keep its slots.
        if (set[index].type != type_name && (index < own || (set[index].type & extra) != extra)) {
            return false;
        }
    }
    return own > 2 && own <= set.size();
}

[[nodiscard]] inline bool is_file_set(SetView set) {
    return has_file_shape(set) && checksum_of(set) == set[0].checksum;
}

[[nodiscard]] inline std::string name_of(SetView set) {
    std::array<char16_t, max_name_units> units; // NOLINT(*-member-init): only what is copied
    const Head head = head_of(set);
    for (std::uint32_t index = 2; index < head.own_slots(); ++index) {
        const auto slot = std::bit_cast<TextSlot>(set[index]);
        std::ranges::copy(slot.units, &units[(index - 2) * TextSlot::room]);
    }
    return shown_text({units.data(), head.stream.name_length});
}

[[nodiscard]] inline std::string label_in(const Slot& slot) {
    const auto text = std::bit_cast<TextSlot>(slot);
    const std::size_t length = std::min<std::size_t>(text.detail, TextSlot::room);
    return length != 0 && text.units[0] != 0 ? shown_text({text.units.data(), length}) : "";
}

// The benign slots behind a name, which go wherever the entry goes.
[[nodiscard]] inline Set extras_of(SetView set) {
    Set extras;
    for (const Slot& slot : set.subspan(2)) {
        if (slot.type != type_name) {
            extras.push_back(slot);
        }
    }
    return extras;
}

// Calls `visit(allocation)` for each that a benign slot of the set has.
template <typename Visit>
void for_each_benign_allocation(SetView set, Visit visit) {
    for (const Slot& slot : set) {
        const unsigned flags = (slot.type & type_secondary) != 0 ? slot.detail : slot.word;
        if ((slot.type & type_benign) != 0 && (flags & may_allocate) != 0 && slot.size != 0) {
            visit(Allocation::of(slot.first, slot.size, flags));
        }
    }
}

// A set with nothing but the name, which has no trailing dots or spaces.
[[nodiscard]] inline Result<Set> set_named(std::string_view name, const UpCase& up_case) {
    const std::uint32_t length = TRY(count_units(name));
    if (length == 0) {
        return fail(Error::invalid_argument);
    }
    std::array<char16_t, max_name_units> units{};
    to_utf16(name, units.data());
    const Head head{.stream = {.name_length = static_cast<std::uint8_t>(length),
                               .name_hash = up_case.stored_hash({units.data(), length})}};
    Set set(head.own_slots());
    set[1] = std::bit_cast<Slot>(head.stream);
    for (std::uint32_t index = 2; index < set.size(); ++index) {
        TextSlot slot{.type = type_name};
        std::copy_n(&units[(index - 2) * TextSlot::room], TextSlot::room, slot.units.begin());
        set[index] = std::bit_cast<Slot>(slot);
    }
    return set;
}

// Fits `head` to the set's name and length, puts it there, and adds the checksum.
inline void complete(Set& set, Head& head) {
    const StreamSlot named = head_of(set).stream;
    head.file.secondaries = static_cast<std::uint8_t>(set.size() - 1);
    head.stream.name_length = named.name_length;
    head.stream.name_hash = named.name_hash;
    set[0] = std::bit_cast<Slot>(head.file);
    set[1] = std::bit_cast<Slot>(head.stream);
    set[0].checksum = checksum_of(set);
}

} // namespace exfat
