// What a program can ask about the system, and about its limits.
#include <fcntl.h>
#include <l4/types.h>
#include <pthread.h>
#include <sys/_rlimit.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <task/startup.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstring>
#include <ctime>

#include "libfs/client/posix/errors.h"

using posix::set_errno;

namespace {

constexpr const char* host_name = "baklava";

// -1, with errno as it was, means that an option is absent or that no limit is known.
constexpr long none = -1;

long limit_of(const struct statvfs& volume, int name) {
    switch (name) {
    case _PC_NAME_MAX:
        return static_cast<long>(volume.f_namemax);
    case _PC_PATH_MAX:
        return PATH_MAX;
    case _PC_PIPE_BUF:
        return PIPE_BUF;
    case _PC_FILESIZEBITS:
        return 64;
    case _PC_CHOWN_RESTRICTED:
    case _PC_NO_TRUNC:
    case _PC_SYNC_IO:
        return 1;
    case _PC_ALLOC_SIZE_MIN:
    case _PC_REC_MIN_XFER_SIZE:
    case _PC_REC_XFER_ALIGN:
        return static_cast<long>(volume.f_frsize);
    default:
        return name >= 0 && name <= _PC_TIMESTAMP_RESOLUTION ? none : set_errno(EINVAL);
    }
}

} // namespace

extern "C" {

long sysconf(int name) {
    switch (name) {
    case _SC_PAGESIZE:
        return l4::page_size;
    case _SC_NPROCESSORS_CONF:
    case _SC_NPROCESSORS_ONLN:
    case _SC_NGROUPS_MAX:
        return 1;
    case _SC_ARG_MAX:
        return ARG_MAX;
    case _SC_CLK_TCK:
        return CLK_TCK;
    case _SC_OPEN_MAX:
    case _SC_STREAM_MAX:
        return OPEN_MAX;
    case _SC_HOST_NAME_MAX:
        return HOST_NAME_MAX;
    case _SC_GETGR_R_SIZE_MAX:
    case _SC_GETPW_R_SIZE_MAX:
        return 512;
    case _SC_IOV_MAX:
        return IOV_MAX;
    case _SC_LINE_MAX:
        return LINE_MAX;
    case _SC_LOGIN_NAME_MAX:
        return LOGIN_NAME_MAX;
    case _SC_RE_DUP_MAX:
        return RE_DUP_MAX;
    case _SC_SYMLOOP_MAX:
        return SYMLOOP_MAX;
    case _SC_TTY_NAME_MAX:
        return TTY_NAME_MAX;
    case _SC_THREAD_KEYS_MAX:
        return PTHREAD_KEYS_MAX;
    case _SC_THREAD_STACK_MIN:
        return PTHREAD_STACK_MIN;
    case _SC_REGEXP:
        return 1;
    case _SC_VERSION:
    case _SC_BARRIERS:
    case _SC_CLOCK_SELECTION:
    case _SC_CPUTIME:
    case _SC_READER_WRITER_LOCKS:
    case _SC_SPIN_LOCKS:
    case _SC_THREAD_ATTR_STACKADDR:
    case _SC_THREAD_ATTR_STACKSIZE:
    case _SC_THREAD_CPUTIME:
    case _SC_TIMEOUTS:
    case _SC_FSYNC:
    case _SC_MAPPED_FILES:
    case _SC_MONOTONIC_CLOCK:
    case _SC_SPAWN:
    case _SC_THREADS:
    case _SC_THREAD_SAFE_FUNCTIONS:
        return 200809;
    default:
        return name >= 0 && name <= _SC_XOPEN_UUCP ? none : set_errno(EINVAL);
    }
}

int getpagesize() {
    return l4::page_size;
}

int getdtablesize() {
    return OPEN_MAX;
}

long pathconf(const char* path, int name) {
    struct statvfs volume{};
    return statvfs(path, &volume) == 0 ? limit_of(volume, name) : -1;
}

long fpathconf(int descriptor, int name) {
    struct statvfs volume{};
    const bool needs_volume = name != _PC_PIPE_BUF;
    const int status = needs_volume ? fstatvfs(descriptor, &volume) : fcntl(descriptor, F_GETFD);
    return status >= 0 ? limit_of(volume, name) : -1;
}

size_t confstr(int name, char* buffer, size_t size) {
    if (name != _CS_PATH) {
        set_errno(EINVAL);
        return 0;
    }
    return strlcpy(buffer, "/bin", size) + 1;
}

// The quota of memory is the app's, and shared, so it is no limit of one program.
int getrlimit(int resource, rlimit* limit) {
    if (resource < 0 || resource >= RLIM_NLIMITS) {
        return set_errno(EINVAL);
    }
    limit->rlim_cur = limit->rlim_max = resource == RLIMIT_NOFILE  ? OPEN_MAX
                                        : resource == RLIMIT_STACK ? task::layout::stack.size
                                        : resource == RLIMIT_CORE  ? 0
                                                                   : RLIM_INFINITY;
    return 0;
}

int setrlimit(int resource, const rlimit* wanted) {
    rlimit fixed{};
    if (getrlimit(resource, &fixed) != 0 || wanted->rlim_cur > wanted->rlim_max) {
        return set_errno(EINVAL);
    }
    if (wanted->rlim_max > fixed.rlim_max) {
        return set_errno(EPERM);
    }
    return wanted->rlim_cur == fixed.rlim_cur ? 0 : set_errno(ENOSYS);
}

int uname(utsname* system) {
    *system = {"Baklava", "", "", "L4 X.2", "x86_64"};
    strlcpy(system->nodename, host_name, sizeof system->nodename);
    std::snprintf(system->release, sizeof system->release, "%lu", protocol::interface_version);
    return 0;
}

int gethostname(char* name, size_t size) {
    return strlcpy(name, host_name, size) < size ? 0 : set_errno(ENAMETOOLONG);
}
}
