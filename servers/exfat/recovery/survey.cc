#include "servers/exfat/recovery/survey.h"

#include "servers/exfat/layout/times.h"

namespace exfat {
namespace {

// Claims are made from the surest to the least sure, so that a false one doesn't make a sound file
// look cross-linked: files and directories, hidden entries, and entries whose chains are broken.
class Survey {
public:
    Survey(Store& store, Ownership::Depth depth)
        : store_(store), geometry_(store.geometry), owners_(store.ownership),
          dirty_(store.marks.is_dirty()), has_bitmap_(store.load_bitmap().has_value()),
          // A sound volume takes a step for each cluster. Entries that all name the same long chain
          // would take their product.
          max_steps_(store.table.followed() + Offset{8} * geometry_.clusters + (1 << 20)),
          max_weight_(store.environment.free_memory() / 2), directories_(geometry_.clusters) {
        owners_ = {.depth = depth,
                   .sound = has_bitmap_,
                   .claimed = ClusterSet(geometry_.clusters),
                   .shared = ClusterSet(geometry_.clusters)};
    }

    // It goes on after damage, for the sake of the sound files.
    Leftovers run() && {
        note(claim({"/", Allocation::of_root(geometry_.root), true}));
        while (!gives_up() &&
               (take_one(waiting_, &Survey::read_directory) ||
                take_one(hidden_, &Survey::claim_hidden) || take_one(broken_, &Survey::contest))) {
        }
        if (gives_up()) {
            owners_.gave_up = true;
            if (is_too_heavy()) {
                store_.environment.warn("checking the volume needs more memory than there is");
            } else {
                note(store_.health.damage("a great many entries lead into the same clusters"));
            }
        }
        owners_.sound = owners_.sound && !owners_.gave_up && !store_.health.damaged();
        return std::move(found_);
    }

private:
    struct Owner {
        std::string name;
        Allocation allocation;
        bool is_directory = false;
    };

    struct Hidden {
        Owner owner;
        Offset position;
        Cluster directory;
    };

    // The first of two sets with a MoveMark.
    struct Twin {
        std::size_t marked; // its place in Leftovers
        std::vector<Offset> slots;
    };
    using Likeness = std::tuple<std::uint32_t, std::uint32_t, std::uint8_t, Cluster>;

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

    void note(const Result<void>& result) { owners_.sound = owners_.sound && result; }

    // Each thing in a list counts alike, with room for its name and for the list to double.
    [[nodiscard]] bool is_too_heavy() const {
        const std::size_t large = waiting_.size() + hidden_.size() + broken_.size() +
                                  owners_.rescued.size() + owners_.littered.size() +
                                  2 * found_.marked.size();
        const std::size_t small =
            owners_.phantoms.size() + found_.strays.size() + found_.loose_ends.size();
        return owners_.claimed.weight() + owners_.shared.weight() + directories_.weight() +
                   large * 160 + small * 24 >
               max_weight_;
    }
    [[nodiscard]] bool gives_up() const {
        return store_.table.followed() + steps_ > max_steps_ ||
               scanned_ > Offset{2} * geometry_.clusters || is_too_heavy();
    }

    Result<void> claim(const Owner& owner) {
        const Followed found = TRY(store_.table.follow(owner.allocation));
        const Chain& chain = found.chain;
        if (!found.fault.empty()) {
            // One that is larger than the volume is noise, and may name any cluster.
            if (geometry_.clusters_needed(owner.allocation.size) <= geometry_.clusters ||
                owner.allocation.kind == Allocation::Kind::whole_chain) {
                broken_.push_back(owner.allocation);
            }
            return store_.damage(owner.name, found.fault);
        }
        if (chain.empty()) {
            return {};
        }
        if (owner.is_directory && geometry_.bytes_in(chain) > max_directory_size) {
            return store_.damage(owner.name, "is too large for a directory");
        }
        // One that is cross-linked is read all the same, once, since the Tree shows its files.
        if (owner.is_directory && !directories_.has_any({chain.first(), 1})) {
            directories_.add({chain.first(), 1});
            waiting_.push_back(owner);
        }
        if (owner.allocation.kind != Allocation::Kind::neighbours) {
            TRY(check_links(owner, chain));
        }
        return take(owner.name, chain);
    }

    // No checksum covers a link, and free clusters keep those of files that are gone. So a chain
    // that has such clusters counts only if it ends just where it should.
    Result<void> check_links(const Owner& owner, const Chain& chain) {
        const bool strays = !owner.is_directory && chain.clusters() > 1 && !is_taken(chain);
        if (!(dirty_ || strays) || TRY(store_.table.next(chain.last())) == end_of_chain) {
            return {};
        }
        if (strays) {
            broken_.push_back(owner.allocation);
            return store_.damage(owner.name, "has a cluster chain that runs into free clusters");
        }
        found_.loose_ends.push_back(chain.last());
        return {};
    }

    // As far as is known.
    [[nodiscard]] bool is_taken(const Chain& chain) const {
        bool taken = true;
        for (std::size_t index = 0; has_bitmap_ && taken && index < chain.runs(); ++index) {
            taken = store_.bitmap.taken().has_all(chain.run(index));
        }
        return taken;
    }

    // Gives the first cluster of the run that has an owner already, or else its end.
    Cluster share(Run run) {
        steps_ += run.count / 64;
        const Cluster first = owners_.claimed.next(run.first, run.end(), true);
        for (Run part{first, 0}; part.end() != run.end(); ++steps_) {
            part = owners_.claimed.next_run(part.end(), run.end(), true);
            owners_.shared.add(part);
        }
        return first;
    }

    Result<void> take(std::string_view name, const Chain& chain) {
        Result<void> result;
        for (std::size_t index = 0; index < chain.runs(); ++index) {
            const Run run = chain.run(index);
            if (const Cluster twice = share(run); twice != run.end()) {
                result = store_.damage(name, "is cross-linked: its cluster " + number(twice) +
                                                 " is in use twice");
            } else if (has_bitmap_ && !store_.bitmap.taken().has_all(run)) {
                result = store_.damage(name, "has clusters that are marked as free");
            }
            owners_.claimed.add(run);
        }
        return result;
    }

    // The entry can't be read, but its bytes may be what the clusters that it reaches hold.
    Result<void> contest(const Allocation& allocation) {
        const Chain chain = TRY(store_.table.follow(allocation)).chain;
        for (std::size_t index = 0; index < chain.runs(); ++index) {
            share(chain.run(index));
        }
        return {};
    }

    // Old bytes may name any cluster. A set is an entry's if all that it names is taken, and is
    // nobody else's.
    Result<void> claim_hidden(const Hidden& hidden) {
        const Followed found = TRY(store_.table.follow(hidden.owner.allocation));
        bool owns = found.fault.empty() && has_bitmap_;
        for (std::size_t index = 0; owns && index < found.chain.runs(); ++index) {
            const Run run = found.chain.run(index);
            steps_ += run.count / 64;
            owns = store_.bitmap.taken().has_all(run) && !owners_.claimed.has_any(run);
        }
        if (!has_bitmap_) {
            owners_.gapped.insert(hidden.directory);
        }
        if (!owns) {
            owners_.phantoms.push_back(hidden.position);
            return {};
        }
        owners_.rescued.insert(hidden.position);
        owners_.gapped.insert(hidden.directory);
        note(store_.damage(hidden.owner.name, "lies behind a gap in its directory"));
        return claim(hidden.owner);
    }

    Result<void> read_directory(const Owner& directory) {
        using Kind = Found::Kind;
        const Chain chain = TRY(store_.chain_of(directory.allocation, directory.name));
        scanned_ += chain.clusters();
        const bool whole = owners_.depth == Ownership::Depth::all;
        Scanner scanner(store_.device, geometry_, chain,
                        whole ? Scanner::Reach::all : Scanner::Reach::to_end_mark);
        while (const std::optional<Found> found = TRY(scanner.next())) {
            if (gives_up()) {
                break;
            }
            const SetView set = found->set;
            const Offset position = position_of(geometry_, chain, found->slots.first);
            if (found->kind == Kind::hidden) {
                if (const Owner owner = owner_of(set); owner.allocation.size != 0) {
                    hidden_.push_back({owner, position, chain.first()});
                }
            } else if (found->kind == Kind::broken) {
                note(report_broken(store_, directory.name, *found));
            } else if (found->kind == Kind::stray) {
                if (dirty_) {
                    found_.strays.push_back(position);
                }
            } else if (found->kind == Kind::volume) {
                if (set[0].type != type_label) {
                    note(claim({set[0].type == type_bitmap ? "allocation bitmap" : "up-case table",
                                Allocation::of(set[0].first, set[0].size, 0)}));
                }
            } else if (found->kind == Kind::benign) {
                claim_benign(directory.name, set);
            } else if (!dirty_ || !is_second_twin(chain, *found)) {
                const Owner owner = owner_of(set);
                note(claim(owner));
                claim_benign(owner.name, set);
            }
        }
        if (scanner.has_rubbish()) {
            owners_.littered.insert(chain.first());
        }
        return scanner.is_cut_short() ? report_cut_short(store_, directory.name) : Result<void>();
    }

    static Owner owner_of(SetView set) {
        const Head head = head_of(set);
        return {name_of(set), Allocation::of(head), head.is_directory()};
    }

    void claim_benign(const std::string& name, SetView set) {
        for_each_benign_allocation(set, [&](const Allocation& each) { note(claim({name, each})); });
    }

    // Only one move is ever half done.
    bool is_second_twin(const Chain& chain, const Found& found) {
        Head head = head_of(found.set);
        const std::optional<MoveMark> mark = MoveMark::in(head.file.accessed);
        if (!mark) {
            return false;
        }
        const auto likeness = [&](bool is_arriving) {
            return Likeness{MoveMark{mark->turn, is_arriving}.stamp(), head.file.created,
                            head.file.created_hundredths, head.stream.first};
        };
        std::vector<Offset> slots;
        for (std::uint32_t slot = found.slots.first; slot < found.slots.end(); ++slot) {
            slots.push_back(position_of(geometry_, chain, slot));
        }
        Set set(found.set.begin(), found.set.end());
        head.file.accessed = head.file.modified - (MoveMark::in(head.file.modified) ? 2 : 0);
        head.file.accessed_zone = head.file.modified_zone;
        complete(set, head);
        const Leftovers::Marked marked{slots[0], set[0]};

        const auto twin = twins_.find(likeness(!mark->is_arriving));
        if (twin == twins_.end() || !found_.old_name.empty()) {
            twins_.try_emplace(likeness(mark->is_arriving), Twin{found_.marked.size(), slots});
            found_.marked.push_back(marked);
            return false;
        }
        if (mark->is_arriving) {
            found_.marked[twin->second.marked] = marked;
        }
        found_.old_name = mark->is_arriving ? twin->second.slots : slots;
        owners_.old_name = found_.old_name[0];
        return true;
    }

    static std::string number(Cluster cluster) {
        return std::to_string(std::to_underlying(cluster));
    }

    Store& store_;
    const Geometry& geometry_;
    Ownership& owners_;
    const bool dirty_;
    const bool has_bitmap_;
    const std::uint64_t max_steps_;
    const std::size_t max_weight_;
    std::uint64_t steps_ = 0;
    std::uint64_t scanned_ = 0; // clusters of directories
    ClusterSet directories_;    // their first clusters
    std::vector<Owner> waiting_;
    std::vector<Hidden> hidden_;
    std::vector<Allocation> broken_;
    std::map<Likeness, Twin> twins_;
    Leftovers found_;
};

} // namespace

Result<std::uint64_t> count_lost(Store& store, std::uint64_t most) {
    std::uint64_t count = 0;
    if (store.bitmap.taken().count() != store.ownership.claimed.count()) {
        TRY(for_each_lost(store, [&](Cluster /*cluster*/) { return ++count <= most; }));
    }
    return count;
}

// Lost clusters on a clean volume are all that shows of a zeroed sector at a directory's end. They
// are no proof of one, since many systems leak some.
Leftovers survey(Store& store, Ownership::Depth depth) {
    Leftovers leftovers = Survey(store, depth).run();
    if (!store.ownership.sound) {
        store.health.unreadable();
    } else if (depth == Ownership::Depth::all && !store.marks.is_dirty() &&
               count_lost(store, 0) != 0) {
        store.ownership.has_lost = true;
        store.environment.warn("some clusters are in use, but no entry has them; they are kept, "
                               "and if files are missing, --salvage shows their bytes");
    }
    return leftovers;
}

void survey_for_reading(Store& store) {
    const Ownership& found = store.ownership;
    if (found.depth == Ownership::Depth::none) [[unlikely]] {
        survey(store, Ownership::Depth::to_end_marks);
        if (!found.gave_up &&
            (!found.sound || found.claimed.count() != store.bitmap.taken().count())) {
            survey(store);
        }
    }
}

std::unexpected<Error> report_broken(Store& store, std::string_view directory, const Found& found) {
    return has_file_shape(found.set)
               ? store.damage(name_of(found.set), "has an entry with a wrong checksum")
               : store.damage(directory, "has an entry that is broken, or of an unknown kind");
}

std::unexpected<Error> report_cut_short(Store& store, std::string_view directory) {
    return store.damage(directory, "is a directory that reaches beyond the end of the image");
}

} // namespace exfat
