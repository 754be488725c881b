// The versions of the tree, and how they descend from each other.
//
// A branch writes its records with one stamp: its own line, and that line's latest epoch. A
// snapshot keeps that stamp, and moves the branch on to the next epoch. A fork does the same, and
// starts a new line whose parent is the stamp. Neither touches a record, so both take constant
// time. A version sees, for each slot, the newest record of the stamps that it descends from.
#pragma once

#include <map>
#include <span>

#include "servers/store/index/cursor.h"
#include "servers/store/layout/name_hash.h"
#include "servers/store/versions/version.h"

namespace store {

constexpr std::size_t most_shown_versions = 4096;
constexpr std::size_t most_versions = 4 * most_shown_versions;
constexpr std::size_t most_lines = 65536; // with those that only have descendants left

[[nodiscard]] KeyRange changes_of(Stamp first, Stamp last);
// Of ranges of changes: a rough measure of how far apart two versions are.
[[nodiscard]] std::uint64_t count_stamps(const std::vector<KeyRange>& ranges);

class Lineage {
public:
    using Versions = std::map<std::string, Version, std::less<>>;

    // A version stays at its address until it is removed.
    [[nodiscard]] const Versions& versions() const { return versions_; }
    [[nodiscard]] Version* find(std::string_view name);
    // The names that have a hidden version in that role.
    [[nodiscard]] std::vector<std::string> masters_of(std::string_view role) const;
    [[nodiscard]] std::size_t count_shown() const;
    // Whether to refuse a few more versions, even hidden ones.
    [[nodiscard]] bool is_full() const;

    // The name must be free, and there must be room.
    Version& add_empty(std::string_view name, const Seed& seed, std::int64_t now);
    Version& add(std::string_view name, Version::Kind kind, Version& from, std::int64_t now);
    void rename(std::string_view name, std::string_view new_name);
    // Gives the keys to sweep: changes, or else records, among whose slots are all that had a
    // record which only this version saw.
    [[nodiscard]] std::vector<KeyRange> remove(std::string_view name);

    // These take a stamp that some version descends from.
    [[nodiscard]] Sight sight(Stamp stamp) const { return Sight(ancestry(stamp)); }
    [[nodiscard]] const Seed& seed(Stamp stamp) const { return lines_.at(line_of(stamp)).seed; }
    // Of `stamps`, which go from high to low, the first that `viewer` sees, or else their count.
    [[nodiscard]] std::size_t nearest(Stamp viewer, std::span<const Stamp> stamps) const;
    // For each of those, whether it is the nearest for some version.
    [[nodiscard]] std::vector<bool> seen(std::span<const Stamp> stamps) const;
    // The changes that only one of the two descends from, among whose slots are all that differ.
    // Nothing if they have no common ancestor.
    [[nodiscard]] std::optional<std::vector<KeyRange>> between(Stamp one, Stamp other) const;

    // The marks of versions that were deleted after they had travelled, so that they stay away.
    std::map<std::string, std::string, std::less<>> departed;

    void pack(Packer& packer) const;
    void unpack(Unpacker& unpacker);

private:
    struct Line {
        Stamp parent = no_stamp;
        Seed seed{}; // for the hashes of names; the same as its parent's
    };

    [[nodiscard]] std::vector<Stamp> ancestry(Stamp stamp) const;
    [[nodiscard]] Stamp start_line(const Line& line);
    Version& insert(std::string_view name, Version version);
    void drop_dead_lines();

    std::map<LineNumber, Line> lines_;
    LineNumber next_line_ = 0; // No number is used twice, since records may outlast their line.
    Versions versions_;
};

} // namespace store
