// The tree that a salvage finds. All of it stays in memory.
#pragma once

#include <deque>

#include "libfs/common/name_hash.h"
#include "libfs/volume/dos/names.h"
#include "libfs/volume/dos/salvage.h"
#include "libfs/volume/hash_index.h"

namespace dos {

// What the user is told when a file is first read, or a directory first listed.
enum class Trouble : std::uint8_t {
    none,
    one_table,   // the first table doesn't have its chain, or the two differ
    overlong,    // its chain doesn't end where its size does
    broken,      // its chain ends before its size does
    bad_entry,   // see Record::ends_in_doubt
    crossed,     // something else has its clusters too
    ambiguous,   // each table has a chain for it
    cut_off,     // the device ends before it does
    lost_entries // of a directory
};

struct Find final : volume::Node {
    Find(Record found, std::uint64_t number)
        : Node(found.is_directory ? protocol::kind_directory : protocol::kind_file, number),
          record(std::move(found)) {}

    [[nodiscard]] Find& home() const { return static_cast<Find&>(*parent()); }

    Record record;
    Chain chain; // as far as it is surely this file's
    std::vector<Find*> children;
    const Find* guess = nullptr;
    std::uint32_t renamed = 0; // how many numbers went to children, to tell them apart
    Trouble trouble = Trouble::none;
    bool is_told = false;
};

class Finds {
public:
    // It is in no listing until it is shown. The first is the root.
    Find& add(Find* home, Record record) {
        // With its places in the index, among its siblings and in the search's lists.
        weight_ += sizeof(Find) + record.name.size() + 96;
        Find& find = all_.emplace_back(std::move(record), all_.size() + 1);
        find.set_parent(home);
        return find;
    }

    // If its name is taken, "a.txt" becomes "a (2).txt".
    void show(Find& find) {
        Find& home = find.home();
        std::string& name = find.record.name;
        if (child(home, name) != nullptr) {
            const std::string first = name;
            const std::size_t dot = std::min(first.rfind('.'), first.size());
            do {
                name =
                    std::string(first).insert(dot, " (" + std::to_string(++home.renamed + 1) + ")");
            } while (child(home, name) != nullptr);
        }
        index_.insert(hash_of(home, name), find.number - 1);
        home.children.push_back(&find);
    }

    [[nodiscard]] Find* child(const Find& home, std::string_view name) {
        Find* found = nullptr;
        index_.probe(hash_of(home, name), [&](std::uint32_t place) {
            Find& each = all_[place];
            const bool is_same = each.parent() == &home && (each.record.name == name ||
                                                            spell(each.record.name) == spell(name));
            found = is_same ? &each : nullptr;
            return is_same;
        });
        return found;
    }

    [[nodiscard]] static std::string spell(std::string_view name) {
        return fs::fold_case(trim_name(name));
    }

    [[nodiscard]] Find& root() { return all_.front(); }
    [[nodiscard]] std::deque<Find>& all() { return all_; }
    // In bytes, without the chains.
    [[nodiscard]] std::size_t weight() const { return weight_; }

private:
    static std::uint32_t hash_of(const Find& home, std::string_view name) {
        return fs::hash_name(trim_name(name)) + home.number * 0x9e3779b1;
    }

    std::deque<Find> all_;
    volume::HashIndex index_;
    std::size_t weight_ = 0;
};

// How many of a chain's bytes come before the first that the device lacks.
[[nodiscard]] Offset bytes_present(const Device& device, const Heap& heap, const Chain& chain);

struct Outcome {
    std::uint32_t free_clusters;
    bool has_lost_entries;
};

// Fills `finds`, and tells the user what it came to.
[[nodiscard]] std::expected<Outcome, std::string>
search(volume::Mount& mount, const Remains::Outline& outline, Remains& remains, Finds& finds);

} // namespace dos
