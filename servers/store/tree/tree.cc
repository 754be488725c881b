// The volume as a whole, and the lives of its nodes.
#include "servers/store/tree/tree.h"

namespace store {
namespace {

constexpr std::size_t most_changed_nodes = 32;
constexpr std::size_t most_idle_stretches = 4;
// With its name, a small chunk, and what the table and the heap add.
constexpr std::size_t node_weight = sizeof(Node) + 160;

constexpr volume::Traits our_traits{
    .flags = protocol::volume_has_owners | protocol::volume_has_symbolic_links |
             protocol::volume_has_hard_links | protocol::volume_has_special_files |
             protocol::volume_has_extended_attributes | protocol::volume_has_holes |
             protocol::volume_exchanges | protocol::volume_has_posix_acls,
    .block_size = block_size,
    .max_name = most_name_bytes,
    .max_links = UINT32_MAX,
    .exact_space = true};

} // namespace

Tree::Tree(std::unique_ptr<Store> store, volume::Mount& mount)
    : Format(our_traits), store_(std::move(store)), mount_(mount),
      contents_(*store_, [this](Node& node) { note_changed(node); }) {
    store_->set_writer(*this);
    mount.cache.limit_by(mount.environment, mount.keys.number("cache_bytes", INT64_MAX));
}

fs::Attributes Tree::describe(const volume::Node& node) const {
    const Inode& inode = own(node).inode;
    // A number comes back if a crash lost the file that had it, or in another version.
    const std::uint64_t age = node.joins_trees ? 0 : own(node).home->version.traits.created;
    return {.size = inode.size,
            .allocated = inode.blocks * block_size,
            .generation = age + inode.created + inode.renewals,
            .modified = inode.modified,
            .accessed = inode.accessed,
            .created = inode.created,
            .changed = inode.changed,
            .known = protocol::field_mode | protocol::field_owner | protocol::field_group |
                     protocol::field_links | protocol::field_changed | protocol::field_device,
            .mode = inode.mode,
            .owner = inode.owner,
            .group = inode.group,
            .links = inode.links,
            .device = inode.device};
}

Result<volume::Space> Tree::space() {
    return volume::Space{store_->total_blocks(), store_->free_blocks()};
}

Result<volume::Nameplate> Tree::nameplate() {
    const auto& label = store_->root().label;
    return volume::Nameplate{{}, {label.begin(), std::ranges::find(label, '\0')}};
}

Result<void> Tree::begin_change() {
    TRY(store_->begin_change());
    if (store_->index().is_scanning()) [[unlikely]] {
        return {};
    }
    for (; !with_orphans_.empty(); with_orphans_.pop_back()) [[unlikely]] {
        OpenVersion& home = *with_orphans_.back();
        const auto is_open = [&](Object orphan) {
            const Node* const node = nodes_.find(home, {orphan, field::inode});
            return node != nullptr && node->removed;
        };
        TRY(home.branch.erase_orphans(is_open));
        TRY(home.own ? home.own->erase_orphans(is_open) : Result<void>());
    }
    return changed_.size() >= most_changed_nodes ? write_nodes() : Result<void>();
}

Result<void> Tree::stop() {
    has_stopped_ = true;
    return store_->stop();
}

Result<void> Tree::update(volume::Node& node, volume::Fields fields, const fs::Attributes& values) {
    Inode& inode = own(node).inode;
    const auto copy = [&](volume::Fields field, auto& ours, auto given) {
        if ((fields & field) != 0) {
            ours = given;
        }
    };
    copy(protocol::field_mode, inode.mode, values.mode);
    copy(protocol::field_owner, inode.owner, values.owner);
    copy(protocol::field_group, inode.group, values.group);
    copy(protocol::field_links, inode.links, values.links);
    copy(protocol::field_changed, inode.changed, values.changed);
    copy(volume::field_accessed, inode.accessed, values.accessed);
    copy(volume::field_modified, inode.modified, values.modified);
    note_changed(own(node));
    return {};
}

Result<void> Tree::touch(volume::Node& node, volume::Time now) {
    own(node).inode.modified = own(node).inode.changed = now;
    note_changed(own(node));
    return {};
}

// The inode of a file without a name is not stored, since only its end is left to come.
Result<void> Tree::write_node(Node& node) {
    if (node.removed) {
        const bool is_listed = std::exchange(node.is_listed_as_orphan, true);
        return is_listed ? Result<void>() : node.branch().put({orphans, node.object()}, "-");
    }
    std::array<char, Entry::most_bytes> buffer;
    const std::string_view value =
        node.stands_alone() ? bytes_of(node.inode) : Entry{node.inode, node.name}.pack(buffer);
    return node.branch().put(node.slot, value, std::exchange(node.stamp, node.branch().stamp()));
}

Result<void> Tree::write_nodes() {
    for (; !changed_.empty(); changed_.pop_back()) {
        TRY(write_node(*changed_.back()));
        changed_.back()->is_changed = false;
    }
    return {};
}

Node& Tree::admit(std::unique_ptr<Node> node) {
    if (node->object() != root_directory) {
        mount_.cache.admit(*node);
    }
    mount_.cache.add_weight(node_weight);
    return nodes_.insert(std::move(node));
}

Result<Node*> Tree::lone_node(OpenVersion& home, Object object) {
    const Slot slot{object, field::inode};
    if (Node* const node = nodes_.find(home, slot)) {
        mount_.cache.note_use(*node);
        return node;
    }
    Stamp stamp = no_stamp;
    auto node = std::make_unique<Node>(home, TRY(home.branch.lone_inode(object, &stamp)));
    node->slot = slot;
    node->stamp = stamp;
    return &admit(std::move(node));
}

void Tree::evict(volume::Node& node) {
    node.set_parent(nullptr);
    mount_.cache.remove_weight(node_weight);
    nodes_.take(own(node));
}

void Tree::note_idle(volume::Node& node) {
    if (own(node).open_chunk.chunk.stretches().size() > most_idle_stretches) {
        own(node).open_chunk = {};
    }
}

// If this takes so long that it commits, the node is written back first, as an orphan.
Result<void> Tree::erase_node(Node& node) {
    if (node.stands_alone() && node.stamp != no_stamp) {
        TRY(node.branch().erase(node.slot));
    }
    note_changed(node);
    if (node.is_link()) {
        TRY(node.branch().erase_text({node.object(), field::target_base}));
    }
    if (node.inode.has(Inode::has_extended)) {
        TRY(node.branch().erase_fields(node.object(), field::extended_base,
                                       field::places_base - 1));
    }
    TRY(contents_.drop_blocks(node, 0, UINT64_MAX));
    return node.is_listed_as_orphan ? node.branch().erase({orphans, node.object()})
                                    : Result<void>();
}

// After a stop nothing may be written. The node is listed as an orphan then, for the next mount.
// It is too if hiding what other versions share has used up the room, and a later change goes on.
void Tree::destroy(volume::Node& node) {
    if (!has_stopped_ && !store_->health().failed()) {
        Result<void> erased = erase_node(own(node));
        if (erased == fail(Error::no_space)) {
            erased = write_node(own(node));
            std::erase(with_orphans_, own(node).home);
            with_orphans_.push_back(own(node).home);
        }
        static_cast<void>(store_->health().vital(erased));
    }
    std::erase(changed_, &node);
    evict(node);
}

} // namespace store
