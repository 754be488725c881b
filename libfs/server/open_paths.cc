#include "libfs/server/open_paths.h"

#include <algorithm>

#include "libfs/common/path.h"

namespace fs {

OpenPaths::Ticket::Ticket(OpenPaths& paths, std::string_view app, std::string path, bool is_file,
                          bool exclusive)
    : paths_(paths),
      entry_(paths.entries_.insert(paths.entries_.end(),
                                   {app, std::move(path), is_file, is_file && exclusive})) {
    paths_.exclusive_entries_ += entry_->exclusive ? 1 : 0;
}

OpenPaths::Ticket::~Ticket() {
    paths_.exclusive_entries_ -= entry_->exclusive ? 1 : 0;
    paths_.entries_.erase(entry_);
}

bool OpenPaths::is_locked(std::string_view app, std::string_view path, bool exclusive) const {
    if (!exclusive && exclusive_entries_ == 0) {
        return false;
    }
    return std::ranges::any_of(entries_, [&](const Entry& entry) {
        return entry.is_file && (exclusive || entry.exclusive) && entry.app != app &&
               parent_path(entry.path) == parent_path(path);
    });
}

void OpenPaths::renamed(std::string_view path, std::string_view new_path) {
    for (Entry& entry : entries_) {
        if (is_within(entry.path, path)) {
            entry.path = join_paths(new_path, relative_path(entry.path, path));
        }
    }
}

void OpenPaths::swapped(std::string_view one, std::string_view other) {
    for (Entry& entry : entries_) {
        if (is_within(entry.path, one)) {
            entry.path = join_paths(other, relative_path(entry.path, one));
        } else if (is_within(entry.path, other)) {
            entry.path = join_paths(one, relative_path(entry.path, other));
        }
    }
}

} // namespace fs
