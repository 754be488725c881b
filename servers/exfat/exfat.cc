// Mounting, and the attributes of the volume and its nodes.
#include "servers/exfat/exfat.h"

#include "servers/exfat/layout/blank.h"
#include "servers/exfat/recovery/remains.h"
#include "servers/exfat/recovery/repair.h"

namespace exfat {

// The volume's own table decides about case, and it is never quite fs::fold_case.
Exfat::Exfat(volume::Mount& mount, const Geometry& geometry)
    : Format({.flags = protocol::volume_ignores_case | protocol::volume_spells |
                       (geometry.is_texfat ? protocol::volume_read_only : 0),
              .block_size = geometry.cluster_size,
              .max_name = max_name_units,
              .exact_space = true}),
      times_(mount.keys.text("zone").value_or("")), store_(mount, geometry), tree_(store_) {
    mount.cache.limit_by(mount.environment, mount.keys.number("cache_bytes", INT64_MAX));
}

volume::Mounted mount(volume::Mount& mount) {
    if (mount.salvage) {
        return mount_remains(mount);
    }
    if (mount.format) {
        TRY(format_if_blank(mount.device, mount.blank));
    }
    const Geometry geometry = TRY(read_geometry(mount.device, false));
    auto exfat = std::make_unique<Exfat>(mount, geometry);
    Store& store = exfat->store_;
    if (!store.marks.read()) {
        return std::unexpected("the volume's boot sector can't be read");
    }
    if (geometry.is_texfat && !mount.read_only) {
        mount.environment.warn("the volume is TexFAT, with two tables, and is opened read-only");
    }
    store.read_root();
    if (store.marks.is_dirty()) {
        recover(store, mount.read_only || geometry.is_texfat);
    }
    // The root records no size, and it must not seem to change when it is first listed.
    std::ignore = exfat->load(exfat->root());
    return exfat;
}

Result<void> Exfat::stop() {
    tree_.abandon_removed();
    return store_.write_back.stop();
}

Result<volume::Space> Exfat::space() {
    const bool is_known = store_.bitmap.is_loaded() || store_.load_bitmap();
    return volume::Space{store_.geometry.clusters,
                         is_known ? store_.write_back.free_clusters() : 0};
}

Result<volume::Nameplate> Exfat::nameplate() {
    std::string label = TRY(store_.read_label());
    return volume::Nameplate{"exfat", std::move(label)};
}

Result<void> Exfat::begin_change() {
    if (!store_.write_back.started()) [[unlikely]] {
        TRY(start_changing(store_));
    }
    return store_.write_back.begin_change();
}

// Windows sets a directory's read-only bit to mean something else.
fs::Attributes Exfat::describe(const volume::Node& any) const {
    const Node& node = own(any);
    const Offset cluster_size = store_.geometry.cluster_size;
    fs::Attributes result{};
    result.size = std::min(node.size(), traits.max_file_size);
    result.allocated = (result.size + cluster_size - 1) & -cluster_size;
    result.flags = node.is_file() && is_read_only(node) ? protocol::attribute_read_only : 0;
    result.generation = node.generation();
    result.modified = times_.modified(node.head.file);
    result.accessed = times_.accessed(node.head.file);
    result.created = times_.created(node.head.file);
    return result;
}

// Births never go back in time, and move on a step when the youngest file dies (see discard), so no
// later file shares its generation.
Head Exfat::new_head(bool is_directory, Time now) {
    Time& birth = store_.keepsake.last_birth;
    birth = std::max(birth, now);
    Head head{.file = {.attributes = is_directory ? attribute_directory : attribute_archive}};
    times_.set_created(head.file, birth);
    times_.set_modified(head.file, now);
    times_.set_accessed(head.file, now);
    return head;
}

void Exfat::keep_identity(const Node& node) {
    store_.identities.keep(node, node.home()->place_of(node), node.generation());
}

void Exfat::note_opened(volume::Node& node) {
    if (node.out_of_place && node.parent() != nullptr) [[unlikely]] {
        keep_identity(own(node));
    }
}

Result<void> Exfat::touch(volume::Node& node, Time now) {
    FileSlot& file = own(node).head.file;
    const FileSlot before = file;
    times_.set_modified(file, now);
    file.attributes |= node.is_file() ? attribute_archive : 0;
    return std::memcmp(&before, &file, sizeof file) != 0 ? write_head(own(node)) : Result<void>();
}

Result<void> Exfat::update(volume::Node& node, volume::Fields fields,
                           const fs::Attributes& values) {
    FileSlot& file = own(node).head.file;
    if ((fields & volume::field_accessed) != 0) {
        times_.set_accessed(file, values.accessed);
    }
    if ((fields & volume::field_modified) != 0) {
        times_.set_modified(file, values.modified);
    }
    if ((fields & volume::field_flags) != 0) {
        file.attributes &= ~attribute_read_only;
        file.attributes |= fs::is_read_only(values) ? attribute_read_only : 0;
    }
    return write_head(own(node));
}

} // namespace exfat
