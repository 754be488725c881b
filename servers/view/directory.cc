#include "servers/view/directory.h"

#include "libfs/common/name_hash.h"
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
    if (kind == protocol::kind_symbolic_link && (flags & protocol::open_itself) == 0) {
        return fail(Error::meets_link); // it may lead to where changes are allowed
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
    std::shared_ptr<const Point> kept = Point::keep(point); // through a second locate()

    [[nodiscard]] bool is_point() const { return point != nullptr && rest.empty(); }
    [[nodiscard]] std::string_view path() const { return joined.empty() ? rest : joined; }
};

Result<std::shared_ptr<fs::Object>> Directory::root_of(std::shared_ptr<NameSpace> space) {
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
    space_->follow_media();
    const auto [point, rest] = space_->follow(*point_, path);
    if (point.is_denied() && !rest.empty()) {
        return fail(point.mount->refusal);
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

std::uint64_t Directory::flags_with(std::uint64_t own) const {
    return own | (read_only_ ? protocol::volume_read_only : 0) |
           (point_ != nullptr ? space_->features(*point_) : 0);
}

Result<fs::VolumeStatus> Directory::volume() {
    fs::VolumeStatus status{0, l4::page_size, 0, 0, max_made_up_name};
    if (below_.is_open()) {
        status = TRY(below_.volume());
    }
    status.flags = flags_with(status.flags);
    return status;
}

Result<void> Directory::flush() {
    if (point_ == nullptr) {
        return below_.flush();
    }
    space_->follow_media();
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
        return fail(point->mount->refusal);
    }
    const bool changes = asks_to_change(rights, flags) || (flags & protocol::open_create) != 0;
    if (target.server == nullptr || (target.read_only && changes)) {
        TRY(check_open(TRY(status_of(target)).kind, rights, flags));
        flags &= ~protocol::open_create; // another client below may just have removed the file
    }
    if (point != nullptr && point->is_medium() && (flags & protocol::open_truncate) != 0 &&
        space_->attributes(*point).kind == protocol::kind_file) {
        flags &= ~protocol::open_truncate; // a raw disk keeps its size, as a Unix device does
    }
    auto below = std::make_unique<fs::Handle>();
    fs::Attributes attributes{};
    if (target.server != nullptr) {
        attributes = TRY(below->open_in(*target.server, target.path(), rights, flags));
    }
    if (below->is_open() && attributes.kind != protocol::kind_directory) {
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
    return fs::Found{found.attributes,
                     fs::join_paths(way, fs::beneath(found.canonical, target.point->inner))};
}

Result<fs::Attributes> Directory::status(std::string_view path) {
    return status_of(TRY(locate(path)));
}

// The points come first, and take the first positions. The server's are shifted past them.
Result<void> Directory::list(std::uint64_t position, fs::Listing& listing) {
    if (point_ != nullptr) {
        space_->follow_media();
    }
    if (point_ == nullptr || (point_->children.empty() && below_.is_open())) {
        return below_.list(position, listing);
    }
    if (point_->is_denied()) {
        return fail(point_->mount->refusal);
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

// Where something may be made.
Result<Directory::Target> Directory::vacancy(std::string_view path) const {
    Target target = TRY(locate(path));
    if (target.is_point() || target.read_only) {
        const bool exists = TRY(status_of(target)).kind != protocol::kind_absent;
        return fail(exists ? Error::already_exists : Error::read_only);
    }
    return target;
}

Result<void> Directory::make_directory(std::string_view path) {
    const Target target = TRY(vacancy(path));
    return target.server->make_directory(target.path());
}

Result<void> Directory::remove(std::string_view path, std::uint64_t kind) {
    const Target target = TRY(locate(path));
    if (target.is_point()) {
        const bool fits = kind == space_->attributes(*target.point).kind;
        return fail(fits || kind == protocol::kind_directory ? Error::busy : Error::is_directory);
    }
    if (target.read_only) {
        const bool exists = TRY(status_of(target)).kind != protocol::kind_absent;
        return fail(exists ? Error::read_only : Error::not_found);
    }
    return target.server->remove(target.path(), kind);
}

// Whatever would stop a copy and removal too comes before cross_device, which invites them.
Result<void> Directory::check_move(const Target& from, const Target& to) {
    if (from.is_point() || to.is_point()) {
        return fail(Error::busy);
    }
    return from.read_only || to.read_only ? fail(Error::read_only) : Result<void>();
}

Result<void> Directory::rename(std::string_view path, fs::Object& new_directory,
                               std::string_view new_path) {
    const Target from = TRY(locate(path));
    const Target to = TRY(static_cast<Directory&>(new_directory).locate(new_path));
    TRY(check_move(from, to));
    return from.server->rename(from.path(), *to.server, to.path());
}

// The points in the directory are fenced off, and would be missing from its listing. Those among
// the media are not known beforehand.
Result<fs::Entering> Directory::enter(std::string_view path, fs::Terms& terms) {
    const Target target = TRY(locate(path));
    if (target.server == nullptr || (target.is_point() && target.point->has_media)) {
        return fail(Error::not_supported);
    }
    if (target.read_only) {
        terms.rights &= fs::read_rights;
    }
    if (target.is_point() && !target.point->children.empty()) {
        terms.uses &= ~protocol::use_list_itself;
        for (const auto& child : target.point->children) {
            terms.fences.push_back(fs::hash_name(child->key));
        }
    }
    return fs::Entering{target.server, std::string(target.path())};
}

// A call on this directory itself.
Result<void> Directory::perform_here(fs::Call& call) {
    if (call.changes() && read_only_) {
        return fail(Error::read_only);
    }
    // Its features are also those of the mounts beneath it, so a refusal would say that it has
    // extended attributes and hides them.
    if (call.as<fs::call::ListExtended>() != nullptr && point_ != nullptr) {
        const std::uint64_t own = below_.is_open() ? point_->mount->features : 0;
        if ((flags_with(0) & ~own & protocol::volume_has_extended_attributes) != 0) {
            return {};
        }
    }
    // Whoever looks for the top of this tree must not go on into the one that holds the mount.
    if (call.is_on_volume() && point_ != nullptr && point_->is_mount_point()) {
        const Result<void> done = below_.perform(call, below_);
        return done == call.refusal() ? fail(Error::cross_device) : done;
    }
    auto* features = call.as<fs::call::Features>();
    if (below_.is_open()) {
        TRY(call.operation.effect == protocol::holds_lock ? lockers_.perform(below_, call)
                                                          : below_.perform(call, below_));
    } else if (features == nullptr) {
        return call.refusal();
    }
    if (features != nullptr) {
        features->flags = flags_with(features->flags);
        // Whoever asks at the top must not conclude that nothing beneath can change.
        if (point_ != nullptr && NameSpace::has_writable_mount(*point_)) {
            features->flags &= ~protocol::volume_read_only;
        }
    }
    return {};
}

Result<void> Directory::perform(fs::Call& call, fs::Object& new_directory) {
    if (auto* spell = call.as<fs::call::Spell>(); spell != nullptr && point_ != nullptr) {
        space_->follow_media();
        spell->key = TRY(space_->spell(*point_, call.path));
        return {};
    }
    if (call.path.empty()) {
        return perform_here(call);
    }
    const bool adds = call.operation.effect == protocol::adds_name;
    const Target from = TRY(adds ? vacancy(call.path) : locate(call.path));
    if (call.operation.paths == 1) {
        if (from.is_point() || from.server == nullptr) {
            return from.is_point() ? call.refusal() : fail(Error::not_found);
        }
        return from.server->perform(call.at(from.path()), *from.server);
    }
    const auto& other = static_cast<Directory&>(new_directory);
    const bool links = call.operation.effect == protocol::links_name;
    const Target to = TRY(links ? other.vacancy(call.new_path) : other.locate(call.new_path));
    // A name on a writable mount would give rights that the one on a read-only mount doesn't.
    if (links && (from.is_point() || from.read_only)) {
        const bool exists = TRY(status_of(from)).kind != protocol::kind_absent;
        return fail(exists ? Error::cross_device : Error::not_found);
    }
    TRY(check_move(from, to));
    return from.server->perform(call.at(from.path(), to.path()), *to.server);
}

} // namespace view
