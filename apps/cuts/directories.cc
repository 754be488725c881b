// Finds where the workload may work.
#include <baklava.h>
#include <dirent.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <expected>

#include "apps/cuts/common.h"

namespace cuts {
namespace {

constexpr std::size_t most_searched = 64;

void add_subdirectories(const std::string& parent, Directories& found) {
    DIR* stream = opendir((parent + "/").c_str());
    if (stream == nullptr) {
        return;
    }
    while (const dirent* entry = readdir(stream)) {
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.' && found.size() < most_searched) {
            found.push_back(parent + "/" + entry->d_name);
        }
    }
    closedir(stream);
}

// Breadth first. The error is that of `place` itself.
std::expected<std::string, int> make_beneath(const std::string& place) {
    int error = 0;
    Directories parents{place == "/" ? "" : place};
    for (std::size_t next = 0; next < parents.size(); ++next) {
        const std::string parent = parents[next];
        const std::string path = parent + "/baklava-cuts";
        if (mkdir(path.c_str(), 0777) == 0 && mkdir((path + "/deep").c_str(), 0777) == 0) {
            return path;
        }
        error = next == 0 ? errno : error;
        add_subdirectories(parent, parents);
    }
    return std::unexpected(error);
}

} // namespace

Directories make_directories(std::span<char*> places) {
    Directories made;
    std::string refusals;
    for (const std::string place : places) {
        if (const auto path = make_beneath(place)) {
            made.push_back(*path);
            std::printf("directory %s\n", path->c_str());
        } else {
            const std::string why =
                "no directory can be made in " + place + " (" + std::strerror(path.error()) + ")";
            std::printf("skipped %s\n", why.c_str());
            refusals += (refusals.empty() ? "" : "; ") + why;
        }
    }
    if (made.empty()) {
        leave_untested(refusals);
    }
    if (baklava_sync() != 0) {
        fail(std::string("the first sync failed: ") + std::strerror(errno));
    }
    return made;
}

} // namespace cuts
