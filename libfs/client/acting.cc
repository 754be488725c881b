#include <algorithm>
#include <deque>

#include "libfs/client/handle.h"
#include "libfs/common/path.h"

namespace fs {

// The root is connected at first need, and kept: a stack's apps never change.
Result<Handle::Place> Handle::place_for_app(std::string_view path) const {
    static auto& roots = *new std::deque<Handle>;
    if (!is_foreign() && !starts_at_root(path)) {
        return Place{this, std::string(path)};
    }
    const bool is_whole = path.starts_with('/');
    if (!is_whole && anchor_.provenance().state.orphan) {
        return fail(Error::not_found);
    }
    std::string whole =
        is_whole ? std::string(path.substr(1)) : join_paths(anchor_.provenance().path(), path);
    if (!is_foreign() && anchor_.connection()->is_root(anchor_.provenance())) {
        return Place{this, std::move(whole)};
    }
    const task::Principal app = is_foreign() ? Acting::app() : principal();
    const std::size_t on = anchor_.connection()->on();
    const auto known = std::ranges::find_if(roots, [&](const Handle& root) {
        return root.principal() == app && root.anchor_.connection()->on() == on;
    });
    const Handle& root = known != roots.end() ? *known : roots.emplace_back(TRY(connect(on, app)));
    return Place{&root, std::move(whole)};
}

} // namespace fs
