#include "libfs/client/posix/errors.h"

#include "libfs/common/error_number.h"

namespace posix {

int errno_of(fs::Error error) {
    return fs::error_number(error);
}

int set_errno(Errno error) {
    errno = error.value;
    return -1;
}

} // namespace posix
