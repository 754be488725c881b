// The clusters of a file or directory, as runs of neighbours.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "libfs/volume/dos/heap.h"

namespace dos {

struct Run {
    Cluster first = Cluster::none;
    std::uint32_t count = 0;

    [[nodiscard]] Cluster last() const { return first + (count - 1); }
    [[nodiscard]] Cluster end() const { return first + count; }
};

// Most files are one run, which takes no memory but the object's own.
class Chain {
public:
    [[nodiscard]] bool empty() const { return first_.count == 0; }
    [[nodiscard]] std::size_t runs() const { return rest_ ? 1 + rest_->size() : (empty() ? 0 : 1); }
    [[nodiscard]] std::uint32_t clusters() const {
        return rest_ ? rest_->back().index + rest_->back().run.count : first_.count;
    }
    [[nodiscard]] Cluster first() const { return first_.first; }
    [[nodiscard]] Cluster last() const {
        return empty() ? Cluster::none : (rest_ ? rest_->back().run : first_).last();
    }

    void append(Run run) {
        if (empty()) {
            first_ = run;
        } else if (last_run().end() == run.first) {
            last_run().count += run.count;
        } else {
            const Piece piece{clusters(), run};
            if (!rest_) {
                rest_ = std::make_unique<std::vector<Piece>>();
            }
            rest_->push_back(piece);
        }
    }

    // Removes and returns the last run, or as much of it as lies beyond `kept` clusters.
    Run pop(std::uint32_t kept) {
        const Run run = last_run();
        if (const std::uint32_t before = clusters() - run.count; before < kept) {
            last_run().count = kept - before;
            return {last_run().end(), run.count - last_run().count};
        }
        if (!rest_) {
            first_ = {};
        } else if (rest_->size() == 1) {
            rest_.reset();
        } else {
            rest_->pop_back();
        }
        return run;
    }

    [[nodiscard]] Run run(std::size_t index) const {
        return index == 0 ? first_ : (*rest_)[index - 1].run;
    }

    // The cluster that has `index` others before it.
    [[nodiscard]] Cluster at(std::uint32_t index) const {
        if (index < first_.count) {
            return first_.first + index;
        }
        const Piece& piece = *(std::ranges::upper_bound(*rest_, index, {}, &Piece::index) - 1);
        return piece.run.first + (index - piece.index);
    }

    template <typename Visit>
    void for_each_cluster(Visit visit) const {
        for (std::size_t index = 0; index < runs(); ++index) {
            const Run each = run(index);
            for (Cluster cluster = each.first; cluster != each.end(); cluster = cluster + 1) {
                visit(cluster);
            }
        }
    }

    // The device's bytes from `offset`, which the chain must cover, to the end of their run.
    [[nodiscard]] fs::Extent extent_at(const Heap& heap, Offset offset) const {
        Run run = first_;
        if (offset >= Offset{run.count} * heap.cluster_size) {
            const Offset index = offset / heap.cluster_size;
            const Piece& piece = *(std::ranges::upper_bound(*rest_, index, {}, &Piece::index) - 1);
            offset -= Offset{piece.index} * heap.cluster_size;
            run = piece.run;
        }
        return {heap.offset_of(run.first) + offset, Offset{run.count} * heap.cluster_size - offset};
    }

    // Calls `visit(extent, done)` for each extent of a range that the chain covers.
    template <typename Visit>
    [[nodiscard]] Result<void> for_each_extent(const Heap& heap, Offset offset, Offset length,
                                               Visit visit) const {
        for (Offset done = 0; done < length;) {
            fs::Extent extent = extent_at(heap, offset + done);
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

    Run& last_run() { return rest_ ? rest_->back().run : first_; }

    Run first_;
    std::unique_ptr<std::vector<Piece>> rest_; // never empty
};

} // namespace dos
