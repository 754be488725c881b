#include "libfs/volume/serving/route_node.h"

#include <algorithm>

#include "libfs/common/name_hash.h"
#include "libfs/common/path.h"
#include "libfs/volume/in_place.h"

namespace volume {
namespace {

// Each move or removal of a directory looks at all that is above every route.
constexpr std::size_t max_depth = 64;

// A route's shares pay for no longer one, and FAT lets a name end in any number of dots.
constexpr std::size_t max_passed_name = 63;

bool is_too_deep(const Node& directory) {
    const Node* above = directory.parent();
    for (std::size_t depth = 0; above != nullptr && depth < max_depth; ++depth) {
        above = above->parent();
    }
    return above != nullptr;
}

// A directory's attributes change with its own names, and a file with two names may be opened by
// the other. All else changes only through a capability that was opened by this name.
unsigned flux_of(const Node& node, const Attributes& attributes) {
    const bool stays =
        !node.is_directory() && attributes.links <= 1 &&
        (node.presenter == nullptr || !static_cast<const OpenNode*>(node.presenter)->has_writers());
    return stays ? 0 : protocol::attribute_in_flux;
}

} // namespace

Result<std::shared_ptr<RouteNode>>
RouteNode::open_at(Serving& serving, Node& base, std::string_view path, const fs::Terms& terms) {
    // A fence's hash stands for all spellings only if they differ in nothing but case.
    const bool spells = (serving.volume.features() & protocol::volume_spells) != 0;
    if (!serving.shares || base.removed || (spells && !terms.fences.empty())) {
        return fail(Error::not_supported);
    }
    Node& node = *TRY(serving.volume.open(base, path, fs::read_rights, protocol::open_directory));
    if (is_too_deep(node) || node.joins_trees) {
        serving.volume.close(node);
        return fail(Error::not_supported);
    }
    return std::make_shared<RouteNode>(serving, OpenNode::adopt(serving, node), terms);
}

RouteNode::RouteNode(Serving& serving, std::shared_ptr<OpenNode> directory, fs::Terms terms)
    : fs::Object(static_cast<fs::Subtree&>(*this)), serving_(serving), volume_(serving.volume),
      directory_(std::move(directory)), terms_(std::move(terms)),
      in_volume_(serving.directory_routes.insert(serving.directory_routes.end(), this)),
      in_directory_(directory_->routes_.insert(directory_->routes_.end(), this)) {
    std::ranges::sort(terms_.fences);
}

RouteNode::~RouteNode() {
    lapse();
}

void RouteNode::lapse() {
    if (directory_ != nullptr) {
        stop_counting();
        serving_.directory_routes.erase(in_volume_);
        directory_->routes_.erase(in_directory_);
        directory_ = nullptr;
    }
}

void RouteNode::lapse_all_within(Serving& serving, const Node& directory) {
    auto& routes = serving.directory_routes;
    for (auto next = routes.begin(); next != routes.end();) {
        if (RouteNode& route = **next++; directory.contains(route.directory_->node_)) {
            route.lapse();
        }
    }
}

void RouteNode::note_new_names() {
    passed_.clear();
    note_change();
}

void RouteNode::note_may_change(const Place& entry) {
    if (terms_.fences.empty() || !is_fenced(volume_.stored_name(entry))) {
        note_change();
    }
}

bool RouteNode::is_fenced(std::string_view stored) const {
    return std::ranges::binary_search(terms_.fences, fs::hash_name(stored));
}

// Both names count: the one that the path leads to, and the one that a rename to it could store.
[[gnu::noinline]] Result<void> RouteNode::check_fences(std::string_view path) {
    const std::string_view name = fs::take_name(path);
    const Result<Place> place = volume_.place_of(directory_->node_, name);
    if (!place || is_fenced(volume_.stored_name(*place)) ||
        (place->node != nullptr && is_fenced(volume_.stored_name({place->directory, name})))) {
        return fail(Error::out_of_range);
    }
    if (!path.empty() && place->node != nullptr && name.size() <= max_passed_name) {
        passed_.assign(name.data(), name.size() + 1);
    }
    return {};
}

inline Result<Node*> RouteNode::admit(std::uint64_t use, std::string_view path) {
    if (directory_ == nullptr || (terms_.uses & use) != use) [[unlikely]] {
        return fail(directory_ == nullptr ? Error::stale : Error::not_supported);
    }
    if (!terms_.fences.empty() && !path.empty() &&
        (passed_.empty() || !fs::same_bytes(path.substr(0, passed_.size()), passed_))) {
        TRY(check_fences(path));
    }
    return &directory_->node_;
}

Result<Attributes> RouteNode::attributes() {
    return volume_.attributes(*TRY(admit(0, {})));
}

[[gnu::flatten]] Result<Attributes> RouteNode::status(std::string_view path) {
    Node* node = TRY(volume_.place_of(*TRY(admit(0, path)), path)).node;
    Result<Attributes> result =
        in_place([&] { return node != nullptr ? volume_.attributes(*node) : Attributes{}; });
    if (node != nullptr) {
        result->flags |= flux_of(*node, *result);
    }
    return result;
}

[[gnu::flatten]] Result<fs::Opened> RouteNode::open(std::string_view path, fs::Rights rights,
                                                    std::uint64_t flags) {
    Node& base = *TRY(admit(protocol::use_open, path));
    Node& node = *TRY(volume_.open(base, path, rights, flags, fs::Creating::wanted()));
    if (node.is_directory()) {
        volume_.close(node);
        return fail(Error::not_supported);
    }
    return in_place(
        [&] { return fs::Opened{OpenNode::adopt(serving_, node), volume_.attributes(node)}; });
}

Result<void> RouteNode::make_directory(std::string_view path) {
    return volume_.make_directory(*TRY(admit(protocol::use_change_names, path)), path,
                                  fs::Creating::wanted());
}

Result<void> RouteNode::remove(std::string_view path, std::uint64_t kind) {
    return volume_.remove(*TRY(admit(protocol::use_change_names, path)), path, kind);
}

// The dispatcher has seen that both are routes. A client can give up the right to read the other
// one, so only this one's shows that the move makes nothing readable.
Result<void> RouteNode::rename(std::string_view path, fs::Object& new_directory,
                               std::string_view new_path) {
    if (&new_directory != this && !fs::includes(terms_.rights, protocol::right_read)) {
        return fail(Error::not_supported);
    }
    Node& from = *TRY(admit(protocol::use_change_names, path));
    Node& to =
        *TRY(static_cast<RouteNode&>(new_directory).admit(protocol::use_change_names, new_path));
    return volume_.rename(from, path, to, new_path, Volume::Renaming::no_directory);
}

Result<fs::Subtree::Inner> RouteNode::descend(std::string_view path) {
    Node& base = *TRY(admit(0, path));
    fs::Terms terms{terms_.rights, terms_.uses, path.empty() ? terms_.fences : fs::Terms().fences};
    if (!path.empty()) {
        const bool lists = (terms.uses & protocol::use_list_beneath) != 0;
        terms.uses &= ~protocol::use_list_itself;
        terms.uses |= lists ? protocol::use_list_itself : 0;
    }
    const std::shared_ptr<RouteNode> inner = TRY(open_at(serving_, base, path, terms));
    const Node& node = inner->directory_->node_;
    const bool shows_parent = !path.empty() && node.parent() != nullptr;
    return Inner{inner, terms.uses, volume_.identity_of(node), volume_.describe(node).generation,
                 shows_parent ? volume_.identity_of(*node.parent()) : 0};
}

// So guessing wrongly adds little to the reads that the lookups may have taken. If the route can't
// list, the listing will say why.
bool RouteNode::repays_listing(std::uint64_t lookups) {
    constexpr std::uint64_t lookups_per_read = 4;
    const Result<Node*> directory = admit(protocol::use_list_itself, {});
    return !directory || volume_.format().can_list_within(**directory, lookups / lookups_per_read);
}

// An error behind some entries is the next call's, so only a listing that gives neither shows the
// end.
Result<bool> RouteNode::list_and_look_ahead(std::uint64_t position, fs::Listing& listing) {
    Node& directory = *TRY(admit(protocol::use_list_itself, {}));
    bool is_full = false;
    TRY(volume_.list_nodes(directory, position,
                           [&](std::string_view name, Node& node, std::uint64_t next) {
                               Attributes* attributes = listing.add(name, next);
                               is_full = attributes == nullptr;
                               if (!is_full) {
                                   new (attributes) Attributes(volume_.attributes(node));
                                   const bool is_hidden = !terms_.fences.empty() && is_fenced(name);
                                   attributes->flags |= is_hidden ? protocol::attribute_in_flux
                                                                  : flux_of(node, *attributes);
                               }
                               return !is_full;
                           }));
    if (is_full || listing.empty()) {
        return !is_full;
    }
    bool has_more = false;
    const auto looked = volume_.list_nodes(directory, listing.entries().back().next,
                                           [&](auto&&...) { return !(has_more = true); });
    return looked && !has_more;
}

Result<std::vector<std::uint32_t>> RouteNode::name_hashes() {
    return volume_.name_hashes(*TRY(admit(protocol::use_list_itself, {})));
}

} // namespace volume
