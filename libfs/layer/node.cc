#include "libfs/layer/node.h"

#include <algorithm>
#include <cstring>

#include "libfs/common/path.h"

namespace layer {

using fs::Error;
using fs::fail;
using fs::Offset;
using fs::Result;

namespace {

constexpr std::size_t zeros_at_once = 64 * 1024;

// A handler's count is trusted no further than the bytes that it was given.
Result<std::size_t> at_most(std::size_t limit, Result<std::size_t> count) {
    return count && *count > limit ? fail(Error::input_output) : count;
}

} // namespace

Node::Node(Shared& shared, task::Principal principal, std::string_view app, std::string path)
    : Forwarder((shared.hooks.routes & protocol::right_read) != 0), shared_(shared),
      principal_(principal), app_(app),
      ticket_(shared.open_paths, app, std::move(path), false, false) {
    if (hooks().make_state != nullptr) {
        const fs::Acting acting(principal_);
        state_ = hooks().make_state();
    }
}

Node::~Node() {
    const fs::Acting acting(principal_);
    state_.reset();
}

Result<void> Node::connect(fs::Handle root) {
    below() = std::move(root);
    if (hooks().has<Open>() || hooks().has<Close>()) {
        opened_ = TRY(below().attributes()).kind == protocol::kind_file;
    }
    if (opened_) {
        const auto pass = [](Open&) { return Opened(); };
        TRY(run(Open{{app_, path(), pass}, fs::all_rights, 0}));
        granted_ = fs::all_rights;
    }
    return {};
}

// Any open file.

Result<fs::Attributes> Node::describe(std::string_view path, const fs::Attributes& attributes) {
    const auto pass = [&](Describe&) { return attributes; };
    return run(Describe{{app_, path, pass}});
}

Result<fs::Attributes> Node::attributes() {
    return describe(path(), TRY(below().attributes()));
}

Result<fs::VolumeStatus> Node::volume() {
    const auto pass = [&](DescribeVolume&) { return below().volume(); };
    return run(DescribeVolume{{app_, path(), pass}});
}

Result<void> Node::flush() {
    const auto pass = [&](Flush&) { return below().flush(); };
    return run(Flush{{app_, path(), pass}, below()});
}

Result<void> Node::close() {
    const auto pass = [&](Close&) { return below().close(); };
    if (std::exchange(opened_, false)) {
        TRY(run(Close{{app_, path(), pass}, below()}));
    }
    return below().close();
}

Result<void> Node::set_times(std::int64_t accessed, std::int64_t modified) {
    const auto pass = [&](SetTimes& call) {
        return below().set_times(call.accessed, call.modified);
    };
    return run(SetTimes{{app_, path(), pass}, accessed, modified});
}

Result<fs::Shortcut> Node::shortcut(fs::Rights right, Offset /*offset*/) {
    return (hooks().routes & right) != 0 ? fs::Shortcut::same_as(below()) : fs::Shortcut::none();
}

fs::Handle* Node::growth_below() {
    const bool may_pass = !hooks().has<Read, Write, Resize, SetTimes, Describe>();
    return may_pass ? &below() : nullptr;
}

// A file that is opened through a directory route never comes here again, and a listing follows
// an open. Names change unseen only if no open file's path, as its handlers see it, depends on
// that.
Result<fs::Entering> Node::enter(std::string_view name, fs::Terms& terms) {
    const detail::Hooks& all = hooks();
    if (all.has<Lookup, Describe>()) {
        return fail(Error::not_supported);
    }
    if (all.has<List, Open, Close>()) {
        terms.uses &= ~(protocol::use_list_itself | protocol::use_list_beneath);
    }
    if (all.has<Open, Read, Write, Resize, SetTimes, Flush, Close, DescribeVolume, Other>() ||
        all.relayed_effects != 0 || all.make_state != nullptr) {
        terms.uses &= ~(protocol::use_open | protocol::use_change_names);
    }
    if (all.has<MakeDirectory, Remove, Rename>()) {
        terms.uses &= ~protocol::use_change_names;
    }
    return fs::Entering{&below(), std::string(name)};
}

// Bytes. A client can watch and change its buffer during a call, so handlers never get that one.

fs::Bytes Node::own_buffer(std::size_t size) {
    if (shared_.buffer.size() < size) {
        shared_.buffer.resize(size);
    }
    return {shared_.buffer.data(), size};
}

Result<fs::ConstBytes> Node::view(Offset offset, fs::Bytes buffer, fs::Mode mode) {
    if (!hooks().has<Read>()) {
        return buffer.first(TRY(Forwarder::read(offset, buffer, mode)));
    }
    const fs::Bytes own = own_buffer(buffer.size());
    std::memset(own.data(), 0, own.size());
    const auto pass = [&](Read& call) { return below().read(call.offset, call.buffer); };
    const auto count = run(Read{{app_, path(), pass}, offset, own, below()});
    return own.first(TRY(at_most(own.size(), count)));
}

Result<std::size_t> Node::read(Offset offset, fs::Bytes buffer, fs::Mode mode) {
    const fs::ConstBytes bytes = TRY(view(offset, buffer, mode));
    std::memmove(buffer.data(), bytes.data(), bytes.size());
    return bytes.size();
}

Result<std::size_t> Node::handled_write(Offset offset, fs::Bytes data) {
    const auto pass = [&](Write& call) { return below().write(call.offset, call.data); };
    return at_most(data.size(), run(Write{{app_, path(), pass}, offset, data, below()}));
}

Result<std::size_t> Node::write(Offset offset, fs::ConstBytes data, fs::Mode mode) {
    if (!hooks().has<Write>() || data.empty()) {
        return Forwarder::write(offset, data, mode);
    }
    const Offset end = offset == 0 ? 0 : TRY(size());
    if (offset > end) {
        if (const auto grown = grow(end, offset); !grown) {
            const bool is_fixed = grown.error() == Error::invalid_argument; // as a disk's size is
            return fail(is_fixed ? Error::no_space : grown.error());
        }
    }
    const fs::Bytes own = own_buffer(data.size());
    std::memcpy(own.data(), data.data(), data.size());
    const auto count = handled_write(offset, own);
    if (!count && offset > end) {
        static_cast<void>(handled_resize(end));
    }
    return count;
}

Result<fs::Written> Node::append(fs::ConstBytes data, fs::Mode mode) {
    if (!hooks().has<Write>()) {
        return Forwarder::append(data, mode);
    }
    const Offset end = TRY(size());
    if (data.empty()) {
        return fs::Written{end, 0};
    }
    // What the handler puts at the end goes down as an append, which is never done twice.
    Offset earlier_by = 0;
    const auto pass = [&](Write& call) -> Result<std::size_t> {
        if (call.offset != TRY(below().attributes()).size) {
            return below().write(call.offset, call.data);
        }
        const fs::Written written = TRY(below().append(call.data));
        earlier_by = call.offset - written.offset;
        return written.length;
    };
    const fs::Bytes own = own_buffer(data.size());
    std::memcpy(own.data(), data.data(), data.size());
    const auto count = run(Write{{app_, path(), pass}, end, own, below()});
    return fs::Written{end - earlier_by, TRY(at_most(own.size(), count))};
}

Result<void> Node::handled_resize(Offset size) {
    const auto pass = [&](Resize& call) { return below().resize(call.size); };
    return run(Resize{{app_, path(), pass}, size, below()});
}

Result<void> Node::resize(Offset size) {
    const Offset end = hooks().has<Write>() ? TRY(this->size()) : size;
    return size > end ? grow(end, size) : handled_resize(size);
}

Result<void> Node::write_zeros(Offset start, Offset end) {
    while (start < end) {
        const fs::Bytes zeros = own_buffer(std::min<Offset>(end - start, zeros_at_once));
        std::memset(zeros.data(), 0, zeros.size());
        const std::size_t count = TRY(handled_write(start, zeros));
        if (count == 0) {
            return fail(Error::input_output);
        }
        start += count;
    }
    return {};
}

// The zeros of the server below are not zeros to a layer that transforms data. Resizing first
// refuses an impossible size at once, rather than after filling the volume.
Result<void> Node::grow(Offset from, Offset to) {
    TRY(handled_resize(to));
    const auto filled = write_zeros(from, to);
    if (!filled) {
        static_cast<void>(handled_resize(from));
    }
    return filled;
}

// Only the handler knows where a write lands, so a pin could hold back the wrong bytes.
Result<void> Node::pin(fs::Extent range) {
    return hooks().has<Write>() ? fail(Error::not_supported) : Forwarder::pin(range);
}

// Names.

std::string Node::path_of(std::string_view name) const {
    return path() == "/" ? std::string("/").append(name) : fs::join_paths(path(), name);
}

Node::Place Node::resolve(std::string_view name) {
    auto found = below().lookup(name);
    return {path_of(found ? found->canonical : name), std::move(found)};
}

Result<fs::Opened> Node::open(std::string_view name, fs::Rights rights, std::uint64_t flags) {
    Place place = resolve(name);
    auto node = std::make_shared<Node>(shared_, principal_, app_, std::move(place.path));
    fs::Attributes attributes{};
    bool truncates = false;
    const auto pass = [&](Open& call) -> Result<Opened> {
        const bool is_file = TRY(place.found).attributes.kind == protocol::kind_file;
        truncates = is_file && hooks().has<Resize>() && (call.flags & protocol::open_truncate) != 0;
        const fs::Rights own =
            protocol::right_attributes | (truncates ? protocol::right_change : 0);
        auto opened = TRY(below().open(name, call.rights | own,
                                       call.flags & ~(truncates ? protocol::open_truncate : 0)));
        node->below() = std::move(opened.handle);
        node->granted_ = call.rights & rights;
        attributes = opened.attributes;
        return Opened();
    };
    TRY(node->run(Open{{app_, node->path(), pass}, rights, flags}));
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
    return fs::Opened{std::move(node), *shown};
}

Result<fs::Found> Node::lookup(std::string_view name) {
    Place place = resolve(name);
    const auto pass = [&](Lookup&) -> Result<void> {
        return place.found ? Result<void>() : fail(place.found.error());
    };
    TRY(run(Lookup{{app_, place.path, pass}}));
    fs::Found found = TRY(std::move(place.found));
    if (found.attributes.kind != protocol::kind_absent) {
        found.attributes = TRY(describe(place.path, found.attributes));
    }
    return found;
}

Result<fs::Attributes> Node::status(std::string_view name) {
    if (!hooks().has<Lookup>() && !hooks().has<Describe>()) {
        return below().status(name);
    }
    return TRY(lookup(name)).attributes;
}

Result<void> Node::list(std::uint64_t position, fs::Listing& listing) {
    if (!hooks().has<List>() && !hooks().has<Describe>()) {
        return Forwarder::list(position, listing);
    }
    const auto pass = [](List&) { return true; };
    const auto all = std::make_unique<fs::Listing>();
    while (listing.empty()) { // an empty listing would mean the end
        TRY(below().list(position, *all));
        if (all->empty()) {
            break;
        }
        for (std::size_t index = 0; index < all->size(); ++index) {
            const protocol::Entry& entry = all->entry(index);
            const std::string inner = path_of(all->name(index));
            position = entry.next;
            if (TRY(run(List{{app_, inner, pass}}))) {
                const fs::Attributes shown = TRY(describe(inner, entry.attributes));
                static_cast<void>(listing.add(all->name(index), shown, position)); // `all` held it
            }
        }
    }
    return {};
}

Result<void> Node::make_directory(std::string_view name) {
    if (!hooks().has<MakeDirectory>()) {
        return below().make_directory(name);
    }
    const Place place = resolve(name);
    const auto pass = [&](MakeDirectory&) {
        return place.found ? below().make_directory(name) : fail(place.found.error());
    };
    return run(MakeDirectory{{app_, place.path, pass}});
}

Result<void> Node::remove(std::string_view name, std::uint64_t kind) {
    if (!hooks().has<Remove>()) {
        return below().remove(name, kind);
    }
    const Place place = resolve(name);
    const auto pass = [&](Remove&) {
        return place.found ? below().remove(name, kind) : fail(place.found.error());
    };
    return run(Remove{{app_, place.path, pass}});
}

Result<void> Node::rename(std::string_view name, fs::Object& new_directory,
                          std::string_view new_name) {
    auto& target = static_cast<Node&>(new_directory);
    const Place from = resolve(name);
    const Place to = target.resolve(new_name);
    const auto pass = [&](Rename&) -> Result<void> {
        TRY(from.found);
        TRY(to.found);
        TRY(below().rename(name, target.below(), new_name));
        shared_.open_paths.renamed(from.path, target.resolve(new_name).path);
        return {};
    };
    return run(Rename{{app_, from.path, pass}, to.path});
}

} // namespace layer
