// Mounting, and the attributes of the volume and its nodes.
#include "servers/fat/volume.h"

#include "servers/fat/format.h"
#include "servers/fat/repair.h"
#include "servers/fat/survey.h"

namespace fat {
namespace {

Stamp birth_of(const ShortSlot& entry) {
    return {entry.created_date, entry.created_time, entry.created_hundredths};
}

Cluster next_free_hint(Device& device, const Geometry& geometry) {
    InfoSector info;
    const bool known = geometry.info_offset != 0 &&
                       device.read(geometry.info_offset, bytes_of(info)) && info.valid();
    return known ? Cluster{info.next_free} : Cluster::first;
}

} // namespace

Volume::Volume(Device& device, Environment& environment, const Geometry& geometry,
               const Options& options, Cluster next_free)
    : environment_(environment), calendar_(options.zone), read_only_(options.read_only),
      first_identity_(options.first_identity),
      store_(device, environment, geometry, CodePage(options.code_page), next_free),
      tree_(store_, options.cached_slots), last_birth_(environment.keepsake().last_birth) {}

std::expected<std::unique_ptr<Volume>, std::string>
Volume::mount(Device& device, Environment& environment, const Options& options) {
    if (options.format && !options.read_only && !options.restarted) {
        TRY(format_if_blank(device, static_cast<std::uint32_t>(environment.now() / hundredth)));
    }
    const Geometry geometry = TRY(read_geometry(device));
    std::unique_ptr<Volume> volume(
        new Volume(device, environment, geometry, options, next_free_hint(device, geometry)));
    if (!volume->store_.marks.read()) {
        return std::unexpected("the volume's allocation table can't be read");
    }
    if (volume->store_.marks.any_dirty()) {
        recover(volume->store_, environment, options.read_only);
    }
    return volume;
}

Result<void> Volume::stop() {
    tree_.abandon_removed();
    return store_.write_back.stop();
}

Result<fs::VolumeStatus> Volume::status() {
    fs::VolumeStatus status{};
    status.flags = protocol::volume_ignores_case | (read_only() ? protocol::volume_read_only : 0);
    status.block_size = store_.geometry.cluster_size;
    status.blocks = store_.geometry.clusters;
    status.free_blocks = TRY(store_.table.count_usable()) + store_.write_back.retired_clusters();
    status.max_name = max_name_units;
    return status;
}

// A write to a shared cluster would change another file, or a directory, behind every rule above.
// A cluster that is in a chain but marked free would become shared.
Result<void> Volume::begin_change() {
    if (read_only()) {
        return fail(Error::read_only);
    }
    if (!store_.write_back.started()) [[unlikely]] {
        ensure_surveyed(store_);
        TRY(read_only() ? fail(Error::read_only) : start_changing(store_));
    }
    environment_.commit_soon();
    return store_.write_back.begin_change();
}

fs::Attributes Volume::describe(const Node& node) const {
    const ShortSlot& entry = node.entry;
    const Geometry& geometry = store_.geometry;
    const bool is_file = !node.is_directory();
    const Stamp birth = birth_of(entry);

    fs::Attributes result{};
    result.kind = is_file ? protocol::kind_file : protocol::kind_directory;
    // Windows sets the read-only bit of a directory to mean something else.
    if (is_file && (entry.attributes & attribute_read_only) != 0) {
        result.flags = protocol::attribute_read_only;
    }
    // A directory's true size would take a walk of its chain.
    result.size = is_file ? entry.size : geometry.cluster_size;
    result.allocated = Offset{geometry.clusters_for(result.size)} * geometry.cluster_size;
    result.block_size = geometry.cluster_size;
    result.identity = first_identity_ | node.identity;
    result.generation = generation_of(entry);
    result.modified = calendar_.decode({entry.modified_date, entry.modified_time});
    result.accessed = calendar_.decode({entry.accessed_date});
    result.created = calendar_.decode(birth);
    return result;
}

// Births never go back in time, and move on a step when the youngest file dies, so no later file
// shares its generation.
ShortSlot Volume::new_entry(std::uint8_t attributes) {
    const Time now = environment_.now();
    last_birth_ = std::max(last_birth_, now);
    const Stamp present = calendar_.encode(now);
    const Stamp birth = last_birth_ == now ? present : calendar_.encode(last_birth_);
    ShortSlot entry{};
    entry.attributes = attributes;
    entry.created_date = birth.date;
    entry.created_time = birth.time;
    entry.created_hundredths = birth.hundredths;
    entry.accessed_date = entry.modified_date = present.date;
    entry.modified_time = present.time;
    return entry;
}

void Volume::note_removal(const Node& node) {
    if (birth_of(node.entry) == calendar_.encode(last_birth_)) {
        last_birth_ += hundredth;
    }
}

Result<void> Volume::write_entry(const Node& node) {
    return node.parent != nullptr ? node.parent->write_entry(node) : Result<void>();
}

Result<void> Volume::store_attributes(const Node& node) {
    if (node.giver != nullptr) {
        node.giver->attributes_changed();
    }
    return write_entry(node);
}

// Sets the time of modification. `changed` says that the entry must be written in any case.
Result<void> Volume::touch(Node& node, bool changed) {
    const Stamp now = calendar_.encode(environment_.now());
    ShortSlot& entry = node.entry;
    const std::uint8_t attributes =
        entry.attributes | (node.is_directory() ? 0 : attribute_archive);
    if (!changed && entry.modified_date == now.date && entry.modified_time == now.time &&
        entry.attributes == attributes) {
        return {};
    }
    entry.modified_date = now.date;
    entry.modified_time = now.time;
    entry.attributes = attributes;
    return store_attributes(node);
}

Result<void> Volume::note_written(Node& node) {
    TRY(begin_change());
    return touch(node);
}

Result<void> Volume::set_times(Node& node, Time accessed, Time modified) {
    // Otherwise an earlier write would be noticed later, and undo this.
    if (node.giver != nullptr) {
        node.giver->report_writes();
    }
    TRY(begin_change());
    const auto encode = [this](Time time) {
        return calendar_.encode(time == protocol::time_now ? environment_.now() : time);
    };
    if (accessed != protocol::time_keep) {
        node.entry.accessed_date = encode(accessed).date;
    }
    if (modified != protocol::time_keep) {
        const Stamp stamp = encode(modified);
        node.entry.modified_date = stamp.date;
        node.entry.modified_time = stamp.time;
    }
    return store_attributes(node);
}

// A directory's bit means something else, and is left alone.
Result<void> Volume::set_read_only(Node& node, bool read_only) {
    if (node.is_directory()) {
        return read_only ? fail(Error::not_supported) : Result<void>();
    }
    TRY(begin_change());
    node.entry.attributes &= ~attribute_read_only;
    node.entry.attributes |= read_only ? attribute_read_only : 0;
    return store_attributes(node);
}

} // namespace fat
