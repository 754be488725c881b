// Mounting, the volume as a whole, and the attributes and bytes of its nodes.
#include "servers/ext/ext.h"

#include "servers/ext/inodes/attributes.h"
#include "servers/ext/layout/blank.h"
#include "servers/ext/layout/superblock.h"

namespace ext {
namespace {

volume::Traits traits_of(Store& store) {
    const bool has_extents = ext2fs_has_feature_extents(&store.super) != 0;
    return {.flags = protocol::volume_has_owners | protocol::volume_has_symbolic_links |
                     protocol::volume_has_hard_links | protocol::volume_has_special_files |
                     protocol::volume_has_extended_attributes | protocol::volume_has_posix_acls |
                     protocol::volume_has_holes | protocol::volume_exchanges |
                     (store.is_writable() ? 0 : protocol::volume_read_only),
            .block_size = store.block_size << store.cluster_bits,
            .max_name = EXT2_NAME_LEN,
            .max_file_size = store.map.limit(has_extents) << store.block_bits,
            .max_links = EXT2_LINK_MAX,
            .max_target = static_cast<std::uint32_t>(
                std::min<Offset>(store.block_size, protocol::max_path) - 1),
            .exact_space = true};
}

} // namespace

Ext::Ext(std::unique_ptr<Store> store, Node& root)
    : Format(traits_of(*store)), store_(std::move(store)), root_(root),
      overhead_(
          std::min(store_->zones.total() >> store_->cluster_bits, store_->groups.clusters())) {}

volume::Mounted mount(volume::Mount& mount) {
    if (mount.format) {
        TRY(format_if_blank(mount.device, mount.blank, mount.environment.now()));
    }
    std::unique_ptr<Store> store = TRY(Store::open(mount));
    const Result<Node*> root = store->inodes.load(EXT2_ROOT_INO);
    if (!root || !(*root)->is_directory() || (*root)->inode.i_links_count == 0) {
        return std::unexpected("the volume's root directory can't be read; run e2fsck on it");
    }
    auto ext = std::make_unique<Ext>(std::move(store), **root);
    mount.cache.limit_by(mount.environment, mount.keys.number("cache_bytes", INT64_MAX));
    // Whatever went wrong has been told. The files can still be read.
    if (ext->store_->is_writable() && !ext->contents_.recover_orphans()) {
        std::ignore = mount.health.damage("its orphans can't be freed");
    }
    return ext;
}

// ---- The volume

Result<volume::Space> Ext::space() {
    std::ignore = finish_destroying();
    const Groups& groups = store_->groups;
    const Block blocks = groups.clusters() - overhead_;
    const Block free = groups.available() + groups.retired();
    return volume::Space{blocks, std::min(blocks, free - std::min(free, Groups::spare)),
                         store_->super.s_inodes_count, groups.free_inodes()};
}

Result<volume::Nameplate> Ext::nameplate() {
    const std::string_view label(reinterpret_cast<const char*>(store_->super.s_volume_name),
                                 EXT2_LABEL_LEN);
    return volume::Nameplate{variant_of(store_->super),
                             std::string(label.substr(0, label.find('\0')))};
}

Result<void> Ext::begin_change() {
    store_->survey.before_changing();
    if (store_->health.failed() || store_->health.damaged()) {
        return fail(Error::input_output);
    }
    TRY(finish_destroying());
    return store_->is_due() || store_->groups.awaits_inodes() ? contents_.commit()
                                                              : contents_.make_room(Groups::spare);
}

Result<void> Ext::come_to_rest() {
    std::ignore = finish_destroying(); // What is left of them stays on the list of orphans.
    return contents_.commit();
}

Result<void> Ext::sync() {
    std::ignore = finish_destroying();
    TRY(store_->sync());
    return contents_.commit();
}

Result<void> Ext::make_clean() {
    TRY(come_to_rest());
    return store_->make_clean();
}

Result<void> Ext::stop() {
    std::ignore = finish_destroying();
    has_stopped_ = true;
    while (Node* node = store_->orphans.first()) {
        if (node->inode.i_links_count != 0 || !contents_.erase(*node, true)) {
            break;
        }
    }
    return make_clean();
}

// ---- Nodes that come and go

// Its bytes are the key's, or the volume's own.
Result<void> Ext::load(volume::Node& node) {
    const bool is_closed =
        own(node).has(EXT4_ENCRYPT_FL) || node.number == store_->super.s_journal_inum;
    store_->survey.before_reading();
    return is_closed ? fail(Error::access_denied) : Result<void>();
}

Result<void> Ext::begin_eviction() {
    return contents_.awaits_commit() ? contents_.commit() : store_->inodes.store_all();
}

// This comes within an operation, where nothing may be committed.
void Ext::destroy(volume::Node& node) {
    if (has_stopped_) {
        return;
    }
    const Result<bool> erased = contents_.erase(own(node), false);
    if (erased == true) {
        store_->inodes.forget(own(node));
    } else if (erased) {
        dying_.push_back(&own(node));
    }
}

Result<void> Ext::finish_destroying() {
    while (!dying_.empty()) {
        Node& node = *dying_.back();
        dying_.pop_back();
        TRY(contents_.erase(node, true));
        store_->inodes.forget(node);
    }
    return {};
}

// ---- Attributes

fs::Attributes Ext::describe(const volume::Node& node) const {
    return ext::describe(own(node), store_->super);
}

Result<void> Ext::update(volume::Node& node, volume::Fields fields, const fs::Attributes& values) {
    if ((fields & ~(protocol::field_links | protocol::field_changed)) != 0) {
        TRY(check_flags(node));
    }
    Node& changed = own(node);
    store_->inodes.change(changed);
    assign(changed, fields, values);
    __u16& links = changed.inode.i_links_count;
    if (links == 0) {
        store_->orphans.add(changed);
    } else if (links >= EXT2_LINK_MAX && changed.has(EXT2_INDEX_FL) && node.is_directory() &&
               ext2fs_has_feature_dir_nlink(&store_->super) != 0) {
        links = 1;
    }
    return {};
}

Result<void> Ext::touch(volume::Node& node, Time now) {
    store_->inodes.change(own(node));
    set_modified(own(node), now);
    return {};
}

Result<std::optional<std::string>> Ext::get_extended(volume::Node& node, std::string_view name) {
    return store_->extended.get(own(node), name);
}

Result<std::string> Ext::list_extended(volume::Node& node) {
    return store_->extended.list(own(node));
}

Result<void> Ext::set_extended(volume::Node& node, std::string_view name, std::string_view value) {
    TRY(check_flags(node));
    return store_->extended.set(own(node), name, value);
}

Result<void> Ext::remove_extended(volume::Node& node, std::string_view name) {
    TRY(check_flags(node));
    return store_->extended.remove(own(node), name);
}

// ---- Bytes

Result<volume::Piece> Ext::locate(volume::Node& file, Offset offset, bool for_writing) {
    return contents_.locate(own(file), offset, for_writing);
}

Result<void> Ext::read(volume::Node& file, Offset offset, Bytes buffer) {
    return contents_.read(own(file), offset, buffer);
}

Result<std::size_t> Ext::write(volume::Node& file, Offset offset, ConstBytes data,
                               Device& through) {
    TRY(offset >= own(file).size() ? check_flags(file, EXT2_IMMUTABLE_FL) : check_flags(file));
    return contents_.write(own(file), offset, data, through);
}

Result<void> Ext::resize(volume::Node& file, Offset size) {
    TRY(check_flags(file));
    return contents_.resize(own(file), size);
}

Result<void> Ext::punch(volume::Node& file, fs::Extent range) {
    TRY(check_flags(file));
    return contents_.punch(own(file), range);
}

Result<void> Ext::allocate(volume::Node& file, fs::Extent range) {
    TRY(check_flags(file));
    return contents_.allocate(own(file), range);
}

Result<std::unique_ptr<volume::Reserve>> Ext::reserve(volume::Node& file, Offset end) {
    return contents_.reserve(own(file), end);
}

} // namespace ext
