#include <algorithm>
#include <deque>

#include "libfs/client/handle.h"
#include "libfs/common/path.h"

namespace fs {

// The root is connected at first need, and kept: a stack's apps never change.
Result<Handle::Place> Handle::place_for_app(std::string_view path) const {
    static auto& roots = *new std::deque<Handle>;
    if (!is_foreign()) {
        return Place{this, std::string(path)};
    }
    if (anchor_.provenance().state.orphan) {
        return fail(Error::not_found);
    }
    const std::size_t on = anchor_.connection()->on();
    const auto known = std::ranges::find_if(roots, [&](const Handle& root) {
        return root.principal() == Acting::app() && root.anchor_.connection()->on() == on;
    });
    const Handle& root =
        known != roots.end() ? *known : roots.emplace_back(TRY(connect(on, Acting::app())));
    return Place{&root, join_paths(anchor_.provenance().path(), path)};
}

} // namespace fs
