// Which directories Names knows.
#include "libfs/client/names/names.h"
#include "libfs/client/names/spare_memory.h"
#include "libfs/common/path.h"

namespace fs {
namespace {

// Watching costs a call, and a directory that is met only now and then never repays it.
constexpr std::uint32_t sightings_before_watching = 3;

} // namespace

KnownDirectory* Names::known(std::string_view path, Urge urge) {
    const std::uint32_t hash = hash_name(path);
    for (const std::size_t place : {hash % known_.size(), (hash ^ 1) % known_.size()}) {
        if (KnownDirectory* found = known_[place].get();
            found != nullptr && same_bytes(found->path(), path)) {
            if (found->refresh()) {
                return latest_ = found;
            }
            drop(found);
        }
    }
    Sighting& sighting = sightings_[hash / known_.size() % sightings_.size()];
    sighting = {hash, sighting.hash == hash ? sighting.count + 1 : 1};
    if (urge == Urge::if_often && sighting.count < sightings_before_watching) {
        return nullptr;
    }
    sighting = {};
    return watch(path, hash);
}

// The handle's path may lead elsewhere by now, which its identity or generation shows.
KnownDirectory* Names::known(const Handle& directory, Urge urge) {
    const Provenance& from = directory.anchor_.provenance();
    if (from.connection != root_.anchor_.connection() || from.state.orphan || from.identity == 0) {
        return nullptr;
    }
    const bool is_latest =
        latest_ != nullptr && same_bytes(latest_->path(), from.path()) && latest_->refresh();
    KnownDirectory* found = is_latest ? latest_ : known(from.path(), urge);
    const bool is_same = found != nullptr && found->identity() == from.identity &&
                         found->generation() == from.generation;
    return is_same ? found : nullptr;
}

// If there is one, `path` becomes the last name.
KnownDirectory* Names::known_parent(const Handle& directory, std::string_view& path) {
    if (&directory != &root_) {
        return find_byte(path, '/') == path.size() ? known(directory, Urge::if_often) : nullptr;
    }
    if (latest_ != nullptr) {
        const std::string_view last = latest_->path();
        const std::size_t start = last.empty() ? 0 : last.size() + 1;
        if (start < path.size() && (start == 0 || path[last.size()] == '/')) {
            const std::string_view name(path.data() + start, path.size() - start);
            if (same_bytes(path.substr(0, last.size()), last) &&
                find_byte(name, '/') == name.size() && latest_->refresh()) {
                path = name;
                return latest_;
            }
        }
    }
    const std::string_view parent = parent_path(path);
    KnownDirectory* found = known(parent, Urge::if_often);
    path = found != nullptr ? relative_path(path, parent) : path;
    return found;
}

KnownDirectory* Names::watch(std::string_view path, std::uint32_t hash) {
    const Way way = subtrees_.find(path, true);
    if (!way.allows(0, 0) || !has_memory_to_keep(path.size())) {
        return nullptr;
    }
    std::size_t place = hash % known_.size();
    if (known_[place] != nullptr &&
        (known_[place ^ 1] == nullptr || known_[place].get() == latest_)) {
        place ^= 1;
    }
    drop(known_[place].get());
    auto watched = KnownDirectory::watch(way, path, place);
    if (watched) {
        known_[place] = *std::move(watched);
    } else if (watched.error() == Error::out_of_range) {
        subtrees_.note_fence(path, true);
    } else if (watched.error() == Error::stale || watched.error() == Error::bad_capability) {
        subtrees_.note_end(path, true);
    }
    return latest_ = known_[place].get();
}

void Names::drop(const KnownDirectory* directory) {
    latest_ = latest_ == directory ? nullptr : latest_;
    const std::size_t place =
        directory != nullptr ? hash_name(directory->path()) % known_.size() : 0;
    for (const std::size_t each : {place, place ^ 1}) {
        if (known_[each].get() == directory) {
            known_[each].reset();
        }
    }
}

void Names::stay_in_bounds() {
    if (KnownDirectory::keeps_too_much()) [[unlikely]] {
        for (const auto& each : known_) {
            if (each != nullptr) {
                each->forget();
            }
        }
    }
}

} // namespace fs
