// The clusters of a file or directory, as runs of neighbours.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "servers/fat/layout/geometry.h"

namespace fat {

struct Run {
    Cluster first = Cluster::none;
    std::uint32_t count = 0;

    [[nodiscard]] Cluster last() const { return first + (count - 1); }
    [[nodiscard]] Cluster end() const { return first + count; }
};

class Chain {
public:
    [[nodiscard]] bool empty() const { return pieces_.empty(); }
    [[nodiscard]] std::size_t runs() const { return pieces_.size(); }
    [[nodiscard]] std::uint32_t clusters() const {
        return empty() ? 0 : pieces_.back().index + pieces_.back().run.count;
    }
    [[nodiscard]] Cluster first() const { return empty() ? Cluster::none : pieces_[0].run.first; }
    [[nodiscard]] Cluster last() const {
        return empty() ? Cluster::none : pieces_.back().run.last();
    }

    void append(Run run) {
        if (!empty() && pieces_.back().run.end() == run.first) {
            pieces_.back().run.count += run.count;
        } else {
            pieces_.push_back({clusters(), run});
        }
    }

    // Removes and returns the last run, or as much of it as lies beyond `kept` clusters.
    Run pop(std::uint32_t kept) {
        Piece& piece = pieces_.back();
        const Run run = piece.run;
        if (piece.index >= kept) {
            pieces_.pop_back();
            return run;
        }
        piece.run.count = kept - piece.index;
        return {piece.run.end(), run.count - piece.run.count};
    }

    template <typename Visit>
    void for_each_cluster(Visit visit) const {
        for (const auto& [index, run] : pieces_) {
            for (Cluster cluster = run.first; cluster != run.end(); cluster = cluster + 1) {
                visit(cluster);
            }
        }
    }

    // The device's bytes from `offset`, which the chain must cover, to the end of their run.
    [[nodiscard]] fs::Extent extent_at(const Geometry& geometry, Offset offset) const {
        const Offset index = offset / geometry.cluster_size;
        const Piece& piece = *(std::ranges::upper_bound(pieces_, index, {}, &Piece::index) - 1);
        const Offset within = offset - Offset{piece.index} * geometry.cluster_size;
        return {geometry.offset_of(piece.run.first) + within,
                Offset{piece.run.count} * geometry.cluster_size - within};
    }

    // Calls `visit(extent, done)` for each extent of a range that the chain covers.
    template <typename Visit>
    [[nodiscard]] Result<void> for_each_extent(const Geometry& geometry, Offset offset,
                                               Offset length, Visit visit) const {
        for (Offset done = 0; done < length;) {
            fs::Extent extent = extent_at(geometry, offset + done);
            extent.length = std::min<Offset>(extent.length, length - done);
            TRY(visit(extent, done));
            done += extent.length;
        }
        return {};
    }

private:
    struct Piece {
        std::uint32_t index; // how many clusters come before it
        Run run;
    };

    std::vector<Piece> pieces_;
};

} // namespace fat
