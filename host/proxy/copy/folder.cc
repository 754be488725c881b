#include "host/proxy/copy/folder.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include "host/proxy/tree/posix.h"

namespace proxy::copy {
namespace {

constexpr int as_itself = O_PATH | O_NOFOLLOW | O_CLOEXEC;

bool is_root() {
    static const bool answer = geteuid() == 0;
    return answer;
}

// Without a mode of its own, it has what the umask leaves, as anything new has.
mode_t first_mode(const fs::Attributes& attributes) {
    if (attributes.kind == protocol::kind_directory) {
        return has_mode(attributes) ? S_IRWXU : ACCESSPERMS;
    }
    return has_mode(attributes) ? S_IRUSR | S_IWUSR : fs::is_read_only(attributes) ? 0444 : 0666;
}

} // namespace

Draft::~Draft() {
    if (exists_) {
        unlinkat(directory_, name_.c_str(), 0);
    }
}

Tried<> Draft::make(const fs::Attributes& attributes, const std::string& target) {
    const char* const name = name_.c_str();
    const mode_t type = file_types.at(attributes.kind);
    if ((S_ISCHR(type) || S_ISBLK(type)) && !is_root()) {
        return lose("only root may make a device");
    }
    if (target.contains('\0')) {
        return lose("the link's target has a NUL in it");
    }
    if (S_ISREG(type)) {
        file_ = Descriptor(openat(directory_, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                  first_mode(attributes)));
        exists_ = is_written_ = file_.is_open();
    } else if (S_ISLNK(type) ? symlinkat(target.c_str(), directory_, name) == 0
                             : mknodat(directory_, name, type | S_IRUSR | S_IWUSR,
                                       to_dev(attributes.device)) == 0) {
        exists_ = true;
        file_ = Descriptor(openat(directory_, name, as_itself));
    }
    return file_.is_open() ? Tried<>() : cannot("make its copy");
}

// Someone who has been given a directory on the way may have put a symbolic link in its place.
bool Draft::make_link(const Descriptor& top, const std::string& path, Inode inode) {
    file_ = Descriptor(openat(top.get(), path.c_str(), as_itself));
    struct stat status{};
    exists_ =
        fstat(file_.get(), &status) == 0 && inode_of(status) == inode &&
        linkat(AT_FDCWD, file_.path().c_str(), directory_, name_.c_str(), AT_SYMLINK_FOLLOW) == 0;
    return exists_;
}

Tried<> Draft::write(fs::Offset offset, fs::ConstBytes data) const {
    while (!data.empty()) {
        const ssize_t count = pwrite(file_.get(), data.data(), data.size(), off_t(offset));
        if (count < 0) {
            return cannot("write its copy");
        }
        data = data.subspan(count);
        offset += count;
    }
    return {};
}

Tried<> Draft::resize(fs::Offset size) const {
    return ftruncate(file_.get(), off_t(size)) == 0 ? Tried<>() : cannot("write its copy");
}

Tried<bool> Folder::make(const std::string& path, const fs::Attributes& attributes) {
    const bool is_new = mkdir(path.c_str(), first_mode(attributes)) == 0;
    return is_new || errno == EEXIST ? Tried<bool>(is_new) : cannot("make the folder");
}

Tried<Descriptor> Folder::open(const std::string& path) {
    Descriptor folder(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!folder.is_open()) {
        return fail(errno);
    }
    return folder;
}

Tried<Descriptor> Folder::enter(const Descriptor& parent, const std::string& name,
                                const fs::Attributes& attributes) {
    const bool is_new = mkdirat(parent.get(), name.c_str(), first_mode(attributes)) == 0;
    if (!is_new && errno != EEXIST) {
        return cannot("make its copy");
    }
    Descriptor directory(openat(parent.get(), name.c_str(), as_itself | O_DIRECTORY));
    if (!directory.is_open()) {
        return errno == ENOTDIR ? lose("something that is no directory is in its copy's place")
                                : cannot("open its copy");
    }
    // An earlier copy may have a mode that keeps its owner out.
    struct stat status{};
    if (!is_new && has_mode(attributes) && fstat(directory.get(), &status) == 0 &&
        (status.st_mode & S_IRWXU) != S_IRWXU) {
        chmod(directory.path().c_str(), status.st_mode | S_IRWXU);
    }
    return directory;
}

// The path in /proc leads to the file itself, even if that is a symbolic link. A change of owner
// clears set-ID bits and capabilities, and a mode or an access list may forbid setting attributes.
Tried<> Folder::describe(const Descriptor& file, const Metadata& metadata) {
    const fs::Attributes& attributes = metadata.attributes;
    const std::string path = file.path();
    Tried<> outcome;
    const auto attempt = [&](int result, std::string_view action) {
        if (result != 0 && outcome) {
            outcome = cannot(action);
        }
        return result == 0;
    };
    // To chown, -1 means no change, and the file would stay root's.
    const bool is_owned = is_root() && (attributes.known & protocol::field_owner) != 0 &&
                          attempt(chown(path.c_str(), attributes.owner, attributes.group),
                                  "give its copy its owner") &&
                          attributes.owner != uid_t(-1) && attributes.group != gid_t(-1);
    if (!is_root() && (attributes.known & protocol::field_group) != 0) { // if it is the user's
        std::ignore = chown(path.c_str(), uid_t(-1), attributes.group);
    }
    for (const char* const list : access_lists) { // that the host's directory has handed down
        if (has_mode(attributes) && !has_name(metadata.extended, list)) {
            removexattr(path.c_str(), list);
        }
    }
    for (const bool lists : {false, true}) {
        for (const auto& [name, value] : metadata.extended) {
            if (name.starts_with("system.posix_acl_") == lists &&
                (lists || is_root() || name.starts_with("user."))) {
                attempt(setxattr(path.c_str(), name.c_str(), value.data(), value.size(), 0),
                        "give its copy the attribute " + name);
            }
        }
    }
    if (has_mode(attributes) && attributes.kind != protocol::kind_symbolic_link) {
        const mode_t allowed = is_owned ? ALLPERMS : ACCESSPERMS | S_ISVTX;
        attempt(chmod(path.c_str(), attributes.mode & allowed), "give its copy its mode");
    }
    const std::array times{to_timespec(attributes.accessed), to_timespec(attributes.modified)};
    attempt(utimensat(AT_FDCWD, path.c_str(), times.data(), 0), "give its copy its times");
    return outcome;
}

Tried<Inode> Folder::place(Draft& draft, const std::string& name) {
    struct stat old{};
    const bool replaces = fstatat(draft.directory_, name.c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (replaces && images_.contains(inode_of(old))) {
        return lose("its copy would replace the image");
    }
    if (replaces && placed_.contains(inode_of(old))) {
        return lose("its copy would replace that of another file");
    }
    // Without a sync, a power cut could leave neither file. NFS tells of a failure at the close.
    struct stat own{};
    if (fstat(draft.file_.get(), &own) != 0 ||
        (draft.is_written_ && replaces && fsync(draft.file_.get()) != 0) ||
        close(draft.file_.release()) != 0) {
        return cannot("write its copy");
    }
    if (renameat(draft.directory_, draft.name_.c_str(), draft.directory_, name.c_str()) != 0) {
        return cannot("name its copy");
    }
    draft.exists_ = false;
    return *placed_.insert(inode_of(own)).first;
}

} // namespace proxy::copy
