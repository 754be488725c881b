// What a Node does in a layer that has a Redirect handler.
//
// The handler may copy a file, or cover it, when it hears of a change. So a change that is bound to
// fail is refused here first, by what the layer shows, of which the server below has only a part.
#include <algorithm>

#include "libfs/common/path.h"
#include "libfs/layer/node.h"

namespace layer {

using fs::Error;
using fs::fail;
using fs::Result;
using protocol::kind_directory;

namespace {

Result<void> refuse_if(bool condition, Error error) {
    return condition ? fail(error) : Result<void>();
}

// What a copy that was cut short has left is hidden, and must not keep its directory from going.
void remove_partial_copy(const Step& directory) {
    if (directory.is(kind_directory)) {
        const Place partial = directory.place / detail::partial_name();
        static_cast<void>(partial.exists() == true ? partial.remove() : Result<void>());
    }
}

Result<void> check_same_server(const Step& one, const Step& other) {
    return refuse_if(one.place.server() != other.place.server(), Error::cross_device);
}

// As a volume would answer, for what exists.
Result<void> check_open(const Step& step, fs::Rights rights, std::uint64_t flags) {
    constexpr std::uint64_t only_new = protocol::open_create | protocol::open_exclusive;
    const bool writes =
        (rights & protocol::right_write) != 0 || (flags & protocol::open_truncate) != 0;
    TRY(refuse_if((flags & only_new) == only_new && !fs::Token::serving_retry(),
                  Error::already_exists));
    if (step.is(kind_directory)) {
        return refuse_if(writes || (flags & protocol::open_create) != 0, Error::is_directory);
    }
    TRY(refuse_if(step.is(protocol::kind_symbolic_link) && (flags & protocol::open_itself) == 0,
                  Error::meets_link));
    TRY(refuse_if((flags & protocol::open_directory) != 0, Error::not_directory));
    return refuse_if(writes && fs::is_read_only(step.attributes), Error::access_denied);
}

} // namespace

std::uint64_t Node::shown_features(std::uint64_t below) const {
    if (!hooks().has<Redirect>()) {
        return below;
    }
    if (server_ != 0) {
        below = (below & ~detail::spelling_features) |
                (detail::features_of(0) & detail::spelling_features);
    }
    return below | (hooks().has<Remove, Rename>() ? protocol::volume_keeps_removed : 0);
}

// Once this directory has been removed, or moved behind the layer, its path is another's.
Result<Step> Node::own_step() {
    auto step = tree().walk(path());
    const bool is_gone =
        step ? path() != "/" && (step->attributes.identity != identity_ ||
                                 step->attributes.generation != generation_)
             : step.error() == Error::not_directory || step.error() == Error::meets_link;
    return is_gone ? fail(Error::not_found) : std::move(step);
}

// below() is where the directory was when it was opened.
Result<fs::Handle> Node::own_directory(Use use) {
    const fs::Acting acting(client_->principal);
    Step step = TRY(own_step());
    if (use != Use::look) {
        TRY(tree().prepare(step, use));
    }
    TRY(refuse_if(step.place.is_made_up(), Error::not_supported));
    return step.place.open(protocol::right_attributes, protocol::open_directory);
}

Node::Target Node::walk(std::string_view name, std::string_view* behind_link) {
    const fs::Acting acting(client_->principal);
    std::string_view rest = name;
    auto step = own_step();
    if (step) {
        step = tree().walk(*std::move(step), rest);
    }
    if (behind_link != nullptr) {
        *behind_link = rest;
    }
    if (!step) {
        return {fs::join_paths(path(), name), fail(step.error()), nullptr, name};
    }
    Target target{step->path, step->attributes, &server(step->place.server()), name};
    target.step = std::make_unique<Step>(*std::move(step));
    return target;
}

Result<void> Node::prepare(Target& target, Use use) {
    Step& step = *target.step;
    const fs::Attributes before = step.attributes;
    TRY(tree().prepare(step, use));
    target.directory = &server(step.place.server());
    const bool is_copied = before.kind == protocol::kind_file && step.is(protocol::kind_file) &&
                           step.attributes.identity != before.identity &&
                           (use == Use::change || use == Use::move);
    if (is_copied) {
        for (Node* reader : shared_.readers) {
            if (reader->identity_ == before.identity && reader->generation_ == before.generation) {
                TRY(reader->follow(step));
            }
        }
    }
    return {};
}

// A reader that stayed with the original would never see the change. One whose app isn't shown the
// copy, or may not read it, must not.
Result<void> Node::follow(const Step& copy) {
    const fs::Acting acting(client_->principal);
    const auto own = tree().walk(path());
    auto file = own && own->place == copy.place ? copy.place.open(reading_with_)
                                                : fail(Error::access_denied);
    if (!file) {
        return refuse_if(file.error() != Error::access_denied, file.error());
    }
    for (const fs::call::Lock& lock : locks_) {
        TRY(file->ask(lock));
    }
    revoke_routes();
    below() = *std::move(file);
    server_ = copy.place.server();
    identity_ = copy.attributes.identity;
    generation_ = copy.attributes.generation;
    return {};
}

void Node::note_lock(const fs::call::Lock& lock) {
    std::erase_if(locks_, [&](const fs::call::Lock& old) {
        return lock.holds == 0 ||
               (old.range.start >= lock.range.start && old.range.end <= lock.range.end);
    });
    const bool cuts = std::ranges::any_of(locks_, [&](const fs::call::Lock& old) {
        return old.range.type != protocol::lock_none && old.range.start < lock.range.end &&
               lock.range.start < old.range.end;
    });
    if (lock.range.type != protocol::lock_none || cuts) {
        locks_.push_back(lock);
    }
}

// On the new node.
Result<fs::Attributes> Node::open_redirected(Target& target, fs::Rights rights,
                                             std::uint64_t flags) {
    const fs::Acting acting(client_->principal);
    Step& step = *target.step;
    if (step.exists()) {
        TRY(check_open(step, rights, flags));
        flags &= (flags & protocol::open_exclusive) != 0 ? flags : ~protocol::open_create;
    } else {
        TRY(refuse_if((flags & protocol::open_create) == 0, Error::not_found));
    }
    if (step.is(kind_directory)) {
        rights &= fs::read_rights; // each change through it is prepared for by itself
    }
    const bool changes = (rights & fs::growth_rights) != 0 ||
                         (flags & (protocol::open_create | protocol::open_truncate)) != 0;
    if (changes && (flags & protocol::open_probe) != 0) {
        const detail::DryRun dry_run;
        const Step before = step;
        const auto prepared = prepare(target, Use::change);
        TRY(dry_run.has_refused() ? Result<void>() : prepared);
        if (dry_run.has_refused()) {
            step = before;
            rights &= fs::read_rights;
            flags &= ~(protocol::open_create | protocol::open_truncate);
        }
    } else if (changes) {
        TRY(prepare(target, Use::change));
    }
    server_ = step.place.server();
    auto opened = step.place.is_made_up()
                      ? TRY(server(0).open("/", protocol::right_attributes))
                      : TRY(server(server_).open(step.place.path(), rights, flags));
    below() = std::move(opened.handle);
    const bool is_as_found = step.is(kind_directory) || step.place.is_made_up();
    const fs::Attributes& attributes = is_as_found ? step.attributes : opened.attributes;
    identity_ = attributes.identity;
    generation_ = attributes.generation;
    if (!is_as_found && (rights & fs::growth_rights) == 0) {
        reading_with_ = rights;
        shared_.readers.insert(this);
    }
    return attributes;
}

// A repeated request goes to the place that it made, whose server knows it.
Result<void> Node::prepare_to_make(Target& target) {
    if (!target.step) {
        return {};
    }
    if (target.step->exists()) {
        return refuse_if(!fs::Token::serving_retry() || target.step->place.is_made_up(),
                         Error::already_exists);
    }
    return prepare(target, Use::change);
}

Result<void> Node::prepare_to_remove(Target& target, std::uint64_t kind) {
    if (!target.step) {
        return {};
    }
    const Step& step = *target.step;
    TRY(refuse_if(!step.exists(), Error::not_found));
    if (kind == kind_directory) {
        TRY(refuse_if(!step.is(kind_directory), Error::not_directory));
        TRY(refuse_if(!TRY(tree().is_empty(step)), Error::not_empty));
        remove_partial_copy(step);
    } else {
        TRY(refuse_if(step.is(kind_directory), Error::is_directory));
    }
    return prepare(target, Use::remove);
}

// A copy of a directory would lack its names, so the app has to move those one by one.
Result<void> Node::prepare_to_leave(Target& target) {
    if (!target.step->is(kind_directory)) {
        return prepare(target, Use::move);
    }
    const detail::DryRun dry_run;
    const auto prepared = prepare(target, Use::move);
    return dry_run.has_refused() ? fail(Error::cross_device) : prepared;
}

Result<void> Node::prepare_to_move(Target& from, Target& to) {
    if (!from.step) {
        return {};
    }
    Step& old = *from.step;
    Step& fresh = *to.step;
    const bool is_directory = old.is(kind_directory);
    const bool is_same = old.path == fresh.path;
    TRY(refuse_if(!old.exists(), Error::not_found));
    TRY(refuse_if(!is_same && is_directory && fs::is_within(fresh.path, old.path),
                  Error::invalid_argument));
    if (!is_same && fresh.exists()) {
        TRY(refuse_if(fs::is_within(old.path, fresh.path), Error::not_empty));
        TRY(refuse_if(is_directory != fresh.is(kind_directory),
                      is_directory ? Error::not_directory : Error::is_directory));
        TRY(refuse_if(is_directory && !TRY(tree().is_empty(fresh)), Error::not_empty));
        remove_partial_copy(fresh);
    }
    // Told cross_device, an app would copy the directory onto itself, and then remove it.
    const auto left = prepare_to_leave(from);
    TRY(is_same && left == fail(Error::cross_device) ? fail(Error::not_supported) : left);
    TRY(prepare(to, Use::replace));
    TRY(check_same_server(old, fresh));
    // The app's own letter case is kept, as changing it may be the point.
    const std::string_view typed = fs::base_name(to.typed);
    if (is_same && detail::is_same_name(typed, fs::base_name(fresh.place.path()))) {
        fresh.place = fresh.place.parent() / typed;
        return {};
    }
    return is_directory ? tree().check_move_of_contents(old, fresh) : Result<void>();
}

Result<void> Node::prepare_call(const fs::Call& call, Target& from, Target& to) {
    if (!from.step) {
        return {};
    }
    switch (call.operation.effect) {
    case protocol::reads_name:
        TRY(refuse_if(!from.step->exists(), Error::not_found));
        return from.step->place.is_made_up() ? call.refusal() : Result<void>();
    case protocol::adds_name:
        return prepare_to_make(from);
    case protocol::links_name:
        TRY(refuse_if(!from.step->exists(), Error::not_found));
        TRY(refuse_if(from.step->is(kind_directory),
                      to.step->exists() ? Error::already_exists : Error::not_permitted));
        TRY(prepare_to_make(to));
        TRY(prepare(from, Use::change));
        return check_same_server(*from.step, *to.step);
    case protocol::swaps_names:
        TRY(refuse_if(!from.step->exists() || !to.step->exists(), Error::not_found));
        TRY(refuse_if(from.path != to.path &&
                          (fs::is_within(from.path, to.path) || fs::is_within(to.path, from.path)),
                      Error::invalid_argument));
        for (Target* each : {&from, &to}) {
            TRY(prepare_to_leave(*each));
            TRY(prepare(*each, Use::replace));
        }
        TRY(check_same_server(*from.step, *to.step));
        for (const auto& [one, other] : {std::pair(&from, &to), std::pair(&to, &from)}) {
            if (one->step->is(kind_directory)) {
                TRY(tree().check_move_of_contents(*one->step, *other->step));
            }
        }
        return {};
    default:
        return call.refusal();
    }
}

} // namespace layer
