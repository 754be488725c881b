#include "libfs/client/links.h"

#include <cstring>

namespace fs {
namespace {

// A layer may turn a path down before the volume has seen the link on it. But a link in a place
// that is read-only, or on another volume, may well lead to one that is not.
bool may_hide_link(Error error) {
    return error == Error::access_denied || error == Error::read_only ||
           error == Error::cross_device || error == Error::not_permitted;
}

bool says_no_link(Error error) {
    return error == Error::invalid_argument || error == Error::not_found ||
           error == Error::not_directory;
}

} // namespace

Result<void> Resolver::rewrite(std::string_view path, std::string_view inside) {
    if (path.empty() || path.size() >= text_.size()) {
        return fail(path.empty() ? Error::not_found : Error::name_too_long);
    }
    TRY(append(inside));
    return follow(path);
}

Result<void> Resolver::append(std::string_view names) {
    if (names.empty()) {
        return {};
    }
    const std::size_t start = path_.empty() ? 0 : path_.size() + 1;
    if (start + names.size() >= text_.size()) {
        return fail(Error::name_too_long);
    }
    if (start != 0) {
        if (path_.data() != text_.data()) {
            path_.copy(text_.data(), path_.size());
        }
        text_[start - 1] = '/';
    }
    path_ = {text_.data(), start + names.copy(&text_[start], names.size())};
    return {};
}

// ".." drops a name, once that name is known to be a directory with no link on the way to it.
Result<void> Resolver::follow(std::string_view path) {
    if (path.starts_with('/')) {
        directory_ = root_;
        path_ = {};
        ending_ = Ending::root;
    }
    const bool slashed = path.ends_with('/');
    bool unchecked = false;
    while (!path.empty()) {
        const std::string_view name = take_name(path);
        if (name == ".") {
            ending_ = Ending::dot;
        } else if (name == "..") {
            ending_ = Ending::dot_dot;
            if (std::exchange(unchecked, false)) {
                TRY(status());
            }
            if (path_.empty()) {
                TRY(return_to_root());
            }
            path_ = parent_path(path_);
            ending_ = Ending::dot_dot;
        } else if (!name.empty()) {
            ending_ = slashed ? Ending::name_and_slash : Ending::name;
            unchecked = true;
            TRY(append(name));
        }
    }
    if (unchecked && ending_ == Ending::dot) {
        TRY(status());
        ending_ = Ending::dot;
    }
    return {};
}

// A handle can't reach what lies above it. Its path follows this task's renames, but no other's.
Result<void> Resolver::return_to_root() {
    if (is_from_root()) {
        return {};
    }
    const auto source = directory_->source();
    if (!source) {
        return fail(Error::not_found);
    }
    const auto found = root_->status(source->path);
    if (!found && found.error() != Error::meets_link && !says_no_link(found.error())) {
        return fail(found.error());
    }
    if (!found || found->kind != protocol::kind_directory || found->identity != source->identity) {
        return fail(Error::stale);
    }
    const std::string whole = join_paths(source->path, path_);
    directory_ = root_;
    path_ = {};
    return append(whole);
}

// Puts the target of the path's first link in its place. False if there is none to follow.
Result<bool> Resolver::pass_link(Error error, LastLink last) {
    if (path_.empty()) {
        return false;
    }
    const auto link = directory_->ask(path_, call::ReadLink{});
    if (!link) {
        const bool is_cause = error == Error::meets_link && !says_no_link(link.error());
        return is_cause ? Result<bool>(fail(link.error())) : false;
    }
    if (link->names_after == 0 && last != LastLink::follow) {
        return last == LastLink::keep ? Result<bool>(false) : fail(Error::meets_link);
    }
    if (links_met_ >= protocol::max_links_followed) {
        links_met_ = protocol::max_links_followed + 1;
        return fail(Error::meets_link);
    }
    ++links_met_;
    std::string_view way = path_;
    for (auto after = link->names_after; after != 0 && !way.empty(); --after) {
        way = parent_path(way);
    }
    if (way.empty() || link->target.empty()) {
        return fail(way.empty() ? Error::bad_message : Error::not_found);
    }
    const std::string rest(relative_path(path_, way));
    const Ending ending = ending_;
    path_ = parent_path(way);
    TRY(follow(link->target));
    if (!rest.empty() || ending_ == Ending::name) {
        ending_ = ending;
    }
    TRY(append(rest));
    return true;
}

Result<void> Resolver::go_on(Error error, LastLink last, Resolver* other) {
    if (error != Error::meets_link && !may_hide_link(error)) {
        return fail(error);
    }
    bool passed = TRY(pass_link(error, last));
    if (other != nullptr) {
        passed |= TRY(other->pass_link(error, LastLink::keep));
    }
    // A link that the call met may have gone since.
    const bool missed =
        !passed && error == Error::meets_link && links_missed_++ < protocol::max_links_followed;
    return passed || missed ? Result<void>() : fail(error);
}

Result<void> Resolver::judge(std::uint64_t kind, LastLink last) const {
    if (kind == protocol::kind_absent) {
        return fail(Error::not_found);
    }
    if (kind == protocol::kind_symbolic_link && last != LastLink::keep) {
        return fail(Error::meets_link);
    }
    const bool fits = kind == protocol::kind_directory || !must_be_directory();
    return fits ? Result<void>() : fail(Error::not_directory);
}

void Resolver::finish_status(Result<Attributes>& result, LastLink last) {
    for (;; result = ask_status_(*directory_, path_)) {
        const auto verdict = result ? judge(result->kind, last) : fail(result.error());
        if (verdict) {
            return;
        }
        if (const auto again = go_on(verdict.error(), last); !again) {
            result = fail(again.error());
            return;
        }
    }
}

Result<Found> Resolver::lookup(LastLink last) {
    for (;;) {
        auto found = directory_->lookup(path_);
        const auto verdict = found ? judge(found->attributes.kind, last) : fail(found.error());
        if (verdict) {
            return found;
        }
        TRY(go_on(verdict.error(), last));
    }
}

Result<OpenedHandle> Resolver::open(Rights rights, std::uint64_t flags, LastLink last) {
    for (;;) {
        const std::uint64_t as_directory =
            (flags & ~protocol::open_itself) | protocol::open_directory;
        const bool slashed = must_be_directory();
        auto opened = directory_->open(path_, rights, slashed ? as_directory : flags);
        const auto verdict = opened ? judge(opened->attributes.kind, last) : fail(opened.error());
        if (verdict) {
            return opened;
        }
        TRY(go_on(verdict.error(), slashed ? LastLink::follow : last));
    }
}

} // namespace fs
