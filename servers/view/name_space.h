// One app's view: the tree of mount points and of the directories that lead to them.
//
// A path is followed down this tree as far as it goes, and the rest of it belongs to the nearest
// mount. Paths have no "..", so the rest never leaves the mounted subtree. No spelling of a point
// gets past it either: a name that matches none is put to the server that it would go to, which
// says what it stands for.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "libfs/client/handle.h"

namespace view {

struct Mount {
    std::string point;    // a plain path
    fs::Handle directory; // closed if the app may not see it
    bool read_only = false;
};

struct Point {
    std::string name;
    std::string path;             // from the view's root
    const Mount* mount = nullptr; // the nearest, here or above
    std::string inner;            // from that mount's root
    std::uint64_t identity = 0;   // for when no server has this directory
    std::vector<std::unique_ptr<Point>> children;

    [[nodiscard]] bool is_mount_point() const { return mount != nullptr && inner.empty(); }
    [[nodiscard]] bool is_denied() const { return is_mount_point() && !mount->directory.is_open(); }
};

class NameSpace {
public:
    // A path, as the last point on it and what comes after.
    struct Split {
        const Point& point;
        std::string_view rest;
    };

    // Says why with task::report() if it fails.
    [[nodiscard]] static fs::Result<std::shared_ptr<const NameSpace>>
    create(std::vector<Mount> mounts);

    [[nodiscard]] const Point& root() const { return root_; }
    [[nodiscard]] bool ignores_case() const { return ignores_case_; }
    [[nodiscard]] Split follow(const Point& start, std::string_view path) const;

    // `name` must be as its server stores it, but for the letter case.
    [[nodiscard]] Point* child(const Point& point, std::string_view name) const;

    // Whether a server has a directory there that the app may see. If not, the view makes one up.
    [[nodiscard]] static bool is_real(const Point& point);
    [[nodiscard]] fs::Attributes attributes(const Point& point) const;

    // Flushes the mounts at and beneath `point`, even after one has failed.
    [[nodiscard]] static fs::Result<void> flush(const Point& point);

private:
    [[nodiscard]] bool same_name(std::string_view one, std::string_view other) const;
    [[nodiscard]] fs::Result<void> add(const Mount& mount, std::uint64_t& identity);

    std::vector<Mount> mounts_;
    Point root_;
    bool ignores_case_ = false;
    std::int64_t created_ = 0;
};

} // namespace view
