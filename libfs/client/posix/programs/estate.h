// The descriptors and the working directory that a child is to get. There is no fork, so the parent
// carries out the file actions, on a copy of its table.
#pragma once

#include <task/id.h>

#include <map>
#include <string>
#include <vector>

#include "libfs/client/posix/descriptors.h"
#include "libfs/client/posix/programs/options.h"

namespace posix {

// A reference to an open file, beside those of the descriptors.
struct Release {
    void operator()(OpenFile* file) const { static_cast<void>(release(file)); }
};
using KeptFile = std::unique_ptr<OpenFile, Release>;

// While it lasts, the program's working directory is the child's.
class Estate {
public:
    Estate();
    Estate(const Estate&) = delete;
    Estate& operator=(const Estate&) = delete;
    ~Estate();

    [[nodiscard]] Result<void> apply(const FileAction& action);

    // Gives the child its capabilities, and appends a Bequest for each descriptor to `legacy`. A
    // stranger, which is another app, gets only the first three, and no way to open them again.
    //
    // Closing a file revokes what was delegated from it, so the files that come back have to be
    // kept while the child runs.
    [[nodiscard]] Result<std::vector<KeptFile>> bequeath(task::Id child, bool is_stranger,
                                                         std::string& legacy) const;

private:
    struct Entry {
        KeptFile file;
        bool closes; // on exec
    };

    std::map<int, Entry> entries_;
    std::string own_directory_;
};

} // namespace posix
