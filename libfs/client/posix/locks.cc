// Advisory locks. A server knows one kind, a range that belongs to an open (idl/calls.idl), and
// Linux's three are made of that:
//
//   F_OFD_SETLK  is that kind, on the descriptor's own open.
//   flock        is too, on a byte that no record lock can reach, so that the two never meet.
//   F_SETLK      belongs to the program, and is held by one further open for each file.
//
// A server lets nobody wait, so waiting is asking again.
//
// The program keeps its own record of what it holds. If a restart takes that away, a lockout
// (recovery/lockout.h) fails all its calls on files, until it has let go of each lock that it lost.
#include "libfs/client/posix/locks.h"

#include <task/guard.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "libfs/client/posix/attributes.h"
#include "libfs/client/recovery/lockout.h"
#include "libfs/common/lock_ranges.h"

namespace posix {

bool has_locks = false;

namespace {

using protocol::LockRange;

constexpr std::uint64_t records_end = std::uint64_t{1} << 63;
constexpr std::uint64_t flock_byte = UINT64_MAX - 1;

constexpr std::int64_t first_pause = 100'000; // nanoseconds
constexpr std::int64_t longest_pause = 10'000'000;

// What holds the program's locks on one file, or one open's.
struct Holder {
    bool is_programs;
    std::uint64_t identity;
    std::vector<OpenFile*> users; // which are found without asking a server
    fs::Handle own{};             // closed if the first user's is used in its place
    fs::LockRanges ranges{};

    [[nodiscard]] const fs::Handle& handle() const {
        return own.is_open() ? own : users.front()->handle;
    }
    [[nodiscard]] bool is_used_by(const OpenFile& file) const {
        return std::ranges::find(users, &file) != users.end();
    }
    [[nodiscard]] std::uint64_t owner() const { return is_programs ? getpid() : 0; }
};

// Never destroyed, since exit handlers may still use files.
std::vector<Holder>& holders() {
    static auto& all = *new std::vector<Holder>;
    return all;
}

bool has_told_of_loss = false;

void disarm_if_none_left() {
    has_locks = !holders().empty();
    if (std::ranges::all_of(holders(), &fs::LockRanges::empty, &Holder::ranges)) {
        fs::Lockout::disarm();
        has_told_of_loss = false;
    }
}

Result<std::uint64_t> identity_of(OpenFile& file) {
    const auto source = file.handle.source();
    return source ? source->identity : TRY(file.handle.attributes()).identity;
}

Holder* known_holder(const OpenFile& file, bool is_programs) {
    const auto known = std::ranges::find_if(holders(), [&](const Holder& holder) {
        return holder.is_programs == is_programs && holder.is_used_by(file);
    });
    return known != holders().end() ? &*known : nullptr;
}

Result<Holder*> holder_for(OpenFile& file, bool is_programs) {
    if (Holder* known = known_holder(file, is_programs)) {
        return known;
    }
    has_locks = true;
    if (!is_programs) {
        return &holders().emplace_back(false, 0, std::vector{&file});
    }
    const std::uint64_t identity = TRY(identity_of(file));
    for (Holder& holder : holders()) {
        if (holder.is_programs && holder.identity == identity) {
            holder.users.push_back(&file);
            return &holder;
        }
    }
    auto own = open_again(file.handle, file.readable() ? fs::read_rights : file.rights());
    if (!own && (fs::Lockout::is_on() || file.has_own_locks)) {
        return fail(fs::Lockout::is_on() ? EIO : ENOLCK);
    }
    return &holders().emplace_back(true, identity, std::vector{&file},
                                   own ? std::move(*own) : fs::Handle());
}

// The first call on locks tells of the loss. After that, a lost lock may be given up, or be taken
// anew by a call that covers all that is left. No other will do: it would seem to add to them.
Result<void> settle_loss(Holder& holder, const LockRange& range) {
    const bool was_told = std::exchange(has_told_of_loss, true);
    const bool covers_all = std::ranges::all_of(holders(), [&](const Holder& each) {
        return &each == &holder ? each.ranges.lie_within(range) : each.ranges.empty();
    });
    if (range.type != protocol::lock_none && !(was_told && covers_all)) {
        return fail(EIO);
    }
    holder.ranges.set({protocol::lock_none, range.start, range.end});
    disarm_if_none_left();
    return was_told ? Result<void>() : fail(EIO);
}

Result<void> try_lock(Holder& holder, const LockRange& range) {
    for (;;) {
        fs::Lockout::arm();
        const auto set = holder.handle().ask(fs::call::Lock{range, holder.owner()});
        if (!fs::Lockout::is_on()) {
            if (set) {
                holder.ranges.set(range);
            }
            disarm_if_none_left();
            TRY(set);
            return {};
        }
        TRY(settle_loss(holder, range));
        if (range.type == protocol::lock_none) {
            return {};
        }
    }
}

// Another thread may close the file during a wait, so its holder is looked up after each.
Result<void> set_lock(OpenFile& file, bool is_programs, const LockRange& range, bool waits) {
    task::Wait wait = task::Wait::over;
    for (std::int64_t pause = first_pause;; pause = std::min(2 * pause, longest_pause)) {
        Holder& holder = *TRY(holder_for(file, is_programs));
        const auto set = try_lock(holder, range);
        if (set || !waits || set.error().value != EWOULDBLOCK) {
            return set;
        }
        if (wait == task::Wait::interrupted) {
            return fail(EINTR);
        }
        if (is_programs &&
            TRY(holder.handle().ask(fs::call::TestLock{range, holder.owner()})).deadlocks != 0) {
            return fail(EDEADLK);
        }
        wait = task::wait_for(pause);
        if (std::ranges::find(descriptors, &file) == descriptors.end()) {
            return fail(EBADF);
        }
    }
}

Result<LockRange> range_of(OpenFile& file, const struct flock& lock) {
    if (lock.l_whence < SEEK_SET || lock.l_whence > SEEK_END ||
        (lock.l_type != F_RDLCK && lock.l_type != F_WRLCK && lock.l_type != F_UNLCK)) {
        return fail(EINVAL);
    }
    fs::Offset base = lock.l_whence == SEEK_CUR ? file.position : 0;
    if (lock.l_whence == SEEK_END) {
        base = TRY(file.handle.attributes()).size;
    }
    off_t start = 0;
    if (__builtin_add_overflow(base, lock.l_start, &start)) {
        return fail(EOVERFLOW);
    }
    if (start < 0 || (lock.l_len < 0 && start + lock.l_len < 0)) {
        return fail(EINVAL);
    }
    const auto one = static_cast<std::uint64_t>(start);
    const std::uint64_t other = lock.l_len == 0 ? records_end : one + lock.l_len;
    if (other > records_end) {
        return fail(EOVERFLOW);
    }
    const auto type = lock.l_type == F_RDLCK   ? protocol::lock_shared
                      : lock.l_type == F_WRLCK ? protocol::lock_exclusive
                                               : protocol::lock_none;
    return LockRange{type, std::min(one, other), std::max(one, other)};
}

Result<void> find_obstacle(const Holder& holder, const LockRange& range, struct flock& lock) {
    const auto answer = TRY(holder.handle().ask(fs::call::TestLock{.range = range}));
    const LockRange& found = answer.obstacle;
    if (found.type == protocol::lock_none) {
        lock.l_type = F_UNLCK;
        return {};
    }
    lock.l_type = found.type == protocol::lock_shared ? F_RDLCK : F_WRLCK;
    lock.l_whence = SEEK_SET;
    lock.l_start = static_cast<off_t>(found.start);
    lock.l_len = found.end >= records_end ? 0 : static_cast<off_t>(found.end - found.start);
    lock.l_pid = answer.owner != 0 ? static_cast<pid_t>(answer.owner) : -1;
    return {};
}

Result<void> lock_whole(int descriptor, int operation) {
    OpenFile* file = TRY(file_of(descriptor));
    const int wanted = operation & ~LOCK_NB;
    if (wanted != LOCK_SH && wanted != LOCK_EX && wanted != LOCK_UN) {
        return fail(EINVAL);
    }
    if (!file->handle.is_open()) {
        return fail(ENOLCK);
    }
    const auto type = wanted == LOCK_SH   ? protocol::lock_shared
                      : wanted == LOCK_EX ? protocol::lock_exclusive
                                          : protocol::lock_none;
    const LockRange range{type, flock_byte, flock_byte + 1};
    const auto set = set_lock(*file, false, range, false);
    if (set || set.error().value != EWOULDBLOCK) {
        return set;
    }
    // As on Linux, the old lock goes first, or two that both want more would wait for ever.
    TRY(set_lock(*file, false, {protocol::lock_none, range.start, range.end}, false));
    return (operation & LOCK_NB) != 0 ? fail(EWOULDBLOCK) : set_lock(*file, false, range, true);
}

} // namespace

Result<void> control_lock(OpenFile& file, int command, struct flock* lock) {
    if (lock == nullptr || !file.handle.is_open()) {
        return fail(lock == nullptr ? EFAULT : ENOLCK);
    }
    const bool is_programs = command == F_GETLK || command == F_SETLK || command == F_SETLKW;
    const bool asks = command == F_GETLK || command == F_OFD_GETLK;
    const LockRange range = TRY(range_of(file, *lock));
    if ((asks && lock->l_type == F_UNLCK) || (!is_programs && lock->l_pid != 0)) {
        return fail(EINVAL);
    }
    if (!asks && ((lock->l_type == F_RDLCK && !file.readable()) ||
                  (lock->l_type == F_WRLCK && !file.writable()))) {
        return fail(EBADF);
    }
    // An open is one owner to its server, so it can't hold both the program's records and its own.
    if (!is_programs) {
        if (const Holder* holder = known_holder(file, true);
            holder != nullptr && &holder->handle() == &file.handle) {
            return fail(ENOLCK);
        }
        file.has_own_locks = true;
    }
    return asks
               ? find_obstacle(*TRY(holder_for(file, is_programs)), range, *lock)
               : set_lock(file, is_programs, range, command == F_SETLKW || command == F_OFD_SETLKW);
}

void end_program_locks(OpenFile& file) {
    const auto identity = file.handle.is_open() ? identity_of(file) : fail(EBADF);
    std::erase_if(holders(), [&](const Holder& holder) {
        const bool ends = holder.is_programs &&
                          (holder.is_used_by(file) || (identity && holder.identity == *identity));
        if (ends && !holder.own.is_open()) {
            static_cast<void>(
                holder.handle().ask(fs::call::Lock{{protocol::lock_none, 0, records_end}}));
        }
        return ends;
    });
    disarm_if_none_left();
}

void forget_own_locks(OpenFile& file) {
    std::erase_if(holders(), [&](const Holder& holder) { return holder.is_used_by(file); });
    disarm_if_none_left();
}

} // namespace posix

using namespace posix;

extern "C" {

int flock(int descriptor, int operation) {
    const task::Guard guard;
    return to_c(lock_whole(descriptor, operation));
}

int lockf(int descriptor, int command, off_t length) {
    struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_CUR, .l_len = length};
    switch (command) {
    case F_ULOCK:
        lock.l_type = F_UNLCK;
        return fcntl(descriptor, F_SETLK, &lock);
    case F_LOCK:
    case F_TLOCK:
        return fcntl(descriptor, command == F_LOCK ? F_SETLKW : F_SETLK, &lock);
    case F_TEST:
        lock.l_type = F_RDLCK;
        if (fcntl(descriptor, F_GETLK, &lock) != 0) {
            return -1;
        }
        return lock.l_type == F_UNLCK ? 0 : set_errno(EACCES);
    default:
        return set_errno(EINVAL);
    }
}
}
