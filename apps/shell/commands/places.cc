// cd, pwd and readlink.
#include <unistd.h>

#include <cstdlib>

#include "apps/shell/commands/commands.h"
#include "apps/shell/text.h"
#include "apps/shell/tree.h"
#include "libfs/common/path.h"

namespace shell {
namespace {

// As in sh, the way that `cd` came by is kept if it went through a link, and ".." goes back on it.
constexpr const char* way_here = "PWD";

OrErrno<std::string> logical_directory() {
    const auto physical = working_directory();
    const char* way = std::getenv(way_here);
    return way != nullptr && way[0] == '/' && physical != way && real_path(way) == physical
               ? way
               : physical;
}

// Absolute, and without dots. Gives the first error that a path with them would.
OrErrno<std::string> way_to(std::string_view path) {
    std::string way = path.starts_with('/') ? "/" : TRY(logical_directory());
    while (!path.empty()) {
        const std::string_view name = fs::take_name(path);
        if (name == "..") {
            TRY(status_of(way + "/"));
            way = parent_of(way);
        } else if (!name.empty() && name != ".") {
            way = join(way, name);
        }
    }
    return way;
}

bool passes_link(std::string way) {
    for (; way != "/"; way = parent_of(way)) {
        if (const auto status = own_status_of(way); status && is_link(*status)) {
            return true;
        }
    }
    return false;
}

OrErrno<void> enter(const std::string& path, bool is_physical) {
    const auto way = is_physical || path.empty() ? std::unexpected(ENOENT) : way_to(path);
    if (way && chdir(way->c_str()) == 0) {
        if (working_directory() != way && passes_link(*way)) {
            return checked(setenv(way_here, way->c_str(), 1));
        }
    } else {
        TRY(checked(chdir(path.c_str())));
    }
    return checked(setenv(way_here, working_directory().value_or("").c_str(), 1));
}

// As real_path, but the last name needn't exist.
OrErrno<std::string> place_of(const std::string& path) {
    const auto real = real_path(path);
    if (real || real.error() != ENOENT || path.empty()) {
        return real;
    }
    const std::string directory = TRY(real_path(parent_of(path)));
    const std::string place = join(directory, last_name(path));
    const auto target = Entry(place).target();
    if (!target) {
        return place;
    }
    return place_of(target->starts_with('/') ? *target : join(directory, *target));
}

} // namespace

void commands::cd(Invocation& call) {
    static std::string previous = "/";
    if (!call.parse_options("L P")) {
        return;
    }
    if (call.operands().size() > 1) {
        call.fail("too many arguments");
        return;
    }
    const std::string operand = call.operands_or("/")[0];
    const std::string target = operand == "-" ? previous : operand;
    const std::string current = logical_directory().value_or("/");
    if (call.check(enter(target, call.last_of("LP") == 'P'), target)) {
        previous = current;
        call.print(operand == "-" ? target + "\n" : "");
    }
}

void commands::pwd(Invocation& call) {
    if (!call.parse_options("L P")) {
        return;
    }
    const auto path = call.last_of("LP") == 'P' ? working_directory() : logical_directory();
    if (call.check(path, ".")) {
        call.print(*path + "\n");
    }
}

void commands::readlink(Invocation& call) {
    if (!call.parse_options("f=canonicalize e=canonicalize-existing n=no-newline v=verbose")) {
        return;
    }
    if (call.operands().empty()) {
        call.misuse("missing operand");
    }
    const char how = call.last_of("fe");
    for (const std::string& path : call.operands()) {
        const auto text = how == 'f'   ? place_of(path)
                          : how == 'e' ? real_path(path)
                                       : Entry(path).target();
        if (text) {
            call.print(*text + (call.has('n') && call.operands().size() == 1 ? "" : "\n"));
        } else if (call.has('v')) {
            call.check(text, path);
        } else {
            call.set_status(1);
        }
    }
}

} // namespace shell
