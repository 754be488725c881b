#pragma once

#include <dirent.h>

#include <string>
#include <vector>

#include "libfs/client/posix/errors.h"

namespace posix {

// All the names, with . and .., so that a walk keeps no directory open while it goes deeper.
inline Result<std::vector<std::string>> names_in(const char* path) {
    DIR* directory = opendir(path);
    if (directory == nullptr) {
        return fail(errno);
    }
    std::vector<std::string> names;
    for (errno = 0; const dirent* entry = readdir(directory); errno = 0) {
        names.emplace_back(entry->d_name);
    }
    const int error = errno;
    closedir(directory);
    if (error != 0) {
        return fail(error);
    }
    return names;
}

} // namespace posix
