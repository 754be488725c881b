// Where newlib and this library meet: the calls that its stdio is built on, and the POSIX names
// that it leaves out.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cstdio>
#include <cstdlib>

// After <cstdlib>, whose declarations it repeats without their noexcept.
#include <malloc.h>

#include "libfs/client/posix/errors.h"

extern "C" {

int _open(const char* path, int flags, int mode) {
    return open(path, flags, mode);
}
int _close(int descriptor) {
    return close(descriptor);
}
ssize_t _read(int descriptor, void* buffer, size_t size) {
    return read(descriptor, buffer, size);
}

ssize_t _write(int descriptor, const void* data, size_t size) {
    return write(descriptor, data, size);
}

off_t _lseek(int descriptor, off_t offset, int whence) {
    return lseek(descriptor, offset, whence);
}
int _fcntl(int descriptor, int command, int value) {
    return fcntl(descriptor, command, value);
}
int _isatty(int descriptor) {
    return isatty(descriptor);
}
int _fstat(int descriptor, struct stat* status) {
    return fstat(descriptor, status);
}
int _stat(const char* path, struct stat* status) {
    return stat(path, status);
}
int _mkdir(const char* path, mode_t mode) {
    return mkdir(path, mode);
}
int _link(const char* path, const char* new_path) {
    return link(path, new_path);
}
int _unlink(const char* path) {
    return unlink(path);
}
int _rename(const char* path, const char* new_path) {
    return rename(path, new_path);
}
int _remove_r(_reent* /*state*/, const char* path) {
    return remove(path);
}

// Programs start others with posix_spawn. newlib names all three, but its wait is never linked.
int _fork() {
    return posix::set_errno(ENOSYS);
}
int _execve(const char* /*path*/, char* const* /*arguments*/, char* const* /*environment*/) {
    return posix::set_errno(ENOSYS);
}
int _wait(int* /*status*/) {
    return posix::set_errno(ECHILD);
}

int posix_memalign(void** result, size_t alignment, size_t size) {
    if (!std::has_single_bit(alignment) || alignment < sizeof(void*)) {
        return EINVAL;
    }
    void* memory = memalign(alignment, size);
    if (memory == nullptr) {
        return ENOMEM;
    }
    *result = memory;
    return 0;
}

ssize_t getdelim(char** line, size_t* capacity, int delimiter, FILE* stream) {
    return __getdelim(line, capacity, delimiter, stream);
}

ssize_t getline(char** line, size_t* capacity, FILE* stream) {
    return __getdelim(line, capacity, '\n', stream);
}
}
