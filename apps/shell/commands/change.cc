// touch, truncate and sync.
#include <baklava.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "apps/shell/commands/commands.h"
#include "apps/shell/text.h"
#include "libfs/common/result.h"

namespace shell {
namespace {

using Times = std::array<timespec, 2>;

void touch_one(Invocation& call, const std::string& path, const Times& times) {
    const int flags = call.has('h') ? AT_SYMLINK_NOFOLLOW : 0;
    if (!(call.has('h') ? own_status_of(path) : status_of(path))) {
        if (call.has('c')) {
            return;
        }
        if (!call.has('h')) {
            auto file = Descriptor::open(path, O_WRONLY | O_CREAT);
            if (!call.check(file, "cannot touch", path) ||
                !call.check(file->close(), "failed to close", path)) {
                return;
            }
        }
    }
    call.check(checked(utimensat(AT_FDCWD, path.c_str(), times.data(), flags)),
               call.has('h') ? "setting times of" : "cannot touch", path);
}

OrErrno<void> resize(int file, char relation, std::int64_t amount) {
    const std::int64_t old = TRY(status_of(file)).st_size;
    std::int64_t size = amount;
    bool overflow = false;
    if (relation == '+') {
        overflow = __builtin_add_overflow(old, amount, &size);
    } else if (relation == '-') {
        size = std::max<std::int64_t>(0, old - amount);
    } else if (relation == '<') {
        size = std::min(old, amount);
    } else if (relation == '>') {
        size = std::max(old, amount);
    } else if (relation == '/') {
        size = old - old % amount;
    } else if (relation == '%') {
        overflow = __builtin_add_overflow(old, (amount - old % amount) % amount, &size);
    }
    if (overflow) {
        return std::unexpected(EFBIG);
    }
    return checked(ftruncate(file, size));
}

void truncate_one(Invocation& call, const std::string& path, char relation, std::int64_t amount) {
    auto file = Descriptor::open(path, call.has('c') ? O_WRONLY : O_WRONLY | O_CREAT);
    if (!file) {
        if (!call.has('c') || file.error() != ENOENT) {
            call.fail("cannot open " + quoted(path) + " for writing", file.error());
        }
        return;
    }
    if (const auto resized = resize(file->number(), relation, amount); !resized) {
        const std::string size = relation == '=' ? " at " + std::to_string(amount) + " bytes" : "";
        call.fail("failed to truncate " + quoted(path) + size, resized.error());
    }
    call.check(file->close(), "failed to close", path);
}

} // namespace

void commands::touch(Invocation& call) {
    if (!call.parse_options("a m c=no-create h=no-dereference r:=reference")) {
        return;
    }
    Times times{{{0, UTIME_NOW}, {0, UTIME_NOW}}};
    if (const auto& reference = call.value('r')) {
        const auto status = call.has('h') ? own_status_of(*reference) : status_of(*reference);
        if (!call.check(status, "failed to get attributes of", *reference)) {
            return;
        }
        times = {status->st_atim, status->st_mtim};
    }
    if (call.has('a') != call.has('m')) {
        times[call.has('a') ? 1 : 0].tv_nsec = UTIME_OMIT;
    }
    if (call.operands().empty()) {
        call.misuse("missing file operand");
    }
    for (const std::string& path : call.operands()) {
        touch_one(call, path, times);
    }
}

void commands::truncate(Invocation& call) {
    if (!call.parse_options("c=no-create s:=size")) {
        return;
    }
    const auto& size = call.value('s');
    if (!size) {
        call.misuse("you must specify ‘--size’");
        return;
    }
    const bool relative = size->find_first_of("+-<>/%") == 0;
    const char relation = relative ? size->front() : '=';
    const auto amount = parse_size(std::string_view(*size).substr(relative ? 1 : 0));
    if (!amount) {
        call.fail("Invalid number: " + cited(*size));
    } else if (*amount == 0 && (relation == '/' || relation == '%')) {
        call.fail("division by zero");
    } else if (call.operands().empty()) {
        call.misuse("missing file operand");
    } else {
        for (const std::string& path : call.operands()) {
            truncate_one(call, path, relation, *amount);
        }
    }
}

void commands::sync(Invocation& call) {
    if (!call.parse_options("d=data f=file-system")) {
        return;
    }
    if (call.operands().empty()) {
        call.check(checked(baklava_sync()), "error syncing", "/");
    }
    for (const std::string& path : call.operands()) {
        const auto file = Descriptor::open(path, O_RDONLY);
        if (call.check(file, "error opening", path)) {
            call.check(checked(call.has('f') ? syncfs(file->number()) : fsync(file->number())),
                       "error syncing", path);
        }
    }
}

} // namespace shell
