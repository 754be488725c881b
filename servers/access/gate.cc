#include "servers/access/gate.h"

#include <memory>

#include "libfs/common/name_hash.h"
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

Result<Names::Place> Gate::visible(std::string_view path) const {
    Names::Place place = TRY(names_.resolve(path));
    if (!policy_.may_see(place.key)) {
        return fail(Error::access_denied);
    }
    TRY(place.attributes);
    return place;
}

// A place where the app may make something.
Result<Names::Place> Gate::vacant(std::string_view path) const {
    Names::Place place = TRY(visible(path));
    if (!place.is(protocol::kind_absent) && is_first_try()) {
        return fail(Error::already_exists);
    }
    if (!policy_.judge(place.key).write) {
        return fail(Error::access_denied);
    }
    return place;
}

Result<Gate::Passed> Gate::open(std::string_view path, fs::Rights rights,
                                std::uint64_t flags) const {
    Names::Place place = TRY(visible(path));
    if (place.is(protocol::kind_absent) && (flags & protocol::open_create) == 0) {
        return fail(Error::not_found);
    }
    if (place.is(protocol::kind_symbolic_link)) {
        constexpr std::uint64_t must_be_new = protocol::open_create | protocol::open_exclusive;
        if (!policy_.may_follow(place.key)) {
            return fail(Error::access_denied);
        }
        if ((flags & protocol::open_itself) == 0 && (flags & must_be_new) != must_be_new) {
            return fail(Error::meets_link);
        }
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
    flags &= ~protocol::open_blind;       // a clash would give the file a name that was not judged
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
    return root().make_directory(TRY(vacant(path)).path);
}

// A trash can below would give the file a name that these rules may let the app read.
Result<void> Gate::check_discard(const Names::Place& place) const {
    const bool would_show =
        !place.is(protocol::kind_absent) && !policy_.judge(place.key).read &&
        (TRY(root().ask(fs::call::Features{})).flags & protocol::volume_keeps_removed) != 0;
    return would_show ? fail(Error::access_denied) : Result<void>();
}

Result<void> Gate::remove(std::string_view path, std::uint64_t kind) const {
    if (policy_.everywhere().write && policy_.everywhere().read) {
        return root().remove(path, kind);
    }
    const Names::Place place = TRY(visible(path));
    if (place.is(protocol::kind_absent) && is_first_try()) {
        return fail(Error::not_found);
    }
    if (!policy_.judge(place.key).write) {
        return fail(Error::access_denied);
    }
    TRY(check_discard(place));
    if (place.is(protocol::kind_file) && open_paths_.is_locked(app_, place.path, false)) {
        return fail(Error::busy);
    }
    return names_.root().remove(place.path, kind);
}

Result<Gate::Move> Gate::places_of(std::string_view path, std::string_view new_path) const {
    Names::Place from = TRY(visible(path));
    if (from.is(protocol::kind_absent) && is_first_try()) {
        return fail(Error::not_found);
    }
    Names::Place to = TRY(visible(new_path));
    return Move{std::move(from), std::move(to)};
}

template <typename Rename>
Result<void> Gate::move(std::string_view path, std::string_view new_path, Rename rename) const {
    const auto [from, to] = TRY(places_of(path, new_path));
    TRY(check_move(from, to));
    if (from.path != to.path) {
        TRY(check_discard(to));
    }
    // The app's own letter case is kept, as changing it may be the point. An alias is not: it
    // would become a name that the rules have not seen.
    const std::string spelled = fs::join_paths(fs::parent_path(to.path), last_name(new_path));
    const std::string& target = TRY(names_.key(spelled)) == to.key ? spelled : to.path;
    TRY(rename(from.path, target));
    const auto stored = root().lookup(target);
    open_paths_.renamed(from.path, stored ? stored->canonical : target);
    return {};
}

Result<void> Gate::rename(std::string_view path, std::string_view new_path) const {
    return move(path, new_path, [&](std::string_view from, std::string_view to) {
        return root().rename(from, root(), to);
    });
}

// A route gets the verdict that all beneath the directory shares, with a fence at each exception.
Result<fs::Entering> Gate::enter(std::string_view path, fs::Terms& terms) const {
    Names::Place place = path.empty() ? Names::Place{} : TRY(visible(path));
    const auto beneath = policy_.beneath(place.key);
    // Keys that take a call start with a mark, but for the root's, and are no stored names.
    if (!beneath || !(beneath->verdict.read || beneath->verdict.write) ||
        (names_.spelling().asks() && !beneath->exceptions.empty())) {
        return fail(Error::not_supported);
    }
    terms.rights &= (beneath->verdict.read ? fs::read_rights : 0) |
                    (beneath->verdict.write ? fs::write_rights : 0);
    if (!policy_.judge(place.key).read) {
        terms.uses &= ~protocol::use_list_itself;
    }
    if (policy_.has_exclusive_rules()) {
        terms.uses &= ~(protocol::use_open | protocol::use_change_names);
    }
    for (const std::string_view name : beneath->exceptions) {
        terms.fences.push_back(fs::hash_name(name));
    }
    return fs::Entering{&root(), std::move(place.path)};
}

Result<void> Gate::perform(const fs::Call& call) const {
    switch (call.operation.effect) {
    case protocol::tells_of_volume:
        return root().perform(call, root());
    case protocol::reads_name:
        return read_name(call);
    case protocol::adds_name:
        return root().perform(call.at(TRY(vacant(call.path)).path), root());
    case protocol::links_name:
        return link(call);
    case protocol::moves_name:
        return move(call.path, call.new_path, [&](std::string_view from, std::string_view to) {
            return root().perform(call.at(from, to), root());
        });
    case protocol::swaps_names:
        return swap(call);
    default:
        return call.refusal();
    }
}

// Only the answer says which name it is about, so the verdict comes after it.
Result<void> Gate::read_name(const fs::Call& call) const {
    const Result<void> done = root().perform(call, root());
    if (policy_.everywhere().read) {
        return done;
    }
    const Names::Place place = TRY(names_.resolve(done ? call.subject() : call.path));
    const bool may = done ? policy_.may_follow(place.key) : policy_.may_see(place.key);
    return may ? done : fail(Error::access_denied);
}

// The new name must give no right that the old one doesn't, which is the rule for a move too. Nor
// may it take a file out from under a lock, which goes by directory.
Result<void> Gate::link(const fs::Call& call) const {
    const auto [from, to] = TRY(places_of(call.path, call.new_path));
    if (!to.is(protocol::kind_absent) && is_first_try()) {
        return fail(Error::already_exists);
    }
    TRY(check_move_of_one(from.path, to.path, true));
    if (fs::parent_path(from.path) != fs::parent_path(to.path) &&
        (policy_.may_be_exclusive(from.key) || policy_.may_be_exclusive(to.key))) {
        return fail(Error::access_denied);
    }
    return root().perform(call.at(from.path, to.path), root());
}

Result<void> Gate::swap(const fs::Call& call) const {
    const auto [one, other] = TRY(places_of(call.path, call.new_path));
    TRY(check_move(one, other));
    TRY(check_move(other, one));
    TRY(root().perform(call.at(one.path, other.path), root()));
    open_paths_.swapped(one.path, other.path);
    return {};
}

Result<void> Gate::check_move(const Names::Place& from, const Names::Place& to) const {
    TRY(check_move_of_one(from.path, to.path, from.is(protocol::kind_file)));
    return from.is(protocol::kind_directory) && !policy_.may_move_all_beneath(from.key, to.key)
               ? check_move_of_contents(from.path, to.path)
               : Result<void>();
}

Result<void> Gate::check_move_of_one(std::string_view path, std::string_view new_path,
                                     bool is_file) const {
    const std::string key = TRY(names_.key(path));
    if (!policy_.may_move(key, TRY(names_.key(new_path)))) {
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
                const std::uint64_t kind = listing->entry(index).attributes.kind;
                TRY(check_move_of_one(fs::join_paths(path, inner), fs::join_paths(new_path, inner),
                                      kind == protocol::kind_file));
                if (kind == protocol::kind_directory) {
                    directories.push_back(std::move(inner));
                }
            }
            TRY(handle.list(listing->entries().back().next, *listing));
        }
    }
    return {};
}

} // namespace acl
