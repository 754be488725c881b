// poll and select. Each round asks every descriptor, and then waits for the task's one bell.
#include <poll.h>
#include <sys/select.h>
#include <task/family.h>

#include <algorithm>
#include <cstring>

#include "libfs/client/posix/console.h"
#include "libfs/client/posix/descriptors.h"

namespace posix {
namespace {

constexpr long nanoseconds_per_second = 1'000'000'000;
constexpr std::int64_t microseconds_per_second = 1'000'000;

std::int64_t microseconds_of(const timespec& time) {
    const std::int64_t seconds =
        std::min<std::int64_t>(time.tv_sec, INT64_MAX / nanoseconds_per_second);
    return seconds * microseconds_per_second + (time.tv_nsec + 999) / 1000;
}

std::int64_t microseconds_now() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return microseconds_of(now);
}

int events_of(int descriptor, int wanted) {
    OpenFile* file = find_file(descriptor);
    if (file == nullptr) {
        return POLLNVAL;
    }
    int events = POLLIN | POLLOUT;
    if (file->stream != nullptr) {
        events = file->stream->watch().value_or(Stream::Readiness{POLLERR, 0}).events;
    } else if (file->is_console() && (wanted & (POLLIN | POLLRDNORM)) != 0 && !watch_console()) {
        events = POLLOUT;
    }
    events |=
        ((events & POLLIN) != 0 ? POLLRDNORM : 0) | ((events & POLLOUT) != 0 ? POLLWRNORM : 0);
    return events & (wanted | POLLHUP | POLLERR);
}

// `round` gives how many are ready.
template <typename Round>
Result<int> await_any(const timespec* limit, Round round) {
    if (limit != nullptr &&
        (limit->tv_sec < 0 || limit->tv_nsec < 0 || limit->tv_nsec >= nanoseconds_per_second)) {
        return fail(EINVAL);
    }
    const std::int64_t deadline =
        limit != nullptr ? microseconds_now() + microseconds_of(*limit) : 0;
    for (;;) {
        const std::uint64_t seen = task::family::bell();
        const int ready = TRY(round());
        const std::int64_t rest = limit != nullptr ? deadline - microseconds_now() : 1;
        if (ready != 0 || rest <= 0) {
            return ready;
        }
        // An IPC can wait for 25 days at most.
        constexpr std::int64_t day = 86'400 * microseconds_per_second;
        const auto time = limit != nullptr ? std::optional(std::min(rest, day)) : std::nullopt;
        if (await_bell(seen, time) != task::Wait::over) {
            return fail(EINTR);
        }
    }
}

// No handler runs between the change of the mask and the wait, so no signal is missed.
template <typename Round>
int await_under(const sigset_t* mask, const timespec* limit, Round round) {
    const task::Guard guard;
    sigset_t before{};
    if (mask != nullptr) {
        sigprocmask(SIG_SETMASK, mask, &before);
    }
    const Result<int> ready = await_any(limit, round);
    if (mask != nullptr) {
        sigprocmask(SIG_SETMASK, &before, nullptr);
    }
    return to_c(ready);
}

// For reading, for writing, and for exceptions, of which there are none.
using Sets = std::array<fd_set, 3>;

Result<int> select_round(int count, const Sets& wanted, Sets& found) {
    constexpr std::array asked{POLLIN, POLLOUT, POLLPRI};
    constexpr std::array counted{POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};
    int ready = 0;
    for (std::size_t set = 0; set < wanted.size(); ++set) {
        for (int descriptor = 0; descriptor < count; ++descriptor) {
            const int events =
                FD_ISSET(descriptor, &wanted[set]) ? events_of(descriptor, asked[set]) : 0;
            if (events == POLLNVAL) {
                return fail(EBADF);
            }
            if ((events & counted[set]) != 0) {
                FD_SET(descriptor, &found[set]);
                ++ready;
            }
        }
    }
    return ready;
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

int ppoll(pollfd* entries, nfds_t count, const timespec* limit, const sigset_t* mask) {
    if (count > OPEN_MAX) {
        return set_errno(EINVAL);
    }
    return await_under(mask, limit, [=] {
        int ready = 0;
        for (pollfd& entry : std::span(entries, count)) {
            entry.revents =
                static_cast<short>(entry.fd < 0 ? 0 : events_of(entry.fd, entry.events));
            ready += entry.revents != 0 ? 1 : 0;
        }
        return Result<int>(ready);
    });
}

int poll(pollfd* entries, nfds_t count, int milliseconds) {
    const timespec limit{milliseconds / 1000, milliseconds % 1000 * 1'000'000L};
    return ppoll(entries, count, milliseconds < 0 ? nullptr : &limit, nullptr);
}

int pselect(int count, fd_set* reading, fd_set* writing, fd_set* exceptional, const timespec* limit,
            const sigset_t* mask) {
    if (count < 0) {
        return set_errno(EINVAL);
    }
    count = std::min(count, FD_SETSIZE);
    // A caller's sets may be only as long as `count` needs.
    const std::size_t words = (count + NFDBITS - 1) / NFDBITS;
    const std::array given{reading, writing, exceptional};
    Sets wanted{};
    Sets found{};
    for (std::size_t set = 0; set < given.size(); ++set) {
        if (given[set] != nullptr) {
            std::memcpy(&wanted[set], given[set], words * sizeof(fd_mask));
        }
    }
    const int ready = await_under(mask, limit, [&] { return select_round(count, wanted, found); });
    for (std::size_t set = 0; set < given.size(); ++set) {
        if (ready >= 0 && given[set] != nullptr) {
            std::memcpy(given[set], &found[set], words * sizeof(fd_mask));
        }
    }
    return ready;
}

// As on Linux, `limit` is left with the time that remains.
int select(int count, fd_set* reading, fd_set* writing, fd_set* exceptional, timeval* limit) {
    if (limit == nullptr) {
        return pselect(count, reading, writing, exceptional, nullptr, nullptr);
    }
    const timespec whole{limit->tv_sec + limit->tv_usec / microseconds_per_second,
                         limit->tv_usec % microseconds_per_second * 1000};
    const std::int64_t start = microseconds_now();
    const int ready = pselect(count, reading, writing, exceptional, &whole, nullptr);
    if (ready >= 0 || errno == EINTR) {
        const auto rest =
            std::max<std::int64_t>(microseconds_of(whole) - (microseconds_now() - start), 0);
        *limit = {rest / microseconds_per_second, rest % microseconds_per_second};
    }
    return ready;
}
}
