// Which records a version sees.
#pragma once

#include <algorithm>
#include <vector>

#include "servers/store/layout/keys.h"

namespace store {

// Roughly which stamps the versioned records of a leaf or a segment have. If that is damaged, this
// shows which versions it can't concern.
struct Presence {
    std::uint64_t lines = 0; // a bit for each line's number, modulo 64
    Stamp oldest = no_stamp;

    static constexpr std::uint64_t bit(Stamp stamp) {
        return std::uint64_t{1} << line_of(stamp) % 64;
    }
    void add(const Presence& more) {
        lines |= more.lines;
        oldest = std::min(oldest, more.oldest);
    }
};

class Sight {
public:
    // For each line that the version descends from, the last stamp that it inherits. In order.
    explicit Sight(std::vector<Stamp> cuts) : cuts_(std::move(cuts)) {}

    // With a younger line that descends from nothing.
    [[nodiscard]] Sight with(Stamp stamp) const {
        Sight wider = *this;
        wider.cuts_.insert(std::ranges::lower_bound(wider.cuts_, stamp), stamp);
        return wider;
    }

    [[nodiscard]] Stamp newest() const { return cuts_.back(); }
    [[nodiscard]] Stamp oldest() const { return start_of(line_of(cuts_.front())); }
    [[nodiscard]] bool sees(Stamp stamp) const {
        const auto cut = std::ranges::lower_bound(cuts_, stamp);
        return cut != cuts_.end() && line_of(*cut) == line_of(stamp);
    }
    [[nodiscard]] bool may_see(const Presence& presence) const {
        return std::ranges::any_of(cuts_, [&](Stamp cut) {
            return (presence.lines & Presence::bit(cut)) != 0 && presence.oldest <= cut;
        });
    }

private:
    std::vector<Stamp> cuts_;
};

} // namespace store
