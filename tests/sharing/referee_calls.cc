// What each call must give, and what it changes.
#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "tests/sharing/referee.h"

namespace sharing {
namespace {

NodePointer new_node(mode_t mode, const std::string& bytes = {}) {
    return std::make_shared<Node>(Node{.mode = mode, .bytes = bytes});
}

void resize(Node& node, std::size_t size) {
    node.bytes.resize(size);
    node.given_time = node.lagging_time = 0;
}

int number_of(const Address& address) {
    return address.directory ? address.directory->number : AT_FDCWD;
}

} // namespace

Place Referee::resolve(const Task& task, const Address& address, bool follows) const {
    return tree_.resolve(task.app, address.directory ? address.directory->node : tree_.root(),
                         address.path == "/" ? "" : address.path, follows);
}

Referee::Errors Referee::errors_of_finding(const Place& place) const {
    Errors errors;
    errors.add(place.error != 0 ? place.error : ENOENT, !place.node);
    return errors;
}

Referee::Errors Referee::errors_of_changing(const Task& task, const Place& place) const {
    Errors errors = errors_of_finding(place);
    errors.add(EACCES, place.error == 0 && !tree_.rights(task.app, place.path).write);
    return errors;
}

Referee::Errors Referee::errors_of_adding(const Task& task, const Place& place) const {
    Errors errors;
    errors.add(place.error);
    errors.add(EEXIST, place.node != nullptr);
    errors.add(EACCES, place.error == 0 && !tree_.rights(task.app, place.path).write);
    return errors;
}

// Elsewhere every app acts as root.
bool Referee::is_read_only(const Node& node) const {
    return tree_.is_fat() && (node.mode & S_IWUSR) == 0 && node.is(S_IFREG);
}

// Looking, by name.

void Referee::stat(const Task& task, const Address& address, bool follows) {
    const Place place = resolve(task, address, follows);
    perform(task, Call::stat, address, {.flags = follows ? 0 : AT_SYMLINK_NOFOLLOW});
    if (succeeded(errors_of_finding(place))) {
        compare_status(*place.node);
    }
}

void Referee::read_link(const Task& task, const Address& address) {
    const Place place = resolve(task, address, false);
    Errors errors = errors_of_finding(place);
    if (place.node) {
        const Rights rights = tree_.rights(task.app, place.path);
        errors.add(EINVAL, !place.node->is(S_IFLNK));
        errors.add(EACCES, !rights.read && !rights.write);
    }
    perform(task, Call::readlink, address);
    need(!succeeded(errors) || found_ == place.node->bytes, "the target is wrong");
}

std::int64_t Referee::free_bytes(const Task& task) {
    perform(task, Call::statvfs, {"/open"});
    need(succeeded({}), "");
    return told_.result;
}

FilePointer Referee::open(const Task& task, const Address& address, int flags) {
    perform(task, Call::open, address, {.flags = flags});
    return judge_open(task, resolve(task, address, (flags & O_EXCL) == 0), flags);
}

FilePointer Referee::open_directory(const Task& task, const std::string& path) {
    perform(task, Call::opendir, {path});
    return judge_open(task, resolve(task, {path}, true), O_RDONLY | O_DIRECTORY);
}

FilePointer Referee::judge_open(const Task& task, Place place, int flags) {
    auto file = std::make_shared<OpenFile>(OpenFile{&task, int(told_.result), flags, place.node});
    const bool creates = (flags & O_CREAT) != 0;
    const bool changes = file->writes() || (flags & O_TRUNC) != 0;
    Errors errors;
    errors.add(place.error);
    if (place.error == 0) {
        const Rights rights = tree_.rights(task.app, place.path);
        errors.add(ENOENT, !place.node && !creates);
        errors.add(EACCES, file->reads() && !rights.read);
        errors.add(EACCES, (changes || (!place.node && creates)) && !rights.write);
    }
    if (place.node) {
        errors.add(EEXIST, (flags & O_EXCL) != 0);
        errors.add(EISDIR, place.node->is(S_IFDIR) && (changes || creates));
        errors.add(ENOTDIR, !place.node->is(S_IFDIR) && (flags & O_DIRECTORY) != 0);
        errors.add(EACCES, changes && is_read_only(*place.node));
    }
    const bool opened = succeeded(errors);
    compare_log(task, place, flags);
    if (!opened) {
        return nullptr;
    }
    if (!place.node) {
        tree_.add(place, file->node = new_node(S_IFREG | 0644));
    } else if ((flags & O_TRUNC) != 0) {
        resize(*place.node, 0);
    }
    return files_.emplace_back(std::move(file));
}

// Changing, by name.

void Referee::truncate(const Task& task, const std::string& path, std::size_t size) {
    const Place place = resolve(task, {path}, true);
    Errors errors = errors_of_changing(task, place);
    errors.add(EISDIR, place.node && place.node->is(S_IFDIR));
    errors.add(EACCES, place.node && is_read_only(*place.node));
    perform(task, Call::truncate, {path}, {.amount = std::int64_t(size)});
    if (succeeded(errors)) {
        resize(*place.node, size);
    }
}

void Referee::set_time(const Task& task, const Address& address, std::int64_t time) {
    const Place place = resolve(task, address, true);
    perform(task, Call::utimes, address, {.amount = time});
    if (succeeded(errors_of_changing(task, place))) {
        place.node->given_time = time;
        place.node->lagging_time = 0;
    }
}

void Referee::set_writable(const Task& task, const Address& address, bool writable) {
    const Place place = resolve(task, address, true);
    const mode_t old = place.node ? place.node->mode : 0;
    const bool sets = writable || (tree_.is_fat() && S_ISDIR(old));
    const mode_t mode = sets ? old | S_IWUSR : old & ~S_IWUSR;
    perform(task, Call::chmod, address, {.flags = mode & ~S_IFMT});
    const bool needs_no_right = tree_.is_fat() && place.node && mode == old;
    if (succeeded(needs_no_right ? Errors() : errors_of_changing(task, place))) {
        place.node->mode = mode;
    }
}

void Referee::make_directory(const Task& task, const Address& address) {
    const Place place = resolve(task, address, false);
    perform(task, Call::mkdir, address);
    if (succeeded(errors_of_adding(task, place))) {
        tree_.add(place, new_node(S_IFDIR | 0755));
    }
}

void Referee::make_link(const Task& task, const Address& address, const std::string& target) {
    const Place place = resolve(task, address, false);
    perform(task, Call::symlink, address, {}, target);
    if (succeeded(errors_of_adding(task, place))) {
        tree_.add(place, new_node(S_IFLNK | 0777, target));
    }
}

// What a removed directory's descriptor shows is not modelled.
void Referee::close_all(const Node& directory) {
    for (const FilePointer& file : std::vector(files_)) {
        if (file->node.get() == &directory && directory.is(S_IFDIR)) {
            close(file);
        }
    }
}

void Referee::remove(const Task& task, const Address& address, bool as_directory) {
    const Place place = resolve(task, address, false);
    Errors errors = errors_of_changing(task, place);
    if (place.node) {
        errors.add(as_directory ? ENOTDIR : EISDIR, place.node->is(S_IFDIR) != as_directory);
        errors.add(ENOTEMPTY, as_directory && !place.node->entries.empty());
    }
    perform(task, as_directory ? Call::rmdir : Call::unlink, address);
    if (succeeded(errors)) {
        tree_.remove(place);
        close_all(*place.node);
    }
}

void Referee::rename(const Task& task, const Address& address, const Address& new_address) {
    const Place from = resolve(task, address, false);
    const Place to = resolve(task, new_address, false);
    Errors errors = errors_of_changing(task, from);
    errors.add(to.error);
    if (from.node && to.error == 0) {
        errors.add(EACCES, !tree_.may_move(task.app, *from.node, from.path, to.path));
        errors.add(EINVAL, from.node->contains(to.directory));
    }
    const bool replaces = from.node && to.node && from.node != to.node;
    if (replaces) {
        errors.add(ENOTDIR, from.node->is(S_IFDIR) && !to.node->is(S_IFDIR));
        errors.add(EISDIR, !from.node->is(S_IFDIR) && to.node->is(S_IFDIR));
        errors.add(ENOTEMPTY, !to.node->entries.empty());
    }
    perform(task, Call::rename, address, {.amount = number_of(new_address)}, new_address.path);
    if (succeeded(errors)) {
        tree_.move(from, to);
        if (replaces) {
            close_all(*to.node);
        }
    }
}

void Referee::link(const Task& task, const Address& address, const Address& new_address) {
    const Place from = resolve(task, address, false);
    const Place to = resolve(task, new_address, false);
    Errors errors = errors_of_adding(task, to);
    errors.add(from.error != 0 ? from.error : ENOENT, !from.node);
    if (from.node && to.error == 0) {
        errors.add(EACCES, !tree_.may_move(task.app, *from.node, from.path, to.path));
        errors.add(EPERM, from.node->is(S_IFDIR));
    }
    perform(task, Call::link, address, {.amount = number_of(new_address)}, new_address.path);
    if (succeeded(errors)) {
        tree_.add(to, from.node);
    }
}

// By descriptor.

void Referee::stat(const OpenFile& file) {
    perform(file, Call::fstat, {});
    if (succeeded({})) {
        const std::int64_t lagging = file.node->lagging_time;
        told_.modified = lagging != 0 && told_.modified == lagging ? started_ : told_.modified;
        compare_status(*file.node);
    }
}

// A directory is judged by where it is now, unlike a file.
void Referee::list(const OpenFile& directory) {
    const Node& node = *directory.node;
    Errors errors;
    errors.add(EACCES, !tree_.rights(directory.task->app, node.path).read);
    perform(directory, Call::list, {});
    if (!succeeded(errors)) {
        return;
    }
    std::string wanted = listed(".", DT_DIR) + listed("..", DT_DIR);
    if (log_ >= 0 && node.path.empty()) {
        wanted += listed("side", DT_DIR);
    }
    bool has_all = found_.starts_with(wanted);
    for (const auto& [key, entry] : node.entries) {
        const std::string line = listed(entry.name, IFTODT(entry.node->mode));
        has_all = has_all && found_.contains("\n" + line);
        wanted += line;
    }
    if (!has_all || found_.size() != wanted.size()) {
        need(false, "the listing is\n" + std::string(found_) + "and not\n" + wanted);
    }
}

void Referee::read(OpenFile& file, std::int64_t offset, std::size_t length) {
    Errors errors;
    errors.add(EBADF, !file.reads());
    perform(file, Call::read, {.offset = offset, .amount = std::int64_t(length)});
    if (succeeded(errors)) {
        const std::string_view bytes = file.node->bytes;
        const std::size_t start = std::min(offset < 0 ? file.position : offset, bytes.size());
        const std::string_view wanted = bytes.substr(start, length);
        if (found_ != wanted) {
            const auto good = std::ranges::mismatch(found_, wanted).in1 - found_.begin();
            need(false, "only " + std::to_string(good) + " bytes are right, of " +
                            std::to_string(wanted.size()) + " from " + std::to_string(start));
        }
        file.position += offset < 0 ? wanted.size() : 0;
    }
}

bool Referee::write(OpenFile& file, std::int64_t offset, std::string_view data, bool may_fill) {
    perform(file, Call::write, {.offset = offset, .amount = std::int64_t(data.size())}, data);
    Errors errors;
    errors.add(EBADF, !file.writes());
    errors.add(ENOSPC, may_fill && told_.result < 0);
    if (!succeeded(errors)) {
        return false;
    }
    const auto count = std::size_t(told_.result);
    need(count == data.size() || (may_fill && count != 0 && count < data.size()),
         "the count is wrong");
    Node& node = *file.node;
    const std::size_t start = (file.flags & O_APPEND) != 0 ? node.bytes.size()
                              : offset < 0                 ? file.position
                                                           : offset;
    const bool overwrites = start + count <= node.bytes.size();
    const std::int64_t earlier = std::max(node.given_time, node.lagging_time);
    resize(node, std::max(node.bytes.size(), start + count));
    node.lagging_time = overwrites ? earlier : 0;
    data.copy(&node.bytes[start], count);
    file.position = offset < 0 ? start + count : file.position;
    return count == data.size();
}

void Referee::seek(OpenFile& file, int whence) {
    if (whence != SEEK_CUR) {
        file.position = whence == SEEK_END ? file.node->bytes.size() : 0;
    }
    perform(file, Call::seek, {.flags = whence});
    need(told_.result == std::int64_t(file.position), "the position is wrong");
}

void Referee::truncate(const OpenFile& file, std::size_t size) {
    Errors errors;
    errors.add(EINVAL, !file.writes());
    errors.add(EACCES, is_read_only(*file.node));
    perform(file, Call::ftruncate, {.amount = std::int64_t(size)});
    if (succeeded(errors)) {
        resize(*file.node, size);
    }
}

void Referee::close(FilePointer file) {
    if (file && file->number >= 0) {
        perform(*file, Call::close, {});
        need(succeeded({}), "");
        file->number = -1;
        std::erase(files_, file);
    }
}

} // namespace sharing
