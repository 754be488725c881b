// Which clusters are surely which file's, when tables and entries contradict each other.
//
// A chain that ends just where its file's size does is the best evidence that there is, so such
// files claim first, and firmly. The others claim what is left, up to the first cluster that is
// claimed already. If the newcomer's right to that one is as good as the owner's, it is disputed,
// and in the end neither keeps it.
//
// A walk that claims passes each cluster once. Those that only try a chain share a budget, and
// without them a file can only lose clusters, never gain another's.
#pragma once

#include <array>
#include <bit>
#include <map>

#include "libfs/volume/dos/finds.h"

namespace dos {

// A byte for each cluster, in those parts of the heap that have any mark.
class ClusterMarks {
public:
    enum Mark : std::uint8_t {
        claimed = 1,
        firm = 2,
        plain = 4, // claimed or named by an entry that any system would show
        disputed = 8,
        visited = 16, // read as a directory's, or put in a guess
        taken = 32,   // so the table says
        linked = 64,  // a lost cluster leads to it, by a link or an entry
        named = 128,  // a lost directory has it as a subdirectory's
    };

    explicit ClusterMarks(const Heap& heap) : pages_((Offset{heap.clusters} + 2) / page_size + 1) {}

    // Whether it has any of them. All clusters here must be the heap's.
    [[nodiscard]] bool has(Cluster cluster, unsigned marks) const {
        const std::unique_ptr<Page>& page = pages_[std::to_underlying(cluster) / page_size];
        return page && ((*page)[std::to_underlying(cluster) % page_size] & marks) != 0;
    }
    [[nodiscard]] bool is_lost(Cluster cluster) const {
        return has(cluster, taken) && !has(cluster, claimed);
    }
    void set(Cluster cluster, unsigned marks) { at(cluster) |= marks; }
    void clear(Cluster cluster, unsigned marks) { at(cluster) &= ~marks; }

    // In rising order. `visit` may change marks.
    template <typename Visit>
    void for_each_lost(Visit visit) const {
        for (std::size_t page = 0; page < pages_.size(); ++page) {
            for (std::size_t index = 0; pages_[page] && index < page_size; ++index) {
                if (((*pages_[page])[index] & (taken | claimed)) == taken) {
                    visit(Cluster{static_cast<std::uint32_t>(page * page_size + index)});
                }
            }
        }
    }

    // In bytes.
    [[nodiscard]] std::size_t weight() const { return weight_; }

private:
    static constexpr std::size_t page_size = 4096;
    using Page = std::array<std::uint8_t, page_size>;

    std::uint8_t& at(Cluster cluster) {
        std::unique_ptr<Page>& page = pages_[std::to_underlying(cluster) / page_size];
        if (!page) {
            page = std::make_unique<Page>();
            weight_ += page_size;
        }
        return (*page)[std::to_underlying(cluster) % page_size];
    }

    std::vector<std::unique_ptr<Page>> pages_;
    std::size_t weight_ = pages_.size() * sizeof(void*);
};

class Claims {
public:
    using enum ClusterMarks::Mark;

    Claims(const Remains::Outline& outline, Remains& remains, ClusterMarks& marks)
        : heap_(outline.heap), remains_(remains), marks_(marks), root_(outline.root.first),
          has_stale_links_(outline.has_stale_links), last_table_(outline.has_second_table ? 1 : 0),
          budget_(std::int64_t{16} * heap_.clusters + 65536) {}

    [[nodiscard]] std::uint64_t needed_by(const Record& record) const {
        return (record.size + heap_.cluster_size - 1) / heap_.cluster_size;
    }
    // The table that failed fewer files, and the other one. They are the same if there is one.
    [[nodiscard]] unsigned better_table() const { return failures_[last_table_] < failures_[0]; }
    [[nodiscard]] unsigned worse_table() const { return last_table_ - better_table(); }
    [[nodiscard]] bool first_table_failed() const { return failures_[0] != 0; }

    // What the tables say together. Garbage hardly ever names a cluster's neighbour.
    [[nodiscard]] Cluster link(Cluster cluster) {
        const Cluster better = remains_.link(better_table(), cluster);
        const Cluster worse = remains_.link(worse_table(), cluster);
        return better == Cluster::none || worse == cluster + 1 ? worse : better;
    }

    // Whether unclaimed clusters cover the file's size.
    [[nodiscard]] bool could_claim(const Record& record) {
        const Trials trials = try_tables(record);
        return trials[0].fit != Fit::none || trials[1].fit != Fit::none;
    }

    // Claims the file's chain if it fits exactly and no table has another, and says if so.
    bool claim_firmly(Find& file, unsigned more_marks) {
        if (file.record.size == 0) {
            return true;
        }
        Trials trials = try_tables(file.record);
        const unsigned table = trials[0].fit != Fit::exact ? 1 : 0;
        if (trials[table].fit != Fit::exact || differ(trials)) {
            return false;
        }
        if (last_table_ != 0 && trials[1 - table].fit == Fit::none) {
            ++failures_[1 - table];
        }
        file.trouble = trials[0].fit == Fit::none ? Trouble::one_table : Trouble::none;
        claim(file, std::move(trials[table].chain), firm | more_marks);
        return true;
    }

    // For a file that can't claim firmly. Without `is_plain`, its entry may be an old one.
    void claim_rest(Find& file, bool is_plain) {
        Trials trials = try_tables(file.record);
        const unsigned table =
            trials[better_table()].fit != Fit::none ? better_table() : worse_table();
        if (trials[table].fit == Fit::none) {
            claim_start(file, is_plain);
        } else if (differ(trials) && (failures_[table] != 0 || failures_[1 - table] == 0)) {
            file.trouble = Trouble::ambiguous;
            claim(file, start_of(trials[0].chain, in_common(trials)), 0);
            runs_ += trials[table].chain.runs();
            likely_[&file] = std::move(trials[table].chain);
        } else {
            file.trouble = trials[table].fit == Fit::exact ? Trouble::one_table : Trouble::overlong;
            claim(file, std::move(trials[table].chain), 0);
        }
    }

    // After the last claim, and before any call of yield.
    void mark_overlaps() {
        for (const bool is_plain : {false, true}) {
            std::ranges::sort(overlaps_[is_plain], {}, &Run::first);
            Cluster cluster = Cluster::first;
            for (const Run run : overlaps_[is_plain]) {
                for (cluster = std::max(cluster, run.first); cluster < run.end();
                     cluster = cluster + 1) {
                    if (marks_.has(cluster, claimed) && (is_plain || !marks_.has(cluster, plain))) {
                        marks_.set(cluster, disputed);
                    }
                }
            }
        }
    }

    // Ends the file's chain before the first cluster that may be another's. The rest is then lost.
    void yield(Find& file) {
        std::uint32_t kept = 0;
        Cluster last = Cluster::none;
        bool ends = false;
        bool is_disputed = false;
        file.chain.for_each_cluster([&](Cluster cluster) {
            is_disputed = is_disputed || marks_.has(cluster, disputed);
            ends = ends || is_disputed || (kept != 0 && is_false_jump(file, last, cluster));
            if (ends) {
                marks_.clear(cluster, claimed | firm);
                marks_.set(cluster, taken);
            }
            kept += ends ? 0 : 1;
            last = cluster;
        });
        if (ends) {
            file.trouble = Trouble::crossed;
            Chain whole = std::exchange(file.chain, start_of(file.chain, kept));
            if (!is_disputed && whole.clusters() == needed_by(file.record)) {
                likely_[&file] = std::move(whole);
            }
        }
    }

    // For a file whose chain doesn't cover it. Most files lie in one piece.
    [[nodiscard]] Chain guess(const Find& file) {
        if (const auto known = likely_.find(&file); known != likely_.end()) {
            return std::move(known->second);
        }
        Chain chain = start_of(file.chain, file.chain.clusters());
        for (Cluster next = chain.empty() ? file.record.first : chain.last() + 1;
             chain.clusters() < needed_by(file.record) && heap_.holds(next) &&
             !marks_.has(next, claimed | visited);
             next = next + 1) {
            marks_.set(next, visited);
            chain.append({next, 1});
        }
        return chain;
    }

    // Its first `count` clusters.
    [[nodiscard]] static Chain start_of(const Chain& chain, std::uint32_t count) {
        Chain start;
        for (std::size_t index = 0; start.clusters() < count; ++index) {
            const Run run = chain.run(index);
            start.append({run.first, std::min(run.count, count - start.clusters())});
        }
        return start;
    }

    // In bytes: of the chains, and of the copies that guesses may need.
    [[nodiscard]] std::size_t weight() const { return runs_ * 4 * sizeof(Run); }

private:
    enum class Fit : std::uint8_t { none, overlong, exact };

    struct Trial {
        Chain chain;
        Fit fit = Fit::none;
    };
    using Trials = std::array<Trial, 2>; // by table

    // Where links may be stale, a bitmap says what is taken. One that lacks the root is of no use,
    // or has not been read yet.
    [[nodiscard]] bool has_bitmap() const { return has_stale_links_ && marks_.has(root_, taken); }
    [[nodiscard]] bool is_free(Cluster cluster) const {
        return has_bitmap() && !marks_.has(cluster, taken);
    }
    static bool is_hidden(const Record& record) {
        return record.standing == Record::Standing::hidden;
    }

    // Follows one table for `needed` clusters, none of which may have any of the marks `stops`.
    Trial try_chain(unsigned table, const Record& record, Cluster cluster, std::uint64_t needed,
                    unsigned stops) {
        Trial trial;
        // A loop comes back to a landmark that is moved at each power of two.
        Cluster landmark = Cluster::none;
        bool has_free = false;
        for (std::uint32_t count = 1; count <= needed; ++count) {
            if (!heap_.holds(cluster) || marks_.has(cluster, stops) || cluster == landmark ||
                --budget_ < 0) {
                return {};
            }
            trial.chain.append({cluster, 1});
            has_free = has_free || is_free(cluster);
            landmark = std::has_single_bit(count) ? cluster : landmark;
            cluster = record.is_contiguous ? cluster + 1 : remains_.link(table, cluster);
        }
        if (has_free && is_hidden(record)) {
            return {};
        }
        if (record.is_contiguous || cluster == Remains::end_mark) {
            trial.fit = Fit::exact;
        } else if (cluster != Cluster::none && !has_free && !repeats(trial.chain)) {
            trial.fit = Fit::overlong;
        }
        return trial;
    }

    // A chain that has come back to any of its clusters has passed its last one before.
    static bool repeats(const Chain& chain) { return times_in(chain, chain.last()) > 1; }
    static std::size_t times_in(const Chain& chain, Cluster cluster) {
        std::size_t times = 0;
        for (std::size_t index = 0; index < chain.runs(); ++index) {
            times += chain.run(index).first <= cluster && cluster < chain.run(index).end() ? 1 : 0;
        }
        return times;
    }

    Trials try_tables(const Record& record) {
        Trials trials;
        const std::uint64_t needed = needed_by(record);
        for (unsigned table = 0; table <= last_table_ && needed <= heap_.clusters; ++table) {
            trials[table] = try_chain(table, record, record.first, needed, claimed);
        }
        return budget_ >= 0 ? std::move(trials) : Trials{};
    }

    static std::uint32_t in_common(const Trials& trials) {
        std::uint32_t count = 0;
        for (std::size_t index = 0; index < trials[0].chain.runs(); ++index) {
            const Run one = trials[0].chain.run(index);
            const Run other = trials[1].chain.run(index);
            count += one.first == other.first ? std::min(one.count, other.count) : 0;
            if (one.first != other.first || one.count != other.count) {
                break;
            }
        }
        return count;
    }

    // Whether both cover the file, each in its own way.
    static bool differ(const Trials& trials) {
        return trials[0].fit != Fit::none && trials[1].fit != Fit::none &&
               in_common(trials) != trials[0].chain.clusters();
    }

    void claim(Find& file, Chain chain, unsigned more_marks) {
        chain.for_each_cluster([&](Cluster cluster) { marks_.set(cluster, claimed | more_marks); });
        runs_ += chain.runs();
        file.chain = std::move(chain);
    }

    // A free cluster counts only for a sound entry, and not behind a jump. Without a bitmap, one
    // for which no table has a link may never have been written. It counts if the one before it
    // leads there, or if it is a file's first and the rest of that seems to follow.
    bool is_borne_out(const Find& file, Cluster cluster) {
        if (has_bitmap()) {
            return !is_free(cluster) || (!is_hidden(file.record) &&
                                         (file.chain.empty() || cluster == file.chain.last() + 1));
        }
        if (file.record.is_contiguous || link(cluster) != Cluster::none) {
            return true;
        }
        if (!file.chain.empty()) {
            return cluster == file.chain.last() + 1;
        }
        return needed_by(file.record) > 1 && heap_.holds(cluster + 1) &&
               marks_.is_lost(cluster + 1) && !marks_.has(cluster + 1, plain);
    }

    // Goes by both tables at once, as far as they leave no doubt.
    void claim_start(Find& file, bool is_plain) {
        const Record& record = file.record;
        const std::uint64_t needed = needed_by(record);
        Cluster cluster = record.first;
        file.trouble = Trouble::broken;
        while (file.chain.clusters() < needed && heap_.holds(cluster)) {
            if (marks_.has(cluster, claimed)) {
                if (times_in(file.chain, cluster) == 0) {
                    file.trouble = Trouble::crossed;
                    contest(file, cluster, is_plain);
                }
                break;
            }
            if (!is_borne_out(file, cluster)) {
                break;
            }
            marks_.set(cluster, claimed);
            file.chain.append({cluster, 1});
            cluster = record.is_contiguous ? cluster + 1 : sure_link(cluster);
        }
        runs_ += file.chain.runs();
        if (file.chain.clusters() == needed) {
            file.trouble = cluster == Remains::end_mark ? Trouble::one_table : Trouble::overlong;
        }
    }

    Cluster sure_link(Cluster cluster) {
        const Cluster one = remains_.link(0, cluster);
        const Cluster other = remains_.link(last_table_, cluster);
        const Cluster next = link(cluster);
        const bool agree = one == other || one == Cluster::none || other == Cluster::none;
        return agree || next == cluster + 1 ? next : Cluster::none;
    }

    // The file has come to a cluster that another has claimed.
    void contest(const Find& file, Cluster cluster, bool is_plain) {
        const Record& record = file.record;
        const std::uint64_t left = needed_by(record) - file.chain.clusters();
        // An old or broken entry takes nothing from a sound one, unless live links bear it out.
        if ((file.chain.empty() || has_stale_links_) && !is_plain && marks_.has(cluster, plain)) {
            return;
        }
        if (record.is_contiguous) {
            if (left <= heap_.clusters - (std::to_underlying(cluster) - 2)) {
                overlaps_[is_plain].push_back({cluster, static_cast<std::uint32_t>(left)});
            }
            return;
        }
        const auto fits = [&](unsigned table) {
            return left <= heap_.clusters &&
                   try_chain(table, record, cluster, left, 0).fit == Fit::exact;
        };
        if (!marks_.has(cluster, firm) || cluster == file.chain.last() + 1 || fits(0) ||
            fits(last_table_) || budget_ < 0) {
            marks_.set(cluster, disputed);
        }
    }

    // A chain that doesn't fit its file may have jumped into the middle of a lost one. If it would
    // pass for whole, it is also suspect for leaving a lost one behind.
    bool is_false_jump(const Find& file, Cluster from, Cluster to) {
        if (to == from + 1 || marks_.has(to, firm)) {
            return false;
        }
        const Cluster before{std::to_underlying(to) - 1};
        return (heap_.holds(before) && marks_.is_lost(before) && link(before) == to) ||
               (file.trouble == Trouble::overlong && heap_.holds(from + 1) &&
                marks_.is_lost(from + 1));
    }

    const Heap& heap_;
    Remains& remains_;
    ClusterMarks& marks_;
    const Cluster root_;
    const bool has_stale_links_;
    const unsigned last_table_;
    std::int64_t budget_;
    std::size_t runs_ = 0;
    std::array<std::size_t, 2> failures_{};    // files that only the other table has
    std::array<std::vector<Run>, 2> overlaps_; // by whether the newcomer is plain
    std::map<const Find*, Chain> likely_;
};

} // namespace dos
