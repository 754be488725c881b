// One app's view: the tree of mount points and of the directories that lead to them.
//
// A path is followed down this tree as far as it goes, and the rest of it belongs to the nearest
// mount. Paths have no "..", so the rest never leaves the mounted subtree. No spelling of a point
// gets past it either: a name that matches none is put to the server that it would go to, which
// says what it stands for.
//
// The points in the media directory come and go. One that has gone lasts as long as an open
// directory refers to it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libfs/client/spelling.h"

namespace view {

struct Mount {
    std::string point;    // a plain path
    fs::Handle directory; // closed if the app may not see it
    bool read_only = false;
    std::uint64_t features = 0;                   // protocol::volume_*
    fs::Error refusal = fs::Error::access_denied; // why it is closed
    std::size_t on = 0;                           // of an opened disk
};

struct Point : std::enable_shared_from_this<Point> {
    std::string name;
    std::string key;              // what all spellings of that name share
    std::string path;             // from the view's root
    const Mount* mount = nullptr; // the nearest, here or above
    std::string inner;            // from that mount's root
    std::uint64_t identity = 0;   // for when no server has this directory
    std::vector<std::shared_ptr<Point>> children;
    std::unique_ptr<Mount> medium; // its mount, if that is an opened disk
    bool has_media = false;

    [[nodiscard]] bool is_mount_point() const { return mount != nullptr && inner.empty(); }
    [[nodiscard]] bool is_medium() const { return medium != nullptr; }
    [[nodiscard]] static std::shared_ptr<const Point> keep(const Point* point) {
        return point != nullptr && point->is_medium() ? point->shared_from_this() : nullptr;
    }
    [[nodiscard]] bool is_denied() const { return is_mount_point() && !mount->directory.is_open(); }
};

class NameSpace {
public:
    // A path, as the last point on it and what comes after.
    struct Split {
        const Point& point;
        std::string_view rest;
    };

    // Says why with task::report() if it fails. `media` is the directory for opened disks, to which
    // it connects for `app`.
    [[nodiscard]] static fs::Result<std::shared_ptr<NameSpace>>
    create(std::vector<Mount> mounts, std::optional<std::string_view> media, task::Principal app);

    // Catches up with the disks that were opened and closed. That takes a call to the root task.
    void follow_media();

    [[nodiscard]] const Point& root() const { return root_; }

    // The flags of `point`'s own volume, joined with those of the volumes beneath it. A layer above
    // asks once, for all that it judges.
    [[nodiscard]] std::uint64_t features(const Point& point) const;
    [[nodiscard]] static bool has_writable_mount(const Point& point); // at or beneath it
    [[nodiscard]] fs::Result<std::string> spell(const Point& start, std::string_view path) const;
    [[nodiscard]] Split follow(const Point& start, std::string_view path) const;

    // `name` must be as its server stores it, but for its spelling.
    [[nodiscard]] Point* child(const Point& point, std::string_view name) const;

    // Whether a server has a directory there that the app may see. If not, the view makes one up.
    [[nodiscard]] static bool is_real(const Point& point);
    [[nodiscard]] fs::Attributes attributes(const Point& point) const;

    // Flushes the mounts at and beneath `point`, even after one has failed.
    [[nodiscard]] static fs::Result<void> flush(const Point& point);

private:
    [[nodiscard]] fs::Result<std::string> key_in(const Point& point, std::string_view path) const;
    [[nodiscard]] fs::Result<Point*> reach(Point& start, std::string_view path);
    [[nodiscard]] fs::Result<Point*> add(const Mount& mount, Point& start);

    std::vector<Mount> mounts_;
    Point root_;
    std::uint64_t identity_ = 0; // the last that was made up

    Point* media_ = nullptr;
    task::Principal app_{};
    std::uint64_t edition_ = 0;

    std::uint64_t made_up_features_ = 0; // a made-up directory ignores case if any volume does
    std::int64_t created_ = 0;
};

} // namespace view
