#include "servers/access/names.h"

namespace acl {

using fs::Error;
using fs::fail;
using fs::Result;

Result<std::string> Names::key(std::string_view path) const {
    if (!spelling_.asks() || path.empty()) {
        return spelling_.key(root_, path);
    }
    const std::string probed = TRY(spelling_.key(root_, fs::join_paths(path, "aA")));
    return fs::join_paths(probed.ends_with("aA") ? exact_mark : folding_mark,
                          fs::parent_path(probed));
}

// Down from the root rather than up from the end: the steps are then bounded by what exists.
std::pair<std::string, std::string_view> Names::walk(std::string_view path) const {
    std::string known;
    while (!path.empty()) {
        std::string_view after = path;
        auto step = root_.lookup(fs::join_paths(known, fs::take_name(after)));
        if (!step) {
            break;
        }
        known = std::move(step->canonical);
        path = after;
    }
    return {std::move(known), path};
}

Result<Names::Place> Names::resolve(std::string_view path) const {
    auto found = root_.lookup(path);
    if (found) {
        std::string spelled = TRY(key(found->canonical));
        return Place{std::move(found->canonical), std::move(spelled), found->attributes};
    }
    std::string nearest(path);
    if (found.error() != Error::input_output) { // asking again could crash a server again
        const auto [known, rest] = walk(path);
        nearest = found.error() == Error::meets_link ? known : fs::join_paths(known, rest);
    }
    std::string spelled = TRY(key(nearest));
    return Place{std::move(nearest), std::move(spelled), fail(found.error())};
}

} // namespace acl
