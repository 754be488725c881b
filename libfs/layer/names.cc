// What a Node does with names.
#include <task/task.h>

#include <bit>

#include "libfs/common/path.h"
#include "libfs/layer/made_up_file.h"
#include "libfs/layer/node.h"
#include "libfs/server/dispatch/only_once.h"

namespace layer {

using fs::Error;
using fs::fail;
using fs::Result;

Node::Target Node::resolve(std::string_view name) {
    if (walks()) {
        return walk(name);
    }
    const auto found = below().lookup(name);
    return {fs::join_paths(path(), found ? std::string_view(found->canonical) : name),
            found ? Result<fs::Attributes>(found->attributes) : fail(found.error()), &below(),
            name};
}

// A handler may take a name away by other calls than pass(), and no server below would then know
// the request when it is repeated. So the layer notes which file it found at the first try.
Node::Target Node::resolve_to_take_away(std::string_view name) {
    Target target = resolve(name);
    const fs::Token token = fs::Token::next();
    if (!target.found || token.slot() == task::slot_of(task::self().raw)) {
        return target;
    }
    const fs::Attributes& found = *target.found;
    const protocol::Written seen{
        found.identity ^ std::rotl(found.generation, 24),
        std::uint32_t(target.step ? fs::digest_of(target.name(), target.step->place.server()) : 0)};
    {
        const fs::OnlyOnce first_try(token, fs::Deed::lookup, fs::digest_of(name));
        const bool is_absent = found.kind == protocol::kind_absent;
        if (const auto earlier = first_try.recall()) {
            target.is_done =
                is_absent || (earlier->length == seen.length && earlier->offset != seen.offset);
        } else if (!is_absent) {
            first_try.record(seen);
        }
    }
    fs::Token::serve(token);
    if (target.is_done) {
        target.found = fs::Attributes{};
    }
    return target;
}

Result<fs::Opened> Node::open(std::string_view name, fs::Rights rights, std::uint64_t flags) {
    Target target = resolve(name);
    auto node = std::make_shared<Node>(shared_, client_, std::move(target.path));
    fs::Attributes attributes{};
    bool truncates = false;
    const auto pass = [&](Open& call) -> Result<Opened> {
        const bool is_file = TRY(target.found).kind == protocol::kind_file;
        truncates = is_file && hooks().has<Resize>() && (call.flags & protocol::open_truncate) != 0;
        const fs::Rights needed =
            call.rights | protocol::right_attributes | (truncates ? protocol::right_change : 0);
        const std::uint64_t how = call.flags & ~(truncates ? protocol::open_truncate : 0);
        if (target.step) {
            attributes = TRY(node->open_redirected(target, needed, how));
        } else {
            auto opened = TRY(below().open(name, needed, how));
            node->below() = std::move(opened.handle);
            attributes = opened.attributes;
        }
        node->is_directory_ = attributes.kind == protocol::kind_directory;
        node->granted_ = call.rights & rights;
        return Opened();
    };
    const fs::Attributes found = target.or_absent();
    TRY(node->run(Open{{app(), node->path(), pass}, rights, flags, found}));
    node->opened_ = true;
    const auto finish = [&]() -> Result<fs::Attributes> {
        if (!truncates) {
            return describe(node->path(), attributes);
        }
        TRY(node->handled_resize(0));
        return node->attributes();
    };
    const auto shown = finish();
    if (!shown) {
        static_cast<void>(node->close());
        return fail(shown.error());
    }
    if (target.step && target.step->place.is_made_up() && !node->is_directory_) {
        std::string bytes = TRY(target.step->place.read());
        return fs::Opened{std::make_shared<MadeUpFile>(node, *shown, std::move(bytes)), *shown};
    }
    return fs::Opened{std::move(node), *shown};
}

Result<Node::Target> Node::look_up(std::string_view name) {
    Target target = resolve(name);
    const auto pass = [&](Lookup&) -> Result<void> {
        return target.found ? Result<void>() : fail(target.found.error());
    };
    TRY(run(Lookup{{app(), target.path, pass}}));
    if (TRY(target.found).kind != protocol::kind_absent) {
        target.found = TRY(describe(target.path, *target.found));
    }
    return target;
}

// If an alias leads out of this directory, the caller can't be told the path that it must judge.
Result<fs::Found> Node::lookup(std::string_view name) {
    const Target target = TRY(look_up(name));
    if (!fs::is_within(target.path, path())) {
        return fail(Error::access_denied);
    }
    return fs::Found{*target.found, std::string(fs::relative_path(target.path, path()))};
}

Result<fs::Attributes> Node::status(std::string_view name) {
    return hooks().has<Lookup, Describe, Redirect>() ? TRY(look_up(name)).found
                                                     : below().status(name);
}

Result<void> Node::list_below(std::uint64_t position, fs::Listing& listing) {
    if (!walks()) {
        return below().list(position, listing);
    }
    const fs::Acting acting(client_->principal);
    const auto directory = own_step();
    if (!directory) {
        listing.clear();
        return directory.error() == Error::not_found ? Result<void>() : fail(directory.error());
    }
    return shared_.listings.list(this, tree(), *directory, position, listing);
}

Result<void> Node::list(std::uint64_t position, fs::Listing& listing) {
    if (!hooks().has<List, Describe>()) {
        return list_below(position, listing);
    }
    const auto pass = [](List&) { return true; };
    const auto all = std::make_unique<fs::Listing>();
    while (listing.empty()) { // an empty listing would mean the end
        TRY(list_below(position, *all));
        if (all->empty()) {
            break;
        }
        for (std::size_t index = 0; index < all->size(); ++index) {
            const protocol::Entry& entry = all->entry(index);
            const std::string inner = fs::join_paths(path(), all->name(index));
            position = entry.next;
            if (TRY(run(List{{app(), inner, pass}}))) {
                const fs::Attributes shown = TRY(describe(inner, entry.attributes));
                static_cast<void>(listing.add(all->name(index), shown, position)); // `all` held it
            }
        }
    }
    return {};
}

Result<void> Node::make_directory(std::string_view name) {
    if (!hooks().has<MakeDirectory, Redirect>()) {
        return below().make_directory(name);
    }
    Target target = resolve(name);
    const auto pass = [&](MakeDirectory&) -> Result<void> {
        const fs::Acting acting(client_->principal);
        TRY(target.found);
        TRY(prepare_to_make(target));
        return target.directory->make_directory(target.name());
    };
    return run(MakeDirectory{{app(), target.path, pass}});
}

Result<void> Node::remove(std::string_view name, std::uint64_t kind) {
    if (!hooks().has<Remove, Redirect>()) {
        return below().remove(name, kind);
    }
    Target target = resolve_to_take_away(name);
    const auto pass = [&](Remove&) -> Result<void> {
        const fs::Acting acting(client_->principal);
        TRY(target.found);
        if (target.is_done) {
            return {};
        }
        TRY(prepare_to_remove(target, kind));
        if (target.step && !target.step->exists()) { // the Redirect handler has done it
            return {};
        }
        return target.directory->remove(target.name(), kind);
    };
    const fs::Attributes found = target.or_absent();
    return run(Remove{{app(), target.path, pass}, kind == protocol::kind_directory, found});
}

// `call` is null for a plain rename.
Result<void> Node::pass_move(Target& from, Node& new_directory, Target& to, const fs::Call* call) {
    const fs::Acting acting(client_->principal);
    TRY(from.found);
    TRY(to.found);
    const bool stays = from.step && from.step->exists() && from.path == to.path &&
                       fs::base_name(to.typed) == from.step->name;
    if (from.is_done || stays) {
        return {};
    }
    TRY(prepare_to_move(from, to));
    TRY(call != nullptr ? from.directory->perform(call->at(from.name(), to.name()), *to.directory)
                        : from.directory->rename(from.name(), *to.directory, to.name()));
    from.is_done = true;
    shared_.open_paths.renamed(from.path, new_directory.resolve(to.typed).path);
    return {};
}

// Open files follow their path also if the handler has moved them by itself.
Result<void> Node::move(Target& from, Node& new_directory, Target& to, const fs::Call* call) {
    const auto pass = [&](Rename&) { return pass_move(from, new_directory, to, call); };
    const fs::Attributes found = from.or_absent();
    const bool replaces = found.kind != protocol::kind_absent && from.path != to.path &&
                          to.or_absent().identity != found.identity;
    const fs::Attributes replaced = replaces ? to.or_absent() : fs::Attributes{};
    TRY(run(Rename{{app(), from.path, pass}, to.path, found, replaced}));
    if (!from.is_done && resolve(from.typed).or_absent().kind == protocol::kind_absent) {
        shared_.open_paths.renamed(from.path, new_directory.resolve(to.typed).path);
    }
    return {};
}

Result<void> Node::rename(std::string_view name, fs::Object& new_directory,
                          std::string_view new_name) {
    auto& other = static_cast<Node&>(new_directory);
    Target from = hooks().has<Rename, Redirect>() ? resolve_to_take_away(name) : resolve(name);
    Target to = other.resolve(new_name);
    return move(from, other, to, nullptr);
}

} // namespace layer
