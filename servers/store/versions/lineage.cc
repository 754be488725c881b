#include "servers/store/versions/lineage.h"

#include <bitset>
#include <set>

namespace store {
namespace {

constexpr LineNumber lines_end = LineNumber{1} << 31; // A change's key needs the top bit.

} // namespace

KeyRange changes_of(Stamp first, Stamp last) {
    return {first_key_of({changes_base | first, 0}),
            last_key_of({changes_base | last, field::last})};
}

std::uint64_t count_stamps(const std::vector<KeyRange>& ranges) {
    std::uint64_t count = 0;
    for (const KeyRange& range : ranges) {
        count += range.last.slot.object - range.first.slot.object + 1;
    }
    return count;
}

Version* Lineage::find(std::string_view name) {
    const auto found = versions_.find(name);
    return found != versions_.end() ? &found->second : nullptr;
}

std::vector<std::string> Lineage::masters_of(std::string_view role) const {
    std::vector<std::string> names;
    for (const auto& [name, version] : versions_) {
        if (name.ends_with(role)) {
            names.push_back(name.substr(0, name.size() - role.size()));
        }
    }
    return names;
}

std::size_t Lineage::count_shown() const {
    return std::ranges::count_if(versions_,
                                 [](const auto& each) { return !is_hidden(each.first); });
}

bool Lineage::is_full() const {
    constexpr std::size_t spare = 8;
    const auto lacks_epochs = [](const auto& each) {
        return line_of(each.second.stamp + spare) != line_of(each.second.stamp);
    };
    return versions_.size() + spare > most_versions || lines_.size() + spare > most_lines ||
           next_line_ + spare > lines_end || std::ranges::any_of(versions_, lacks_epochs);
}

Version& Lineage::insert(std::string_view name, Version version) {
    std::bitset<most_shown_versions> taken;
    for (const auto& [other_name, other] : versions_) {
        taken[other.number] = taken[other.number] || !is_hidden(other_name);
    }
    for (version.number = 0; !is_hidden(name) && taken[version.number];) {
        ++version.number;
    }
    return versions_.emplace(name, std::move(version)).first->second;
}

void Lineage::rename(std::string_view name, std::string_view new_name) {
    insert(new_name, versions_.extract(versions_.find(name)).mapped());
}

Stamp Lineage::start_line(const Line& line) {
    lines_.emplace(next_line_, line);
    return start_of(next_line_++);
}

Version& Lineage::add_empty(std::string_view name, const Seed& seed, std::int64_t now) {
    return insert(name, {.stamp = start_line({no_stamp, seed}), .traits = {.created = now}});
}

Version& Lineage::add(std::string_view name, Version::Kind kind, Version& from, std::int64_t now) {
    const Stamp frozen = from.is_branch() ? from.stamp++ : from.stamp;
    const Stamp stamp = kind == Version::Kind::branch ? start_line({frozen, seed(frozen)}) : frozen;
    return insert(name, {.kind = kind, .stamp = stamp, .traits = {.created = now}});
}

std::vector<Stamp> Lineage::ancestry(Stamp stamp) const {
    std::vector<Stamp> cuts;
    for (; stamp != no_stamp; stamp = lines_.at(line_of(stamp)).parent) {
        cuts.push_back(stamp);
    }
    std::ranges::reverse(cuts);
    return cuts;
}

std::size_t Lineage::nearest(Stamp viewer, std::span<const Stamp> stamps) const {
    for (auto at = stamps.begin(); viewer != no_stamp; viewer = lines_.at(line_of(viewer)).parent) {
        at = std::ranges::lower_bound(at, stamps.end(), viewer, std::greater());
        if (at == stamps.end() || line_of(*at) == line_of(viewer)) {
            return at - stamps.begin();
        }
    }
    return stamps.size();
}

std::vector<bool> Lineage::seen(std::span<const Stamp> stamps) const {
    std::vector<bool> is_seen(stamps.size());
    std::size_t left = stamps.size();
    for (auto each = versions_.begin(); each != versions_.end() && left != 0; ++each) {
        const std::size_t index = nearest(each->second.stamp, stamps);
        if (index != stamps.size() && !is_seen[index]) {
            is_seen[index] = true;
            --left;
        }
    }
    return is_seen;
}

std::optional<std::vector<KeyRange>> Lineage::between(Stamp one, Stamp other) const {
    std::vector<KeyRange> ranges;
    while (one != no_stamp && other != no_stamp) {
        if (one < other) {
            std::swap(one, other);
        }
        if (line_of(one) == line_of(other)) {
            if (one != other) {
                ranges.push_back(changes_of(other + 1, one));
            }
            return ranges;
        }
        ranges.push_back(changes_of(start_of(line_of(one)), one));
        one = lines_.at(line_of(one)).parent;
    }
    return {};
}

// A record that only this version saw differs from what any other sees, so the changes between it
// and its closest relative cover it. With no relative left, all of its ancestry goes.
std::vector<KeyRange> Lineage::remove(std::string_view name) {
    const Stamp gone = versions_.extract(versions_.find(name)).mapped().stamp;
    std::optional<std::vector<KeyRange>> best;
    for (const auto& [other_name, other] : versions_) {
        auto ranges = between(gone, other.stamp);
        if (ranges && (!best || count_stamps(*ranges) < count_stamps(*best))) {
            best = std::move(ranges);
        }
    }
    if (!best) {
        best.emplace();
        for (const Stamp cut : ancestry(gone)) {
            best->push_back(changes_of(start_of(line_of(cut)), cut));
            if (line_of(cut) == line_of(first_stamp)) { // It has left no changes.
                best->push_back({{}, last_key_of({objects_end - 1, field::last})});
            }
        }
    }
    drop_dead_lines();
    return *std::move(best);
}

void Lineage::drop_dead_lines() {
    std::set<LineNumber> living;
    for (const auto& [name, version] : versions_) {
        Stamp stamp = version.stamp;
        while (stamp != no_stamp && living.insert(line_of(stamp)).second) {
            stamp = lines_.at(line_of(stamp)).parent;
        }
    }
    std::erase_if(lines_, [&](const auto& line) { return !living.contains(line.first); });
}

void Lineage::pack(Packer& packer) const {
    packer.put(next_line_);
    packer.put_count(lines_.size());
    for (const auto& [number, line] : lines_) {
        packer.put(number);
        packer.put(line);
    }
    packer.put_count(versions_.size());
    for (const auto& [name, version] : versions_) {
        packer.put_text(name);
        packer.put(version.kind);
        packer.put(version.stamp);
        packer.put(version.number);
        packer.put(version.objects_end);
        packer.put_text(version.creator);
        packer.put_text(version.mark);
        version.traits.pack(packer);
    }
    packer.put_count(departed.size());
    for (const auto& [name, mark] : departed) {
        packer.put_text(name);
        packer.put_text(mark);
    }
}

void Lineage::unpack(Unpacker& unpacker) {
    next_line_ = unpacker.take<LineNumber>();
    unpacker.require(next_line_ <= lines_end);
    for (std::size_t left = unpacker.take_count(sizeof(Line)); left != 0; --left) {
        const auto number = unpacker.take<LineNumber>();
        const auto line = unpacker.take<Line>();
        const LineNumber parent = line_of(line.parent);
        unpacker.require(
            number < next_line_ && lines_.size() < most_lines &&
            (line.parent == no_stamp || (parent < number && lines_.contains(parent))) &&
            lines_.emplace(number, line).second);
    }
    std::set<std::uint16_t> numbers;
    for (std::size_t left = unpacker.take_count(sizeof(Stamp)); left != 0; --left) {
        const std::string_view name = unpacker.take_text();
        Version version{unpacker.take<Version::Kind>(),    unpacker.take<Stamp>(),
                        unpacker.take<std::uint16_t>(),    unpacker.take<Object>(),
                        std::string(unpacker.take_text()), std::string(unpacker.take_text()),
                        Traits::unpack(unpacker)};
        unpacker.require(
            version.kind <= Version::Kind::snapshot && lines_.contains(line_of(version.stamp)) &&
            versions_.size() < most_versions && version.number < most_shown_versions &&
            (is_hidden(name) || (is_version_name(name) && numbers.insert(version.number).second)) &&
            versions_.emplace(name, std::move(version)).second);
    }
    for (std::size_t left = unpacker.take_count(8); left != 0; --left) {
        const std::string_view name = unpacker.take_text();
        unpacker.require(is_version_name(name));
        departed.emplace(name, unpacker.take_text());
    }
}

} // namespace store
