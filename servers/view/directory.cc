#include "servers/view/directory.h"

#include "libfs/common/path.h"

namespace view {

using fs::Error;
using fs::fail;
using fs::Result;

namespace {

constexpr std::uint64_t max_made_up_name = 255;

bool asks_to_change(fs::Rights rights, std::uint64_t flags) {
    return (rights & (protocol::right_write | protocol::right_change)) != 0 ||
           (flags & protocol::open_truncate) != 0;
}

// The verdict on an open, where nothing may change, of a name of this `kind`.
Result<void> check_open(std::uint64_t kind, fs::Rights rights, std::uint64_t flags) {
    const bool creates = (flags & protocol::open_create) != 0;
    if (kind == protocol::kind_absent) {
        return fail(creates ? Error::read_only : Error::not_found);
    }
    if (creates && (flags & protocol::open_exclusive) != 0) {
        return fail(Error::already_exists);
    }
    if (kind == protocol::kind_directory && (creates || (rights & protocol::right_write) != 0 ||
                                             (flags & protocol::open_truncate) != 0)) {
        return fail(Error::is_directory);
    }
    return asks_to_change(rights, flags) ? fail(Error::read_only) : Result<void>();
}

} // namespace

// Where a path leads.
struct Directory::Target {
    const Point* point;       // the last on the way, if any
    std::string_view rest;    // what comes after that
    const fs::Handle* server; // null in a directory that the view made up
    bool read_only;
    std::string joined; // the path from `server`, if it is more than `rest`

    [[nodiscard]] bool is_point() const { return point != nullptr && rest.empty(); }
    [[nodiscard]] std::string_view path() const { return joined.empty() ? rest : joined; }
};

Result<std::shared_ptr<fs::Object>> Directory::root_of(std::shared_ptr<const NameSpace> space) {
    const Point& root = space->root();
    if (!NameSpace::is_real(root)) {
        return std::make_shared<Directory>(std::move(space), &root, fs::Handle(), true);
    }
    fs::Handle below = TRY(root.mount->directory.open("", protocol::right_attributes)).handle;
    return std::make_shared<Directory>(std::move(space), &root, std::move(below),
                                       root.mount->read_only);
}

Result<Directory::Target> Directory::locate(std::string_view path) const {
    if (point_ == nullptr) {
        return Target{nullptr, path, &below_, read_only_, {}};
    }
    const auto [point, rest] = space_->follow(*point_, path);
    if (point.is_denied() && !rest.empty()) {
        return fail(Error::access_denied);
    }
    if (!NameSpace::is_real(point)) {
        return rest.contains('/') ? fail(Error::not_found)
                                  : Result<Target>(Target{&point, rest, nullptr, true, {}});
    }
    return Target{&point, rest, &point.mount->directory, point.mount->read_only,
                  point.inner.empty() ? std::string() : fs::join_paths(point.inner, rest)};
}

Result<fs::Attributes> Directory::status_of(const Target& target) const {
    if (target.is_point()) {
        return space_->attributes(*target.point);
    }
    return target.server != nullptr ? target.server->status(target.path()) : fs::Attributes{};
}

Result<fs::Attributes> Directory::attributes() {
    return point_ != nullptr ? space_->attributes(*point_) : below_.attributes();
}

Result<fs::VolumeStatus> Directory::volume() {
    fs::VolumeStatus status{0, l4::page_size, 0, 0, max_made_up_name};
    if (below_.is_open()) {
        status = TRY(below_.volume());
    }
    status.flags |= read_only_ ? protocol::volume_read_only : 0;
    // A layer above asks once, for all that lies beneath.
    status.flags |= point_ != nullptr && space_->ignores_case() ? protocol::volume_ignores_case : 0;
    return status;
}

Result<void> Directory::flush() {
    if (point_ == nullptr) {
        return below_.flush();
    }
    const Result<void> beneath = NameSpace::flush(*point_);
    if (below_.is_open() && !point_->is_mount_point()) {
        TRY(below_.flush());
    }
    return beneath;
}

Result<void> Directory::set_times(std::int64_t accessed, std::int64_t modified) {
    return read_only_ ? fail(Error::read_only) : below_.set_times(accessed, modified);
}

Result<fs::Opened> Directory::open(std::string_view path, fs::Rights rights, std::uint64_t flags) {
    const Target target = TRY(locate(path));
    const Point* point = target.is_point() ? target.point : nullptr;
    if (point != nullptr && point->is_denied()) {
        return fail(Error::access_denied);
    }
    const bool changes = asks_to_change(rights, flags) || (flags & protocol::open_create) != 0;
    if (target.server == nullptr || (target.read_only && changes)) {
        TRY(check_open(TRY(status_of(target)).kind, rights, flags));
        flags &= ~protocol::open_create; // another client below may just have removed the file
    }
    auto below = std::make_unique<fs::Handle>();
    fs::Attributes attributes{};
    if (target.server != nullptr) {
        attributes = TRY(below->open_in(*target.server, target.path(), rights, flags));
    }
    if (attributes.kind == protocol::kind_file) {
        return fs::Opened{nullptr, attributes, std::move(below)};
    }
    return fs::Opened{
        std::make_shared<Directory>(space_, point, std::move(*below), target.read_only),
        point != nullptr ? space_->attributes(*point) : attributes};
}

Result<fs::Found> Directory::lookup(std::string_view path) {
    if (point_ == nullptr) {
        return below_.lookup(path);
    }
    const Target target = TRY(locate(path));
    const std::string_view way = fs::relative_path(target.point->path, point_->path);
    if (target.is_point() || target.server == nullptr) {
        return fs::Found{TRY(status_of(target)), fs::join_paths(way, target.rest)};
    }
    const fs::Found found = TRY(target.server->lookup(target.path()));
    std::string_view rest = found.canonical;
    for (std::string_view inner = target.point->inner; !inner.empty(); fs::take_name(inner)) {
        fs::take_name(rest);
    }
    return fs::Found{found.attributes, fs::join_paths(way, rest)};
}

Result<fs::Attributes> Directory::status(std::string_view path) {
    return status_of(TRY(locate(path)));
}

// The points come first, and take the first positions. The server's are shifted past them.
Result<void> Directory::list(std::uint64_t position, fs::Listing& listing) {
    if (point_ == nullptr || (point_->children.empty() && below_.is_open())) {
        return below_.list(position, listing);
    }
    if (point_->is_denied()) {
        return fail(Error::access_denied);
    }
    const std::size_t points = point_->children.size();
    if (position >= points) {
        return below_.is_open() ? list_below(position - points, listing) : Result<void>();
    }
    for (; position < points; ++position) {
        const Point& child = *point_->children[position];
        if (!listing.add(child.name, space_->attributes(child), position + 1)) {
            break;
        }
    }
    return {};
}

Result<void> Directory::list_below(std::uint64_t position, fs::Listing& listing) const {
    const auto all = std::make_unique<fs::Listing>();
    while (listing.empty()) {
        TRY(below_.list(position, *all));
        if (all->empty()) {
            break;
        }
        for (std::size_t index = 0; index < all->size(); ++index) {
            const protocol::Entry& entry = all->entry(index);
            if (space_->child(*point_, all->name(index)) == nullptr) {
                static_cast<void>(listing.add(all->name(index), entry.attributes,
                                              entry.next + point_->children.size())); // it fits
            }
        }
        position = all->entries().back().next;
    }
    return {};
}

Result<void> Directory::make_directory(std::string_view path) {
    const Target target = TRY(locate(path));
    if (target.is_point() || target.read_only) {
        const bool exists = TRY(status_of(target)).kind != protocol::kind_absent;
        return fail(exists ? Error::already_exists : Error::read_only);
    }
    return target.server->make_directory(target.path());
}

Result<void> Directory::remove(std::string_view path, std::uint64_t kind) {
    const Target target = TRY(locate(path));
    if (target.is_point()) {
        return fail(kind == protocol::kind_directory ? Error::busy : Error::is_directory);
    }
    if (target.read_only) {
        const bool exists = TRY(status_of(target)).kind != protocol::kind_absent;
        return fail(exists ? Error::read_only : Error::not_found);
    }
    return target.server->remove(target.path(), kind);
}

// Whatever would stop a copy and removal too comes before cross_device, which invites them.
Result<void> Directory::rename(std::string_view path, fs::Object& new_directory,
                               std::string_view new_path) {
    const Target from = TRY(locate(path));
    const Target to = TRY(static_cast<Directory&>(new_directory).locate(new_path));
    if (from.is_point() || to.is_point()) {
        return fail(Error::busy);
    }
    if (from.read_only || to.read_only) {
        return fail(Error::read_only);
    }
    return from.server->rename(from.path(), *to.server, to.path());
}

} // namespace view
