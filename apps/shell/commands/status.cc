// stat and df.
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <task/stack.h>

#include <algorithm>
#include <charconv>

#include "apps/shell/commands/commands.h"
#include "apps/shell/text.h"
#include "apps/shell/tree.h"
#include "libfs/client/posix/paths.h"

namespace shell {
namespace {

// What follows the name.
std::string full_format(const FileStatus& status) {
    return std::string("  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\n"
                       "Device: 0,%d\tInode: %-11i Links: ") +
           (is_device(status) ? "%-5h Device type: " + std::to_string(major(status.st_rdev)) + "," +
                                    std::to_string(minor(status.st_rdev))
                              : "%h") +
           "\nAccess: (%04a/%A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\n"
           "Access: %x\nModify: %y\nChange: %z\n Birth: %w";
}

std::string exact_time(const timespec& time) {
    return time_text("%Y-%m-%d %H:%M:%S.", time.tv_sec) +
           pad_left(std::to_string(time.tv_nsec), 9, '0') + " +0000";
}

const char* kind_text(const FileStatus& status) {
    // clang-format off
    switch (status.st_mode & S_IFMT) {
    case S_IFREG: return status.st_size == 0 ? "regular empty file" : "regular file";
    case S_IFDIR: return "directory";
    case S_IFLNK: return "symbolic link";
    case S_IFIFO: return "fifo";
    case S_IFSOCK: return "socket";
    case S_IFBLK: return "block special file";
    default: return "character special file";
    }
    // clang-format on
}

std::string name_and_target(const std::string& path, const FileStatus& status, bool quotes) {
    const auto target = is_link(status) ? Entry(path).target() : std::unexpected(EINVAL);
    const auto spell = [&](const std::string& text) { return quotes ? quoted(text) : text; };
    return spell(path) + (target ? " -> " + spell(*target) : "");
}

std::string field(char letter, const std::string& path, const FileStatus& status) {
    using std::to_string;
    const timespec birth{status.st_birthtime, status.st_birthtimensec};
    // clang-format off
    switch (letter) {
    case 'a': return in_base(status.st_mode & 07777, 8);
    case 'A': return mode_text(status.st_mode);
    case 'b': return to_string(status.st_blocks);
    case 'B': return "512";
    case 'd': return to_string(status.st_dev);
    case 'f': return in_base(status.st_mode, 16);
    case 'F': return kind_text(status);
    case 'h': return to_string(status.st_nlink);
    case 'i': return to_string(status.st_ino);
    case 'n': return path;
    case 'N': return name_and_target(path, status, true);
    case 'o': return to_string(status.st_blksize);
    case 's': return to_string(status.st_size);
    case 't': return in_base(major(status.st_rdev), 16);
    case 'T': return in_base(minor(status.st_rdev), 16);
    case 'u': return to_string(status.st_uid);
    case 'g': return to_string(status.st_gid);
    case 'U': return status.st_uid == 0 ? "root" : "UNKNOWN";
    case 'G': return status.st_gid == 0 ? "root" : "UNKNOWN";
    case 'w': return birth.tv_sec == 0 ? "-" : exact_time(birth);
    case 'W': return to_string(birth.tv_sec);
    case 'x': return exact_time(status.st_atim);
    case 'X': return to_string(status.st_atime);
    case 'y': return exact_time(status.st_mtim);
    case 'Y': return to_string(status.st_mtime);
    case 'z': return exact_time(status.st_ctim);
    case 'Z': return to_string(status.st_ctime);
    case '%': return "%";
    default: return "?";
    }
    // clang-format on
}

std::string describe(std::string_view format, const std::string& path, const FileStatus& status) {
    std::string text;
    while (!format.empty()) {
        const std::size_t letter = format.find_first_not_of("-0123456789", 1);
        if (format[0] != '%' || letter == std::string_view::npos) {
            text += format[0];
            format.remove_prefix(1);
            continue;
        }
        const bool left = format[1] == '-';
        std::uint16_t width = 0;
        std::from_chars(&format[left ? 2 : 1], &format[letter], width);
        const std::string value = field(format[letter], path, status);
        text +=
            left ? pad_right(value, width) : pad_left(value, width, format[1] == '0' ? '0' : ' ');
        format.remove_prefix(letter + 1);
    }
    return text;
}

// All zero if there is no such file.
fs::Attributes attributes_of(const std::string& absolute) {
    return posix::root().status(std::string_view(absolute).substr(1)).value_or(fs::Attributes{});
}

void find_mount_points(const std::string& directory, Words& points) {
    const std::uint64_t flags = attributes_of(directory).flags;
    if ((flags & protocol::attribute_mount_point) != 0) {
        points.push_back(directory);
    }
    if ((flags & protocol::attribute_above_mount) != 0) {
        for (const Name& name : read_directory(directory).value_or(Names{})) {
            if (name.is_directory()) {
                find_mount_points(join(directory, name.text), points);
            }
        }
    }
}

std::string mount_point_of(const std::string& path) {
    std::string point = real_path(path).value_or("/");
    while (point != "/" && (attributes_of(point).flags & protocol::attribute_mount_point) == 0) {
        point = parent_of(point);
    }
    return point;
}

// A view has no storage, so its mounts go by the servers that keep their volumes.
std::string server_at(const std::string& point) {
    const fs::Attributes attributes = attributes_of(point);
    if ((attributes.flags & protocol::attribute_mount_point) != 0) {
        for (const auto& server : task::servers().value_or(std::vector<task::ServerInfo>{})) {
            if (task::slot_of(server.thread.raw) == fs::volume_number(attributes.identity)) {
                return server.name;
            }
        }
    }
    return root_server_name();
}

Row usage_row(const struct statvfs& volume, const std::string& point, bool human) {
    const auto amount = [&](std::uint64_t blocks) {
        const std::uint64_t bytes = blocks * volume.f_frsize;
        return pad_left(human ? short_size(bytes) : std::to_string((bytes + 1023) / 1024), 5);
    };
    const std::uint64_t used = volume.f_blocks - volume.f_bfree;
    const std::uint64_t usable = used + volume.f_bavail;
    return {server_at(point),
            amount(volume.f_blocks),
            amount(used),
            amount(volume.f_bavail),
            usable == 0 ? "-" : std::to_string((used * 100 + usable - 1) / usable) + "%",
            point};
}

} // namespace

void commands::stat(Invocation& call) {
    if (!call.parse_options("c:=format L=dereference")) {
        return;
    }
    if (call.operands().empty()) {
        call.misuse("missing operand");
    }
    for (const std::string& path : call.operands()) {
        const auto status = Entry(path).status(call.has('L'));
        if (!call.check(status, "cannot statx", path)) {
            continue;
        }
        if (!call.has('c')) {
            call.print("  File: " + name_and_target(path, *status, false) + "\n");
        }
        call.print(describe(call.value('c').value_or(full_format(*status)), path, *status) + "\n");
    }
}

void commands::df(Invocation& call) {
    if (!call.parse_options("h=human-readable k")) {
        return;
    }
    const bool human = call.has('h');
    std::vector<Row> rows{{pad_right("Filesystem", 14), human ? "Size" : "1K-blocks", "Used",
                           human ? "Avail" : "Available", "Use%", "Mounted on"}};
    Words paths = call.operands();
    if (paths.empty()) {
        find_mount_points("/", paths);
        std::erase_if(paths, [](const std::string& point) {
            return !posix::root().open(std::string_view(point).substr(1), 0);
        });
        std::ranges::sort(paths);
        if (paths.empty() || paths.front() != "/") {
            paths.insert(paths.begin(), "/");
        }
    }
    for (const std::string& path : paths) {
        struct statvfs volume{};
        if (call.check(checked(statvfs(path.c_str(), &volume)), path)) {
            rows.push_back(usage_row(volume, mount_point_of(path), human));
        }
    }
    if (rows.size() > 1) {
        call.print(table(rows, "<>>>><"));
    }
}

} // namespace shell
