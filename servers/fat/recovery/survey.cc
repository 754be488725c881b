#include "servers/fat/recovery/survey.h"

#include <map>

#include "servers/fat/directories/tree.h"
#include "servers/fat/layout/rename_mark.h"

namespace fat {
namespace {

// Claims are made from the surest to the least sure, so that a false one doesn't make a sound file
// look cross-linked: files and directories, directories without a ".", what lies beyond files'
// sizes, hidden entries, and files whose chains are broken.
class Survey final : private EntryTaker {
public:
    explicit Survey(Store& store)
        : store_(store), geometry_(store.geometry), table_(store.table), owners_(store.ownership),
          dirty_(store.health.unrepaired()),
          // A sound volume takes a link for each cluster. Entries that all name one long chain
          // would take their product.
          max_links_(Offset{8} * geometry_.clusters + (1 << 20)),
          followed_before_(table_.followed()),
          is_directory_(std::to_underlying(Cluster::first + geometry_.clusters)) {
        owners_ = {.surveyed = true, .sound = true};
        owners_.claimed.resize(is_directory_.size());
    }

    // It goes on after damage, for the sake of the sound files.
    Leftovers run() && {
        note(claim_directory({"/", geometry_.root_cluster}));
        while (!gives_up() && step()) {
        }
        if (gives_up()) {
            note(crowded());
            owners_.claimed.clear();
        }
        std::ranges::sort(found_.loose_ends);
        owners_.littered = !found_.littered.empty();
        return std::move(found_);
    }

private:
    struct Waiting {
        std::string name;
        Cluster first;
    };

    // Where a chain goes on beyond its file's size. An empty file has no `last`.
    struct Tail {
        Cluster last;
        Cluster first;
    };

    struct Hidden {
        Waiting directory;
        Findings::Hidden entry;
    };

    // A file that its chain doesn't cover.
    struct Broken {
        Cluster first;
        std::uint32_t clusters; // by its size
    };

    // An entry of the directory that was read last. The names follow each other in `names_`.
    struct Listed {
        ShortSlot entry;
        std::uint32_t slot;
        std::uint32_t name_size;
    };

    // A chain of clusters that nothing has claimed.
    struct Stretch {
        Chain chain;
        Cluster beyond = Cluster::none; // the end mark, or else what it can't go on to
        bool straddles = false;
    };

    template <typename T>
    bool take_one(std::vector<T>& list, Result<void> (Survey::*handle)(const T&)) {
        if (list.empty()) {
            return false;
        }
        const T item = std::move(list.back());
        list.pop_back();
        note((this->*handle)(item));
        return true;
    }

    bool step() {
        return take_one(waiting_, &Survey::read_directory) ||
               take_one(dotless_, &Survey::claim_dotless) ||
               take_one(tails_, &Survey::claim_tail) || take_one(hidden_, &Survey::claim_hidden) ||
               take_one(broken_, &Survey::contest);
    }

    void note(const Result<void>& result) { owners_.sound = owners_.sound && result; }

    [[nodiscard]] bool gives_up() const {
        return table_.followed() - followed_before_ > max_links_;
    }

    Result<void> damage(std::string_view name, std::string_view what) {
        return report_damage(store_.health, "\"" + std::string(name) + "\" " + std::string(what));
    }

    std::unexpected<Error> crowded() {
        return report_damage(store_.health, "a great many entries lead into the same clusters");
    }

    Result<void> claim(const ShortSlot& entry, std::string_view name) {
        const Cluster first = geometry_.cluster_of(entry);
        if (is_directory(entry)) {
            if (first == Cluster::none) {
                return lacks_cluster(store_, name);
            }
            if (geometry_.holds(first) && !starts_with_dot(store_, first)) {
                dotless_.push_back({std::string(name), first});
                return {};
            }
            return claim_directory({std::string(name), first});
        }
        if (entry.size == 0) {
            if (first != Cluster::none) {
                tails_.push_back({Cluster::none, first});
            }
            return {};
        }
        const Result<Chain> chain = chain_of_file(store_, entry, name, Reach::size);
        // An entry that is larger than the volume is noise, and may name any cluster.
        if (const std::uint32_t needed = geometry_.clusters_for(entry.size);
            !chain && needed <= geometry_.clusters) {
            broken_.push_back({first, needed});
        }
        return chain ? take(name, *chain) : fail(chain.error());
    }

    // The file can't be read, but its bytes may be what the clusters that it reaches hold. This
    // goes no further than chain_of_file did, so it needs no bound of its own.
    Result<void> contest(const Broken& file) {
        Cluster cluster = file.first;
        Cluster landmark = Cluster::none;
        for (std::uint32_t count = 1;
             count <= file.clusters && geometry_.holds(cluster) && cluster != landmark; ++count) {
            if (owners_.claims(cluster)) {
                share(cluster);
            }
            landmark = std::has_single_bit(count) ? cluster : landmark;
            cluster = TRY(table_.next(cluster));
        }
        return {};
    }

    void share(Cluster cluster) {
        owners_.shared.resize(owners_.claimed.size());
        owners_.shared[std::to_underlying(cluster)] = true;
    }

    Result<Chain> chain_of(const Waiting& directory) {
        return chain_of_directory(store_, directory.first, directory.name);
    }

    // One that is cross-linked is read all the same, once, since the Tree shows its files.
    Result<void> claim_directory(const Waiting& directory) {
        const Chain chain = TRY(chain_of(directory));
        if (auto known = is_directory_[std::to_underlying(directory.first)]; !known) {
            known = true;
            waiting_.push_back(directory);
        }
        return take(directory.name, chain);
    }

    Result<void> claim_dotless(const Waiting& directory) {
        bool taken = false;
        TRY(chain_of(directory)).for_each_cluster([&](Cluster cluster) {
            taken = taken || owners_.claims(cluster);
        });
        if (!taken || is_directory_[std::to_underlying(directory.first)]) {
            return claim_directory(directory);
        }
        owners_.refused.insert(directory.first);
        return damage(directory.name, "is no directory, but part of something else");
    }

    Result<void> take(std::string_view name, const Chain& chain) {
        Cluster shared = Cluster::none;
        chain.for_each_cluster([&](Cluster cluster) {
            shared = shared == Cluster::none && owners_.claims(cluster) ? cluster : shared;
        });
        bool twice = false;
        chain.for_each_cluster([&](Cluster cluster) {
            if (owners_.claims(cluster)) {
                twice = true;
                share(cluster);
            }
            owners_.claimed[std::to_underlying(cluster)] = true;
        });
        if (shared != Cluster::none) {
            return damage(name,
                          "is cross-linked: its cluster " + number(shared) + " is in use twice");
        }
        if (twice) {
            return damage(name, "has a cluster chain that loops");
        }
        return chain.empty() ? Result<void>() : check_end(name, chain.last());
    }

    Result<void> check_end(std::string_view name, Cluster last) {
        const Cluster next = TRY(table_.next(last));
        if (dirty_ &&
            (table_.is_own_end(next) || (table_.straddles(last) && !table_.is_end(next)))) {
            found_.loose_ends.push_back(last);
        } else if (geometry_.holds(next)) {
            tails_.push_back({last, next});
        } else if (!table_.is_end(next)) {
            return damage(name, "ends in a cluster that is free or has a false link");
        }
        return {};
    }

    Result<Stretch> stretch_from(Cluster first) {
        Stretch stretch{.beyond = first};
        // A loop comes back to a landmark that is moved at each power of two.
        for (Cluster landmark = Cluster::none; geometry_.holds(stretch.beyond) &&
                                               !owners_.claims(stretch.beyond) &&
                                               stretch.beyond != landmark;) {
            if (++stretched_ > max_links_) {
                return crowded();
            }
            stretch.chain.append({stretch.beyond, 1});
            landmark = std::has_single_bit(stretch.chain.clusters()) ? stretch.beyond : landmark;
            stretch.straddles = stretch.straddles || table_.straddles(stretch.beyond);
            stretch.beyond = TRY(table_.next(stretch.beyond));
        }
        return stretch;
    }

    // Other systems reserve room for a file beyond its size, and it grows into that.
    Result<void> claim_tail(const Tail& tail) {
        const Stretch stretch = TRY(stretch_from(tail.first));
        const bool ends = !stretch.chain.empty() && table_.is_end(stretch.beyond);
        if (ends && !(dirty_ && (table_.is_own_end(stretch.beyond) || stretch.straddles))) {
            is_reserve_.resize(is_directory_.size());
            stretch.chain.for_each_cluster(
                [&](Cluster cluster) { is_reserve_[std::to_underlying(cluster)] = true; });
            return take({}, stretch.chain);
        }
        // A cluster that one file has just let go of can be the next of another.
        const bool joins = !is_reserve_.empty() && geometry_.holds(tail.first) &&
                           is_reserve_[std::to_underlying(tail.first)];
        if (dirty_ && (joins || !stretch.chain.empty())) {
            if (TRY(table_.next(tail.first)) == Cluster::none) {
                owners_.next_up.push_back(tail.first);
            }
            if (tail.last != Cluster::none) {
                found_.loose_ends.push_back(tail.last);
            }
            found_.foreign = found_.foreign || tail.last == Cluster::none;
            return {};
        }
        return report_damage(store_.health, "a chain runs on beyond its file's size, " +
                                                (geometry_.holds(stretch.beyond)
                                                     ? "and loops or is cross-linked at cluster " +
                                                           number(stretch.beyond)
                                                     : "into a free cluster or out of the volume"));
    }

    // Old bytes may name any cluster. An entry is a file's if it has a whole chain to itself.
    Result<void> claim_hidden(const Hidden& hidden) {
        const ShortSlot& entry = hidden.entry.slot;
        const Cluster first = geometry_.cluster_of(entry);
        const Stretch stretch = TRY(stretch_from(first));
        if (!table_.is_end(stretch.beyond) ||
            (!is_directory(entry) &&
             stretch.chain.clusters() < geometry_.clusters_for(entry.size))) {
            return {};
        }
        if (dirty_ && hidden.entry.behind_end &&
            (table_.is_own_end(stretch.beyond) || table_.straddles(stretch.chain.last()))) {
            found_.unfinished.push_back(hidden.directory.first);
            return {};
        }
        owners_.rescued.insert(hidden.entry.position);
        note(damage(hidden.directory.name,
                    "has a gap, or hides an entry that holds cluster " + number(first)));
        return claim(entry, short_name_text(entry.name, 0, store_.code_page));
    }

    Result<void> add_entry(const ShortSlot& entry, SlotRange slots,
                           std::string_view name) override {
        listed_.push_back({entry, slots.last(), static_cast<std::uint32_t>(name.size())});
        names_ += name;
        return {};
    }

    // A directory that can't be read to its end claims nothing.
    Result<void> read_directory(const Waiting& waiting) {
        const Chain chain = TRY(chain_of(waiting));
        listed_.clear();
        names_.clear();
        const Findings findings = TRY(scan_directory(store_, chain, waiting.name, *this));
        owners_.sound = owners_.sound && !store_.health.damaged();
        if (!findings.litter.empty()) {
            found_.littered.push_back(waiting.first);
        }
        for (const Findings::Hidden& entry : findings.hidden) {
            hidden_.push_back({waiting, entry});
        }
        const char* name = names_.data();
        for (const auto& [entry, slot, name_size] : listed_) {
            if (gives_up()) {
                break;
            }
            if (!dirty_ || !has_rename_mark(entry) ||
                !pair_up({extent_from(geometry_, chain, slot).offset, entry, waiting.first})) {
                note(claim(entry, {name, name_size}));
            }
            name += name_size;
        }
        return {};
    }

    // Says whether this is the second of two twins. Only one rename is ever half done.
    bool pair_up(Leftovers::Marked marked) {
        const bool leaving = is_leaving(marked.entry);
        const Likeness likeness = likeness_of(marked.entry);
        const auto twin = marks_.find({likeness, !leaving});
        if (twin == marks_.end() || found_.old_name) {
            marks_.try_emplace({likeness, leaving}, found_.marked.size());
            found_.marked.push_back(marked);
            return false;
        }
        found_.old_name = leaving ? marked : std::exchange(found_.marked[twin->second], marked);
        return true;
    }

    static std::string number(Cluster cluster) {
        return std::to_string(std::to_underlying(cluster));
    }

    Store& store_;
    const Geometry& geometry_;
    Table& table_;
    Ownership& owners_;
    const bool dirty_;
    const std::uint64_t max_links_;
    const std::uint64_t followed_before_;
    std::uint64_t stretched_ = 0;
    std::vector<bool> is_directory_; // by first cluster
    std::vector<bool> is_reserve_;
    std::vector<Listed> listed_;
    std::string names_;
    std::vector<Waiting> waiting_;
    std::vector<Waiting> dotless_;
    std::vector<Tail> tails_;
    std::vector<Hidden> hidden_;
    std::vector<Broken> broken_;
    std::map<std::pair<Likeness, bool>, std::size_t> marks_; // places in found_.marked
    Leftovers found_;
};

} // namespace

Leftovers survey(Store& store) {
    Leftovers leftovers = Survey(store).run();
    if (!store.ownership.sound) {
        store.health.unreadable();
    }
    return leftovers;
}

} // namespace fat
