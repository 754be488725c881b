// chmod and chown.
#include <unistd.h>

#include <charconv>

#include "apps/shell/commands/commands.h"
#include "apps/shell/mode.h"
#include "apps/shell/text.h"
#include "apps/shell/tree.h"

namespace shell {
namespace {

// Calls `change(entry, status, flags)`, with the flags of an -at call. With -R it goes on through
// the tree, and follows no link there.
template <typename Change>
void change_tree(Invocation& call, const Entry& entry, bool follows, const Change& change) {
    const auto status = entry.status(follows);
    if (!status && follows && entry.status()) {
        if (call.name() == "chmod" && status.error() == ENOENT) {
            call.fail("cannot operate on dangling symlink " + quoted(entry.path()));
        } else {
            call.check(status, "cannot dereference", entry.path());
        }
        return;
    }
    if (!call.check(status, "cannot access", entry.path())) {
        return;
    }
    change(entry, *status, follows ? 0 : AT_SYMLINK_NOFOLLOW);
    if (!call.has('R') || !is_directory(*status)) {
        return;
    }
    auto directory = Directory::read(entry, follows);
    if (!directory || directory->late_error != 0) {
        call.fail("cannot read directory " + quoted(entry.path()),
                  directory ? directory->late_error : directory.error());
    }
    if (directory) {
        for (const Name& name : directory->names) {
            change_tree(call, {*directory, name}, false, change);
        }
    }
}

bool has_files_after_first(Invocation& call, const Words& operands) {
    return operands.size() > 1 ||
           call.misuse(operands.empty() ? "missing operand"
                                        : "missing operand after " + cited(operands[0]));
}

// Only 0 has a name. No text leaves the ID as it is.
std::optional<std::uint32_t> parse_id(std::string_view text) {
    constexpr std::uint32_t unchanged = -1;
    std::uint32_t id = 0;
    if (text.empty() || text == "root") {
        return text.empty() ? unchanged : 0;
    }
    const auto [end, error] = std::from_chars(text.begin(), text.end(), id);
    const bool is_sound = error == std::errc{} && end == text.end() && id != unchanged;
    return is_sound ? std::optional(id) : std::nullopt;
}

} // namespace

void commands::chmod(Invocation& call) {
    const auto removal = call.take_option_among("rwxXstugo"); // as in `chmod -w FILE`
    if (!call.parse_options("R=recursive")) {
        return;
    }
    Words operands = call.operands();
    if (removal) {
        operands.insert(operands.begin(), *removal);
    }
    if (!has_files_after_first(call, operands)) {
        return;
    }
    const mode_t mask = umask(0);
    umask(mask);
    if (!changed_mode(operands[0], 0, mask)) {
        call.misuse("invalid mode: " + cited(operands[0]));
        return;
    }
    const auto change = [&](const Entry& entry, const FileStatus& status, int flags) {
        const mode_t mode = *changed_mode(operands[0], status.st_mode, mask);
        const auto set = [&](int at, const char* name) { return fchmodat(at, name, mode, flags); };
        if (!is_link(status)) {
            call.check(entry.apply(set), "changing permissions of", entry.path());
        }
    };
    for (const std::string& path : std::span(operands).subspan(1)) {
        change_tree(call, Entry(path), true, change);
    }
}

void commands::chown(Invocation& call) {
    if (!call.parse_options("R=recursive h=no-dereference") ||
        !has_files_after_first(call, call.operands())) {
        return;
    }
    const std::string_view owners = call.operands()[0];
    const std::size_t colon = owners.find(':');
    const auto user = parse_id(owners.substr(0, colon));
    const std::string_view group_text = colon == owners.npos ? "" : owners.substr(colon + 1);
    const auto group = parse_id(owners == "root:" ? "root" : group_text);
    if (!user || !group || (owners.ends_with(':') && colon != 0 && owners != "root:")) {
        call.fail((!user    ? "invalid user: "
                   : !group ? "invalid group: "
                            : "invalid spec: ") +
                  cited(owners));
        return;
    }
    const auto change = [&](const Entry& entry, const FileStatus& /*status*/, int flags) {
        const auto set = [&](int at, const char* name) {
            return fchownat(at, name, *user, *group, flags);
        };
        call.check(entry.apply(set), colon == 0 ? "changing group of" : "changing ownership of",
                   entry.path());
    };
    for (const std::string& path : std::span(call.operands()).subspan(1)) {
        change_tree(call, Entry(path), !call.has('h') && !call.has('R'), change);
    }
}

} // namespace shell
