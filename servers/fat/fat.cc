// Mounting, and the attributes of the volume and its nodes.
#include "servers/fat/fat.h"

#include "servers/fat/layout/blank.h"
#include "servers/fat/layout/label.h"
#include "servers/fat/recovery/remains.h"
#include "servers/fat/recovery/repair.h"
#include "servers/fat/recovery/survey.h"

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

template <typename Decode>
[[gnu::always_inline]] inline fs::Attributes describe_by(const Node& node, Offset cluster_size,
                                                         Decode decode) {
    const ShortSlot& entry = node.entry;
    // GCC would clear the whole with a string instruction, which takes as long as all the rest.
    fs::Attributes result; // NOLINT(*-member-init)
#pragma GCC unroll 16
    for (std::size_t at = 0; at < sizeof result; at += sizeof(std::uint64_t)) {
        std::memset(&bytes_of(result)[at], 0, sizeof(std::uint64_t));
    }
    // A directory's true size would take a walk of its chain, and Windows sets its read-only bit to
    // mean something else.
    result.size = cluster_size;
    if (node.is_file()) [[likely]] {
        result.size = entry.size;
        result.flags =
            (entry.attributes & attribute_read_only) != 0 ? protocol::attribute_read_only : 0;
    }
    result.allocated = (result.size + cluster_size - 1) & -cluster_size;
    result.generation = node.generation();
    result.modified = decode(Stamp{entry.modified_date, entry.modified_time});
    result.accessed = decode(Stamp{entry.accessed_date});
    result.created = decode(birth_of(entry));
    return result;
}

[[gnu::noinline]] fs::Attributes
describe_near_change_of_clocks(const Node& node, Offset cluster_size, const Calendar& calendar) {
    return describe_by(node, cluster_size, [&](Stamp stamp) { return calendar.decode(stamp); });
}

} // namespace

Fat::Fat(volume::Mount& mount, const Geometry& geometry, Cluster next_free)
    : Format({.flags = protocol::volume_ignores_case,
              .block_size = geometry.cluster_size,
              .max_name = max_name_units,
              .max_file_size = max_file_size,
              .exact_space = true}),
      environment_(mount.environment), calendar_(mount.keys.text("zone").value_or("")),
      store_(mount, geometry, CodePage(mount.keys.text("characters").value_or("")), next_free),
      tree_(store_), last_birth_(store_.keepsake.last_birth) {
    mount.cache.limit_by(environment_, mount.keys.number("cache_bytes", INT64_MAX));
}

volume::Mounted mount(volume::Mount& mount) {
    if (mount.salvage) {
        return mount_remains(mount);
    }
    Device& device = mount.device;
    if (mount.format) {
        const auto calendar = std::make_unique<Calendar>(mount.keys.text("zone").value_or(""));
        TRY(format_if_blank(device, mount.blank, calendar->encode(mount.environment.now())));
    }
    const Geometry geometry = TRY(read_geometry(device));
    auto fat = std::make_unique<Fat>(mount, geometry, next_free_hint(device, geometry));
    if (!fat->store_.marks.read()) {
        return std::unexpected("the volume's allocation table can't be read");
    }
    if (fat->store_.marks.any_dirty()) {
        recover(fat->store_, mount.environment, mount.read_only);
    }
    return fat;
}

Result<void> Fat::stop() {
    tree_.abandon_removed();
    return store_.write_back.stop();
}

Result<volume::Space> Fat::space() {
    const std::uint32_t usable = TRY(store_.table.count_usable());
    return volume::Space{store_.geometry.clusters, usable + store_.write_back.retired_clusters()};
}

// Windows changes only the root's label, so that one wins.
Result<volume::Nameplate> Fat::nameplate() {
    const Result<Directory*> root = tree_.directory(tree_.root());
    const std::optional<ShortName> label = root ? (*root)->label() : std::nullopt;
    return volume::Nameplate{name_of(store_.geometry.type),
                             label_text(label.value_or(store_.geometry.label), store_.code_page)};
}

// A write to a shared cluster would change another file, or a directory, behind every rule above.
// A cluster that is in a chain but marked free would become shared.
Result<void> Fat::begin_change() {
    if (!store_.write_back.started()) [[unlikely]] {
        ensure_surveyed(store_);
        TRY(store_.health.damaged() ? fail(Error::read_only) : start_changing(store_));
        TRY(store_.table.count_usable()); // for Traits::exact_space
    }
    return store_.write_back.begin_change();
}

// Listings come here for each entry, so the usual case makes no call.
fs::Attributes Fat::describe(const volume::Node& node) const {
    const ShortSlot& entry = own(node).entry;
    const std::uint32_t cluster_size = store_.geometry.cluster_size;
    if (!calendar_.is_steady(entry.modified_date) || !calendar_.is_steady(entry.accessed_date) ||
        !calendar_.is_steady(entry.created_date)) [[unlikely]] {
        return describe_near_change_of_clocks(own(node), cluster_size, calendar_);
    }
    return describe_by(own(node), cluster_size,
                       [this](Stamp stamp) { return calendar_.decode_steady(stamp); });
}

// Births never go back in time, and move on a step when the youngest file dies, so no later file
// shares its generation.
ShortSlot Fat::new_entry(std::uint8_t attributes, Time now) {
    last_birth_ = std::max(last_birth_, now);
    const Stamp present = present_.of(now);
    const Stamp birth = birth_.of(last_birth_);
    ShortSlot entry{};
    entry.attributes = attributes;
    entry.created_date = birth.date;
    entry.created_time = birth.time;
    entry.created_hundredths = birth.hundredths;
    entry.accessed_date = entry.modified_date = present.date;
    entry.modified_time = present.time;
    return entry;
}

void Fat::note_removal(const Node& node) {
    if (birth_of(node.entry) == birth_.of(last_birth_)) {
        last_birth_ += hundredth;
    }
}

void Fat::keep_identity(const Node& node) {
    store_.identities.keep(node, node.home()->place_of(node), node.generation());
}

void Fat::note_opened(volume::Node& node) {
    if (node.out_of_place && node.parent() != nullptr) [[unlikely]] {
        keep_identity(own(node));
    }
}

Result<void> Fat::write_entry(const Node& node) {
    Directory* home = node.home();
    return home != nullptr ? home->write_entry(node) : Result<void>();
}

// Sets the time of modification in memory, and says whether the entry is any different for it.
bool Fat::stamp(Node& node, Time now) {
    const Stamp present = present_.of(now);
    ShortSlot& entry = node.entry;
    const std::uint8_t attributes = entry.attributes | (node.is_file() ? attribute_archive : 0);
    const bool differs = entry.modified_date != present.date ||
                         entry.modified_time != present.time || entry.attributes != attributes;
    entry.modified_date = present.date;
    entry.modified_time = present.time;
    entry.attributes = attributes;
    return differs;
}

Result<void> Fat::touch(volume::Node& node, Time now) {
    return stamp(own(node), now) ? write_entry(own(node)) : Result<void>();
}

Result<void> Fat::update(volume::Node& node, volume::Fields fields, const fs::Attributes& values) {
    ShortSlot& entry = own(node).entry;
    if ((fields & volume::field_accessed) != 0) {
        entry.accessed_date = calendar_.encode(values.accessed).date;
    }
    if ((fields & volume::field_modified) != 0) {
        const Stamp stamp = calendar_.encode(values.modified);
        entry.modified_date = stamp.date;
        entry.modified_time = stamp.time;
    }
    if ((fields & volume::field_flags) != 0) {
        entry.attributes &= ~attribute_read_only;
        entry.attributes |= fs::is_read_only(values) ? attribute_read_only : 0;
    }
    return write_entry(own(node));
}

} // namespace fat
