#include "libfs/client/names/names.h"

#include "libfs/common/path.h"

namespace fs {
namespace {

// Whether a route's error is about the route, and not about the name.
constexpr bool is_detour(Error error) {
    return is_dead_end(error) || error == Error::not_supported || error == Error::stale;
}

protocol::Directory::Client directory_at(const Way& way) {
    return {way.server()};
}

} // namespace

// A known directory's own route stays with that directory, as the handle does.
inline Way Names::way_to(const Handle& directory, std::string_view path) {
    if (path.empty()) {
        return {};
    }
    if (&directory == &root_) [[likely]] {
        return subtrees_.find(path);
    }
    const KnownDirectory* found = known(directory, Urge::if_often);
    return found != nullptr ? found->way(path) : Way{};
}

void Names::note_failure(const Handle& directory, std::string_view path, Error error) {
    if (&directory != &root_ || error == Error::not_supported) {
        return; // A known directory's counter shows its end.
    }
    error == Error::out_of_range ? subtrees_.note_fence(path) : subtrees_.note_end(path);
}

// After a route has failed: whether to try the next one, and not the base server.
[[gnu::cold, gnu::noinline]] Result<bool> Names::may_repeat(const Handle& directory,
                                                            std::string_view path, Error error,
                                                            Anchor::Attempt& attempt) {
    const bool has_died = error == Error::server_gone;
    const Result<void> outlived = has_died ? root_.anchor_.outlive_route(attempt) : Result<void>();
    note_failure(directory, path, error);
    TRY(outlived);
    return has_died;
}

// The base server would spell the path otherwise, and so not know a request that is repeated.
template <typename ByRoute, typename ByBase>
[[gnu::always_inline]] inline auto Names::call(const Handle& directory, std::string_view path,
                                               Rights rights, std::uint64_t uses, Token token,
                                               ByRoute by_route, ByBase by_base) {
    using Answer = decltype(by_base());
    for (Anchor::Attempt attempt{token};;) {
        const Way way = way_to(directory, path);
        Result<bool> repeats = false;
        if (way.allows(rights, uses)) [[likely]] {
            Answer answer = by_route(way, attempt.token.word());
            if (answer || !is_detour(answer.error())) [[likely]] {
                return answer;
            }
            repeats = may_repeat(directory, path, answer.error(), attempt);
        }
        if (!repeats || (!*repeats && attempt.token.is_retry())) {
            return Answer(fail(Error::input_output));
        }
        if (!*repeats) {
            return by_base();
        }
    }
}

Result<Attributes> Names::status(const Handle& directory, std::string_view path) {
    Names& names = own();
    std::string_view name = path;
    KnownDirectory* known = path.empty() ? nullptr : names.known_parent(directory, name);
    if (const Attributes* kept = known != nullptr ? known->recall(name) : nullptr) {
        return *kept;
    }
    if (known != nullptr) {
        names.stay_in_bounds();
        Result<Attributes> told = known->ask(name);
        if (told || !is_detour(told.error())) {
            return told;
        }
        if (told.error() == Error::out_of_range) {
            return directory.status(path);
        }
    }
    const auto by_route = [](const Way& way, std::uint64_t /*token*/) {
        Result<Attributes> told = directory_at(way).status(way.id(), way.path);
        if (told) {
            told->flags &= ~protocol::attribute_in_flux;
        }
        return told;
    };
    return names.call(directory, path, 0, 0, {}, by_route, [&] { return directory.status(path); });
}

[[gnu::flatten]] Result<Attributes> Names::open(Handle& file, FileTray& tray,
                                                const Handle& directory, std::string_view path,
                                                Rights rights, std::uint64_t flags) {
    const auto by_base = [&] {
        tray.let_go();
        return file.open_in(directory, path, rights, flags);
    };
    if ((flags & protocol::open_directory) != 0) {
        return by_base();
    }
    const auto by_route = [&](const Way& way, std::uint64_t token) -> Result<Attributes> {
        const Rights all = rights | (way.entrance.rights & protocol::right_read);
        const FileTray::Wish wish = tray.wish(way.entrance.route, flags);
        const auto reply = protocol::Subtree::Client{way.server()}.open_beneath(
            way.id(), all, flags | token, Creating::wanted(), wish.tray, wish.length, wish.size,
            way.path);
        if (!reply) [[unlikely]] {
            tray.let_go();
            return fail(reply.error());
        }
        file.adopt(directory, path, all, flags, reply->opened, reply->attributes);
        tray.opened(reply->opened, reply->attributes);
        return reply->attributes;
    };
    const bool changes = (flags & (protocol::open_create | protocol::open_truncate)) != 0;
    const bool is_once = (flags & (protocol::open_exclusive | protocol::open_truncate)) != 0;
    return own().call(directory, path, rights | (changes ? protocol::right_change : 0),
                      protocol::use_open, is_once ? Token::next() : Token(), by_route, by_base);
}

Result<void> Names::make_directory(const Handle& directory, std::string_view path) {
    const auto by_route = [&](const Way& way, std::uint64_t token) -> Result<void> {
        TRY(directory_at(way).make_directory(way.id(), token, Creating::wanted(), way.path));
        directory.anchor_.note_change_of_volume();
        return {};
    };
    return own().call(directory, path, protocol::right_change, protocol::use_change_names,
                      Token::next(), by_route, [&] { return directory.make_directory(path); });
}

Result<void> Names::remove(const Handle& directory, std::string_view path, std::uint64_t kind) {
    const auto by_route = [&](const Way& way, std::uint64_t token) -> Result<void> {
        TRY(directory_at(way).remove(way.id(), kind, token, way.path));
        Connection::removed(directory.anchor_.provenance(), path);
        return {};
    };
    return own().call(directory, path, protocol::right_change, protocol::use_change_names,
                      Token::next(), by_route, [&] { return directory.remove(path, kind); });
}

Result<void> Names::rename(const Handle& directory, std::string_view path,
                           const Handle& new_directory, std::string_view new_path) {
    Names& names = own();
    const auto by_route = [&](const Way& from, std::uint64_t token) -> Result<void> {
        const Way to = names.way_to(new_directory, new_path);
        if (!to.allows(protocol::right_change, protocol::use_change_names) ||
            to.server() != from.server() || !includes(from.entrance.rights, to.entrance.rights)) {
            return fail(Error::not_supported);
        }
        const auto renamed =
            directory_at(from).rename(from.id(), to.id(), token, from.path, to.path);
        if (renamed) {
            Connection::renamed(directory.anchor_, path, new_directory.anchor_, new_path);
        } else if (to.id() != from.id() && renamed.error() != Error::server_gone &&
                   is_detour(renamed.error())) {
            names.note_failure(new_directory, new_path, renamed.error());
        }
        return renamed;
    };
    return names.call(directory, path, protocol::right_change, protocol::use_change_names,
                      Token::next(), by_route,
                      [&] { return directory.rename(path, new_directory, new_path); });
}

Result<bool> Names::list(const Handle& directory, std::uint64_t position, Listing& listing) {
    Names& names = own();
    KnownDirectory* known = names.known(directory, Urge::now);
    if (known != nullptr && known->may_list()) {
        names.stay_in_bounds();
        if (const auto ends = known->list(position, listing); ends || !is_detour(ends.error())) {
            return ends;
        }
    }
    TRY(directory.list(position, listing));
    return listing.empty();
}

std::uint64_t Names::parent_of(const Handle& directory) {
    const KnownDirectory* known = own().known(directory, Urge::now);
    if (known != nullptr && known->parent() != 0) {
        return known->parent();
    }
    const auto source = directory.source();
    return source ? status(root(), parent_path(source->path)).value_or(Attributes{}).identity : 0;
}

} // namespace fs
