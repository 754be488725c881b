// Copies into the volume. The first strand makes the directories, and queues each other source.
//
// Something new is made under its own name, and removed if it can't be made whole. What replaces
// something is made under another name first, which costs a rename and its flushes.
#include <map>

#include "host/proxy/copy/copy.h"
#include "host/proxy/copy/sources.h"
#include "host/proxy/tree/posix.h"
#include "libfs/common/letter_case.h"
#include "libfs/common/name_filter.h"

namespace proxy::copy {
namespace {

using fs::Offset;

constexpr Offset chunk = 256 << 10;
constexpr Offset worth_a_reserve = 64 << 10;
constexpr Offset longest_reserve = 64 << 20;
constexpr Offset bytes_between_tries = 4 << 20; // after a reserve was refused
constexpr Offset worth_a_look = 1 << 20;        // at the free space, once that has run out
constexpr Offset always_fits = INT32_MAX;       // as the size of a file
constexpr std::uint64_t ownership = protocol::field_owner | protocol::field_group;

// One of the volume's, while it is being filled.
struct Directory {
    Entry entry;
    const Source* source = nullptr; // none for a destination that stays as it is
    std::uint64_t features = 0;
    bool is_new = false;
    bool hands_list_down = false; // what is made in it gets an access list
    std::set<std::string> taken;  // the canonical names that sources have
    unsigned users = 1;           // the last one describes it

    [[nodiscard]] bool has(std::uint64_t feature) const { return (features & feature) != 0; }
};
using DirectoryPointer = std::shared_ptr<Directory>;

// Where a source goes, and what is there.
struct Berth {
    Spelled name;
    Entry old;
};

// The first copy of a file that has several names.
struct Original {
    NodePointer node;
    bool is_pending = false;
};

// Puts what an errno value means here into words.
Tried<> explained(const Tried<>& outcome) {
    if (outcome || outcome.error().reason != describe(outcome.error().number)) {
        return outcome;
    }
    switch (outcome.error().number) {
    case EEXIST:
        return lose("the volume can't tell its name from that of another source");
    case EINVAL:
        return lose("the volume doesn't allow this name");
    case EFBIG:
        return lose("File too large for the volume");
    default:
        return outcome;
    }
}

Tried<> check_kind(mode_t mode, const Directory& directory) {
    if (S_ISLNK(mode) && !directory.has(protocol::volume_has_symbolic_links)) {
        return lose("the volume can't store a symbolic link");
    }
    const bool is_special = !S_ISLNK(mode) && !S_ISREG(mode) && !S_ISDIR(mode);
    if (is_special && !directory.has(protocol::volume_has_special_files)) {
        return lose("the volume can't store a FIFO, a socket or a device");
    }
    return {};
}

class Put {
public:
    explicit Put(Copy& copy)
        : copy_(copy), order_(copy.order), tree_(copy.tree), strands_(copy.strands) {}

    Tried<> run() {
        const auto top = std::make_shared<Directory>();
        top->entry = TRY(copy_.find(order_.destination + "/", order_.makes_parents));
        look_at(*top);
        if (top->has(protocol::volume_read_only)) {
            return fail(EROFS);
        }
        const std::vector<Source> sources = find_sources(order_.sources, [this](const Source& it) {
            copy_.total_bytes += it.stored_bytes();
            copy_.attend();
            return !copy_.is_over();
        });
        copy_all(sources, top);
        strands_.wait_for_others();
        for (const Strands::Work& work : std::exchange(second_tries_, {})) {
            work();
        }
        return is_creating() && top->has(protocol::volume_has_owners) ? describe_root(*top)
                                                                      : Tried<>();
    }

private:
    [[nodiscard]] bool is_creating() const { return order_.verb == "create"; }

    // A new image that lacks something is thrown away.
    [[nodiscard]] bool is_over() const { return copy_.is_over() || (is_full_ && is_creating()); }

    // For one that was there before.
    void look_at(Directory& directory) {
        const NodePointer& node = directory.entry.node;
        const auto told = copy_.ask(node, nullptr, fs::call::Features{});
        directory.features = told ? told->flags : protocol::volume_spells;
        directory.hands_list_down =
            directory.has(protocol::volume_has_posix_acls) &&
            copy_.ask(node, nullptr, fs::call::GetExtended{.name = access_lists.back()});
    }

    // That of a new volume is the copy of its one source.
    Tried<> describe_root(const Directory& root) {
        if (!order_.sources.empty()) {
            const Source folder = examine("", order_.sources.front());
            return folder.error == 0 ? describe(folder, root.entry.node, nullptr, root)
                                     : fail(folder.error);
        }
        if (order_.owner && order_.group) {
            const fs::Attributes values{.modified = protocol::time_keep,
                                        .accessed = protocol::time_keep,
                                        .owner = *order_.owner,
                                        .group = *order_.group};
            TRY(change(root.entry.node, nullptr, {.mask = ownership, .values = values}));
        }
        return {};
    }

    void copy_all(const std::vector<Source>& sources, const DirectoryPointer& into) {
        bool is_after_tilde = false;
        for (const Source& source : sources) {
            // Such names come first, and must be there before the volume makes up an alias.
            const bool has_tilde = source.name.contains('~');
            if (std::exchange(is_after_tilde, has_tilde) && !has_tilde) {
                strands_.wait_for_others();
            }
            if (is_over()) {
                return;
            }
            if (copy_.images.contains(inode_of(source.status))) {
                copy_.check(source.path,
                            is_creating() ? Tried<>() : lose("it is the image itself"));
            } else if (source.error != 0) {
                copy_.check(source.path, fail(source.error));
            } else if (S_ISDIR(source.status.st_mode)) {
                copy_.check(source.path, explained(copy_directory(source, *into)));
            } else {
                queue(source, into);
            }
        }
    }

    // Another's request can end a reserve, and how far that is filled by then is a matter of time.
    // So where the bytes must be the same each time, a file that takes one goes alone.
    void queue(const Source& source, const DirectoryPointer& into) {
        ++into->users;
        if (order_.epoch && Offset(source.status.st_size) >= worth_a_reserve) {
            strands_.wait_for_others();
            copy_name(source, into);
        } else {
            strands_.queue(source.status.st_size,
                           [&source, into, this] { copy_name(source, into); });
        }
    }

    void leave(Directory& directory) {
        if (--directory.users == 0 && directory.source != nullptr) {
            copy_.check(directory.source->path,
                        describe(*directory.source, directory.entry.node, nullptr, directory));
        }
    }

    // Only the volume knows which names are one. It may also take a name for another file's alias,
    // or drop a part of it.
    Tried<Berth> find_berth(const Source& source, Directory& directory) {
        TRY(is_over() ? fail(EINTR) : check_kind(source.status.st_mode, directory));
        Berth berth{{directory.entry.node, source.name, source.name}};
        if (!directory.is_new || !fs::is_portable_name(source.name)) {
            berth.old = TRY(copy_.look_up(berth.name.place()));
            berth.name.canonical = berth.old.name;
        }
        const std::string& stored = berth.name.canonical;
        if (stored != source.name &&
            (berth.old.node == nullptr || fs::fold_case(stored) != fs::fold_case(source.name))) {
            return lose("to the volume its name means \"" + stored + '"');
        }
        if (!directory.taken.insert(stored).second) {
            return fail(EEXIST);
        }
        directory.taken.insert(source.name); // what is replaced gets the source's spelling
        if (berth.old.node && berth.old.node->is_directory() != S_ISDIR(source.status.st_mode)) {
            return lose(berth.old.node->is_directory()
                            ? "a directory has its name in the volume"
                            : "something that is no directory has its name in the volume");
        }
        return berth;
    }

    // Set-ID bits, and on FAT the read-only attribute, come when it is whole.
    [[nodiscard]] protocol::Creation creation_of(const Source& source) const {
        return {.given = protocol::settable_fields,
                .mode = (source.status.st_mode & ACCESSPERMS) | S_IWUSR,
                .owner = order_.owner.value_or(source.status.st_uid),
                .group = order_.group.value_or(source.status.st_gid)};
    }

    Tried<> copy_directory(const Source& source, Directory& parent) {
        const Berth berth = TRY(find_berth(source, parent));
        const auto directory = std::make_shared<Directory>(Directory{berth.old, &source});
        directory->is_new = berth.old.node == nullptr;
        directory->features = parent.features;
        directory->hands_list_down = parent.hands_list_down;
        if (!directory->is_new) {
            look_at(*directory);
        }
        for (unsigned tries = 0; directory->entry.node == nullptr; ++tries) {
            const auto made = strands_.await<Entry>(
                [&](auto then) { tree_.make_directory(berth.name, creation_of(source), then); });
            if (made) {
                directory->entry = *made;
            } else if (made.error() == ENOSPC && tries == 0) {
                strands_.wait_for_others();
            } else {
                is_full_ = is_full_ || made.error() == ENOSPC;
                return fail(made.error());
            }
        }
        copy_all(source.children, directory);
        leave(*directory);
        return {};
    }

    // The files that are under way may all lack room, although some of them would fit. So each has
    // a second try, alone.
    void copy_name(const Source& source, const DirectoryPointer& into) {
        const Tried<Berth> berth = find_berth(source, *into);
        const Tried<> outcome =
            berth ? link_or_copy(source, *berth, *into) : std::unexpected(berth.error());
        if (outcome || !berth || outcome.error().number != ENOSPC) {
            return finish(source, *into, outcome);
        }
        has_lacked_room_ = true;
        second_tries_.emplace_back([&source, into, berth = *berth, this] {
            Tried<> second = link_or_copy(source, berth, *into);
            if (!second && second.error().number == ENOSPC) {
                is_full_ = true;
                if (berth.old.node != nullptr && !order_.removes_first) {
                    second.error().reason += "; --remove-destination gives up the old file first";
                }
            }
            finish(source, *into, second);
        });
    }

    void finish(const Source& source, Directory& directory, const Tried<>& outcome) {
        copy_.files += copy_.check(source.path, explained(outcome)) ? 1 : 0;
        leave(directory);
    }

    Tried<> link_or_copy(const Source& source, const Berth& berth, const Directory& directory) {
        Original only;
        const bool is_shared =
            source.status.st_nlink > 1 && directory.has(protocol::volume_has_hard_links);
        Original& original = is_shared ? originals_[inode_of(source.status)] : only;
        strands_.wait_until([&] { return !original.is_pending; });
        if (is_over()) {
            return fail(EINTR);
        }
        original.is_pending = true;
        Tried<NodePointer> made = store(source, berth, directory, original.node);
        if (!made && made.error().number == EXDEV) {
            made = store(source, berth, directory, nullptr);
        }
        original = {made.value_or(original.node)};
        return made ? Tried<>() : std::unexpected(made.error());
    }

    // Links `original`, if there is one.
    Tried<NodePointer> store(const Source& source, const Berth& berth, const Directory& directory,
                             const NodePointer& original) {
        if (order_.removes_first && berth.old.node != nullptr && berth.name.node() != nullptr) {
            if (S_ISREG(source.status.st_mode)) {
                TRY(SourceFile::open(source));
            }
            TRY(remove(berth.name));
        }
        const bool replaces = berth.old.node != nullptr && !order_.removes_first;
        const std::string own = replaces ? draft_name() : source.name;
        const Spelled name{berth.name.directory, own, own};
        NodePointer node;
        Tried<> outcome = make(source, {name, berth.old}, directory, original, node);
        if (outcome && replaces) {
            outcome = strands_.await([&](auto then) { tree_.rename(name, berth.name, then); });
        }
        if (outcome) {
            return node;
        }
        if (node != nullptr && !remove(name)) {
            return lose(outcome.error().reason + "; a part of it may be left as " + name.asked);
        }
        return std::unexpected(outcome.error());
    }

    // Else each large file would fill the volume anew, only to be removed.
    bool is_in_vain(const Source& source, const Directory& directory) {
        const Offset needed = directory.has(protocol::volume_has_holes) ? source.stored_bytes()
                                                                        : source.status.st_size;
        if (!has_lacked_room_ || needed < worth_a_look) {
            return false;
        }
        const auto volume = strands_.await<fs::VolumeStatus>(
            [&](auto then) { tree_.volume(directory.entry.node, then); });
        return volume && volume->free_blocks * volume->block_size < needed;
    }

    Result<> remove(const Spelled& name) {
        return strands_.await([&](auto then) { tree_.remove(name, protocol::kind_file, then); });
    }

    // Sets `node` as soon as the name is taken.
    Tried<> make(const Source& source, const Berth& berth, const Directory& directory,
                 const NodePointer& original, NodePointer& node) {
        const Spelled& name = berth.name;
        if (original != nullptr) {
            node = TRY(strands_.await<Entry>([&](auto then) {
                       tree_.link(original, name, then);
                   })).node;
            return {};
        }
        if (!S_ISREG(source.status.st_mode)) {
            node = TRY(make_node(source, name)).node;
            return describe(source, node, nullptr, directory);
        }
        const SourceFile input = TRY(SourceFile::open(source));
        if (is_in_vain(source, directory)) {
            return fail(ENOSPC);
        }
        const Created created = TRY(strands_.await<Created>([&](auto then) {
            tree_.create(name, fs::all_rights, protocol::open_exclusive, creation_of(source), then);
        }));
        node = created.entry.node;
        const Opened opened{tree_, created.file};
        TRY(copy_bytes(input, opened.file, directory));
        TRY(describe({source.name, source.path, input.status()}, node, opened.file, directory));
        if (node->size != input.size()) {
            return fail(EIO);
        }
        if (berth.old.node != nullptr) { // else a power cut could leave neither file
            TRY(strands_.await([&](auto then) { tree_.flush(*opened.file, then); }));
        }
        return {};
    }

    Tried<Entry> make_node(const Source& source, const Spelled& name) {
        const mode_t mode = source.status.st_mode;
        std::string target(S_ISLNK(mode) ? PATH_MAX : 0, '\0');
        if (S_ISLNK(mode)) {
            const ssize_t length = readlink(source.path.c_str(), target.data(), target.size());
            if (length < 0) {
                return cannot("read it");
            }
            target.resize(length);
        }
        const fs::call::MakeNode node{
            .kind = kind_of(mode),
            .device = S_ISCHR(mode) || S_ISBLK(mode) ? from_dev(source.status.st_rdev) : 0,
            .made = creation_of(source),
            .target = target};
        return strands_.await<Entry>([&](auto then) { tree_.make_node(name, node, then); });
    }

    Result<fs::Attributes> change(const NodePointer& node, const FilePointer& file,
                                  const Ask::Change& change) {
        return strands_.await<fs::Attributes>(
            [&](auto then) { tree_.change(node, file, change, then); });
    }

    // An extended attribute that can't be stored is named, and the file stays.
    Tried<> describe(const Source& source, const NodePointer& node, const FilePointer& file,
                     const Directory& directory) {
        if (order_.copies_extended) {
            copy_.check(source.path, copy_extended(source, node, file, directory));
        }
        const protocol::Creation made = creation_of(source);
        fs::Attributes values{.modified = from_timespec(source.status.st_mtim),
                              .accessed = from_timespec(source.status.st_atim),
                              .mode = source.status.st_mode & ALLPERMS,
                              .owner = made.owner,
                              .group = made.group};
        if (order_.epoch) {
            values.modified = std::min(values.modified, *order_.epoch * nanoseconds_per_second);
            values.accessed = values.modified;
        }
        std::uint64_t mask = 0;
        if (!node->stores(protocol::field_mode)) {
            mask = file != nullptr && (values.mode & S_IWUSR) == 0 ? protocol::field_mode : 0;
        } else if (node->mode != values.mode || node->owner != values.owner ||
                   node->group != values.group) {
            mask = S_ISLNK(source.status.st_mode) ? ownership : protocol::settable_fields;
        }
        TRY(change(node, file, {.mask = mask, .values = values}));
        return {};
    }

    // A volume that has none leaves them out, as it would modes.
    Tried<> copy_extended(const Source& source, const NodePointer& node, const FilePointer& file,
                          const Directory& directory) {
        const std::vector<Extended> all = TRY(source.extended());
        if (!directory.has(protocol::volume_has_extended_attributes)) {
            if (std::ranges::any_of(all,
                                    [](auto& each) { return each.name.starts_with("user."); })) {
                copy_.remark("the volume stores no extended attributes, so they are left out");
            }
            return {};
        }
        for (const char* const list : access_lists) {
            if (directory.hands_list_down && !has_name(all, list)) {
                static_cast<void>(copy_.ask(node, file, fs::call::RemoveExtended{.name = list}));
            }
        }
        for (const Extended& each : all) {
            const auto set = copy_.ask(
                node, file, fs::call::SetExtended{.value = each.value, .name = each.name});
            if (!set) {
                copy_.check(source.path, cannot("store its attribute " + each.name, set.error()));
            }
        }
        return {};
    }

    Tried<> copy_bytes(const SourceFile& input, const FilePointer& file,
                       const Directory& directory) {
        using enum SourceFile::Holes;
        const Offset size = input.size();
        // Punching an empty file changes nothing, but finds out whether it may get so large.
        if (size > always_fits) {
            const auto punched = copy_.ask(file->node, file, fs::call::Punch{size - 1, 1});
            if (!punched && punched.error() == EFBIG) {
                return fail(EFBIG);
            }
        }
        const auto holes = !directory.has(protocol::volume_has_holes) ? none
                           : order_.epoch                             ? zeros
                                                                      : as_on_host;
        file->growth.is_planned = true;
        for (Offset offset = 0; offset < size;) {
            const fs::Extent data = TRY(input.next_data(offset, holes));
            if (data.offset != offset) {
                const fs::Attributes values{.size = data.offset,
                                            .modified = protocol::time_keep,
                                            .accessed = protocol::time_keep};
                TRY(change(file->node, file, {.resizes = 1, .values = values}));
            }
            offset = data.offset + data.length;
            TRY(append(input, file, data.offset, offset));
        }
        return input.check_end();
    }

    // Into reserves, which are as long as the bytes, or else through the guest.
    Tried<> append(const SourceFile& input, const FilePointer& file, Offset offset, Offset end) {
        for (Offset next_try = offset; offset < end;) {
            if (copy_.is_over()) {
                return fail(EINTR);
            }
            if (Tree::room_in_reserve(*file) == 0 && end - offset >= worth_a_reserve &&
                offset >= next_try) {
                const Offset length = std::min(end - offset, longest_reserve);
                const auto got =
                    strands_.await([&](auto then) { tree_.reserve(file, length, then); });
                next_try = got ? offset : offset + bytes_between_tries;
            }
            const Offset room = Tree::room_in_reserve(*file);
            const Offset most = room != 0 ? std::min(room, chunk) : protocol::gateway_buffer_bytes;
            const fs::Bytes bytes = fs::Bytes(*buffer_).first(std::min(most, end - offset));
            TRY(input.read(offset, bytes));
            const std::size_t count = TRY(strands_.await<std::size_t>(
                [&](auto then) { tree_.write(file, offset, bytes, false, then); }));
            if (count == 0) {
                return fail(EIO);
            }
            offset += count;
            copy_.count_bytes(count);
        }
        return {};
    }

    // The tree is done with the bytes before it returns, so all strands share it.
    struct alignas(channel::page_bytes) Buffer : std::array<std::byte, chunk> {};

    Copy& copy_;
    const Order& order_;
    Tree& tree_;
    Strands& strands_;
    std::unique_ptr<Buffer> buffer_ = std::make_unique<Buffer>();
    std::map<Inode, Original> originals_;
    std::vector<Strands::Work> second_tries_;
    bool has_lacked_room_ = false;
    bool is_full_ = false; // even for something that was alone
};

} // namespace

void put(Copy& copy) {
    copy.check(copy.order.destination, Put(copy).run());
}

} // namespace proxy::copy
