#include "host/proxy/copy/sources.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>

namespace proxy::copy {
namespace {

using fs::Offset;
using Test = std::function<bool(const Source&)>;

// Smaller holes would cut programs into many extents.
constexpr Offset zero_block = 64 << 10;
// Scanning further for the end of a run of data would only keep the guest waiting.
constexpr Offset longest_scan = 64 << 20;

constexpr std::string_view changed = "it changed while it was read";

Result<std::vector<std::string>> names_in(const std::string& path) {
    const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
    std::vector<std::string> names;
    while (directory != nullptr) {
        errno = 0;
        const dirent* const entry = readdir(directory.get());
        if (entry == nullptr) {
            break;
        }
        if (const std::string_view name = entry->d_name; name != "." && name != "..") {
            names.emplace_back(name);
        }
    }
    if (errno != 0) {
        return fail(errno);
    }
    return names;
}

// Links are not followed, so it ends at the latest where a path gets too long.
Source look_at(std::string name, std::string path, const Test& goes_on) {
    Source source = examine(std::move(name), std::move(path));
    if (goes_on(source) && S_ISDIR(source.status.st_mode)) {
        const auto names = names_in(source.path);
        source.error = names ? 0 : names.error();
        for (const std::string& each : names.value_or(std::vector<std::string>())) {
            source.children.push_back(look_at(each, join(source.path, each), goes_on));
        }
    }
    return source;
}

// A name with a tilde comes first, before a volume can make it up as another's alias.
void arrange(std::vector<Source>& sources) {
    std::multimap<std::pair<bool, std::string>, Source*> sorted;
    for (Source& source : sources) {
        sorted.emplace(std::pair(!source.name.contains('~'), source.name), &source);
    }
    std::vector<Source> arranged;
    for (const auto& [key, source] : sorted) {
        Source* const twin =
            !arranged.empty() && arranged.back().name == source->name ? &arranged.back() : nullptr;
        if (twin != nullptr && source->error == 0 && S_ISDIR(twin->status.st_mode) &&
            S_ISDIR(source->status.st_mode)) {
            std::ranges::move(source->children, std::back_inserter(twin->children));
        } else if (twin == nullptr || source->error != 0 ||
                   inode_of(twin->status) != inode_of(source->status)) {
            arranged.push_back(std::move(*source));
        }
    }
    sources = std::move(arranged);
    for (Source& source : sources) {
        arrange(source.children);
    }
}

} // namespace

Offset Source::stored_bytes() const {
    return S_ISREG(status.st_mode) ? std::min(status.st_size, status.st_blocks * S_BLKSIZE) : 0;
}

Tried<std::vector<Extended>> Source::extended() const {
    static std::array<char, std::max(XATTR_LIST_MAX, XATTR_SIZE_MAX)> buffer;
    std::vector<Extended> found;
    const ssize_t length = llistxattr(path.c_str(), buffer.data(), buffer.size());
    if (length < 0 && errno != ENOTSUP) {
        return cannot("list its attributes");
    }
    if (length <= 0) {
        return found;
    }
    const auto names = split({buffer.data(), std::size_t(length - 1)}, '\0');
    for (const std::string& name : std::set(names.begin(), names.end())) {
        const ssize_t size = lgetxattr(path.c_str(), name.c_str(), buffer.data(), buffer.size());
        if (size < 0) {
            return cannot("read its attributes");
        }
        const auto value = std::as_bytes(std::span(buffer).first(size));
        found.push_back({name, {value.begin(), value.end()}});
    }
    return found;
}

Source examine(std::string name, std::string path) {
    Source source{std::move(name), std::move(path)};
    if (lstat(source.path.c_str(), &source.status) != 0) {
        source.error = errno;
    }
    return source;
}

std::vector<Source> find_sources(const std::vector<std::string>& paths, const Test& goes_on) {
    std::vector<Source> sources;
    for (const std::string& path : paths) {
        Source source = look_at(name_for_copy(path), path, goes_on);
        if (source.name.empty() && source.error == 0) {
            std::ranges::move(source.children, std::back_inserter(sources));
        } else {
            sources.push_back(std::move(source));
        }
    }
    arrange(sources);
    return sources;
}

// It may have been replaced since it was found, by a link or by a FIFO that would block.
Tried<SourceFile> SourceFile::open(const Source& source) {
    Descriptor file(::open(source.path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    struct stat status{};
    if (!file.is_open() || fstat(file.get(), &status) != 0) {
        return fail(errno);
    }
    if (inode_of(status) != inode_of(source.status) || !S_ISREG(status.st_mode)) {
        return lose("it was replaced during the copy");
    }
    return SourceFile(std::move(file), status);
}

// Without an answer, all is data.
Offset SourceFile::seek(Offset offset, int wanted) const {
    const off_t found = lseek(file_.get(), off_t(offset), wanted);
    if (found < 0) {
        return wanted == SEEK_HOLE || errno == ENXIO ? size_ : offset;
    }
    return std::min(Offset(found), size_);
}

Tried<bool> SourceFile::has_zeros_at(Offset offset) const {
    static constexpr std::array<std::byte, 4096> zeros{};
    std::array<std::byte, zeros.size()> buffer;
    for (const Offset end = std::min(size_, offset + zero_block); offset < end;
         offset += buffer.size()) {
        const fs::Bytes bytes = fs::Bytes(buffer).first(std::min(buffer.size(), end - offset));
        TRY(read(offset, bytes));
        if (std::memcmp(bytes.data(), zeros.data(), bytes.size()) != 0) {
            return false;
        }
    }
    return true;
}

Tried<fs::Extent> SourceFile::next_data(Offset offset, Holes holes) const {
    Offset end = size_;
    if (holes == Holes::as_on_host) {
        offset = seek(offset, SEEK_DATA);
        end = seek(offset, SEEK_HOLE);
    } else if (holes == Holes::zeros && size_ >= zero_block) {
        while (offset < size_ && TRY(has_zeros_at(offset))) {
            const Offset next = seek(offset, SEEK_DATA);
            offset = std::min(size_, std::max(offset + zero_block, next - next % zero_block));
        }
        end = std::min(size_, offset + zero_block);
        while (end < std::min(size_, offset + longest_scan) && !TRY(has_zeros_at(end))) {
            end = std::min(size_, end + zero_block);
        }
    }
    return fs::Extent{offset, end - offset};
}

Tried<> SourceFile::read(Offset offset, fs::Bytes buffer) const {
    while (!buffer.empty()) {
        const ssize_t count = pread(file_.get(), buffer.data(), buffer.size(), off_t(offset));
        if (count <= 0) {
            return count < 0 ? cannot("read it") : lose(std::string(changed));
        }
        buffer = buffer.subspan(count);
        offset += count;
    }
    return {};
}

// It has a last byte, none behind that, and its old time. The sizes in /proc say nothing.
Tried<> SourceFile::check_end() const {
    std::array<std::byte, 2> bytes{};
    const Offset last = std::min<Offset>(size_, 1);
    const ssize_t count = pread(file_.get(), bytes.data(), bytes.size(), off_t(size_ - last));
    struct stat now{};
    const bool is_same = count == ssize_t(last) && fstat(file_.get(), &now) == 0 &&
                         now.st_mtim.tv_sec == status_.st_mtim.tv_sec &&
                         now.st_mtim.tv_nsec == status_.st_mtim.tv_nsec;
    return is_same ? Tried<>() : lose(std::string(changed));
}

} // namespace proxy::copy
