#include "libfs/volume/dos/finds.h"

namespace dos {
namespace {

Find& own(volume::Node& node) {
    return static_cast<Find&>(node);
}
const Find& own(const volume::Node& node) {
    return static_cast<const Find&>(node);
}

// It completes a sentence about the file or directory.
const char* wording_of(Trouble trouble) {
    switch (trouble) {
    case Trouble::one_table:
        return "is read with the help of the second table, since the two differ";
    case Trouble::overlong:
        return "has a cluster chain that doesn't end where its size does";
    case Trouble::broken:
        return "has a broken cluster chain";
    case Trouble::bad_entry:
        return "has a damaged entry, which gives it two sizes";
    case Trouble::crossed:
        return "is cross-linked";
    case Trouble::ambiguous:
        return "has a different cluster chain in each table";
    case Trouble::cut_off:
        return "reaches beyond the end of the image";
    default:
        return "is damaged, and may have had more entries";
    }
}

class Salvaged final : public volume::Format {
public:
    Salvaged(volume::Mount& mount, const Heap& heap, Finds finds, Outcome outcome,
             volume::Nameplate nameplate)
        : Format({.flags = protocol::volume_read_only | protocol::volume_ignores_case |
                           (outcome.has_lost_entries ? protocol::volume_has_lost_entries : 0),
                  .block_size = heap.cluster_size,
                  .max_name = max_name_units}),
          mount_(mount), heap_(heap), finds_(std::move(finds)), nameplate_(std::move(nameplate)),
          free_(outcome.free_clusters) {}

    volume::Node& root() override { return finds_.root(); }
    Result<volume::Space> space() override { return volume::Space{heap_.clusters, free_}; }
    Result<volume::Nameplate> nameplate() override { return nameplate_; }

    [[nodiscard]] fs::Attributes describe(const volume::Node& node) const override {
        const Record& record = own(node).record;
        fs::Attributes result{};
        result.size = node.is_file() ? record.size : heap_.cluster_size;
        result.allocated = (result.size + heap_.cluster_size - 1) & -Offset{heap_.cluster_size};
        result.flags = node.is_file() && record.is_read_only ? protocol::attribute_read_only : 0;
        result.modified = record.modified;
        result.accessed = record.accessed;
        result.created = record.created;
        return result;
    }

    Result<volume::Node*> find(volume::Node& directory, std::string_view name) override {
        return finds_.child(own(directory), name);
    }

    // What is left of a directory lists as usual, so that any program can walk it. One of which
    // nothing is left must not pass for empty.
    Result<void> list(volume::Node& node, std::uint64_t position, volume::Lister& lister) override {
        Find& directory = own(node);
        tell_of(directory);
        if (directory.children.empty() && directory.trouble != Trouble::none) {
            return fail(Error::input_output);
        }
        for (; position < directory.children.size(); ++position) {
            Find& child = *directory.children[position];
            if (!lister.add(child.record.name, child, position + 1)) {
                break;
            }
        }
        return {};
    }

    Result<void> load(volume::Node& file) override {
        tell_of(own(file));
        return {};
    }

    Result<volume::Piece> locate(volume::Node& node, Offset offset, bool /*for_writing*/) override {
        const Find& file = own(node);
        if (offset >= file.record.valid) {
            if (file.record.ends_in_doubt) {
                return fail(Error::input_output);
            }
            return volume::Piece::hole(file.record.size - offset);
        }
        if (offset >= Offset{file.chain.clusters()} * heap_.cluster_size) {
            return fail(Error::input_output);
        }
        const fs::Extent extent = file.chain.extent_at(heap_, offset);
        if (extent.offset >= mount_.device.size()) {
            return fail(Error::input_output);
        }
        return volume::Piece::stored(extent.offset,
                                     std::min(extent.length, file.record.valid - offset));
    }

    [[nodiscard]] Result<void> check_name(std::string_view name) const override {
        return dos::check_name(name);
    }
    std::string_view stored_name(const volume::Place& place) override {
        return place.node != nullptr ? own(*place.node).record.name : trim_name(place.name);
    }
    [[nodiscard]] std::string spell(std::string_view name) const override {
        return Finds::spell(name);
    }
    [[nodiscard]] std::string mention(const volume::Node& node) const override {
        return '"' + own(node).record.name + '"';
    }

private:
    void tell_of(Find& find) {
        if (find.trouble == Trouble::none || std::exchange(find.is_told, true)) {
            return;
        }
        std::string text = mention(find) + ' ' + wording_of(find.trouble);
        const Offset sure = bytes_present(mount_.device, heap_, find.chain);
        if (find.is_file() && sure < std::min(find.record.size, find.record.valid)) {
            text += "; the first " + std::to_string(sure) + " of its " +
                    std::to_string(find.record.size) + " bytes can be read";
        }
        if (find.guess != nullptr) {
            text += "; see /" + find.guess->home().record.name + '/' + find.guess->record.name;
        }
        mount_.environment.warn(text);
    }

    volume::Mount& mount_;
    const Heap heap_;
    Finds finds_;
    volume::Nameplate nameplate_;
    const std::uint32_t free_;
};

} // namespace

std::unexpected<Error> report_damage(Health& health, std::string_view what) {
    return health.damage(std::string(what) + "; --salvage shows all that is left");
}

bool read_or_zero(Device& device, Offset offset, Bytes bytes) {
    const Offset size = device.size();
    const Bytes present =
        bytes.first(std::min<Offset>(bytes.size(), size - std::min(size, offset)));
    std::ranges::fill(bytes.subspan(present.size()), std::byte{});
    if (present.empty() || device.read(offset, present)) {
        return present.size() == bytes.size();
    }
    for (std::size_t done = 0; done < present.size(); done += atom_size) {
        const Bytes atom =
            present.subspan(done, std::min<std::size_t>(atom_size, present.size() - done));
        if (atom.size() == present.size() || !device.read(offset + done, atom)) {
            std::ranges::fill(atom, std::byte{});
        }
    }
    return false;
}

Offset bytes_present(const Device& device, const Heap& heap, const Chain& chain) {
    Offset bytes = 0;
    for (std::size_t index = 0; index < chain.runs(); ++index) {
        const Run run = chain.run(index);
        const Offset there = device.size() - std::min(device.size(), heap.offset_of(run.first));
        const Offset length = Offset{run.count} * heap.cluster_size;
        bytes += std::min(there, length);
        if (there < length) {
            break;
        }
    }
    return bytes;
}

volume::Mounted salvage(volume::Mount& mount, const Remains::Outline& outline, Remains& remains) {
    Finds finds;
    const Outcome outcome = TRY(search(mount, outline, remains, finds));
    return std::make_unique<Salvaged>(mount, outline.heap, std::move(finds), outcome,
                                      remains.nameplate());
}

} // namespace dos
