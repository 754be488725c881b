// A mounted FAT12, FAT16 or FAT32 volume. It knows nothing of IPC. Its layers, from the top:
//
//   Volume      the operations of the file interfaces, with POSIX's rules
//   Tree        which directories are in memory, and how long nodes live
//   Directory   one directory's entries, by name and by slot
//   WriteBack   the order in which changes reach the device
//   Table       cluster chains and free space
//   Device      bytes
//
// A volume is a boot sector, copies of a table that gives each cluster's successor, and the
// clusters. A directory entry has a file's names, size, times and first cluster.
//
// Only metadata is cached. A file's bytes are always on the device, where routes reach them too.
// A volume that was left dirty is surveyed at mount, and perhaps repaired: see repair.h. A clean
// one is surveyed before the first byte of a file is read, and before its first change. Nothing
// read from the device is trusted: see Health for what a contradiction leads to.
#pragma once

#include "servers/fat/calendar.h"
#include "servers/fat/tree.h"

namespace fat {

struct Options {
    std::string_view code_page; // as CodePage takes it
    std::string_view zone;      // as Calendar takes it
    bool read_only = false;
    bool format = false;
    bool restarted = false; // another server had the volume mounted, and died
    std::uint64_t first_identity = 0;
    std::size_t cached_slots = 2 * std::size_t{max_directory_slots};
};

// A stretch of a file, from `start` on, as extents of the device.
struct Placement {
    Offset start = 0;
    std::vector<fs::Extent> extents;
};

// Paths are plain (libfs/common/path.h), and each Node that is passed in is the root or is open.
// The IDL files say what each operation means.
class Volume {
public:
    // The error is a sentence for the user.
    [[nodiscard]] static std::expected<std::unique_ptr<Volume>, std::string>
    mount(Device& device, Environment& environment, const Options& options);

    [[nodiscard]] Node& root() { return tree_.root(); }
    [[nodiscard]] Result<fs::VolumeStatus> status();
    [[nodiscard]] Result<void> sync() { return store_.write_back.sync(); }
    // Makes the metadata that waits in memory durable.
    [[nodiscard]] Result<void> commit() { return store_.write_back.commit(); }
    [[nodiscard]] Result<void> come_to_rest() { return store_.write_back.come_to_rest(); }
    // Whether the server's death would lose nothing. A removed file lives only while it is open.
    [[nodiscard]] bool settled() const {
        return !store_.write_back.has_staged() && !store_.health.failed() && !tree_.holds_removed();
    }
    // Syncs, and marks the volume clean until its next change, unless a removed file has clusters.
    [[nodiscard]] Result<void> make_clean() {
        return tree_.holds_removed() ? sync() : store_.write_back.stop();
    }
    // Only close() may follow.
    [[nodiscard]] Result<void> stop();

    // Names: volume_names.cc.
    [[nodiscard]] Result<Node*> open(Node& base, std::string_view path, fs::Rights rights,
                                     std::uint64_t flags);
    void close(Node& node) {
        if (node.removed) [[unlikely]] {
            environment_.commit_soon();
        }
        tree_.release(node);
    }
    [[nodiscard]] Result<fs::Attributes> lookup(Node& base, std::string_view path,
                                                std::string& canonical);
    [[nodiscard]] Result<fs::Attributes> status(Node& base, std::string_view path);
    [[nodiscard]] Result<void> make_directory(Node& base, std::string_view path);
    [[nodiscard]] Result<void> remove(Node& base, std::string_view path, std::uint64_t kind);
    [[nodiscard]] Result<void> rename(Node& base, std::string_view path, Node& new_base,
                                      std::string_view new_path);

    // Calls `add(name, attributes, next)` for each entry, until it returns false. The listing of a
    // directory that has lost entries ends with an error, so that no copy of it passes for whole.
    template <typename Add>
    [[nodiscard]] Result<void> list(Node& node, std::uint64_t position, Add add) {
        TRY(tree_.trim());
        const Directory& directory = *TRY(tree_.directory(node));
        Node* entry = directory.first_from(position);
        bool any = false;
        for (; entry != nullptr; entry = directory.first_from(entry->slots.end())) {
            if (directory.is_shadowed(*entry)) [[unlikely]] {
                continue;
            }
            any = true;
            if (!add(entry->name, attributes(*entry), entry->slots.end())) {
                break;
            }
        }
        return any || directory.extent() == Directory::Extent::whole ? Result<void>()
                                                                     : fail(Error::input_output);
    }

    // Attributes: volume.cc.
    [[nodiscard]] fs::Attributes attributes(Node& node) {
        if (node.giver != nullptr) {
            node.giver->report_writes();
        }
        return describe(node);
    }
    // The same, without asking whether routes were written through.
    [[nodiscard]] fs::Attributes describe(const Node& node) const;
    [[nodiscard]] Result<void> set_times(Node& node, Time accessed, Time modified);
    [[nodiscard]] Result<void> set_read_only(Node& node, bool read_only);
    // Says that the file's bytes were changed through a route.
    [[nodiscard]] Result<void> note_written(Node& node);

    // Bytes: volume_files.cc. `through` is the volume's device, reached as the caller prefers.
    [[nodiscard]] Result<std::size_t> read(Node& node, Offset offset, Bytes buffer,
                                           Device& through);
    [[nodiscard]] Result<std::size_t> write(Node& node, Offset offset, ConstBytes data,
                                            Device& through);
    [[nodiscard]] Result<void> resize(Node& node, Offset size);

    // Where the bytes around `offset` are, never beyond the file's end. For writing, the volume is
    // durably marked dirty first.
    [[nodiscard]] Result<Placement> place(Node& node, Offset offset, bool for_writing,
                                          std::size_t max_extents);

private:
    // The last name of a path. For the empty path there is no directory, and the node is the base.
    struct Place {
        Directory* directory = nullptr;
        std::string_view name;
        Node* node = nullptr;
    };

    // What a node had before a rename that takes two entries.
    struct Departure {
        Directory* directory;
        SlotRange slots;
        std::uint16_t accessed_date;
    };

    Volume(Device& device, Environment& environment, const Geometry& geometry,
           const Options& options, Cluster next_free);

    [[nodiscard]] bool read_only() const { return read_only_ || store_.health.damaged(); }
    [[nodiscard]] Result<void> begin_change();
    [[nodiscard]] Result<void> write_entry(const Node& node);
    [[nodiscard]] Result<void> store_attributes(const Node& node);
    [[nodiscard]] Result<void> touch(Node& node, bool changed = false);
    [[nodiscard]] ShortSlot new_entry(std::uint8_t attributes);
    void note_removal(const Node& node);
    void keep_identity(const Node& node);

    [[nodiscard]] Result<Place> walk(Node& base, std::string_view path);
    [[nodiscard]] Result<void> check_open(const Node& node, fs::Rights rights,
                                          std::uint64_t flags) const;
    [[nodiscard]] Result<Node*> create(const Place& place, std::uint8_t attributes);
    [[nodiscard]] Result<void> start_directory(Node& node, const Node& parent);
    [[nodiscard]] Result<void> check_removable(Node& node, bool as_directory);
    [[nodiscard]] Result<void> move(Node& node, Directory& to, std::string_view new_name);
    [[nodiscard]] Result<void> replace(Node& node, Node& victim);
    [[nodiscard]] Result<Departure> start_move(Node& node);
    [[nodiscard]] Result<void> finish_move(Node& node, const Departure& departure);

    [[nodiscard]] Result<void> open_bytes(Node& node);
    [[nodiscard]] Result<void> check_present(const Node& node, fs::Extent extent);
    [[nodiscard]] Result<Offset> lengthen(Node& node, Offset least, Offset wanted);
    [[nodiscard]] Result<void> shorten(Node& node, std::uint32_t clusters);
    [[nodiscard]] Result<std::size_t> put_bytes(Node& node, Offset offset, ConstBytes data,
                                                Device& through);
    [[nodiscard]] Result<std::size_t> store_bytes(Node& node, Offset offset, ConstBytes data,
                                                  Device& through);
    [[nodiscard]] Result<void> cut(Node& node, Offset size);

    Environment& environment_;
    const Calendar calendar_;
    const bool read_only_;
    const std::uint64_t first_identity_;
    Store store_;
    Tree tree_;
    Time& last_birth_;
    std::uint32_t renames_ = 0;
};

} // namespace fat
