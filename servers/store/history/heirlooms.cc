#include "servers/store/history/heirlooms.h"

#include <ranges>

#include "servers/store/history/ancestry.h"
#include "servers/store/history/refusal.h"
#include "servers/store/history/whole_chunk.h"

namespace store {
namespace {

Result<std::vector<Slot>> entries_of(Branch& own) {
    std::vector<Slot> entries;
    TRY(own.scan({root_directory, 0}, {objects_end - 1, field::last}, [&](const Record& record) {
        if (is_entry(record.key.slot)) {
            entries.push_back(record.key.slot);
        }
        return Result<bool>(true);
    }));
    return entries;
}

Result<void> put_entry(Branch& branch, const Named& named) {
    std::array<char, Entry::most_bytes> buffer;
    TRY(branch.replace(named.slot, Entry{named.inode, named.name}.pack(buffer)));
    const bool has_place =
        named.inode.has(Inode::stands_alone) || named.inode.kind == protocol::kind_directory;
    return has_place ? branch.replace(place_slot(named.inode, named.slot), bytes_of(named.slot))
                     : Result<void>();
}

class Heir {
public:
    // The successor may have a file of any number below `first_free`.
    Heir(Branch& successor, Handing handing, Object first_free)
        : store_(successor.store()), successor_(successor), handing_(handing),
          first_free_(first_free) {}

    Result<void> take(Branch& own, Branch& next_own, Branch& old, std::span<const Named> chain) {
        TRY(store_.begin_change(true));
        Object directory = root_directory;
        auto missing = chain.subspan(1);
        for (const Named& above : chain.subspan(1)) {
            if (TRY(is_kept(above))) {
                directory = above.inode.object;
                missing = missing.first(&above - missing.data());
                break;
            }
        }
        for (const Named& above : std::views::reverse(missing)) {
            directory = TRY(enter(directory, old, above));
        }
        Named file = chain.front();
        file.slot = entry_slot(successor_.seed(), directory, file.name);
        const bool has_twin =
            TRY(clear_way(file.slot)) != file.inode.object && file.inode.object < first_free_;
        if (TRY(next_own.find(file.slot))) { // Two directories have become one.
            TRY(find_other_name(file, next_own));
        }
        file.inode.object = has_twin ? TRY(store_.make_object()) : file.inode.object;
        TRY(copy_records(own, chain.front().inode, next_own, file.inode.object, field::last));
        return put_entry(next_own, file);
    }

private:
    // Another store's directory with the same number has another birth.
    Result<bool> is_kept(const Named& directory) {
        const std::optional<Slot> place = TRY(successor_.place_of(directory.inode.object));
        const std::optional<Named> found = place ? TRY(named_at(successor_, *place)) : std::nullopt;
        return found && found->inode.created == directory.inode.created;
    }

    Result<Object> enter(Object parent, Branch& old, const Named& wanted) {
        Named made = wanted;
        made.slot = entry_slot(successor_.seed(), parent, wanted.name);
        if (const std::optional<Named> found = TRY(named_at(successor_, made.slot));
            found && found->inode.kind == protocol::kind_directory) {
            return found->inode.object;
        }
        TRY(clear_way(made.slot));
        made.inode.object = TRY(store_.make_object());
        made.inode.links = 2;
        TRY(copy_records(old, wanted.inode, successor_, made.inode.object, field::places_base - 1));
        TRY(put_entry(successor_, made));
        TRY(count_subdirectory(parent));
        return made.inode.object;
    }

    Result<void> count_subdirectory(Object parent) {
        if (parent == root_directory) {
            Inode top = TRY(successor_.lone_inode(parent));
            ++top.links;
            return successor_.replace({parent, field::inode}, bytes_of(top));
        }
        const Slot place = TRY(successor_.place_of(parent)).value_or(Slot{});
        std::optional<Named> named = TRY(named_at(successor_, place));
        if (!named) {
            return store_.health().damage("a directory has no name");
        }
        ++named->inode.links;
        return put_entry(successor_, *named);
    }

    Result<void> find_other_name(Named& named, Branch& also) {
        const std::string wanted = named.name;
        for (Object number = named.inode.object;
             TRY(successor_.find(named.slot)) || TRY(also.find(named.slot)); ++number) {
            named.name = clash_name(wanted, number);
            named.slot = entry_slot(successor_.seed(), named.slot.object, named.name);
        }
        store_.environment().warn(in_quotes(wanted) +
                                  " was in the way of an unversioned file, and is now " +
                                  in_quotes(named.name));
        return {};
    }

    // A file of the origin is simply left out, since the origin keeps it. Gives that file.
    Result<std::optional<Object>> clear_way(Slot slot) {
        std::optional<Named> named = TRY(named_at(successor_, slot));
        if (!named) {
            return std::nullopt;
        }
        if (named->inode.has(Inode::stands_alone) ||
            named->inode.kind == protocol::kind_directory) {
            TRY(successor_.erase(place_slot(named->inode, slot)));
        } else if (handing_ == Handing::shares) {
            TRY(successor_.put({orphans, named->inode.object}, "-"));
            TRY(successor_.erase(slot));
            return named->inode.object;
        }
        TRY(find_other_name(*named, successor_));
        TRY(successor_.erase(slot));
        TRY(put_entry(successor_, *named));
        return std::nullopt;
    }

    // All of it goes with its first part. The successor may hash names with another key.
    static Result<void> copy_attribute(Branch& from, Slot part, Branch& to, Object object) {
        if (part.field % Branch::most_text_parts != 0) {
            return {};
        }
        const std::string text = TRY(from.find_text(part)).value_or(std::string());
        return to.put_text(
            to.extended_slot(object, std::string_view(text).substr(0, text.find('\0'))), text);
    }

    Result<void> copy_records(Branch& from, const Inode& inode, Branch& to, Object object,
                              Field last) {
        for (const Slot slot :
             TRY(from.slots({inode.object, field::target_base}, {inode.object, last}, SIZE_MAX))) {
            TRY(store_.begin_change(true));
            if (is_chunk(slot) && object != inode.object) {
                TRY(write_chunk(to, {object, slot.field}, TRY(read_chunk(from, slot, inode.size)),
                                true));
            } else if (slot.field >= field::extended_base && slot.field < field::places_base) {
                TRY(copy_attribute(from, slot, to, object));
            } else if (const std::optional<Record> record = TRY(from.find(slot))) {
                TRY(to.put({object, slot.field}, std::string(record->value)));
            }
        }
        return {};
    }

    Store& store_;
    Branch& successor_;
    Handing handing_;
    Object first_free_;
};

} // namespace

Result<void> hand_down(Store& store, std::string_view name, Handing handing) {
    Lineage& lineage = store.lineage();
    const Version* const holder = lineage.find(serving(name, role::own));
    if (holder == nullptr) {
        return {};
    }
    Branch own(store, *holder);
    const std::vector<Slot> entries = TRY(entries_of(own));
    if (entries.empty()) {
        return {};
    }
    Branch old(store, *lineage.find(name));
    Branch successor(store, *lineage.find(serving(name, role::renewed)));
    Branch next_own(store, lineage.add_empty(serving(name, role::next_own), successor.seed(), 0));
    store.note_manifest_changed();
    Heir heir(successor, handing,
              handing == Handing::shares ? lineage.find(serving(name, role::origin))->objects_end
                                         : objects_end);
    for (const Slot entry : entries) {
        TRY(heir.take(own, next_own, old, TRY(ancestry_of(own, entry, old))));
    }
    return {};
}

Result<std::vector<std::string>> unversioned_paths(Store& store, std::string_view name) {
    std::vector<std::string> paths;
    if (const Version* const holder = store.lineage().find(serving(name, role::own))) {
        Branch own(store, *holder);
        Branch branch(store, *store.lineage().find(name));
        for (const Slot entry : TRY(entries_of(own))) {
            paths.push_back(path_of(TRY(ancestry_of(own, entry, branch))));
        }
    }
    std::ranges::sort(paths);
    return paths;
}

} // namespace store
