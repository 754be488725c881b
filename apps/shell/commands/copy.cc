// cp, mv and ln. Names are compared by the file that they lead to, since on FAT one file has many.
#include <baklava.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <set>

#include "apps/shell/commands/commands.h"
#include "apps/shell/copier.h"
#include "apps/shell/interruption.h"
#include "apps/shell/text.h"

namespace shell {
namespace {

bool lies_within(const std::string& path, const FileStatus& directory) {
    const auto parent = real_path(parent_of(path));
    if (!parent) {
        return false;
    }
    for (std::string above = *parent;; above = parent_of(above)) {
        const auto status = status_of(above);
        if (status && same_file(*status, directory)) {
            return true;
        }
        if (above == "/") {
            return false;
        }
    }
}

bool copy_operand(Invocation& call, Copier& copier, const std::string& from,
                  const std::string& to) {
    if (const auto source = Entry(from).status(copier.rules().follows_operands);
        source && is_directory(*source)) {
        if (!copier.rules().recursive) {
            return call.fail("-r not specified; omitting directory " + quoted(from));
        }
        const auto target = status_of(to);
        if (!(target && same_file(*source, *target)) && lies_within(to, *source)) {
            return call.fail("cannot copy a directory, " + quoted(from) + ", into itself, " +
                             quoted(to));
        }
    }
    return copier.copy(from, to, to);
}

// Whether `to` is another spelling of the name `from`, as in `mv readme README`.
bool respells(const std::string& from, const std::string& to) {
    const auto source = own_status_of(from);
    const auto target = own_status_of(to);
    const auto is_name = [](const std::string& name) {
        return name != "." && name != ".." && name != "/";
    };
    return source && target && same_file(*source, *target) && has_one_name(*source) &&
           last_name(from) != last_name(to) && is_name(last_name(from)) && is_name(last_name(to));
}

// The copy takes the target's name only once it is whole and durable, and the source goes last.
bool move_across(Invocation& call, Copier& copier, const std::string& from, const std::string& to,
                 bool is_tree) {
    const std::string partial = free_path_beside(to, ".mv-partial");
    const bool is_copied = copier.copy(from, partial, to);
    const interruption::Deferral deferral; // so that the tree ends up whole, and in one place
    if (is_copied && call.check(checked(baklava_sync()), "error syncing", to) &&
        call.check(checked(std::rename(partial.c_str(), to.c_str())), "cannot move to", to)) {
        copier.note_renamed();
        return call.check(checked(baklava_sync()), "error syncing", to) &&
               remove_tree(call, from, is_tree, false);
    }
    if (own_status_of(partial)) {
        remove_tree(call, partial, is_tree, false);
    }
    copier.note_removed();
    return false;
}

bool move_operand(Invocation& call, Copier& copier, const std::string& from,
                  const std::string& to) {
    const auto source = own_status_of(from);
    if (!call.check(source, "cannot stat", from)) {
        return false;
    }
    if (const auto target = own_status_of(to); target && !respells(from, to)) {
        if (call.has('n') || !may_replace(call, from, *source, to, *target)) {
            return false;
        }
    }
    const auto renamed = checked(std::rename(from.c_str(), to.c_str()));
    if (renamed) {
        call.print(call.has('v') ? "renamed " + quoted(from) + " -> " + quoted(to) + "\n" : "");
        return true;
    }
    if (renamed.error() != EBUSY && renamed.error() != ENOTDIR && is_directory(*source) &&
        lies_within(to, *source)) {
        return call.fail("cannot move " + quoted(from) + " to a subdirectory of itself, " +
                         quoted(to));
    }
    if (renamed.error() == EXDEV) {
        // Two servers may show one file. Its copy would replace it, and then be removed as the
        // source.
        return respells(from, to)
                   ? call.fail(quoted(from) + " and " + quoted(to) + " are the same file")
                   : move_across(call, copier, from, to, is_directory(*source));
    }
    return call.fail("cannot move " + quoted(from) + " to " + quoted(to), renamed.error());
}

// The message names what the error is about, as coreutils' does.
bool explain_link(Invocation& call, const std::string& from, const std::string& to, int error) {
    if (call.has('s')) {
        const bool names_target = error == ENAMETOOLONG || from.empty();
        return call.fail("failed to create symbolic link " + quoted(to) +
                             (names_target ? " -> " + quoted(from) : ""),
                         error);
    }
    const bool names_source = error != EEXIST && error != ENOSPC && error != EROFS;
    return call.fail("failed to create hard link " + quoted(to) +
                         (names_source ? " => " + quoted(from) : ""),
                     error);
}

bool link_operand(Invocation& call, const std::string& from, const std::string& to) {
    const bool follows = call.last_of("LP") == 'L';
    if (!call.has('s')) {
        const auto source = Entry(from).status(follows);
        if (!call.check(source, "failed to access", from)) {
            return false;
        }
        if (is_directory(*source)) {
            return call.fail(quoted_if_needed(from) + ": hard link not allowed for directory");
        }
    }
    if (const auto old = call.has('f') ? own_status_of(to) : std::unexpected(ENOENT)) {
        if (is_directory(*old)) {
            return call.fail(quoted_if_needed(to) + ": cannot overwrite directory");
        }
        if (!is_link(*old) && real_path(from) == real_path(to)) {
            return call.fail(quoted(from) + " and " + quoted(to) + " are the same file");
        }
    }
    const auto make = [&](const char* path) {
        return call.has('s') ? symlink(from.c_str(), path)
                             : linkat(AT_FDCWD, from.c_str(), AT_FDCWD, path,
                                      follows ? AT_SYMLINK_FOLLOW : 0);
    };
    const auto made = call.has('f') ? make_or_replace(to, make) : checked(make(to.c_str()));
    if (made && call.has('v')) {
        call.print(quoted(to) + (call.has('s') ? " -> " : " => ") + quoted(from) + "\n");
    }
    return made || explain_link(call, from, to, made.error());
}

using Action = std::function<bool(const std::string& from, const std::string& to)>;

// Of two sources with one name, the second would replace the first, which a move would then lose.
void into_directory(Invocation& call, const Words& operands, const Action& action) {
    std::set<Identity> created;
    for (const std::string& from : std::span(operands).first(operands.size() - 1)) {
        if (interruption::is_due()) {
            return;
        }
        const std::string name = last_name(from);
        const std::string to = join(operands.back(), name == ".." || name == "/" ? "." : name);
        if (const auto old = own_status_of(to);
            old && !is_directory(*old) && created.contains(identity_of(*old))) {
            call.fail("will not overwrite just-created " + quoted(to) + " with " + quoted(from));
        } else if (action(from, to)) {
            if (const auto made = own_status_of(to)) {
                created.insert(identity_of(*made));
            }
        }
    }
}

void for_each_source(Invocation& call, const Words& operands, bool to_exact_name,
                     const Action& action) {
    if (operands.size() < 2) {
        call.misuse(operands.empty()
                        ? "missing file operand"
                        : "missing destination file operand after " + quoted(operands[0]));
        return;
    }
    const auto target = status_of(operands.back());
    if (target && is_directory(*target) && !to_exact_name) {
        into_directory(call, operands, action);
    } else if (operands.size() == 2) {
        action(operands[0], operands[1]);
    } else if (to_exact_name) {
        call.misuse("extra operand " + quoted(operands[2]));
    } else {
        call.fail("target " + quoted(operands.back()), target ? ENOTDIR : target.error());
    }
}

} // namespace

void commands::cp(Invocation& call) {
    if (!call.parse_options("r=recursive R a=archive p d H L=dereference P=no-dereference f=force "
                            "n=no-clobber v=verbose T=no-target-directory")) {
        return;
    }
    const bool recursive = call.last_of("rRa") != 0;
    const char links = call.last_of("adHLP");
    Copier copier(call,
                  {.recursive = recursive,
                   .follows_operands = links == 'H' || links == 'L' || (links == 0 && !recursive),
                   .follows_all = links == 'L',
                   .keeps_attributes = call.last_of("ap") != 0,
                   .keeps_hard_links = call.last_of("ad") != 0,
                   .keeps_extended = call.has('a')});
    for_each_source(call, call.operands(), call.has('T'), [&](const auto& from, const auto& to) {
        return copy_operand(call, copier, from, to);
    });
}

void commands::mv(Invocation& call) {
    if (!call.parse_options("f=force n=no-clobber v=verbose T=no-target-directory")) {
        return;
    }
    const Words& operands = call.operands();
    const bool respelling = operands.size() == 2 && respells(operands[0], operands[1]);
    Copier copier(call, {.recursive = true,
                         .keeps_attributes = true,
                         .keeps_hard_links = true,
                         .keeps_extended = true});
    for_each_source(
        call, operands, call.has('T') || respelling,
        [&](const auto& from, const auto& to) { return move_operand(call, copier, from, to); });
}

void commands::ln(Invocation& call) {
    if (!call.parse_options("s=symbolic f=force n=no-dereference L=logical P=physical v=verbose "
                            "T=no-target-directory")) {
        return;
    }
    Words operands = call.operands();
    if (operands.size() == 1 && !call.has('T')) {
        operands.emplace_back(".");
    }
    const auto last = operands.size() == 2 && call.has('n') ? own_status_of(operands[1])
                                                            : std::unexpected(ENOENT);
    for_each_source(call, operands, call.has('T') || (last && is_link(*last)),
                    [&](const auto& from, const auto& to) { return link_operand(call, from, to); });
}

} // namespace shell
