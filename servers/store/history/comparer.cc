#include "servers/store/history/comparer.h"

#include <set>

#include "libfs/common/path.h"
#include "servers/store/history/changes.h"

namespace store {
namespace {

bool is_directory(const std::optional<Inode>& inode) {
    return inode && inode->kind == protocol::kind_directory;
}

class Comparer {
public:
    using Visitor = std::function<Result<void>(const Difference&)>;

    Comparer(Branch& before, Branch& after, Allowance& allowance, const Visitor& visit)
        : sides_{&before, &after}, allowance_(allowance), visit_(visit) {}

    Result<void> run(std::string_view only) {
        if (are_related(*sides_[0], *sides_[1])) {
            TRY(find_suspects());
        }
        TRY(meet({TRY(sides_[0]->lone_inode(root_directory)),
                  TRY(sides_[1]->lone_inode(root_directory))},
                 only));
        while (!stack_.empty()) {
            Level& level = stack_.back();
            path_.resize(level.path_size);
            if (level.names.empty()) {
                allowance_.give_back(level.weight);
                stack_.pop_back();
                continue;
            }
            const std::string name = std::move(level.names.back());
            level.names.pop_back();
            Pair found;
            for (const int side : {0, 1}) {
                if (const std::optional<Inode>& directory = level.directories[side]) {
                    found[side] = TRY(File{*sides_[side], *directory}.find(name));
                }
            }
            (path_ += '/') += name;
            const std::string_view rest = level.only;
            if (found[0] && found[1] && is_directory(found[0]) != is_directory(found[1])) {
                if (level.directories[0] && !std::exchange(level.is_split, true)) {
                    level.names.push_back(name); // for its second half
                    found[1].reset();
                } else {
                    level.is_split = false;
                    found[0].reset();
                }
            }
            TRY(meet(found, rest));
        }
        return {};
    }

private:
    using Pair = std::array<std::optional<Inode>, 2>;

    struct Level {
        Pair directories;
        std::size_t path_size = 0;
        std::string_view only{};          // what is left of it, behind the one name
        std::vector<std::string> names{}; // the last comes first
        std::size_t weight = 0;
        bool is_split = false;
    };

    // The entries that may differ, and those of all directories above them. A change of a file
    // nearly always changes its inode too. If one has not, only a whole walk finds its name.
    Result<void> find_suspects() {
        const std::vector<Slot> changed = TRY(changed_slots(*sides_[0], *sides_[1], allowance_));
        std::vector<Slot> suspects;
        std::vector<Object> explained{root_directory};
        for (const Slot slot : changed) {
            if (is_entry(slot)) {
                TRY(suspect(slot, suspects, explained));
            } else if (slot.field == field::inode) {
                TRY(suspect_names(slot.object, suspects));
                explained.push_back(slot.object);
            }
        }
        sort_uniquely(explained);
        if (!std::ranges::all_of(changed, [&](Slot slot) {
                return is_entry(slot) || std::ranges::binary_search(explained, slot.object);
            })) {
            return {};
        }
        std::set<Object> directories{root_directory};
        for (std::size_t index = 0; index < suspects.size(); ++index) {
            if (const Object directory = suspects[index].object;
                directories.insert(directory).second) {
                TRY(allowance_.take(4 * sizeof(Slot)));
                for (Branch* side : sides_) {
                    if (const std::optional<Slot> place = TRY(side->place_of(directory))) {
                        suspects.push_back(*place);
                    }
                }
            }
        }
        sort_uniquely(suspects);
        suspects_ = std::move(suspects);
        return {};
    }

    Result<void> suspect(Slot entry, std::vector<Slot>& suspects, std::vector<Object>& explained) {
        TRY(allowance_.take(sizeof(Slot)));
        suspects.push_back(entry);
        for (Branch* side : sides_) {
            if (const std::optional<Record> record = TRY(side->find(entry))) {
                explained.push_back(TRY(side->entry_in(*record)).inode.object);
            }
        }
        return {};
    }

    Result<void> suspect_names(Object file, std::vector<Slot>& suspects) {
        for (Branch* side : sides_) {
            TRY(side->scan({file, field::places_base}, {file, field::chunks_base - 1},
                           [&](const Record& place) -> Result<bool> {
                               TRY(allowance_.take(sizeof(Slot)));
                               suspects.push_back(Unpacker(place.value).take<Slot>());
                               return true;
                           }));
        }
        return {};
    }

    Result<void> meet(const Pair& found, std::string_view only) {
        const bool is_pair = found[0] && found[1];
        if (is_pair ? only.empty() && TRY(differ({*sides_[0], *found[0]}, {*sides_[1], *found[1]}))
                    : found[0] || found[1]) {
            TRY(visit_({path_.empty() ? std::string_view("/") : path_, found[0], found[1]}));
        }
        if (!is_directory(found[0]) && !is_directory(found[1])) {
            return {};
        }
        Level level{.directories = found, .path_size = path_.size(), .only = only};
        TRY(only.empty() ? gather_names(level) : add_name(level, fs::take_name(level.only)));
        TRY(allowance_.take(sizeof level));
        level.weight += sizeof level;
        sort_uniquely(level.names);
        std::ranges::reverse(level.names);
        stack_.push_back(std::move(level));
        return {};
    }

    Result<void> add_name(Level& level, std::string_view name) {
        level.weight += sizeof(std::string) + name.size();
        level.names.emplace_back(name);
        return allowance_.take(sizeof(std::string) + name.size());
    }

    Result<void> gather_names(Level& level) {
        const auto& [one, other] = level.directories;
        const bool is_same = suspects_ && one && other && one->object == other->object;
        for (const int side : {0, 1}) {
            if (!level.directories[side]) {
                continue;
            }
            const Object directory = level.directories[side]->object;
            const auto add = [&](const Record& record) -> Result<bool> {
                TRY(add_name(level, TRY(sides_[side]->entry_in(record)).name));
                return true;
            };
            if (!is_same) {
                TRY(sides_[side]->scan({directory, field::entries_base}, {directory, field::last},
                                       add));
                continue;
            }
            for (const Slot slot :
                 std::ranges::equal_range(*suspects_, directory, {}, &Slot::object)) {
                if (const std::optional<Record> record = TRY(sides_[side]->find(slot))) {
                    TRY(add(*record));
                }
            }
        }
        return {};
    }

    std::array<Branch*, 2> sides_;
    Allowance& allowance_;
    const Visitor& visit_;
    std::optional<std::vector<Slot>> suspects_; // or else all entries are
    std::vector<Level> stack_;
    std::string path_;
};

} // namespace

Result<bool> differ(const File& one, const File& other) {
    const auto told = [](const File& file) {
        const Inode& inode = file.inode;
        return std::tuple(inode.kind, inode.mode, inode.owner, inode.group, inode.device,
                          inode.size, file.is_directory() ? 0 : inode.modified);
    };
    if (told(one) != told(other) || TRY(one.extended()) != TRY(other.extended()) ||
        TRY(one.target()) != TRY(other.target())) {
        return true;
    }
    bool has_patch = false;
    if (one.inode.kind == protocol::kind_file) {
        TRY(visit_patches(&one, other, [&](auto... /*patch*/) -> Result<bool> {
            has_patch = true;
            return false;
        }));
    }
    return has_patch;
}

Result<void> compare(Branch& before, Branch& after, std::string_view only, Allowance& allowance,
                     const std::function<Result<void>(const Difference&)>& visit) {
    return Comparer(before, after, allowance, visit).run(only);
}

} // namespace store
