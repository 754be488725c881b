#include "servers/store/transfer/receiver.h"

#include "servers/store/scrub/trees.h"

namespace store {
namespace {

constexpr std::size_t bytes_between_marks = 8 << 20;

} // namespace

Receiver::Receiver(volume::Volume& volume, Tree& tree, std::string_view name, const Hash& id,
                   std::optional<Base> base)
    : Transfer(name), volume_(volume), tree_(tree), store_(tree.store()), base_(std::move(base)),
      purpose_(std::string(bytes_of(id)).append(bytes_of(base_ ? base_->id : Hash{}))) {
    want(id);
}

Told<> Receiver::begin(std::string_view cover) {
    cover_ = TRY(unpack_cover(cover));
    new_.start(cover_.top);
    Lineage& lineage = store_.lineage();
    const Version* const base = base_ ? lineage.find(serving(base_->name, role::base)) : nullptr;
    if (base == nullptr || lineage.seed(base->stamp) != cover_.seed) {
        base_.reset();
        purpose_.replace(sizeof(Hash), sizeof(Hash), sizeof(Hash), '\0');
    }
    version_ = lineage.find(serving(name, role::receiving));
    if (version_ != nullptr && version_->mark.starts_with(purpose_)) {
        resumed_at_ =
            Unpacker(std::string_view(version_->mark).substr(purpose_.size())).take<Slot>();
    } else {
        version_ = TRY(
            Keeper(tree_).prepare_receiving(volume_, name, base_ ? base_->name : "", cover_.seed));
        version_->mark = purpose_;
    }
    version_->objects_end = cover_.objects_end;
    branch_.emplace(store_, *version_);
    if (base_) {
        awaited_ = Awaited::base_cover;
        want(base_->id);
    }
    return {};
}

Told<> Receiver::take(std::string_view object) {
    switch (awaited_) {
    case Awaited::cover:
        TRY(begin(object));
        break;
    case Awaited::base_cover:
        old_.start(TRY(unpack_cover(object)).top);
        break;
    case Awaited::new_node:
        TRY(new_.open(object));
        break;
    case Awaited::old_node:
        TRY(old_.open(object));
        break;
    case Awaited::data:
        TRY(apply(new_.pop(), TRY(unpack_data(object))));
    }
    while (!is_waiting()) {
        TRY(step());
    }
    return {};
}

void Receiver::await(Awaited what, Walk& walk, const Walk& other) {
    awaited_ = what;
    want(walk.front().link.value_or(Hash{}),
         walk.look_ahead([&](const Item& item, Slot /*bound*/) { return !other.may_have(item); }));
}

Told<> Receiver::step() {
    for (Walk* walk : {&new_, &old_}) {
        while (!walk->is_done() && (walk->front().height == 0 ? walk->front().slot < resumed_at_
                                                              : walk->bound() <= resumed_at_)) {
            walk->pop();
        }
    }
    // Of two that start at one slot, the higher has to be opened first.
    const auto order = [](const Walk& walk) {
        return walk.is_done() ? std::pair(last_key.slot, 0)
                              : std::pair(walk.front().slot, -walk.front().height);
    };
    if (new_.is_done() && old_.is_done()) {
        // Two files with the same blocks, say, would later harm other versions.
        Faults faults;
        TRY(check_tree(store_, *version_, name, faults));
        if (!faults.empty()) {
            return malformed("tree: " + faults.sentences().front());
        }
        TRY(note_done(last_key.slot, bytes_between_marks));
        finish();
    } else if (order(new_) == order(old_) && new_.front() == old_.front()) {
        new_.pop();
        old_.pop();
    } else if (order(old_) < order(new_)) {
        if (old_.front().height == 0) {
            return erase(old_.pop().slot);
        }
        await(Awaited::old_node, old_, new_);
    } else if (new_.front().height != 0) {
        await(Awaited::new_node, new_, old_);
    } else {
        if (order(new_) == order(old_)) {
            old_.pop();
        }
        if (!new_.front().link) {
            return apply(new_.pop(), {});
        }
        await(Awaited::data, new_, old_);
    }
    return {};
}

bool Receiver::is_possible(const Item& item) const {
    const Slot slot = item.slot;
    if (slot.object < root_directory || slot.object >= cover_.objects_end) {
        return false;
    }
    if (is_chunk(slot)) {
        return true;
    }
    if (item.link || item.value.empty() || item.value.size() > most_value_bytes) {
        return false;
    }
    if (is_entry(slot)) {
        const std::optional<Entry> entry = unpack_entry(item.value);
        return entry && entry->inode.object < cover_.objects_end &&
               entry_slot(cover_.seed, slot.object, entry->name) == slot;
    }
    const std::optional<Inode> inode = unpack_inode(item.value);
    return slot.field != field::inode ||
           (inode && inode->object == slot.object &&
            (inode->kind == protocol::kind_directory) == (slot.object == root_directory));
}

Told<> Receiver::apply(const Item& item, std::string_view linked) {
    if (!is_possible(item)) {
        return malformed("record");
    }
    TRY(store_.begin_change());
    TRY(store_.check_room(item.value.size()));
    TRY(is_chunk(item.slot) ? write_chunk(*branch_, item.slot, TRY(unpack_chunk(item, linked)))
                            : branch_->replace(item.slot, item.value));
    return note_done(item.slot, item.value.size() + linked.size());
}

Told<> Receiver::erase(Slot slot) {
    TRY(store_.begin_change());
    if (is_versioned(slot) && TRY(branch_->find(slot))) {
        TRY(branch_->erase(slot));
    }
    return note_done(slot, sizeof slot);
}

Told<> Receiver::note_done(Slot slot, std::size_t bytes) {
    unmarked_bytes_ += bytes;
    if (unmarked_bytes_ < bytes_between_marks) {
        return {};
    }
    unmarked_bytes_ = 0;
    TRY(store_.begin_change());
    version_->mark = purpose_ + std::string(bytes_of(slot));
    return store_.commit_with_manifest();
}

} // namespace store
