// cp and mv. Names are compared by the file that they lead to, since on FAT one file has many.
#include <baklava.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <optional>

#include "apps/shell/commands/commands.h"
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

bool may_replace(Invocation& call, const std::string& from, const FileStatus& source,
                 const std::string& to, const FileStatus& target) {
    if (same_file(source, target)) {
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

class Copier {
public:
    Copier(Invocation& call, bool keep_times) : call_(call), keep_times_(keep_times) {}

    bool copy(const std::string& from, const std::string& to) {
        const auto source = status_of(from);
        if (!call_.check(source, "cannot stat", from)) {
            return false;
        }
        // Through two mounts of one volume, the paths don't show that the copy is in its source.
        if (top_ && same_file(*source, *top_)) {
            return call_.fail("cannot copy a directory into itself, " + quoted(from));
        }
        const auto target = status_of(to);
        if (target && call_.has('n') && !is_directory(*source)) {
            return true;
        }
        if (target ? !may_replace(call_, from, *source, to, *target)
                   : target.error() == ENOTDIR && !to.ends_with('/') &&
                         !call_.check(target, "cannot stat", to)) {
            return false;
        }
        if (call_.has('v') && !(target && is_directory(*target))) {
            call_.print(quoted(from) + " -> " + quoted(to) + "\n");
        }
        const bool copied = is_directory(*source) ? copy_directory(from, to, target.has_value())
                                                  : copy_file(from, to, target.has_value());
        const std::array times{source->st_atim, source->st_mtim};
        return copied && (!keep_times_ ||
                          call_.check(checked(utimensat(AT_FDCWD, to.c_str(), times.data(), 0)),
                                      "preserving times for", to));
    }

private:
    bool copy_directory(const std::string& from, const std::string& to, bool exists) {
        if (!exists &&
            !call_.check(checked(mkdir(to.c_str(), 0777)), "cannot create directory", to)) {
            return false;
        }
        if (const auto made = top_ ? OrErrno<FileStatus>(*top_) : status_of(to)) {
            top_ = *made;
        }
        int error = 0;
        const auto names = read_directory(from, &error);
        if (!call_.check(names, "cannot access", from)) {
            return false;
        }
        bool complete = error == 0 || call_.fail("cannot access " + quoted(from), error);
        for (const Name& name : *names) {
            complete &= copy(join(from, name.text), join(to, name.text));
        }
        return complete;
    }

    bool copy_file(const std::string& from, const std::string& to, bool exists) {
        const auto input = Descriptor::open(from, O_RDONLY);
        if (!input) {
            return call_.fail("cannot open " + quoted(from) + " for reading", input.error());
        }
        auto output = Descriptor::open(to, O_WRONLY | O_CREAT | O_TRUNC);
        if (!output && exists && call_.has('f') && unlink(to.c_str()) == 0) {
            output = Descriptor::open(to, O_WRONLY | O_CREAT | O_EXCL);
        }
        if (!output && output.error() == EISDIR && to.ends_with('/')) {
            output = std::unexpected(ENOTDIR);
        }
        if (!call_.check(output, "cannot create regular file", to)) {
            return false;
        }
        for (;;) {
            const auto bytes = read_some(input->number(), copy_buffer());
            if (!call_.check(bytes, "error reading", from) ||
                !call_.check(write_all(output->number(), *bytes), "error writing", to)) {
                return false;
            }
            if (bytes->empty()) {
                return call_.check(output->close(), "failed to close", to);
            }
        }
    }

    Invocation& call_;
    bool keep_times_;
    std::optional<FileStatus> top_; // the first directory that was copied to
};

bool copy_operand(Invocation& call, const std::string& from, const std::string& to) {
    if (const auto source = status_of(from); source && is_directory(*source)) {
        if (!call.has('r') && !call.has('R') && !call.has('a')) {
            return call.fail("-r not specified; omitting directory " + quoted(from));
        }
        const auto target = status_of(to);
        if (!(target && same_file(*source, *target)) && lies_within(to, *source)) {
            return call.fail("cannot copy a directory, " + quoted(from) + ", into itself, " +
                             quoted(to));
        }
    }
    return Copier(call, call.has('p') || call.has('a')).copy(from, to);
}

// Whether `to` is another spelling of the name `from`, as in `mv readme README`.
bool respells(const std::string& from, const std::string& to) {
    const auto source = status_of(from);
    const auto target = status_of(to);
    const auto is_name = [](const std::string& name) {
        return name != "." && name != ".." && name != "/";
    };
    return source && target && same_file(*source, *target) && last_name(from) != last_name(to) &&
           is_name(last_name(from)) && is_name(last_name(to));
}

// The copy takes the target's name only once it is whole and durable, and the source goes last.
bool move_across(Invocation& call, const std::string& from, const std::string& to, bool is_tree) {
    std::string partial = join(parent_of(to), ".mv-partial");
    while (status_of(partial)) {
        partial += '+';
    }
    if (Copier(call, true).copy(from, partial) &&
        call.check(checked(baklava_sync()), "error syncing", to) &&
        call.check(checked(std::rename(partial.c_str(), to.c_str())), "cannot move to", to)) {
        return call.check(checked(baklava_sync()), "error syncing", to) &&
               remove_tree(call, from, is_tree, false);
    }
    if (status_of(partial)) {
        remove_tree(call, partial, is_tree, false);
    }
    return false;
}

bool move_operand(Invocation& call, const std::string& from, const std::string& to) {
    const auto source = status_of(from);
    if (!call.check(source, "cannot stat", from)) {
        return false;
    }
    if (const auto target = status_of(to); target && !respells(from, to)) {
        if (call.has('n') || !may_replace(call, from, *source, to, *target)) {
            return false;
        }
    }
    const auto renamed = checked(std::rename(from.c_str(), to.c_str()));
    if (renamed) {
        call.print(call.has('v') ? "renamed " + quoted(from) + " -> " + quoted(to) + "\n" : "");
        return true;
    }
    if (renamed.error() != EBUSY && is_directory(*source) && lies_within(to, *source)) {
        return call.fail("cannot move " + quoted(from) + " to a subdirectory of itself, " +
                         quoted(to));
    }
    if (renamed.error() == EXDEV) {
        // Two servers may show one file. Its copy would replace it, and then be removed as the
        // source.
        return respells(from, to)
                   ? call.fail(quoted(from) + " and " + quoted(to) + " are the same file")
                   : move_across(call, from, to, is_directory(*source));
    }
    return call.fail("cannot move " + quoted(from) + " to " + quoted(to), renamed.error());
}

using Action = bool (*)(Invocation&, const std::string& from, const std::string& to);

// Of two sources with one name, the second would replace the first, which a move would then lose.
void into_directory(Invocation& call, Action action) {
    const Words& operands = call.operands();
    std::vector<FileStatus> created;
    for (const std::string& from : std::span(operands).first(operands.size() - 1)) {
        const std::string name = last_name(from);
        const std::string to = join(operands.back(), name == ".." || name == "/" ? "." : name);
        if (const auto old = status_of(to);
            old && !is_directory(*old) &&
            std::ranges::any_of(created, [&](const auto& made) { return same_file(made, *old); })) {
            call.fail("will not overwrite just-created " + quoted(to) + " with " + quoted(from));
        } else if (action(call, from, to)) {
            if (const auto made = status_of(to)) {
                created.push_back(*made);
            }
        }
    }
}

void for_each_source(Invocation& call, Action action, bool to_exact_name) {
    const Words& operands = call.operands();
    if (operands.size() < 2) {
        call.misuse(operands.empty()
                        ? "missing file operand"
                        : "missing destination file operand after " + quoted(operands[0]));
        return;
    }
    const auto target = status_of(operands.back());
    if (target && is_directory(*target) && !to_exact_name) {
        into_directory(call, action);
    } else if (operands.size() == 2) {
        action(call, operands[0], operands[1]);
    } else if (to_exact_name) {
        call.misuse("extra operand " + quoted(operands[2]));
    } else {
        call.fail("target " + quoted(operands.back()), target ? ENOTDIR : target.error());
    }
}

} // namespace

void commands::cp(Invocation& call) {
    if (call.parse_options(
            "r=recursive R a=archive p f=force n=no-clobber v=verbose T=no-target-directory")) {
        for_each_source(call, copy_operand, call.has('T'));
    }
}

void commands::mv(Invocation& call) {
    if (call.parse_options("f=force n=no-clobber v=verbose T=no-target-directory")) {
        const Words& operands = call.operands();
        const bool respelling = operands.size() == 2 && respells(operands[0], operands[1]);
        for_each_source(call, move_operand, call.has('T') || respelling);
    }
}

} // namespace shell
