// Moves a file's records between its branch and the version that holds the branch's unversioned
// files. The slots stay, and so do the blocks.
#include "servers/store/tree/tree.h"

namespace store {

// It commits nothing, so the move is one change.
Result<void> Tree::set_unversioned(const Place& place, bool is_unversioned) {
    Node& file = own(*place.node);
    OpenVersion& home = *file.home;
    if (file.is_unversioned == is_unversioned) {
        return {};
    }
    if (file.inode.links != 1 || file.inode.blocks > blocks_for(most_bytes_to_mark)) {
        return fail(file.inode.links != 1 ? Error::too_many_links : Error::file_too_large);
    }
    std::vector<std::pair<Slot, std::string>> records;
    std::size_t bytes = 0;
    TRY(file.branch().scan({file.object(), field::extended_base}, {file.object(), field::last},
                           [&](const Record& record) -> Result<bool> {
                               const Slot slot = record.key.slot;
                               if (slot.field < field::places_base || is_chunk(slot)) {
                                   records.emplace_back(slot, record.value);
                                   bytes += record.size() + 3 * Record::head_size;
                               }
                               return true;
                           }));
    TRY(store_->check_room(bytes));
    TRY(store_->health().vital(write_back()));
    if (!home.own) {
        Lineage& lineage = store_->lineage();
        if (lineage.is_full()) {
            return fail(Error::no_space);
        }
        // A branch with the first stamp counts on having no record in common with another.
        ++lineage.find(home.name)->stamp;
        home.own.emplace(*store_, lineage.add_empty(serving(home.name, role::own),
                                                    home.branch.seed(), mount_.environment.now()));
        store_->note_manifest_changed();
    }
    Branch& from = file.branch();
    Branch& to = is_unversioned ? *home.own : home.branch;
    for (const auto& [slot, value] : records) {
        TRY(to.put(slot, value));
        TRY(from.erase(slot));
    }
    const Slot entry = slot_of(*place.directory, place.name);
    TRY(take_name(file, entry));
    if (file.stands_alone()) {
        TRY(from.erase(file.slot));
        file.inode.flags &= ~Inode::stands_alone;
    }
    file.is_unversioned = is_unversioned;
    file.open_chunk = {};
    return give_name(file, entry, std::string(place.name));
}

// Programs save a file by removing it, or moving it aside, and then making a new one.
void Tree::note_vacating(const Node& file) {
    constexpr std::size_t most = 256;
    std::vector<Slot>& vacated = file.home->vacated;
    if (vacated.size() == most) {
        vacated.erase(vacated.begin());
    }
    vacated.push_back(file.slot);
}

// Comes before a rename. A file that can't be marked may take a free name, but replace none.
Result<void> Tree::pass_unversioned_on(const Place& from, const Place& to) {
    if (!from.node->is_file()) {
        return {};
    }
    if (to.node != nullptr) {
        return own(*to.node).is_unversioned ? set_unversioned(from, true) : Result<void>();
    }
    OpenVersion& home = *own(*from.node).home;
    const Slot entry = slot_of(*to.directory, to.name);
    if (std::ranges::count(home.vacated, entry) != 0) {
        if (const Result<void> set = set_unversioned(from, true);
            set != fail(Error::too_many_links) && set != fail(Error::file_too_large)) {
            TRY(set);
        }
        std::erase(home.vacated, entry);
    }
    return {};
}

} // namespace store
