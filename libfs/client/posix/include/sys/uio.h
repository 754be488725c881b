#pragma once

#include <sys/cdefs.h>
#include <sys/types.h>

struct iovec {
    void* iov_base;
    size_t iov_len;
};

__BEGIN_DECLS
ssize_t readv(int descriptor, const struct iovec* pieces, int count);
ssize_t writev(int descriptor, const struct iovec* pieces, int count);
ssize_t preadv(int descriptor, const struct iovec* pieces, int count, off_t offset);
ssize_t pwritev(int descriptor, const struct iovec* pieces, int count, off_t offset);
__END_DECLS
