// What a Node does with the operations of idl/calls.idl. Most layers were written without them in
// mind, so one that the layer doesn't handle passes only if it can't get round those that it does.
#include <algorithm>

#include "libfs/layer/node.h"

namespace layer {

using fs::fail;
using fs::Result;

bool Node::could_evade_handlers(const fs::Call& call) const {
    const detail::Hooks& all = hooks();
    switch (call.operation.effect) {
    case protocol::tells_of_volume:
    case protocol::holds_lock:
    case protocol::reads_name: // Lookup judges it
    case protocol::moves_name: // Rename does
        return false;
    case protocol::reads_attributes:
        return all.has_effect(protocol::reads_attributes);
    case protocol::changes_attributes:
        return all.has<Resize, SetTimes>() || all.has_effect(protocol::changes_attributes);
    case protocol::reads_bytes:
    case protocol::changes_bytes:
        return all.has<Read, Write, Resize, Describe>() || all.has_effect(call.operation.effect);
    case protocol::reads_volume:
    case protocol::changes_volume:
        return all.relayed_effects != 0 ||
               all.has<Open, Lookup, List, MakeDirectory, Remove, Rename, Redirect, Read, Write,
                       Resize, Describe, SetTimes>();
    default:
        return all.has<Open, Lookup, List, MakeDirectory, Remove, Rename>() ||
               all.has_effect(protocol::adds_name) || all.has_effect(protocol::links_name) ||
               all.has_effect(protocol::moves_name) || all.has_effect(protocol::swaps_names);
    }
}

// A directory's capability has its parent's rights, whatever an Open handler saw, and a root met no
// such handler. So the handler is asked now, by an open that has the right which the call needs.
Result<void> Node::ask_open_handler(const fs::Call& call) {
    const bool is_on_attributes = call.operation.effect == protocol::reads_attributes ||
                                  call.operation.effect == protocol::changes_attributes;
    if (!is_on_attributes || !hooks().has<Open>() || call.is_allowed_by(granted_)) {
        return {};
    }
    const fs::Opened opened = TRY(open("", call.rights() | protocol::right_attributes, 0));
    auto& again = static_cast<Node&>(*opened.object);
    TRY(again.close());
    return call.is_allowed_by(again.granted_) ? Result<void>() : fail(fs::Error::access_denied);
}

Result<void> Node::pass_on_itself(const fs::Call& call) {
    if (auto* features = call.as<fs::call::Features>()) {
        features->flags = hooks().has<DescribeVolume>()
                              ? TRY(volume()).flags
                              : shown_features(TRY(below().ask(*features)).flags);
        return {};
    }
    if (call.operation.effect == protocol::holds_lock) {
        fs::Call own = call;
        const auto* lock = reading_with_ != 0 ? call.as<fs::call::Lock>() : nullptr;
        if (lock != nullptr && lock->range.type != protocol::lock_none &&
            locks_.size() >= 2 * protocol::max_locks) {
            return fail(fs::Error::no_locks);
        }
        TRY(Forwarder::perform(own, *this));
        if (lock != nullptr) {
            note_lock(*lock);
        }
        return {};
    }
    if (call.operation.effect == protocol::tells_of_volume) {
        const fs::Handle& volume = server_ == 0 ? below() : server(0);
        return volume.perform(call, volume);
    }
    const fs::Handle directory =
        walks() ? TRY(own_directory(call.changes() ? Use::change : Use::look)) : fs::Handle();
    const fs::Handle& file = walks() ? directory : below();
    const Result<void> done = file.perform(call, file);
    // Where the first server has extended attributes, a file on one without them just has none.
    if (done == fail(fs::Error::not_supported) && hooks().has<Redirect>() &&
        (detail::features_of(0) & protocol::volume_has_extended_attributes) != 0) {
        if (auto* listed = call.as<fs::call::ListExtended>()) {
            listed->names.clear();
            return {};
        }
        if (call.as<fs::call::GetExtended>() != nullptr) {
            return fail(fs::Error::no_attribute);
        }
    }
    return done;
}

Result<void> Node::pass_down(const fs::Call& call, Node& new_directory, Target& from, Target& to) {
    if (call.path.empty() || call.operation.effect == protocol::tells_of_volume) {
        return pass_on_itself(call);
    }
    const fs::Acting acting(client_->principal);
    if (call.changes_names() || walks()) {
        TRY(from.found);
        TRY(to.found);
    }
    if (call.operation.effect == protocol::moves_name) {
        if (to.step && from.step->exists() && to.step->exists()) { // perhaps on another server
            return fail(fs::Error::already_exists);
        }
        return pass_move(from, new_directory, to, &call);
    }
    TRY(prepare_call(call, from, to));
    const Result<void> done = from.directory->perform(
        from.step ? call.at(from.name(), to.name()) : call, *(to.directory ? to : from).directory);
    if (auto* link = call.as<fs::call::ReadLink>(); done && link != nullptr && from.step) {
        link->names_after = std::ranges::count(call.path.substr(from.typed.size()), '/');
    }
    if (call.operation.effect == protocol::reads_name && hooks().has<Lookup>()) {
        TRY(look_up(done ? call.subject() : call.path));
    } else if (done && call.operation.effect == protocol::swaps_names) {
        shared_.open_paths.swapped(from.path, to.path);
    }
    return done;
}

// The answer will be about the first link on the path, so that is what a handler must judge.
Node::Target Node::resolve_first_link(std::string_view name) {
    std::string_view behind;
    Target target = walks() ? walk(name, &behind) : resolve(name);
    if (target.found || target.found.error() != fs::Error::meets_link) {
        return target;
    }
    if (walks()) {
        return walk(name.substr(0, name.size() - behind.size() - 1));
    }
    auto link = below().ask(name, fs::call::ReadLink{});
    return link ? resolve(fs::Call::of(*link, name).subject()) : std::move(target);
}

Result<void> Node::perform(fs::Call& call, fs::Object& new_directory) {
    auto& other_node = static_cast<Node&>(new_directory);
    const std::uint64_t effect = call.operation.effect;
    const bool takes_away = effect == protocol::moves_name && hooks().has<Rename, Redirect>();
    Target from = call.path.empty() || effect == protocol::tells_of_volume ? Target{path(), {}}
                  : effect == protocol::reads_name ? resolve_first_link(call.path)
                  : takes_away                     ? resolve_to_take_away(call.path)
                                                   : resolve(call.path);
    Target to = call.new_path.empty() ? Target{} : other_node.resolve(call.new_path);
    const auto pass = [&](auto&) { return pass_down(call, other_node, from, to); };
    Other other{{app(), from.path, pass}, to.path, call};

    const fs::Acting acting(client_->principal);
    if (const auto& own = hooks().relayed[call.operation.number]; own.invoke != nullptr) {
        return own.invoke(own.handler, other, state_.get());
    }
    if (effect == protocol::moves_name && hooks().has<Rename>()) {
        // The handler may rename by itself, and that would replace what is there.
        if (from.or_absent().kind != protocol::kind_absent &&
            to.or_absent().kind != protocol::kind_absent && !fs::Token::serving_retry()) {
            TRY(other_node.look_up(call.new_path));
            return fail(fs::Error::already_exists);
        }
        return move(from, other_node, to, &call);
    }
    if (!hooks().has<Other>()) {
        TRY(could_evade_handlers(call) ? call.refusal() : ask_open_handler(call));
    }
    return hooks().run(std::move(other));
}

} // namespace layer
