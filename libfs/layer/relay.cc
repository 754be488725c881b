// What a Node does with the operations of idl/calls.idl. Most layers were written without them in
// mind, so one that the layer doesn't handle passes only if it can't get round those that it does.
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

Result<void> Node::pass_down(const fs::Call& call, Node& target, const Place& from,
                             const Place& to) {
    auto* features = call.as<fs::call::Features>();
    if (features != nullptr && hooks().has<DescribeVolume>()) {
        features->flags = TRY(volume()).flags;
        return {};
    }
    if (call.operation.effect == protocol::holds_lock) {
        fs::Call lock = call;
        return Forwarder::perform(lock, *this);
    }
    if (call.changes_names()) {
        TRY(from.found);
        TRY(to.found);
    }
    const Result<void> done = below().perform(call, target.below());
    if (call.operation.effect == protocol::reads_name && hooks().has<Lookup>()) {
        TRY(lookup(done ? call.subject() : call.path));
    } else if (done && call.operation.effect == protocol::moves_name) {
        shared_.open_paths.renamed(from.path, target.resolve(call.new_path).path);
    } else if (done && call.operation.effect == protocol::swaps_names) {
        shared_.open_paths.swapped(from.path, to.path);
    }
    return done;
}

Result<void> Node::perform(fs::Call& call, fs::Object& new_directory) {
    auto& target = static_cast<Node&>(new_directory);
    const bool is_named = !call.path.empty() && call.operation.effect != protocol::tells_of_volume;
    Place from = is_named ? resolve(call.path) : Place{path(), {}};
    // The answer will be about the first link on the path, so that is what a handler must judge.
    if (call.operation.effect == protocol::reads_name && !from.found &&
        from.found.error() == fs::Error::meets_link) {
        if (auto link = below().ask(call.path, fs::call::ReadLink{})) {
            from = resolve(fs::Call::of(*link, call.path).subject());
        }
    }
    const Place to = call.new_path.empty() ? Place{} : target.resolve(call.new_path);
    const auto pass = [&](auto&) { return pass_down(call, target, from, to); };
    Other other{{app_, from.path, pass}, to.path, call};

    const fs::Acting acting(principal_);
    if (const auto& own = hooks().relayed[call.operation.number]; own.invoke != nullptr) {
        return own.invoke(own.handler, other, state_.get());
    }
    if (call.operation.effect == protocol::moves_name && hooks().has<Rename>()) {
        // The handler may rename by itself, and that would replace what is there.
        if (to.found && to.found->attributes.kind != protocol::kind_absent &&
            !fs::Token::serving_retry()) {
            TRY(target.lookup(call.new_path));
            return fail(fs::Error::already_exists);
        }
        return hooks().run(Rename{{app_, from.path, pass}, to.path});
    }
    if (!hooks().has<Other>()) {
        TRY(could_evade_handlers(call) ? call.refusal() : ask_open_handler(call));
    }
    return hooks().run(std::move(other));
}

} // namespace layer
