// Finding the program that a path names, and loading it into a child.
#pragma once

#include <task/child.h>

#include <string>
#include <vector>

#include "libfs/client/handle.h"
#include "libfs/client/posix/errors.h"

namespace posix {

class Image {
public:
    // For a script, `arguments` gain its interpreter. With `searches`, a name without a slash is
    // looked for in PATH.
    [[nodiscard]] static Result<Image> find(const char* path, bool searches,
                                            std::vector<std::string>& arguments);

    [[nodiscard]] Result<void> load(const task::Child& child);

    // For messages.
    [[nodiscard]] std::string_view name() const;

    // From the root, with a slash in front. Empty for a program of the boot bundle.
    [[nodiscard]] const std::string& path() const { return path_; }

private:
    [[nodiscard]] static Result<Image> open(std::string path, std::vector<std::string>& arguments,
                                            int scripts);

    std::uint64_t built_in_ = 0;
    std::string path_;
    fs::Handle file_;
};

} // namespace posix
