// Copies out of the volume. The first strand walks its directories, and queues each other name.
#include <cstring>
#include <map>

#include "host/proxy/copy/copy.h"
#include "host/proxy/copy/folder.h"

namespace proxy::copy {
namespace {

using fs::Offset;

constexpr Offset chunk = protocol::gateway_buffer_bytes;
constexpr Offset longest_send = 8 << 20;
constexpr Offset sector = 512;
constexpr Offset most_probes = 4096; // for the end of the unreadable bytes, in a whole file

// A damaged directory can repeat names. A listing that repeats more than this goes round.
constexpr std::size_t spare_repeats = 1000;
// A view can show a directory in several places.
constexpr unsigned most_showings = 16;
// A loop whose directories all seem to differ gets too deep in more places than could be visited.
constexpr unsigned most_depths = 64;
// For the names of the directories that the walk is in. It holds four million of usual length.
constexpr std::size_t room_for_names = 512 << 20;
constexpr std::size_t bytes_beside_name = 96;
// Directories that the walk has left, and whose files are still queued. Each holds a descriptor.
constexpr unsigned most_lingering = 256;

// One of the host's, while it is being filled.
struct Directory {
    Descriptor descriptor;
    std::string source; // its path in the volume
    std::string path;   // from the top of the folder
    std::optional<Metadata> metadata;
    unsigned users = 1; // the last one describes it
};
using DirectoryPointer = std::shared_ptr<Directory>;

// The first copy of a file that has several names.
struct Original {
    std::string path;
    std::optional<Inode> inode;
    bool is_pending = false;
};

class Get {
public:
    explicit Get(Copy& copy) : copy_(copy), tree_(copy.tree), strands_(copy.strands) {}

    void run() {
        for (const std::string& path : copy_.order.sources) {
            if (copy_.is_over()) {
                return;
            }
            // A lookup could take a name away from a file that is still to be opened.
            strands_.wait_for_others();
            visits_.clear();
            Result<Entry> found = copy_.find(path);
            if (!found) {
                copy_.check(path, fail(found.error()));
            } else if (!copy_.check(copy_.order.destination, open_top(*found, path))) {
                return;
            } else if (found->name = name_for_copy(path); found->name.empty()) {
                copy_.check(path, copy_contents(found->node, path, top_));
            } else {
                copy_entry(*found, path, top_);
            }
            if (found && found->node->is_directory()) {
                copy_.check(path, check_volume(found->node));
            }
        }
        if (top_ != nullptr) {
            leave_for_good(*top_);
        }
    }

private:
    Tried<> check_volume(const NodePointer& directory) {
        if (!tree_.has(protocol::volume_has_lost_entries)) {
            return {};
        }
        const fs::VolumeStatus volume = TRY(
            strands_.await<fs::VolumeStatus>([&](auto then) { tree_.volume(directory, then); }));
        if ((volume.flags & protocol::volume_has_lost_entries) != 0) {
            return lose("files may be missing, since the volume has lost entries");
        }
        return {};
    }

    // A new folder for the contents of one directory is that directory's copy.
    Tried<> open_top(const Entry& first, const std::string& source) {
        if (top_ != nullptr) {
            return {};
        }
        const std::string& path = copy_.order.destination;
        const bool is_copy = copy_.order.sources.size() == 1 && name_for_copy(source).empty() &&
                             has_mode(first.attributes);
        const fs::Attributes plain{.kind = protocol::kind_directory};
        const bool is_new = TRY(Folder::make(path, is_copy ? first.attributes : plain));
        Descriptor folder = TRY(Folder::open(path));
        top_ = std::make_shared<Directory>(Directory{std::move(folder), source, "."});
        if (is_new && is_copy) {
            top_->metadata = metadata_of(first, nullptr, source);
        }
        return {};
    }

    void copy_entry(const Entry& entry, const std::string& source, const DirectoryPointer& into) {
        if (entry.node->is_directory()) {
            depths_ = into == top_ ? 0 : depths_;
            copy_.check(source, copy_directory(entry, source, *into));
            return;
        }
        ++into->users;
        strands_.queue(entry.attributes.size, [=, this] {
            copy_.files += copy_.check(source, copy_name(entry, source, *into)) ? 1 : 0;
            leave(*into);
        });
    }

    // For the walk.
    void leave_for_good(Directory& directory) {
        ++lingering_;
        leave(directory);
        strands_.wait_until([this] { return lingering_ < most_lingering; });
    }

    void leave(Directory& directory) {
        if (--directory.users != 0) {
            return;
        }
        --lingering_;
        if (directory.metadata) {
            copy_.check(directory.source,
                        Folder::describe(directory.descriptor, *directory.metadata));
        }
    }

    Tried<> copy_directory(const Entry& entry, const std::string& source, const Directory& parent) {
        const std::string path = join(parent.path, entry.name);
        if (depths_ >= most_depths) {
            return lose("too much beside it is too deep, as in a tree that goes round");
        }
        if (path.size() - std::strlen("./") >= protocol::max_path) {
            ++depths_;
            return lose("the tree is too deep: a path has at most 4,095 bytes");
        }
        if (++visits_[entry.node->identity] > (tree_.predictable ? 1 : most_showings)) {
            return lose("this directory has another name too, or lies within itself");
        }
        Descriptor entered = TRY(Folder::enter(parent.descriptor, entry.name, entry.attributes));
        const auto directory =
            std::make_shared<Directory>(Directory{std::move(entered), source, path});
        directory->metadata = metadata_of(entry, nullptr, source);
        const Tried<> listed = copy_contents(entry.node, source, directory);
        leave_for_good(*directory);
        return listed;
    }

    // Its own directories come last, so that only one is open in the guest.
    Tried<> copy_contents(const NodePointer& node, const std::string& source,
                          const DirectoryPointer& into) {
        visits_.try_emplace(node->identity, 1);
        std::deque<Entry> directories;
        const std::size_t held_before = held_;
        const Result<> listed = list(node, source, [&](Entry entry) {
            held_ += entry.name.size() + bytes_beside_name;
            if (entry.node->is_directory()) {
                held_ += sizeof(Entry) + sizeof(Node) + 2 * (entry.name.size() + bytes_beside_name);
                directories.push_back(std::move(entry));
            } else {
                copy_entry(entry, join(source, entry.name), into);
            }
        });
        for (const Entry& entry : directories) {
            if (!copy_.is_over()) {
                copy_entry(entry, join(source, entry.name), into);
            }
        }
        held_ = held_before;
        return listed ? Tried<>() : cannot("list all of it", listed.error());
    }

    Result<> list(const NodePointer& node, const std::string& source,
                  const std::function<void(Entry)>& take) {
        Opened directory{tree_};
        directory.file = TRY(open(node, protocol::open_directory));
        std::deque<Listed>& unread = directory.file->unread;
        std::set<std::string> names;
        for (std::size_t index = 0; index <= 2 * names.size() + spare_repeats; ++index) {
            if (unread.empty()) {
                TRY(strands_.await([&](auto then) { tree_.list(directory.file, index, then); }));
            }
            if (unread.empty() || copy_.is_over()) {
                return unread.empty() ? Result<>() : fail(EINTR);
            }
            if (held_ > room_for_names) {
                return fail(ENOMEM);
            }
            if (names.insert(unread.front().name).second) {
                take(tree_.take_entry(*directory.file));
            } else {
                const std::string name = Tree::skip_entry(*directory.file).name;
                copy_.check(join(source, name), lose("a second file has this name too"));
            }
        }
        return fail(ELOOP);
    }

    Result<FilePointer> open(const NodePointer& node, std::uint64_t flags) {
        return strands_.await<FilePointer>(
            [&](auto then) { tree_.open(node, fs::read_rights, flags, then, true); });
    }

    // Where the host can't link, the file is copied again.
    Tried<> copy_name(const Entry& entry, const std::string& source, const Directory& into) {
        if (copy_.is_over()) {
            return fail(EINTR);
        }
        if (!entry.node->has_inode() || entry.attributes.links < 2) {
            TRY(copy_anew(entry, source, into));
            return {};
        }
        Original& original = originals_[{entry.attributes.identity, entry.attributes.generation}];
        strands_.wait_until([&] { return !original.is_pending; });
        if (Draft link(into.descriptor);
            original.inode && link.make_link(top_->descriptor, original.path, *original.inode)) {
            TRY(folder_.place(link, entry.name));
            return {};
        }
        original.is_pending = true;
        const Tried<Inode> inode = copy_anew(entry, source, into);
        original = {join(into.path, entry.name), inode ? std::optional(*inode) : std::nullopt};
        return inode ? Tried<>() : std::unexpected(inode.error());
    }

    Tried<Inode> copy_anew(const Entry& entry, const std::string& source, const Directory& into) {
        const NodePointer& node = entry.node;
        Opened opened{tree_};
        std::string target;
        if (node->kind == protocol::kind_file) {
            opened.file = TRY(open(node, 0));
        } else if (node->kind == protocol::kind_symbolic_link) {
            target =
                TRY(strands_.await<std::string>([&](auto then) { tree_.read_link(node, then); }));
        }
        Draft draft(into.descriptor);
        TRY(draft.make(entry.attributes, target));
        const Offset missing = opened.file ? TRY(copy_bytes(opened.file, entry, draft)) : 0;
        copy_.check(source,
                    Folder::describe(draft.file(), metadata_of(entry, opened.file, source)));
        if (missing == 0) {
            return folder_.place(draft, entry.name);
        }
        const std::string name = name_of_part(entry.name);
        TRY(folder_.place(draft, name));
        return lose(std::to_string(missing) + " of its " + std::to_string(node->size) +
                    " bytes can't be read; the others are in " + name);
    }

    static std::string name_of_part(const std::string& name) {
        constexpr std::string_view suffix = ".partial";
        return name.substr(0, NAME_MAX - suffix.size()).append(suffix);
    }

    // What can't be read is named, and left out.
    Metadata metadata_of(const Entry& entry, const FilePointer& file, const std::string& source) {
        Metadata metadata{entry.attributes};
        if (!copy_.order.copies_extended || !entry.node->has_inode()) {
            return metadata;
        }
        const auto list = copy_.ask(entry.node, file, fs::call::ListExtended{});
        if (!list) {
            copy_.check(source, list.error() == ENOTSUP
                                    ? Tried<>()
                                    : cannot("list its attributes", list.error()));
            return metadata;
        }
        for (const std::string& name : split({list->names.data(), list->names.size()}, '\0')) {
            if (name.empty()) {
                continue;
            }
            if (auto got = copy_.ask(entry.node, file, fs::call::GetExtended{.name = name})) {
                metadata.extended.push_back({name, std::move(got->value)});
            } else {
                copy_.check(source, cannot("read its attribute " + name, got.error()));
            }
        }
        return metadata;
    }

    // Gives how many can't be read, if parts are kept.
    Tried<Offset> copy_bytes(const FilePointer& file, const Entry& entry, const Draft& draft) {
        const Offset size = file->node->size;
        Offset missing = 0;
        for (Offset offset = 0; offset < size;) {
            const fs::Extent data = entry.attributes.allocated < size && entry.node->has_inode()
                                        ? next_data(file, offset, size)
                                        : fs::Extent{offset, size - offset};
            if (data.length == 0) {
                TRY(draft.resize(size));
            }
            missing += TRY(copy_range(file, data, draft));
            offset = data.offset + data.length;
        }
        if (missing != 0 && missing == size) {
            return fail(EIO);
        }
        return missing;
    }

    // If the guest can't say, reading will show what is there.
    fs::Extent next_data(const FilePointer& file, Offset offset, Offset size) {
        const auto seek = [&](Offset from, std::uint64_t wanted) {
            return copy_.ask(file->node, file, fs::call::Seek{from, wanted});
        };
        const auto data = seek(offset, protocol::seek_data);
        if (!data && data.error() == ENXIO) {
            return {size, 0};
        }
        const Offset start = data && data->found < size ? std::max(data->found, offset) : offset;
        const auto hole = seek(start, protocol::seek_hole);
        return {start, (hole && hole->found > start ? std::min(hole->found, size) : size) - start};
    }

    // A read fails as a whole, so shorter ones find out how far the bytes go.
    Tried<Offset> copy_range(const FilePointer& file, fs::Extent range, const Draft& draft) {
        const Offset end = range.offset + range.length;
        Offset missing = 0;
        bool can_send = true;
        for (Offset offset = range.offset, most = chunk; offset < end;) {
            if (copy_.is_over()) {
                return fail(EINTR);
            }
            // After a failure, reading and writing apart will show whose it is.
            if (can_send && end - offset > chunk) {
                const auto sent = strands_.await<Offset>([&](auto then) {
                    const fs::Extent part{offset, std::min(longest_send, end - offset)};
                    tree_.send(file, part, draft.file(), then);
                });
                can_send = sent.has_value();
                if (sent.value_or(0) != 0) {
                    offset += *sent;
                    copy_.count_bytes(*sent);
                    continue;
                }
            }
            const Offset length = std::min(most, end - offset);
            Tried<> written;
            const Result<> got = read(file, {offset, length}, [&](fs::ConstBytes bytes) {
                written = draft.write(offset, bytes);
            });
            TRY(written);
            if (got) {
                offset += length;
                most = std::min(2 * most, chunk);
                copy_.count_bytes(length);
            } else if (!copy_.order.keeps_parts) {
                return fail(got.error());
            } else if (most = length / 2; most == 0) {
                const Offset next = next_readable(file, offset, end);
                missing += next - offset;
                offset = next;
                most = chunk;
            }
        }
        return missing;
    }

    // Gives the first sector behind the byte `bad` that can be read, or `end`.
    Offset next_readable(const FilePointer& file, Offset bad, Offset end) {
        const auto is_readable = [&](Offset offset) {
            return read(file, {offset, 1}, [](fs::ConstBytes /*bytes*/) {}).has_value();
        };
        const Offset stride = (file->node->size / most_probes / sector + 1) * sector;
        bad -= bad % sector;
        Offset good = bad + stride;
        while (good < end && !copy_.is_over() && !is_readable(good)) {
            bad = std::exchange(good, good + stride);
        }
        while (good - bad > sector) {
            const Offset middle = bad + (good - bad) / sector / 2 * sector;
            (middle >= end || is_readable(middle) ? good : bad) = middle;
        }
        return std::min(good, end);
    }

    // All of the range lies before the file's end.
    Result<> read(const FilePointer& file, fs::Extent range,
                  const std::function<void(fs::ConstBytes)>& take) {
        return strands_.await([&](auto then) {
            tree_.read(file, range, [&, then](const Result<fs::ConstBytes>& bytes) {
                if (!bytes || bytes->size() != range.length) {
                    return then(fail(bytes ? EIO : bytes.error()));
                }
                take(*bytes);
                then({});
            });
        });
    }

    Copy& copy_;
    Tree& tree_;
    Strands& strands_;
    Folder folder_{copy_.images};
    DirectoryPointer top_;
    unsigned lingering_ = 0;
    unsigned depths_ = 0;  // the places that were too deep, beneath this entry of the top
    std::size_t held_ = 0; // of the room for names
    std::map<std::uint64_t, unsigned> visits_; // of directories, by identity
    std::map<std::pair<std::uint64_t, std::uint64_t>, Original> originals_;
};

} // namespace

void get(Copy& copy) {
    Get get(copy);
    get.run();
    copy.strands.wait_for_others();
}

} // namespace proxy::copy
