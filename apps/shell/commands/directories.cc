// mkdir, rmdir and rm.
#include <unistd.h>

#include "apps/shell/commands/commands.h"
#include "apps/shell/text.h"
#include "apps/shell/tree.h"

namespace shell {
namespace {

// With `may_exist`, a directory that is there already will do, whatever mkdir says of it.
bool make_directory(Invocation& call, const std::string& path, bool may_exist, bool is_last) {
    const auto made = checked(mkdir(path.c_str(), 0777));
    if (made) {
        call.print(call.has('v') ? "mkdir: created directory " + quoted(path) + "\n" : "");
        return true;
    }
    const auto status = status_of(path);
    if (may_exist && status && is_directory(*status)) {
        return true;
    }
    return call.fail("cannot create directory " + cited(path),
                     status && !is_last ? ENOTDIR : made.error());
}

bool make_parents(Invocation& call, const std::string& path) {
    for (std::size_t slash = path.find('/', 1); slash != std::string::npos;
         slash = path.find('/', slash + 1)) {
        const bool more = path.find_first_not_of('/', slash) != std::string::npos;
        if (more && !make_directory(call, path.substr(0, slash), true, false)) {
            return false;
        }
    }
    return true;
}

bool remove_one(Invocation& call, const Entry& entry, bool is_directory, bool verbose) {
    const auto removed = entry.apply([&](int at, const char* name) {
        return unlinkat(at, name, is_directory ? AT_REMOVEDIR : 0);
    });
    if (!call.check(removed, "cannot remove", entry.path())) {
        return false;
    }
    if (verbose) {
        call.print((is_directory ? "removed directory " : "removed ") + quoted(entry.path()) +
                   "\n");
    }
    return true;
}

bool remove_all(Invocation& call, const Entry& entry, bool is_directory, bool verbose) {
    bool emptied = true;
    if (is_directory) {
        auto directory = Directory::read(entry);
        if (!directory || directory->late_error != 0) {
            return call.fail("cannot remove " + quoted(entry.path()),
                             directory ? directory->late_error : directory.error());
        }
        for (const Name& name : directory->names) {
            emptied &= remove_all(call, {*directory, name}, name.is_directory(), verbose);
        }
    }
    return emptied && remove_one(call, entry, is_directory, verbose);
}

// Whether `path` is a link with a slash after it, which completion and `*/` like to add.
bool is_slashed_link(const std::string& path) {
    if (!path.ends_with('/')) {
        return false;
    }
    const auto status = own_status_of(join(parent_of(path), last_name(path)));
    return status && is_link(*status);
}

void remove_operand(Invocation& call, const std::string& path) {
    const auto status = own_status_of(path);
    if (!status && call.has('f') && (status.error() == ENOENT || status.error() == ENOTDIR)) {
        return;
    }
    if (!call.check(status, "cannot remove", path)) {
        return;
    }
    const bool recursive = call.has('r') || call.has('R');
    if (!is_directory(*status) || (call.has('d') && !recursive)) {
        remove_one(call, Entry(path), is_directory(*status), call.has('v'));
    } else if (!recursive) {
        call.fail("cannot remove " + quoted(path), EISDIR);
    } else if (last_name(path) == "." || last_name(path) == "..") {
        call.fail("refusing to remove '.' or '..' directory: skipping " + quoted(path));
    } else if (last_name(path) == "/") {
        call.fail("it is dangerous to operate recursively on '/'");
    } else {
        remove_tree(call, path, true, call.has('v'));
    }
}

} // namespace

bool remove_tree(Invocation& call, const std::string& path, bool is_directory, bool verbose) {
    return is_slashed_link(path) ? call.fail("cannot remove " + quoted(path), ENOTDIR)
                                 : remove_all(call, Entry(path), is_directory, verbose);
}

void commands::mkdir(Invocation& call) {
    if (!call.parse_options("p=parents v=verbose")) {
        return;
    }
    if (call.operands().empty()) {
        call.misuse("missing operand");
    }
    for (const std::string& path : call.operands()) {
        if (!call.has('p') || make_parents(call, path)) {
            make_directory(call, path, call.has('p'), true);
        }
    }
}

void commands::rmdir(Invocation& call) {
    if (!call.parse_options("")) {
        return;
    }
    if (call.operands().empty()) {
        call.misuse("missing operand");
    }
    for (const std::string& path : call.operands()) {
        call.check(checked(::rmdir(path.c_str())), "failed to remove", path);
    }
}

void commands::rm(Invocation& call) {
    if (!call.parse_options("r=recursive R f=force d=dir v=verbose")) {
        return;
    }
    if (call.operands().empty() && !call.has('f')) {
        call.misuse("missing operand");
    }
    for (const std::string& path : call.operands()) {
        remove_operand(call, path);
    }
}

} // namespace shell
