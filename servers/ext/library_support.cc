// What libext2fs needs of the guest, beyond newlib and libl4/task/linux_libraries.cc.
#include <ext2fs/ext2fs.h>
#include <task/task.h>

#include <cstdlib>
#include <cstring>

extern "C" {

[[noreturn]] void __stack_chk_fail();

char* __strcpy_chk(char* target, const char* source, std::size_t room) {
    const std::size_t size = std::strlen(source) + 1;
    if (size > room) {
        __stack_chk_fail();
    }
    return static_cast<char*>(std::memcpy(target, source, size));
}

char* __strcat_chk(char* target, const char* source, std::size_t room) {
    const std::size_t length = std::strlen(target);
    __strcpy_chk(target + length, source, room - length);
    return target;
}

// The library complains like this only of arguments that were checked before they reached it.
void com_err(const char* /*who*/, long /*code*/, const char* format, ...) {
    task::log(format);
}
void* _et_list;

// No variable of the environment steers the library, and it has no MMP block to give up.
char* ext2fs_safe_getenv(const char* /*name*/) {
    return nullptr;
}
errcode_t ext2fs_mmp_stop(ext2_filsys /*library*/) {
    return 0;
}

// For its own access to files and mount tables, its threads and its debugging output, which are
// linked in but never asked for.
[[noreturn]] void unused_by_ext() {
    std::abort();
}
#define UNUSED(name)                                                                               \
    [[noreturn, gnu::weak, gnu::alias("unused_by_ext")]] void no_##name() asm(#name);
UNUSED(ext2fs_mmp_start)
UNUSED(ext2fs_check_mount_point)
UNUSED(__errno_location)
UNUSED(__fprintf_chk)
UNUSED(__isoc23_strtoul)
UNUSED(ioctl)
UNUSED(pthread_attr_destroy)
UNUSED(pthread_attr_init)
UNUSED(pthread_create)
UNUSED(pthread_join)
UNUSED(pthread_mutex_lock)
UNUSED(pthread_mutex_unlock)
UNUSED(stderr)
UNUSED(sysconf)
}
