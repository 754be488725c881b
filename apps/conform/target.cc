#include "apps/conform/target.h"

#include <algorithm>
#include <memory>

#include "apps/conform/case.h"
#include "libfs/common/path.h"

namespace conform {
namespace {

// The search is breadth first, and these keep it short on a large volume.
constexpr std::size_t max_directories = 64;
constexpr std::size_t max_files_each = 8;
constexpr std::size_t max_seen_each = 128;

// More than any directory of FAT holds, so a listing this long goes in circles.
constexpr std::size_t max_listed = 100'000;

bool is_refusal(Error error) {
    return error == Error::access_denied || error == Error::read_only || error == Error::busy ||
           error == Error::no_space;
}

// Whether the server allows what was tried.
template <typename T>
Result<bool> allowed(std::string_view step, const Result<T>& result) {
    if (result || is_refusal(result.error())) {
        return result.has_value();
    }
    unmet(step, "success, AccessDenied, ReadOnly, Busy or NoSpace", text(result.error()));
    return fs::fail(result.error());
}

Result<void> remove_tree(const Handle& root, const std::string& top) {
    std::vector<std::string> directories{top};
    for (std::size_t index = 0; index < directories.size(); ++index) {
        const Handle directory = TRY(root.open(directories[index], fs::read_rights)).handle;
        for (const auto& [name, entry] : TRY(list_all(directory))) {
            if (entry.attributes.kind == protocol::kind_directory) {
                directories.push_back(fs::join_paths(directories[index], name));
            } else {
                TRY(directory.remove(name, protocol::kind_file));
            }
        }
    }
    for (; !directories.empty(); directories.pop_back()) {
        TRY(root.remove(directories.back(), protocol::kind_directory));
    }
    return {};
}

} // namespace

Result<std::vector<Listed>> list_all(const Handle& directory) {
    const auto listing = std::make_unique<fs::Listing>();
    std::vector<Listed> all;
    while (all.size() < max_listed) {
        TRY(directory.list(all.empty() ? 0 : all.back().entry.next, *listing));
        if (listing->empty()) {
            return all;
        }
        for (std::size_t index = 0; index < listing->size(); ++index) {
            all.push_back({std::string(listing->name(index)), listing->entry(index)});
        }
    }
    unmet("list", "an end", "more than " + text(max_listed) + " entries");
    return fs::fail(Error::out_of_range);
}

Result<void> Target::explore() {
    root = Handle(MUST("delegate the connection", partner.share_root()));
    const auto attributes = root.attributes();
    is_tree = !TRY(allowed("attributes of the root", attributes)) ||
              attributes->kind == protocol::kind_directory;
    TRY(is_tree ? search() : try_file("", *attributes));
    during("");
    if (sample.writable && !workspace.is_open()) {
        original_ = TRY(contents(TRY(open_sample(fs::read_rights)), sample.start, sample.size()));
    }
    return {};
}

Result<void> Target::search() {
    std::vector<std::string> directories{""};
    for (std::size_t index = 0; index < std::min(directories.size(), max_directories); ++index) {
        const std::string path = directories[index];
        during("in /" + path);
        if (!workspace.is_open()) {
            TRY(try_workspace(path));
        }
        const auto directory = root.open(path, fs::read_rights, protocol::open_directory);
        if (path == workspace_path_ && workspace.is_open()) {
            continue;
        }
        if (!TRY(allowed("open the directory", directory))) {
            continue;
        }
        const auto listed = list_all(directory->handle);
        if (!TRY(allowed("list", listed))) {
            continue;
        }
        note_frozen(path, *listed);
        for (const auto& [name, entry] :
             std::span(*listed).first(std::min(listed->size(), max_seen_each))) {
            seen.push_back({fs::join_paths(path, name), entry});
        }
        std::size_t files = 0;
        for (const auto& [name, entry] : *listed) {
            if (entry.attributes.kind == protocol::kind_directory) {
                directories.push_back(fs::join_paths(path, name));
            } else if (entry.attributes.kind == protocol::kind_file &&
                       entry.attributes.size >= Sample::least && ++files <= max_files_each) {
                TRY(try_file(fs::join_paths(path, name), entry.attributes));
            }
        }
    }
    return {};
}

// The volume says that it is read-only, or has just called a new directory that.
void Target::note_frozen(const std::string& path, const std::vector<Listed>& entries) {
    const bool has_file = std::ranges::any_of(entries, [](const Listed& each) {
        return each.entry.attributes.kind == protocol::kind_file;
    });
    if (frozen_directory || !has_file) {
        return;
    }
    const auto directory = root.open(path, fs::read_rights);
    const auto volume = directory ? directory->handle.volume() : fs::fail(directory.error());
    if ((volume && (volume->flags & protocol::volume_read_only) != 0) ||
        (!workspace.is_open() && last_refusal_ == Error::read_only)) {
        frozen_directory = path;
    }
}

Result<void> Target::try_workspace(const std::string& directory) {
    constexpr unsigned attempts = 100;
    std::string path;
    Result<void> made = fs::fail(Error::already_exists);
    for (unsigned number = 0; number < attempts && made == fs::fail(Error::already_exists);
         ++number) {
        path = fs::join_paths(directory, "conform" + text(number));
        made = root.make_directory(path);
    }
    if (TRY(allowed("make_directory", made))) {
        made = furnish(path);
        if (TRY(allowed("create and write a file in a new directory", made))) {
            return {};
        }
        static_cast<void>(remove_tree(root, path)); // what refused the file may refuse this too
    }
    last_refusal_ = made.error();
    if (why_no_workspace_.empty()) {
        why_no_workspace_ = text(made.error());
    }
    return {};
}

Result<void> Target::furnish(const std::string& path) {
    Handle directory = TRY(root.open(path, fs::read_rights, protocol::open_directory)).handle;
    Handle file = TRY(directory.open("sample", fs::all_rights, protocol::open_create)).handle;
    TRY(file.write_all(0, pattern(Sample::most)));
    TRY(file.close());
    sample = {fs::join_paths(path, "sample"), 0, Sample::most, true};
    workspace = std::move(directory);
    workspace_path_ = path;
    return {};
}

Result<void> Target::try_file(const std::string& path, const fs::Attributes& attributes) {
    during("at /" + path);
    const auto reader = root.open(path, fs::read_rights);
    if (attributes.size < Sample::least || !TRY(allowed("open to read", reader))) {
        return {};
    }
    const Offset last = attributes.size - 1;
    std::array<std::byte, 1> byte{};
    if (!TRY(allowed("read", read_at(reader->handle.base(), last, byte, Mode::string)))) {
        return {};
    }
    const auto writer = root.open(path, fs::all_rights);
    Result<std::size_t> written = writer ? 0 : Result<std::size_t>(fs::fail(writer.error()));
    if (writer && !workspace.is_open()) {
        written = write_at(writer->handle.base(), last, byte, Mode::string);
    }
    const bool writable = TRY(allowed("open to write, and write", written));
    // A file that is only marked read-only can still be removed.
    const bool marked = is_tree && (attributes.flags & protocol::attribute_read_only) != 0 &&
                        frozen_directory != fs::parent_path(path);
    const auto volume = reader->handle.volume();
    if ((volume && (volume->flags & protocol::volume_read_only) != 0) ||
        (!writable && !marked &&
         (written.error() == Error::access_denied || written.error() == Error::read_only))) {
        protected_file = path;
    }
    const Sample found{path, attributes.size - std::min(attributes.size, Sample::most),
                       attributes.size, writable};
    if (!workspace.is_open() &&
        std::pair(found.writable, found.size()) > std::pair(sample.writable, sample.size())) {
        sample = found;
    }
    return {};
}

Result<void> Target::restore() {
    if (!original_.empty()) {
        MUST("write the old bytes back",
             TRY(open_sample(fs::all_rights)).write_all(sample.start, original_));
    }
    if (workspace.is_open()) {
        MUST("flush a directory", workspace.flush());
        MUST("close a directory", workspace.close());
        MUST("remove the suite's files", remove_tree(root, workspace_path_));
    }
    return must("flush the root", root.flush());
}

std::string Target::lack(Need need) const {
    const bool has_sample = sample.size() != 0;
    if ((need == Need::tree || need == Need::workspace || need == Need::frozen) && !is_tree) {
        return "the server exports one file, not a tree";
    }
    if (need == Need::single_file && is_tree) {
        return "the server exports a tree, not one file";
    }
    if (need == Need::workspace && !workspace.is_open()) {
        return "found no directory to create files in (" + why_no_workspace_ + ")";
    }
    if (need == Need::readable && !has_sample) {
        return "found no readable file of " + text(Sample::least) + " bytes or more";
    }
    if ((need == Need::writable || need == Need::single_file) && !sample.writable) {
        return "found no file to write";
    }
    if (need == Need::protected_file && !protected_file) {
        return "found no file that can only be read";
    }
    if (need == Need::frozen && !frozen_directory) {
        return "found no read-only directory with a file in it";
    }
    return "";
}

Result<Handle> Target::open_sample(fs::Rights rights) const {
    return MUST("open the sample file", root.open(sample.path, rights)).handle;
}

Result<Handle> Target::new_directory(std::string_view path) const {
    MUST("make_directory", workspace.make_directory(path));
    return MUST("open a directory", workspace.open(path, fs::read_rights)).handle;
}

Result<Handle> Target::create(std::string_view path, std::size_t size) const {
    constexpr auto flags = protocol::open_create | protocol::open_truncate;
    Handle file = MUST("create a file", workspace.open(path, fs::all_rights, flags)).handle;
    MUST("write a new file", file.write_all(0, pattern(size)));
    return file;
}

} // namespace conform
