// Creating a file without looking whether its name is taken.
//
// The looking is put off until the top is written, or someone asks for the name or lists a
// directory. It is then done for all such names in the order of their slots, so that each filter is
// read once. A file that was there first keeps its name, and the newcomer gets another. So nobody
// but the newcomer's maker sees a clash, and no commit has one.
#include "servers/store/tree/tree.h"

namespace store {

Result<volume::Node*> Tree::find_blindly(volume::Node& directory, std::string_view name) {
    const OpenVersion& home = *own(directory).home;
    const Slot slot = slot_of(directory, name);
    if (home.own || store_->index().top_has(slot) || nodes_.find(home, slot) != nullptr) {
        return find(directory, name);
    }
    sought_.is_blocked = false;
    sought_.is_blind = true;
    return nullptr;
}

Result<void> Tree::settle_blind_names() {
    std::ranges::sort(blind_, std::greater(), &Node::slot);
    for (; !blind_.empty(); blind_.pop_back()) {
        Node& node = *blind_.back();
        const std::optional<Record> older =
            TRY(store_->index().find(node.slot, node.branch().sight(), true));
        if (older && !older->value.empty()) {
            TRY(yield_name(node, *older));
        }
        node.is_blind = false;
    }
    return {};
}

Result<void> Tree::yield_name(Node& newcomer, const Record& rightful) {
    const std::string value(rightful.value);
    Branch& branch = newcomer.branch();
    if (newcomer.stamp != no_stamp) {
        TRY(branch.put(newcomer.slot, value, rightful.key.stamp));
    }
    const std::string wanted = newcomer.name;
    std::string name;
    Slot slot;
    for (Object number = newcomer.object();
         name.empty() || nodes_.find(*newcomer.home, slot) != nullptr || TRY(branch.find(slot));) {
        name = clash_name(wanted, number++);
        slot = entry_slot(branch.seed(), newcomer.slot.object, name);
    }
    TRY(give_name(newcomer, slot, name));
    mount_.environment.warn("\"" + wanted +
                            "\" was created blindly, but exists; the new file is \"" + name + '"');
    return {};
}

} // namespace store
