#include "apps/shell/copier.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "apps/shell/interruption.h"
#include "apps/shell/text.h"

namespace shell {
namespace {

constexpr off_t to_the_end = INT64_MAX;

bool is_beyond_volume(const OrErrno<void>& result) {
    return !result && (result.error() == EPERM || result.error() == ENOTSUP);
}

// Makes `get(buffer, size)`, one of the calls that give extended attributes.
template <typename Get>
OrErrno<std::string> fetch(Get get) {
    const std::span<char> buffer = copy_buffer();
    const ssize_t size = get(buffer.data(), buffer.size());
    TRY(checked(size));
    return std::string(buffer.data(), size);
}

} // namespace

bool may_replace(Invocation& call, const std::string& from, const FileStatus& source,
                 const std::string& to, const FileStatus& target) {
    // A link that took the place of its own file would be all that is left of it.
    const auto behind = is_link(source) ? status_of(from) : source;
    if (same_file(source, target) || (behind && same_file(*behind, target))) {
        return call.fail(quoted(from) + " and " + quoted(to) + " are the same file");
    }
    if (is_directory(source) && !is_directory(target)) {
        return call.fail("cannot overwrite non-directory " + quoted(to) + " with directory " +
                         quoted(from));
    }
    if (!is_directory(source) && is_directory(target)) {
        return call.fail("cannot overwrite directory " + quoted(to) + " with non-directory");
    }
    return true;
}

bool Copier::copy(const std::string& from, const std::string& to, const std::string& shown) {
    top_path_ = to;
    top_shown_ = shown;
    top_.reset();
    new_firsts_.clear();
    return copy_entry(Entry(from), to, false);
}

std::string Copier::shown(const std::string& to) const {
    return to.starts_with(top_path_) ? top_shown_ + to.substr(top_path_.size()) : to;
}

void Copier::note_renamed() {
    for (const Identity& source : new_firsts_) {
        if (const auto first = firsts_.find(source); first != firsts_.end()) {
            first->second.path = shown(first->second.path);
        }
    }
}

void Copier::note_removed() {
    for (const Identity& source : new_firsts_) {
        firsts_.erase(source);
    }
}

// `is_new`: nothing was at `to` before the command.
bool Copier::copy_entry(const Entry& from, const std::string& to, bool is_new) {
    const auto source = from.status(follows(from));
    if (!call_.check(source, "cannot stat", from.path())) {
        return false;
    }
    // Through two mounts of one volume, the paths don't show that the copy is in its source.
    if (top_ && same_file(*source, *top_)) {
        return call_.fail("cannot copy a directory into itself, " + quoted(from.path()));
    }
    const bool as_bytes = S_ISREG(source->st_mode) ||
                          (!rules_.recursive && !is_directory(*source) && !is_link(*source));
    const auto target = Entry(to).status(as_bytes && from.is_operand());
    if (interruption::is_due()) { // then `target` may not be the truth
        return false;
    }
    // Two names of the source are one on the target's volume, or two operands meet there.
    if (target && (is_new || linked_copies_.contains(identity_of(*target)))) {
        return call_.fail("will not overwrite just-created " + quoted(shown(to)) + " with " +
                          quoted(from.path()));
    }
    if (call_.has('n') && !is_directory(*source) && (target || own_status_of(to))) {
        return true;
    }
    if (target ? !may_replace(call_, from.path(), *source, shown(to), *target)
               : (target.error() == ELOOP || (target.error() == ENOTDIR && !to.ends_with('/'))) &&
                     !call_.check(target, "cannot stat", shown(to))) {
        return false;
    }
    if (call_.has('v') && !(target && is_directory(*target))) {
        call_.print(quoted(from.path()) + " -> " + quoted(shown(to)) + "\n");
    }
    const bool may_be_linked = rules_.keeps_hard_links && !is_directory(*source);
    if (may_be_linked && link_to_first(*source, to)) {
        return true;
    }
    const bool copied = is_directory(*source)
                            ? copy_directory(from, *source, to, target.has_value())
                        : as_bytes ? copy_file(from, *source, to, target)
                                   : copy_node(from, *source, to);
    const interruption::Deferral deferral; // what is whole gets its attributes too
    if (as_bytes && target && !S_ISREG(target->st_mode)) {
        return copied; // a device keeps its own attributes
    }
    if (copied && may_be_linked && source->st_nlink > 1 &&
        firsts_.try_emplace(identity_of(*source), to, source->st_nlink - 1U).second) {
        new_firsts_.insert(identity_of(*source));
        if (const auto made = own_status_of(to)) {
            linked_copies_.insert(identity_of(*made));
        }
    }
    return copied && (!rules_.keeps_attributes || keep_attributes(*source, to)) &&
           (!rules_.keeps_extended || keep_extended(from, to, is_link(*source)));
}

bool Copier::copy_directory(const Entry& from, const FileStatus& source, const std::string& to,
                            bool exists) {
    if (std::ranges::count(ancestors_, identity_of(source)) != 0) {
        return call_.fail("cannot copy cyclic symbolic link " + quoted(from.path()));
    }
    if (!exists &&
        !call_.check(checked(mkdir(to.c_str(), source.st_mode & (ACCESSPERMS | S_ISVTX))),
                     "cannot create directory", shown(to))) {
        return false;
    }
    if (const auto made = top_ ? OrErrno<FileStatus>(*top_) : status_of(to)) {
        top_ = *made;
    }
    auto directory = Directory::read(from, follows(from));
    if (!call_.check(directory, "cannot access", from.path())) {
        return false;
    }
    bool complete = directory->late_error == 0 ||
                    call_.fail("cannot access " + quoted(from.path()), directory->late_error);
    ancestors_.push_back(identity_of(source));
    std::set<Identity> written; // those of them that have one name only
    const auto sole_identity = [](const std::string& path) -> std::optional<Identity> {
        const auto status = own_status_of(path);
        return status && has_one_name(*status) ? std::optional(identity_of(*status)) : std::nullopt;
    };
    for (const Name& name : directory->names) {
        const std::string path = join(to, name.text);
        const auto old = exists ? sole_identity(path) : std::nullopt;
        complete &=
            copy_entry({*directory, name}, path, !exists || (old && written.contains(*old)));
        if (const auto now = exists ? sole_identity(path) : std::nullopt) {
            written.insert(*now);
        }
    }
    ancestors_.pop_back();
    return complete;
}

bool Copier::copy_file(const Entry& from, const FileStatus& source, const std::string& to,
                       const OrErrno<FileStatus>& target) {
    if (target && is_link(*target)) {
        return call_.fail("not writing through symlink " + quoted(shown(to)));
    }
    const auto input = from.open(O_RDONLY, follows(from));
    if (!input) {
        return call_.fail("cannot open " + quoted(from.path()) + " for reading", input.error());
    }
    // Once the old bytes have gone, only all of the new ones are worth having.
    const bool replaces = target && S_ISREG(target->st_mode);
    std::optional<interruption::Deferral> deferral;
    if (interruption::is_due()) {
        return false;
    }
    if (replaces && S_ISREG(source.st_mode)) {
        deferral.emplace();
    }
    const mode_t mode = source.st_mode & ACCESSPERMS;
    const int flags = O_WRONLY | O_CREAT | O_TRUNC;
    auto output =
        Descriptor::open(to, flags | (target && from.is_operand() ? 0 : O_NOFOLLOW), mode);
    if (!output && !target && output.error() == ELOOP) {
        return call_.fail("not writing through dangling symlink " + quoted(shown(to)));
    }
    if (!output && target && call_.has('f') && unlink(to.c_str()) == 0) {
        output = Descriptor::open(to, flags | O_EXCL, mode);
    }
    if (!output && output.error() == EISDIR && to.ends_with('/')) {
        output = std::unexpected(ENOTDIR);
    }
    if (!call_.check(output, "cannot create regular file", shown(to))) {
        return false;
    }
    // A raw disk keeps its bytes when it is opened, so its holes have to be written.
    const auto is_emptied = [&] {
        const auto now = status_of(output->number());
        return S_ISREG(target->st_mode) && now && now->st_size == 0;
    };
    const bool has_holes = source.st_blocks * 512 < source.st_size && (!target || is_emptied());
    if (has_holes ? copy_around_holes(from, input->number(), to, output->number())
                  : copy_bytes(from, input->number(), to, output->number(), to_the_end)) {
        return call_.check(output->close(), "failed to close", shown(to));
    }
    if (interruption::is_due() && (replaces || (!target && unlink(to.c_str()) != 0))) {
        call_.fail(quoted(shown(to)) + " is incomplete");
    }
    return false;
}

bool Copier::copy_bytes(const Entry& from, int input, const std::string& to, int output,
                        off_t length) {
    while (length > 0) {
        const auto bytes = read_some(
            input, copy_buffer().first(std::min<std::size_t>(length, copy_buffer().size())));
        if (!call_.check(bytes, "error reading", from.path()) ||
            !call_.check(write_all(output, *bytes), "error writing", shown(to))) {
            return false;
        }
        length = bytes->empty() ? 0 : length - static_cast<off_t>(bytes->size());
    }
    return true;
}

bool Copier::copy_around_holes(const Entry& from, int input, const std::string& to, int output) {
    const auto can_seek = [&](off_t result) {
        return call_.check(checked(result), "cannot lseek", from.path());
    };
    for (off_t hole = 0;;) {
        const off_t data = lseek(input, hole, SEEK_DATA);
        if (data < 0 && errno == ENXIO) {
            const off_t end = lseek(input, 0, SEEK_END);
            return can_seek(end) &&
                   call_.check(checked(ftruncate(output, end)), "failed to extend", shown(to));
        }
        if (!can_seek(data)) {
            return false;
        }
        hole = lseek(input, data, SEEK_HOLE);
        if (!can_seek(hole) || !can_seek(lseek(input, data, SEEK_SET)) ||
            !can_seek(lseek(output, data, SEEK_SET)) ||
            !copy_bytes(from, input, to, output, hole - data)) {
            return false;
        }
    }
}

bool Copier::copy_node(const Entry& from, const FileStatus& source, const std::string& to) {
    if (!is_link(source)) {
        const mode_t mode = source.st_mode & (S_IFMT | ACCESSPERMS);
        return call_.check(
            make_or_replace(to,
                            [&](const char* path) { return mknod(path, mode, source.st_rdev); }),
            S_ISFIFO(mode) ? "cannot create fifo" : "cannot create special file", shown(to));
    }
    const auto target = from.target();
    return call_.check(target, "cannot read symbolic link", from.path()) &&
           call_.check(make_or_replace(
                           to, [&](const char* path) { return symlink(target->c_str(), path); }),
                       "cannot create symbolic link", shown(to));
}

// False if the file has yet to be copied, or must be copied once more.
bool Copier::link_to_first(const FileStatus& source, const std::string& to) {
    const auto found = firsts_.find(identity_of(source));
    if (found == firsts_.end()) {
        return false;
    }
    const std::string first = found->second.path;
    const auto linked =
        make_or_replace(to, [&](const char* path) { return link(first.c_str(), path); });
    if (linked && --found->second.names_left == 0) {
        firsts_.erase(found);
    }
    return linked || call_.fail("cannot create hard link " + quoted(shown(to)) + " to " +
                                    quoted(shown(first)),
                                linked.error());
}

bool Copier::keep_attributes(const FileStatus& source, const std::string& to) {
    const int flags = is_link(source) ? AT_SYMLINK_NOFOLLOW : 0;
    const std::array times{source.st_atim, source.st_mtim};
    const auto made = Entry(to).status(!is_link(source));
    if (!call_.check(made, "cannot stat", shown(to)) ||
        !call_.check(checked(utimensat(AT_FDCWD, to.c_str(), times.data(), flags)),
                     "preserving times for", shown(to))) {
        return false;
    }
    mode_t mode = source.st_mode & ALLPERMS;
    const bool has_other_owner = made->st_uid != source.st_uid || made->st_gid != source.st_gid;
    if (has_other_owner) {
        const auto owned =
            checked(fchownat(AT_FDCWD, to.c_str(), source.st_uid, source.st_gid, flags));
        if (!call_.check(owned, "failed to preserve ownership for", shown(to))) {
            if (!is_beyond_volume(owned)) {
                return false;
            }
            mode &= ~(S_ISUID | S_ISGID);
        }
    }
    const bool may_be_cleared = has_other_owner && (mode & (S_ISUID | S_ISGID)) != 0;
    if (is_link(source) || ((made->st_mode & ALLPERMS) == mode && !may_be_cleared)) {
        return true;
    }
    const auto set = checked(chmod(to.c_str(), mode));
    if (is_beyond_volume(set) && (mode & S_IWUSR) == 0) {
        chmod(to.c_str(), made->st_mode & ALLPERMS & ~0222); // that much even FAT can store
    }
    return call_.check(set, "preserving permissions for", shown(to)) || is_beyond_volume(set);
}

// After the owner, whose change may take some away.
bool Copier::keep_extended(const Entry& from, const std::string& to, bool is_link) {
    const char* source = from.path().c_str();
    const auto list = follows(from) ? listxattr : llistxattr;
    const auto get = follows(from) ? getxattr : lgetxattr;
    const auto set = is_link ? lsetxattr : setxattr;
    const auto names =
        fetch([&](char* room, std::size_t size) { return list(source, room, size); });
    if (!call_.check(names, "listing attributes of", from.path())) {
        return false;
    }
    bool complete = true;
    for (const char* name = names->c_str(); name < names->c_str() + names->size();
         name += std::string_view(name).size() + 1) {
        const auto value =
            fetch([&](char* room, std::size_t size) { return get(source, name, room, size); });
        if (!value) {
            complete = call_.fail(
                "getting attribute " + quoted(name) + " of " + quoted(from.path()), value.error());
        } else if (const auto kept =
                       checked(set(to.c_str(), name, value->data(), value->size(), 0));
                   !kept) {
            complete = call_.fail("setting attribute " + quoted(name) + " for " + quoted(shown(to)),
                                  kept.error());
        }
    }
    return complete;
}

} // namespace shell
