#include "servers/view/name_space.h"

#include <task/task.h>

#include <algorithm>

#include "libfs/common/path.h"
#include "libfs/server/object.h"
#include "servers/view/media.h"

namespace view {

using fs::Error;
using fs::fail;
using fs::Result;

namespace {

const fs::Handle* server_at(const Point& point) {
    return point.mount != nullptr && point.mount->directory.is_open() ? &point.mount->directory
                                                                      : nullptr;
}

// What `name` in `point` stands for. On FAT, "PROGRA~1" and "boot." are other names' aliases.
std::string stored_name(const Point& point, std::string_view name) {
    if (const fs::Handle* server = server_at(point)) {
        if (const auto found = server->lookup(fs::join_paths(point.inner, name))) {
            name = fs::relative_path(found->canonical, fs::parent_path(found->canonical));
            return std::string(name);
        }
    }
    return std::string(name);
}

Result<fs::Attributes> real_attributes(const Point& point) {
    const fs::Handle* server = server_at(point);
    if (server == nullptr) {
        return fail(Error::not_found);
    }
    const fs::Attributes attributes = TRY(server->status(point.inner));
    // A disk that is opened raw is a file.
    const bool counts = attributes.kind == protocol::kind_directory || point.is_mount_point();
    return counts ? Result<fs::Attributes>(attributes) : fail(Error::not_found);
}

} // namespace

Result<std::shared_ptr<NameSpace>> NameSpace::create(std::vector<Mount> mounts,
                                                     std::optional<std::string_view> media,
                                                     task::Principal app) {
    auto space = std::make_shared<NameSpace>();
    space->mounts_ = std::move(mounts);
    space->created_ = task::now();
    for (const Mount& mount : space->mounts_) {
        space->made_up_features_ |= mount.features & protocol::volume_ignores_case;
    }
    // Outer mounts go first, since they decide what the names of inner ones stand for.
    std::ranges::sort(space->mounts_, {}, [](const Mount& mount) {
        return mount.point.empty() ? -1 : std::ranges::count(mount.point, '/');
    });
    space->identity_ = space->root_.identity = fs::first_identity() + 1;
    for (const Mount& mount : space->mounts_) {
        TRY(space->add(mount, space->root_));
    }
    if (media) {
        space->app_ = app;
        space->media_ = TRY(space->reach(space->root_, media->substr(1)));
        space->media_->has_media = true;
    }
    return space;
}

void NameSpace::follow_media() {
    if (media_ == nullptr) {
        return;
    }
    for (std::uint64_t now = 0; (now = media::edition()) != edition_; edition_ = now) {
        const std::vector<media::Volume> volumes = media::volumes();
        std::erase_if(media_->children, [&](const auto& point) {
            return point->is_medium() &&
                   std::ranges::count(volumes, point->medium->on, &media::Volume::on) == 0;
        });
        for (const media::Volume& volume : volumes) {
            if (child(*media_, volume.name) != nullptr) {
                continue;
            }
            auto mount = std::make_unique<Mount>(
                Mount{.point = volume.name,
                      .directory = fs::Handle::connect(volume.on, app_).value_or(fs::Handle()),
                      .read_only = volume.read_only,
                      .refusal = Error::input_output,
                      .on = volume.on});
            if (mount->directory.is_open()) {
                const auto features = mount->directory.ask(fs::call::Features{});
                mount->features = features ? features->flags : 0;
            }
            if (const auto point = add(*mount, *media_)) {
                (*point)->medium = std::move(mount);
            }
        }
    }
}

// Makes the points that are missing on the way.
Result<Point*> NameSpace::reach(Point& start, std::string_view path) {
    Point* point = &start;
    for (std::string_view rest = path; !rest.empty();) {
        const std::string_view written = fs::take_name(rest);
        const std::string stored = stored_name(*point, written);
        Point* next = child(*point, stored);
        if (next == nullptr) {
            std::string key = TRY(key_in(*point, stored));
            next = point->children.emplace_back(std::make_shared<Point>()).get();
            next->name = key_in(*point, written) == key ? written : stored;
            next->key = std::move(key);
            next->path = fs::join_paths(point->path, next->name);
            next->mount = point->mount;
            next->inner = fs::join_paths(point->inner, stored);
            next->identity = ++identity_;
        }
        point = next;
    }
    return point;
}

Result<Point*> NameSpace::add(const Mount& mount, Point& start) {
    Point* point = TRY(reach(start, mount.point));
    if (point->is_mount_point()) {
        task::report("/" + mount.point + " and /" + point->mount->point +
                     " are two spellings of one mount point");
        return fail(Error::already_exists);
    }
    point->mount = &mount;
    point->inner.clear();
    return point;
}

// For a `path` from `point` that meets no other point, unless with its last name.
Result<std::string> NameSpace::key_in(const Point& point, std::string_view path) const {
    const fs::Handle* server = server_at(point);
    if (server == nullptr) {
        return fs::Spelling(made_up_features_).key({}, path);
    }
    const fs::Spelling spelling(point.mount->features);
    return fs::beneath(TRY(spelling.key(*server, fs::join_paths(point.inner, path))), point.inner);
}

Point* NameSpace::child(const Point& point, std::string_view name) const {
    const auto key = key_in(point, name);
    const auto found = std::ranges::find_if(
        point.children, [&](const auto& each) { return each->name == name || key == each->key; });
    return found != point.children.end() ? found->get() : nullptr;
}

std::uint64_t NameSpace::features(const Point& point) const {
    constexpr std::uint64_t rule = protocol::volume_ignores_case | protocol::volume_spells;
    const std::uint64_t own =
        server_at(point) != nullptr ? point.mount->features : made_up_features_;
    // Any volume may come to be among the media.
    std::uint64_t all = (own & ~protocol::volume_read_only) | (point.has_media ? rule : 0);
    for (const auto& each : point.children) {
        const std::uint64_t inner = features(*each);
        all |= inner | ((inner & rule) != (own & rule) ? protocol::volume_spells : 0);
    }
    return all;
}

bool NameSpace::has_writable_mount(const Point& point) {
    return point.has_media ||
           (point.is_mount_point() && !point.mount->read_only &&
            (point.mount->features & protocol::volume_read_only) == 0) ||
           std::ranges::any_of(point.children,
                               [](const auto& each) { return has_writable_mount(*each); });
}

Result<std::string> NameSpace::spell(const Point& start, std::string_view path) const {
    const auto [last, rest] = follow(start, path);
    std::string key;
    const Point* point = &start;
    for (std::string_view way = fs::relative_path(last.path, start.path); !way.empty();) {
        point = child(*point, fs::take_name(way));
        key = fs::join_paths(key, point->key);
    }
    const fs::Handle* server = server_at(last);
    if (server == nullptr || rest.empty()) {
        return fs::join_paths(key, TRY(key_in(last, rest)));
    }
    const auto spelled = TRY(server->ask(fs::join_paths(last.inner, rest), fs::call::Spell{}));
    return fs::join_paths(key, fs::beneath(spelled.key, last.inner));
}

NameSpace::Split NameSpace::follow(const Point& start, std::string_view path) const {
    const Point* point = &start;
    while (!path.empty() && !point->children.empty()) {
        std::string_view rest = path;
        const std::string_view name = fs::take_name(rest);
        const Point* next = child(*point, name);
        if (next == nullptr) {
            next = child(*point, stored_name(*point, name));
        }
        if (next == nullptr) {
            break;
        }
        point = next;
        path = rest;
    }
    return {*point, path};
}

bool NameSpace::is_real(const Point& point) {
    return point.is_mount_point() ? !point.is_denied() : real_attributes(point).has_value();
}

fs::Attributes NameSpace::attributes(const Point& point) const {
    fs::Attributes made_up{};
    made_up.kind = protocol::kind_directory;
    made_up.block_size = l4::page_size;
    made_up.identity = point.identity;
    made_up.modified = made_up.accessed = made_up.created = created_;

    fs::Attributes attributes = real_attributes(point).value_or(made_up);
    attributes.flags |=
        (point.is_mount_point() ? protocol::attribute_mount_point : 0) |
        (point.children.empty() && !point.has_media ? 0 : protocol::attribute_above_mount);
    return attributes;
}

Result<void> NameSpace::flush(const Point& point) {
    Result<void> result;
    if (point.is_mount_point() && !point.is_denied()) {
        result = point.mount->directory.flush();
    }
    for (const auto& each : point.children) {
        const Result<void> flushed = flush(*each);
        result = result ? flushed : result;
    }
    return result;
}

} // namespace view
