// What `branch` does. Each checks the client's rights, and leaves the work to history/.
#include "libfs/volume/volume.h"
#include "servers/store/commands/order.h"
#include "servers/store/history/comparer.h"
#include "servers/store/history/heirlooms.h"
#include "servers/store/history/restorer.h"

namespace store {
namespace {

Told<> add(Order& order, Version::Kind kind, std::string_view from, std::string_view name,
           std::uint8_t flags = 0) {
    const bool is_app = order.warden.is_restricted(order.label);
    return order.keeper().add(order.volume, {name, kind, from, flags, is_app ? order.label : ""});
}

Told<> fork(Order& order) {
    Words& words = order.operands;
    std::uint8_t flags = std::erase(words, "--non-persistent") != 0 ? Traits::is_reset : 0;
    flags |= std::erase(words, "--volatile") != 0 ? Traits::is_reset | Traits::is_local : 0;
    if (words.size() != 2) {
        return misuse("usage: fork FROM NAME [--non-persistent | --volatile]");
    }
    TRY(order.version(words[0], right::read));
    return add(order, Version::Kind::branch, words[0], words[1], flags);
}

Told<> snapshot(Order& order) {
    TRY(order.version(order.operands[0], right::write | right::manage));
    return add(order, Version::Kind::snapshot, order.operands[0], order.operands[1]);
}

Told<> create(Order& order) {
    return add(order, Version::Kind::branch, "", order.operands[0]);
}

Told<> remove(Order& order) {
    const std::string_view name = order.operands[0];
    const bool is_only_begun = !order.warden.is_restricted(order.label) &&
                               order.lineage().find(serving(name, role::receiving)) != nullptr;
    if (!is_only_begun) {
        TRY(order.version(name, right::manage));
    }
    if (order.transfer && order.transfer->name == name && !order.tree.is_in_use(name)) {
        order.transfer.reset();
    }
    return order.keeper().remove(order.volume, name);
}

Told<> diff(Order& order) {
    TRY(order.version(order.operands[0], right::read));
    TRY(order.version(order.operands[1], right::read));
    TRY(order.keeper().settle(order.volume));
    Branch before(order.store(), *order.tree.files_of(order.operands[0]));
    Branch after(order.store(), *order.tree.files_of(order.operands[1]));
    Allowance allowance(order.store());
    return compare(before, after, "", allowance, [&](const Difference& difference) {
        const char* const letter = !difference.before ? "A " : !difference.after ? "D " : "M ";
        const std::string line = letter + escaped(difference.path) + '\n';
        order.output += line;
        return allowance.take(line.size());
    });
}

Told<std::string> plain(std::string_view path) {
    std::string made;
    for (std::string_view rest = path; !rest.empty();) {
        const std::string_view name = fs::take_name(rest);
        if (name == "..") {
            return misuse(in_quotes(path) +
                          " has \"..\", but a path starts at the top of the branch");
        }
        made = fs::join_paths(made, name == "." ? "" : name);
    }
    return path.empty() ? misuse("the path is empty") : Told<std::string>(made);
}

Told<Version*> chosen_branch(const Order& order, std::uint8_t right) {
    if (order.is_branch_in_doubt) {
        return misuse(in_quotes(order.here) +
                      " is mounted, so say with --branch whether you mean that or " +
                      in_quotes(order.branch));
    }
    return order.version(order.branch, right);
}

Told<OpenVersion*> open_for_change(Order& order) {
    TRY(chosen_branch(order, right::write));
    OpenVersion* const branch = TRY(order.tree.open_version(order.branch));
    if (branch->is_frozen) {
        return refuse(Error::read_only, in_quotes(order.branch) + " is read-only");
    }
    TRY(order.keeper().settle(order.volume));
    TRY(order.tree.begin_change());
    return branch;
}

Told<> restore_path(Order& order) {
    const std::string path = TRY(plain(order.operands[1]));
    TRY(order.version(order.operands[0], right::read));
    OpenVersion& branch = *TRY(open_for_change(order));
    return restore(order.volume, order.tree, branch, *order.tree.files_of(order.operands[0]), path);
}

Told<> set_unversioned(Order& order, bool is_unversioned) {
    const std::string path = TRY(plain(order.operands[0]));
    const std::string shown = in_quotes('/' + path);
    OpenVersion& branch = *TRY(open_for_change(order));
    const Result<volume::Place> place = order.volume.place_of(*branch.root, path);
    if (!place || place->node == nullptr || !place->node->is_file()) {
        return refuse(Error::not_found,
                      shown + " is not a regular file of " + in_quotes(order.branch));
    }
    const Result<void> set = order.tree.set_unversioned(*place, is_unversioned);
    if (set == fail(Error::too_many_links)) {
        return refuse(set.error(), shown + " has several names");
    }
    if (set == fail(Error::file_too_large)) {
        return refuse(set.error(), shown + " takes more than " +
                                       std::to_string(Tree::most_bytes_to_mark >> 20) + " MiB");
    }
    TRY(set);
    return order.volume.sync();
}

Told<> unversioned(Order& order) {
    if (!order.operands.empty()) {
        return set_unversioned(order, true);
    }
    TRY(chosen_branch(order, right::read));
    TRY(order.keeper().settle(order.volume));
    for (const std::string& path : TRY(unversioned_paths(order.store(), order.branch))) {
        order.output += escaped(path) + '\n';
    }
    return {};
}

Told<> versioned(Order& order) {
    return set_unversioned(order, false);
}

constexpr std::size_t never = Command::never;
constexpr auto commands = std::to_array<Command>({
    {"list", "[-l]", 0, 1, list_versions, never, false, "Names the branches and snapshots."},
    {"fork", "FROM NAME [--non-persistent | --volatile]", 2, 4, fork, 0, false,
     "Makes a branch that starts as a copy of FROM."},
    {"snapshot", "FROM NAME", 2, 2, snapshot, 0, false, "Makes a read-only copy of FROM."},
    {"create", "NAME", 1, 1, create, 0, false, "Makes an empty branch."},
    {"delete", "NAME", 1, 1, remove, 0, false, "Deletes a branch or a snapshot."},
    {"diff", "OLD NEW", 2, 2, diff, never, false,
     "Names each path that was added (A), modified (M) or deleted (D)."},
    {"restore", "OLD PATH", 2, 2, restore_path, 0, true,
     "Makes PATH, and all beneath it, what it is in OLD."},
    {"rights", "NAME [APP=RIGHTS...]", 1, SIZE_MAX, show_or_set_rights, 2, false,
     "Shows or sets who may read, write, see the history of, and manage a version."},
    {"unversioned", "[PATH]", 0, 1, unversioned, 1, false,
     "Keeps a file out of snapshots, forks and pushes, or lists such files."},
    {"versioned", "PATH", 1, 1, versioned, 0, false, "Makes it an ordinary file again."},
});

} // namespace

std::span<const Command> branch_commands() {
    return commands;
}

} // namespace store
