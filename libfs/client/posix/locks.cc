// Advisory locks. A server knows one kind, a range that belongs to an open (idl/calls.idl), and
// Linux's three are made of that:
//
//   F_OFD_SETLK  is that kind, on the descriptor's own open.
//   flock        is too, on a byte that no record lock can reach, so that the two never meet.
//   F_SETLK      belongs to the program, and is held by one further open for each file.
//
// A server lets nobody wait, so waiting is asking again.
#include <task/task.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "libfs/client/posix/attributes.h"

namespace posix {

bool has_program_locks = false;

namespace {

using protocol::LockRange;

constexpr std::uint64_t records_end = std::uint64_t{1} << 63;
constexpr std::uint64_t flock_byte = UINT64_MAX - 1;
constexpr std::uint64_t witness_byte = UINT64_MAX - 3;

constexpr std::int64_t first_pause = 100'000; // nanoseconds
constexpr std::int64_t longest_pause = 10'000'000;

// What holds the program's locks on one file.
struct Holder {
    std::uint64_t identity;
    fs::Handle own;
    OpenFile* borrowed; // in place of that, if the file can't be opened again

    [[nodiscard]] const fs::Handle& handle() const {
        return borrowed != nullptr ? borrowed->handle : own;
    }
};

// Never destroyed, since exit handlers may still use files.
std::vector<Holder>& holders() {
    static auto& all = *new std::vector<Holder>;
    return all;
}

Result<std::uint64_t> identity_of(OpenFile& file) {
    const auto source = file.handle.source();
    return source ? source->identity : TRY(file.handle.attributes()).identity;
}

// An open is one owner to its server, so it can't hold both the program's locks and its own.
Result<const fs::Handle*> owner_for(OpenFile& file, bool is_programs) {
    if (!is_programs) {
        if (std::ranges::find(holders(), &file, &Holder::borrowed) != holders().end()) {
            return fail(ENOLCK);
        }
        file.has_own_locks = true;
        return &file.handle;
    }
    const std::uint64_t identity = TRY(identity_of(file));
    if (const auto known = std::ranges::find(holders(), identity, &Holder::identity);
        known != holders().end()) {
        return &known->handle();
    }
    if (auto own = open_again(file.handle, file.readable() ? fs::read_rights : file.rights())) {
        holders().push_back({identity, std::move(*own), nullptr});
    } else if (!file.has_own_locks) {
        holders().push_back({identity, {}, &file});
    } else {
        return fail(ENOLCK);
    }
    has_program_locks = true;
    return &holders().back().handle();
}

// Gives whether `owner` has any lock left.
Result<bool> set_lock(const fs::Handle& owner, const LockRange& range, bool waits) {
    for (std::int64_t pause = first_pause;; pause = std::min(2 * pause, longest_pause)) {
        const auto set = owner.ask(fs::call::Lock{.range = range});
        if (set || !waits || set.error() != fs::Error::locked) {
            return TRY(set).holds != 0;
        }
        task::sleep(pause);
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

Result<void> find_obstacle(const fs::Handle& owner, const LockRange& range, struct flock& lock) {
    const LockRange found = TRY(owner.ask(fs::call::TestLock{.range = range})).obstacle;
    if (found.type == protocol::lock_none) {
        lock.l_type = F_UNLCK;
        return {};
    }
    lock.l_type = found.type == protocol::lock_shared ? F_RDLCK : F_WRLCK;
    lock.l_whence = SEEK_SET;
    lock.l_start = static_cast<off_t>(found.start);
    lock.l_len = found.end >= records_end ? 0 : static_cast<off_t>(found.end - found.start);
    lock.l_pid = -1;
    return {};
}

Result<void> lock_whole(int descriptor, int operation) {
    const OpenFile* file = TRY(file_of(descriptor));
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
    const auto set = set_lock(file->handle, {type, flock_byte, flock_byte + 1}, false);
    if (set || set.error().value != EWOULDBLOCK) {
        TRY(set);
        return {};
    }
    // As on Linux, the old lock goes first, or two that both want more would wait for ever.
    TRY(set_lock(file->handle, {protocol::lock_none, flock_byte, flock_byte + 1}, false));
    if ((operation & LOCK_NB) != 0) {
        return fail(EWOULDBLOCK);
    }
    TRY(set_lock(file->handle, {type, flock_byte, flock_byte + 1}, true));
    return {};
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
    const fs::Handle* owner = TRY(owner_for(file, is_programs));
    if (asks) {
        return find_obstacle(*owner, range, *lock);
    }
    const bool holds = TRY(set_lock(*owner, range, command == F_SETLKW || command == F_OFD_SETLKW));
    // Locks end with their server, and a handle that held one then fails its next call. The
    // descriptor must not go on writing as if nothing had happened, so it holds a harmless one.
    if (owner != &file.handle) {
        const auto type = holds ? protocol::lock_shared : protocol::lock_none;
        TRY(set_lock(file.handle, {type, witness_byte, witness_byte + 1}, false));
    }
    return {};
}

void end_program_locks(OpenFile& file) {
    const auto identity = file.handle.is_open() ? identity_of(file) : fail(EBADF);
    std::erase_if(holders(), [&](const Holder& holder) {
        const bool ends = holder.borrowed == &file || (identity && holder.identity == *identity);
        if (ends && holder.borrowed != nullptr) {
            static_cast<void>(
                set_lock(holder.handle(), {protocol::lock_none, 0, records_end}, false));
        }
        return ends;
    });
    has_program_locks = !holders().empty();
}

} // namespace posix

using namespace posix;

extern "C" {

int flock(int descriptor, int operation) {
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
