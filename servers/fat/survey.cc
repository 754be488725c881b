#include "servers/fat/survey.h"

#include "servers/fat/rename_mark.h"
#include "servers/fat/tree.h"

namespace fat {
namespace {

class Survey {
public:
    explicit Survey(Store& store)
        : store_(store), geometry_(store.geometry), dirty_(store.health.unrepaired()),
          // A sound volume takes a link for each cluster. Entries that all name one long chain
          // would take their product.
          last_link_(store.table.followed() + Offset{8} * geometry_.clusters + (1 << 20)) {
        found_.claimed.resize(std::to_underlying(Cluster::first + geometry_.clusters));
    }

    // It goes on after damage, so that a half-done rename elsewhere is still shown as done.
    Leftovers run() && {
        note(claim_root());
        while (!waiting_.empty() && !gives_up()) {
            const Waiting directory = std::move(waiting_.back());
            waiting_.pop_back();
            note(read_directory(directory));
        }
        std::ranges::sort(found_.loose_ends);
        note(check_loose_ends());
        note(claim_tails());
        note(check_hidden());
        if (dirty_) {
            note(compare_copies());
        }
        return std::move(found_);
    }

private:
    struct Waiting {
        std::string name;
        Cluster first;
        Cluster parent;
        bool in_rename;
    };

    void note(const Result<void>& result) { found_.repairable = found_.repairable && result; }

    [[nodiscard]] bool gives_up() const {
        return !found_.repairable && store_.table.followed() > last_link_;
    }

    [[nodiscard]] bool claimed(Cluster cluster) const {
        return geometry_.holds(cluster) && found_.claimed[std::to_underlying(cluster)];
    }

    Result<void> damage(std::string_view name, std::string_view what) {
        return store_.health.damage("\"" + std::string(name) + "\" " + std::string(what));
    }

    Result<void> claim_root() {
        Node root;
        root.name = "/";
        root.entry.attributes = attribute_directory;
        geometry_.set_cluster(root.entry, geometry_.root_cluster);
        return claim(root, Cluster::none);
    }

    Result<void> claim(const Node& node, Cluster parent) {
        const Cluster first = geometry_.cluster_of(node.entry);
        if (!node.is_directory() && node.entry.size == 0 && first != Cluster::none) {
            if (dirty_) {
                return damage(node.name, "is empty, but has clusters");
            }
            tails_.push_back(first);
            return {};
        }
        const Chain chain = TRY(chain_of(store_, node, Reach::size));
        TRY(take(node, chain));
        if (node.is_directory()) {
            waiting_.push_back({node.name, first, parent, has_rename_mark(node.entry)});
        }
        return chain.empty() ? Result<void>() : check_end(node, chain.last());
    }

    Result<void> take(const Node& node, const Chain& chain) {
        Cluster shared = Cluster::none;
        chain.for_each_cluster([&](Cluster cluster) {
            shared = shared == Cluster::none && claimed(cluster) ? cluster : shared;
        });
        bool twice = false;
        chain.for_each_cluster([&](Cluster cluster) {
            if (claimed(cluster)) {
                twice = true;
                store_.shared.resize(found_.claimed.size());
                store_.shared[std::to_underlying(cluster)] = true;
            }
            found_.claimed[std::to_underlying(cluster)] = true;
        });
        if (shared != Cluster::none) {
            return damage(node.name,
                          "is cross-linked: its cluster " + number(shared) + " is in use twice");
        }
        return twice ? damage(node.name, "has a cluster chain that loops") : Result<void>();
    }

    Result<void> check_end(const Node& node, Cluster last) {
        const Cluster next = TRY(store_.table.next(last));
        if (store_.table.is_end(next)) {
            return {};
        }
        if (!geometry_.holds(next) && !(dirty_ && store_.table.straddles(last))) {
            return damage(node.name, "ends in a cluster that is free or has a false link");
        }
        if (dirty_) {
            found_.loose_ends.push_back(last);
        } else {
            tails_.push_back(next);
        }
        return {};
    }

    // What lies beyond a file's size is never yet, or no longer, anyone's.
    Result<void> check_loose_ends() {
        for (const Cluster last : found_.loose_ends) {
            if (claimed(TRY(store_.table.next(last))) && !store_.table.straddles(last)) {
                return store_.health.damage("a chain runs on from cluster " + number(last) +
                                            " into one that is in use");
            }
        }
        return {};
    }

    // Other systems reserve room for a file beyond its size, and it grows into that. Tails are
    // claimed last, so that a false one doesn't make a sound file look cross-linked.
    Result<void> claim_tails() {
        for (Cluster cluster : tails_) {
            do {
                if (!geometry_.holds(cluster) || claimed(cluster)) {
                    return store_.health.damage(
                        "a chain runs on beyond its file's size, " +
                        (claimed(cluster)
                             ? "and loops or is cross-linked at cluster " + number(cluster)
                             : "into a free cluster or out of the volume"));
                }
                found_.claimed[std::to_underlying(cluster)] = true;
                cluster = TRY(store_.table.next(cluster));
            } while (!store_.table.is_end(cluster));
        }
        return {};
    }

    // Old bytes may name any cluster. One that is taken and has no other owner is a file's.
    Result<void> check_hidden() {
        for (const auto& [directory, first] : hidden_) {
            if (!claimed(first) && TRY(store_.table.next(first)) != Cluster::none) {
                return damage(directory, "hides an entry that holds cluster " + number(first));
            }
        }
        return {};
    }

    Result<void> check_dots(const Waiting& directory) {
        std::array<ShortSlot, 2> dots{};
        TRY(store_.device.read(geometry_.offset_of(directory.first), bytes_of(dots)));
        if (dots[0].name != dot_name || dots[1].name != dot_dot_name ||
            geometry_.cluster_of(dots[0]) != directory.first) {
            return damage(directory.name, "does not start as a directory does");
        }
        const Cluster named = geometry_.cluster_of(dots[1]);
        const Cluster parent = named == Cluster::none ? geometry_.root_cluster : named;
        // Only a repair would build on it.
        if (dirty_ && parent != directory.parent && !directory.in_rename) {
            return damage(directory.name, "names another directory as its parent");
        }
        return {};
    }

    Result<void> read_directory(const Waiting& waiting) {
        if (waiting.first != geometry_.root_cluster) {
            TRY(check_dots(waiting));
        }
        LoneDirectory directory(store_, waiting.first, waiting.name);
        TRY(directory.load());
        if (directory->has_litter()) {
            found_.littered.push_back(waiting.first);
        }
        for (const Cluster first : directory->hidden()) {
            hidden_.emplace_back(waiting.name, first);
        }
        for (const Node* node = directory->first_from(0); node != nullptr && !gives_up();
             node = directory->first_from(node->slots.end())) {
            const Offset position = directory->position_of(node->slots.last());
            if (!dirty_ || !has_rename_mark(node->entry) ||
                !pair_up({position, node->entry, waiting.first})) {
                note(claim(*node, waiting.first));
            }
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

    // The copies agree at every barrier, and between two, a chain in use changes only at its end.
    Result<void> compare_copies() {
        Table& table = store_.table;
        return for_each_difference(store_, [&](Cluster cluster, Cluster other) -> Result<void> {
            found_.copies_differ = true;
            if (claimed(cluster) && !table.straddles(cluster) && !table.is_end(other) &&
                !table.is_end(TRY(table.next(cluster))) &&
                !std::ranges::binary_search(found_.loose_ends, cluster)) {
                return store_.health.damage("the copies of the table disagree about cluster " +
                                            number(cluster) + ", which is in use");
            }
            return {};
        });
    }

    static std::string number(Cluster cluster) {
        return std::to_string(std::to_underlying(cluster));
    }

    Store& store_;
    const Geometry& geometry_;
    const bool dirty_;
    const std::uint64_t last_link_;
    std::vector<Waiting> waiting_;
    std::vector<Cluster> tails_; // where chains go on beyond their files' sizes
    std::vector<std::pair<std::string, Cluster>> hidden_;    // with the directory's name
    std::map<std::pair<Likeness, bool>, std::size_t> marks_; // places in found_.marked
    Leftovers found_;
};

} // namespace

Leftovers survey(Store& store) {
    return Survey(store).run();
}

LoneDirectory::LoneDirectory(Store& store, Cluster first, std::string name)
    : store_(store), directory_(store, node_) {
    node_.name = std::move(name);
    node_.entry.attributes = attribute_directory;
    store.geometry.set_cluster(node_.entry, first);
}

Result<void> LoneDirectory::load() {
    node_.chain = TRY(chain_of(store_, node_, Reach::end));
    return directory_.load();
}

} // namespace fat
