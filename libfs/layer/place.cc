#include "libfs/layer/place.h"

#include <task/task.h>

#include <cstdlib>
#include <memory>

#include "libfs/common/path.h"

namespace layer {

using fs::Error;
using fs::fail;
using fs::Result;

namespace {

std::vector<fs::Handle> roots;
std::vector<std::uint64_t> features;

bool means_absent(Error error, std::size_t server) {
    const bool is_foreign_name =
        server != 0 && (error == Error::invalid_argument || error == Error::name_too_long);
    return error == Error::not_found || error == Error::not_directory ||
           error == Error::meets_link || is_foreign_name;
}

} // namespace

void detail::set_servers(std::vector<fs::Handle> connected) {
    roots = std::move(connected);
}

std::uint64_t detail::features_of(std::size_t index) {
    const fs::Acting acting(task::Principal::own);
    while (features.size() < roots.size()) {
        const auto answer = server(features.size()).ask(fs::call::Features{});
        features.push_back(answer ? answer->flags : 0);
    }
    return features.at(index);
}

const std::string& detail::partial_name() {
    static const std::string name = "." + std::string(task::name()) + ".partial";
    return name;
}

std::size_t server_count() {
    return roots.size();
}

fs::Handle& server(std::size_t index) {
    if (index >= roots.size()) {
        task::report("needs " + std::to_string(index + 1) + " servers, but its `on` names " +
                     std::to_string(roots.size()));
        std::abort();
    }
    if (!roots[index].is_open()) { // a Start handler has taken it
        roots[index] = fs::Handle::connect(index).value_or(fs::Handle());
    }
    return roots[index];
}

Place::Place(std::size_t server, std::string_view path)
    : server_(server), path_(fs::join_paths("/", path.substr(0, path.find_last_not_of('/') + 1))) {}

Place Place::made_up_file(std::string bytes) {
    Place place;
    place.made_up_ = {protocol::kind_file, std::move(bytes)};
    return place;
}

Place Place::made_up_directory() {
    Place place;
    place.made_up_ = {protocol::kind_directory, {}};
    return place;
}

Place Place::operator/(std::string_view beneath) const {
    Place inner(server_, fs::join_paths(path_, beneath));
    if (made_up_) {
        inner.made_up_ = {protocol::kind_absent, {}};
    }
    return inner;
}

Place Place::parent() const {
    return {server_, fs::parent_path(path_)};
}

// What is absent and read-only can't be made.
Result<fs::Found> Place::find() const {
    constexpr std::uint32_t read_only = protocol::attribute_read_only;
    if (made_up_) {
        return fs::Found{{.kind = made_up_->kind,
                          .flags = made_up_->kind == protocol::kind_directory ? 0 : read_only,
                          .size = made_up_->bytes.size(),
                          .block_size = l4::page_size},
                         path_};
    }
    auto found = layer::server(server_).lookup(path_);
    if (!found && means_absent(found.error(), server_)) {
        return fs::Found{{}, path_};
    }
    if (found && server_ != 0 && found->canonical != path_ &&
        (detail::features_of(0) & detail::spelling_features) == 0 &&
        (detail::features_of(server_) & detail::spelling_features) != 0) {
        return fs::Found{{.flags = read_only}, path_};
    }
    return found;
}

Result<bool> Place::exists() const {
    return TRY(find()).attributes.kind != protocol::kind_absent;
}

Result<void> Place::check_changeable() const {
    return made_up_ || detail::DryRun::refuses() ? fail(Error::read_only) : Result<void>();
}

Result<fs::Handle> Place::open(fs::Rights rights, std::uint64_t flags) const {
    if (made_up_ || (rights & fs::growth_rights) != 0 ||
        (flags & (protocol::open_create | protocol::open_truncate)) != 0) {
        TRY(check_changeable());
    }
    return TRY(layer::server(server_).open(path_, rights, flags)).handle;
}

Result<std::string> Place::read() const {
    if (made_up_) {
        return made_up_->bytes;
    }
    fs::Handle file = TRY(open(fs::read_rights));
    std::string bytes(TRY(file.attributes()).size, '\0');
    bytes.resize(TRY(file.read(0, std::as_writable_bytes(std::span(bytes)))));
    // A count that falls short may stand for an error, which only the next read gives.
    std::byte behind{};
    TRY(file.read(bytes.size(), {&behind, 1}));
    return bytes;
}

Result<void> Place::for_each_name(const Visitor& visit) const {
    if (made_up_) {
        return {};
    }
    const fs::Handle directory = TRY(open(fs::read_rights, protocol::open_directory));
    const auto listing = std::make_unique<fs::Listing>();
    for (std::uint64_t position = 0;; position = listing->entries().back().next) {
        TRY(directory.list(position, *listing));
        task::note_progress();
        if (listing->empty()) {
            return {};
        }
        for (std::size_t index = 0; index < listing->size(); ++index) {
            if (!TRY(visit(listing->name(index), listing->entry(index).attributes))) {
                return {};
            }
        }
    }
}

Result<std::vector<std::string>> Place::names() const {
    std::vector<std::string> all;
    TRY(for_each_name([&](std::string_view name, const fs::Attributes&) {
        all.emplace_back(name);
        return true;
    }));
    return all;
}

Result<void> Place::check_target(const Place& target) const {
    TRY(check_changeable());
    TRY(target.check_changeable());
    return server_ == target.server_ ? target.make_parents(*this) : fail(Error::cross_device);
}

Result<void> Place::move_to(const Place& target) const {
    TRY(check_target(target));
    const fs::Handle& root = layer::server(server_);
    TRY(root.ask(path_, root, target.path_, fs::call::RenameToNew{}));
    return {};
}

Result<void> Place::link_to(const Place& target) const {
    TRY(check_target(target));
    const fs::Handle& root = layer::server(server_);
    TRY(root.ask(path_, root, target.path_, fs::call::Link{}));
    return {};
}

Result<void> Place::remove() const {
    TRY(check_changeable());
    const bool is_directory = TRY(find()).attributes.kind == protocol::kind_directory;
    return layer::server(server_).remove(path_, is_directory ? protocol::kind_directory
                                                             : protocol::kind_file);
}

Result<void> Place::check_removable() const {
    if (TRY(exists())) {
        return fail(Error::already_exists);
    }
    const auto made = open(fs::write_rights, protocol::open_create | protocol::open_probe);
    if (!made && made.error() != Error::not_found) {
        return fail(made.error());
    }
    const auto removed = remove();
    return removed == fail(Error::not_found) ? Result<void>() : removed;
}

} // namespace layer
