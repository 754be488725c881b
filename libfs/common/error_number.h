// The errno value for each error, in the guest's C library or the host's.
#pragma once

#include <array>
#include <cerrno>
#include <utility>

#include "libfs/common/types.h"

namespace fs {

inline constexpr auto error_numbers = std::to_array<std::pair<Error, int>>({
    {Error::bad_message, EPROTO},
    {Error::bad_capability, EBADF},
    {Error::access_denied, EACCES},
    {Error::out_of_range, ERANGE},
    {Error::not_found, ENOENT},
    {Error::already_exists, EEXIST},
    {Error::not_directory, ENOTDIR},
    {Error::is_directory, EISDIR},
    {Error::not_empty, ENOTEMPTY},
    {Error::invalid_argument, EINVAL},
    {Error::name_too_long, ENAMETOOLONG},
    {Error::no_space, ENOSPC},
    {Error::file_too_large, EFBIG},
    {Error::read_only, EROFS},
    {Error::busy, EBUSY},
    {Error::cross_device, EXDEV},
    {Error::no_memory, ENOMEM},
    {Error::too_many_open, EMFILE},
    {Error::bad_address, EFAULT},
    {Error::transfer_fault, EFAULT},
    {Error::not_supported, ENOTSUP},
    {Error::not_executable, ENOEXEC},
    {Error::no_such_task, ESRCH},
    {Error::stale, ESTALE},
    {Error::not_permitted, EPERM},
    {Error::meets_link, ELOOP},
    {Error::too_many_links, EMLINK},
    {Error::no_attribute, ENODATA},
    {Error::nothing_there, ENXIO},
    {Error::locked, EAGAIN},
    {Error::no_locks, ENOLCK},
});

// To a program, a server that is gone or doesn't answer is a failed device.
constexpr int error_number(Error error) {
    for (const auto& [known, number] : error_numbers) {
        if (known == error) {
            return number;
        }
    }
    return EIO;
}

} // namespace fs
