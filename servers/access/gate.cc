#include "servers/access/gate.h"

#include <memory>

#include "libfs/common/letter_case.h"
#include "libfs/common/path.h"

namespace acl {

using fs::Error;
using fs::fail;
using fs::Result;

namespace {

std::string_view last_name(std::string_view path) {
    return fs::relative_path(path, fs::parent_path(path));
}

// A name that a repeated request finds changed may be its own doing, which only those below know.
bool is_first_try() {
    return !fs::Token::serving_retry();
}

} // namespace

std::string Names::key(std::string_view path) const {
    return ignores_case_ ? fs::fold_case(path) : std::string(path);
}

Names::Place Names::resolve(std::string_view path) const {
    auto found = root_.lookup(path);
    if (found) {
        std::string folded = key(found->canonical);
        return Place{std::move(found->canonical), std::move(folded), found->attributes};
    }
    if (found.error() == Error::input_output) { // asking again could crash a server again
        return Place{std::string(path), key(path), fail(found.error())};
    }
    // Down from the root rather than up from the end: the steps are then bounded by what exists.
    std::string known;
    std::string_view rest = path;
    while (!rest.empty()) {
        std::string_view after = rest;
        auto step = root_.lookup(fs::join_paths(known, fs::take_name(after)));
        if (!step) {
            break;
        }
        known = std::move(step->canonical);
        rest = after;
    }
    known = fs::join_paths(known, rest);
    return Place{known, key(known), fail(found.error())};
}

Result<Names::Place> Gate::visible(std::string_view path) const {
    Names::Place place = names_.resolve(path);
    if (!policy_.may_see(place.key)) {
        return fail(Error::access_denied);
    }
    TRY(place.attributes);
    return place;
}

Result<Gate::Passed> Gate::open(std::string_view path, fs::Rights rights,
                                std::uint64_t flags) const {
    Names::Place place = TRY(visible(path));
    if (place.is(protocol::kind_absent) && (flags & protocol::open_create) == 0) {
        return fail(Error::not_found);
    }
    const Verdict verdict = policy_.judge(place.key);
    const bool reads = (rights & protocol::right_read) != 0;
    const bool writes = (rights & (protocol::right_write | protocol::right_change)) != 0 ||
                        (flags & protocol::open_truncate) != 0 || place.is(protocol::kind_absent);
    if ((reads && !verdict.read) || (writes && !verdict.write)) {
        return fail(Error::access_denied);
    }
    const bool exclusive = verdict.exclusive && (reads || writes);
    if (!place.is(protocol::kind_directory) && open_paths_.is_locked(app_, place.path, exclusive)) {
        return fail(Error::busy);
    }
    if (!verdict.write && (flags & protocol::open_exclusive) == 0) {
        flags &= ~protocol::open_create; // another client below may just have removed the file
    }
    rights |= protocol::right_attributes; // a write that may not grow the file needs its size
    return Passed{TRY(names_.root().open(place.path, rights, flags)), std::move(place.path),
                  exclusive};
}

Result<fs::Found> Gate::lookup(std::string_view path) const {
    Names::Place place = TRY(visible(path));
    return fs::Found{*place.attributes, std::move(place.path)};
}

Result<fs::Attributes> Gate::judged_status(std::string_view path) const {
    return TRY(visible(path)).attributes;
}

Result<void> Gate::make_directory(std::string_view path) const {
    const Names::Place place = TRY(visible(path));
    if (!place.is(protocol::kind_absent) && is_first_try()) {
        return fail(Error::already_exists);
    }
    if (!policy_.judge(place.key).write) {
        return fail(Error::access_denied);
    }
    return names_.root().make_directory(place.path);
}

Result<void> Gate::remove(std::string_view path, std::uint64_t kind) const {
    if (policy_.everywhere().write) {
        return root().remove(path, kind);
    }
    const Names::Place place = TRY(visible(path));
    if (place.is(protocol::kind_absent) && is_first_try()) {
        return fail(Error::not_found);
    }
    if (!policy_.judge(place.key).write) {
        return fail(Error::access_denied);
    }
    if (place.is(protocol::kind_file) && open_paths_.is_locked(app_, place.path, false)) {
        return fail(Error::busy);
    }
    return names_.root().remove(place.path, kind);
}

Result<void> Gate::rename(std::string_view path, std::string_view new_path) const {
    const Names::Place from = TRY(visible(path));
    if (from.is(protocol::kind_absent) && is_first_try()) {
        return fail(Error::not_found);
    }
    const Names::Place to = TRY(visible(new_path));
    TRY(check_move(from.path, to.path, from.is(protocol::kind_file)));
    if (from.is(protocol::kind_directory)) {
        TRY(check_move_of_contents(from.path, to.path));
    }
    // The app's own letter case is kept, as changing it may be the point. An alias is not: it
    // would become a name that the rules have not seen.
    const std::string spelled = fs::join_paths(fs::parent_path(to.path), last_name(new_path));
    const std::string& target = names_.key(spelled) == to.key ? spelled : to.path;
    TRY(names_.root().rename(from.path, names_.root(), target));
    const auto stored = names_.root().lookup(target);
    open_paths_.renamed(from.path, stored ? stored->canonical : target);
    return {};
}

Result<void> Gate::check_move(std::string_view path, std::string_view new_path,
                              bool is_file) const {
    if (!policy_.may_move(names_.key(path), names_.key(new_path))) {
        return fail(Error::access_denied);
    }
    const bool locked = is_file && (open_paths_.is_locked(app_, path, false) ||
                                    open_paths_.is_locked(app_, new_path, false));
    return locked ? fail(Error::busy) : Result<void>();
}

// Moving a directory moves all that is beneath it, and each of those moves must be allowed.
Result<void> Gate::check_move_of_contents(std::string_view path, std::string_view new_path) const {
    const auto listing = std::make_unique<fs::Listing>();
    std::vector<std::string> directories{""};
    while (!directories.empty()) {
        const std::string directory = std::move(directories.back());
        directories.pop_back();
        const fs::Handle handle = TRY(names_.root().open(fs::join_paths(path, directory),
                                                         fs::read_rights, protocol::open_directory))
                                      .handle;
        TRY(handle.list(0, *listing));
        while (!listing->empty()) {
            for (std::size_t index = 0; index < listing->size(); ++index) {
                std::string inner = fs::join_paths(directory, listing->name(index));
                const bool is_file = listing->entry(index).attributes.kind == protocol::kind_file;
                TRY(check_move(fs::join_paths(path, inner), fs::join_paths(new_path, inner),
                               is_file));
                if (!is_file) {
                    directories.push_back(std::move(inner));
                }
            }
            TRY(handle.list(listing->entries().back().next, *listing));
        }
    }
    return {};
}

} // namespace acl
