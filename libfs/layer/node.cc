#include "libfs/layer/node.h"

#include <algorithm>
#include <cstring>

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

Node::Node(Shared& shared, std::shared_ptr<const Client> client, std::string path)
    : Forwarder(shared.bypass && (shared.hooks.routes & protocol::right_read) != 0),
      shared_(shared), client_(std::move(client)),
      ticket_(shared.open_paths, app(), std::move(path), false, false) {
    if (hooks().make_state != nullptr) {
        const fs::Acting acting(client_->principal);
        state_ = hooks().make_state();
    }
}

Node::~Node() {
    const fs::Acting acting(client_->principal);
    state_.reset();
    if (hooks().has<Redirect>()) {
        shared_.listings.forget(this);
        shared_.readers.erase(this);
    }
}

Result<void> Node::connect(fs::Handle root) {
    below() = std::move(root);
    const fs::Attributes found = TRY(below().attributes());
    is_directory_ = found.kind == protocol::kind_directory;
    opened_ = !is_directory_;
    if (opened_) {
        const auto pass = [](Open&) { return Opened(); };
        TRY(run(Open{{app(), path(), pass}, fs::all_rights, 0, found}));
        granted_ = fs::all_rights;
    }
    return {};
}

// Any open file.

Result<fs::Attributes> Node::describe(std::string_view path, const fs::Attributes& attributes) {
    const auto pass = [&](Describe&) { return attributes; };
    return run(Describe{{app(), path, pass}});
}

Result<fs::Attributes> Node::attributes() {
    if (!walks()) {
        return describe(path(), TRY(below().attributes()));
    }
    const fs::Acting acting(client_->principal);
    const auto step = own_step();
    return describe(path(), step ? step->attributes : TRY(below().attributes()));
}

Result<fs::VolumeStatus> Node::volume() {
    const auto pass = [&](DescribeVolume&) { return below().volume(); };
    fs::VolumeStatus status = TRY(run(DescribeVolume{{app(), path(), pass}}));
    status.flags = shown_features(status.flags);
    return status;
}

// A directory's flush covers the whole tree, and a Write handler may have written anywhere.
Result<void> Node::flush_below() {
    Result<void> flushed = below().flush();
    const bool covers_all = is_directory_ || hooks().has<Write>();
    for (std::size_t index = 0; covers_all && index < client_->roots.size(); ++index) {
        const auto other = index != server_ ? client_->roots[index].flush() : Result<void>();
        flushed = flushed ? other : flushed;
    }
    return flushed;
}

Result<void> Node::flush() {
    const auto pass = [&](Flush&) { return flush_below(); };
    return run(Flush{{app(), path(), pass}, below()});
}

Result<void> Node::close() {
    const auto pass = [&](Close&) { return below().close(); };
    if (std::exchange(opened_, false)) {
        TRY(run(Close{{app(), path(), pass}, below()}));
    }
    return below().close();
}

Result<void> Node::set_times(std::int64_t accessed, std::int64_t modified) {
    const auto pass = [&](SetTimes& call) -> Result<void> {
        if (walks()) {
            return TRY(own_directory(Use::change)).set_times(call.accessed, call.modified);
        }
        return below().set_times(call.accessed, call.modified);
    };
    return run(SetTimes{{app(), path(), pass}, accessed, modified});
}

// A route to the attributes couldn't be taken back when the file has to follow a copy.
Result<fs::Shortcut> Node::shortcut(fs::Rights right, Offset /*offset*/) {
    const fs::Rights routes =
        hooks().routes & (reading_with_ != 0 ? protocol::right_read : fs::all_rights);
    return shared_.bypass && (routes & right) != 0 ? fs::Shortcut::same_as(below())
                                                   : fs::Shortcut::none();
}

fs::Handle* Node::growth_below() {
    const bool may_pass = shared_.bypass && reading_with_ == 0 &&
                          !hooks().has<Read, Write, Resize, SetTimes, Describe>();
    return may_pass ? &below() : nullptr;
}

// A file that is opened through a directory route never comes here again, and a listing follows
// an open. Names change unseen only if no open file's path, as its handlers see it, depends on
// that.
Result<fs::Entering> Node::enter(std::string_view name, fs::Terms& terms) {
    const detail::Hooks& all = hooks();
    if (!shared_.bypass || all.has<Lookup, Describe, Redirect>()) {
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
    const auto count = run(Read{{app(), path(), pass}, offset, own, below()});
    return own.first(TRY(at_most(own.size(), count)));
}

Result<std::size_t> Node::read(Offset offset, fs::Bytes buffer, fs::Mode mode) {
    const fs::ConstBytes bytes = TRY(view(offset, buffer, mode));
    std::memmove(buffer.data(), bytes.data(), bytes.size());
    return bytes.size();
}

Result<std::size_t> Node::handled_write(Offset offset, fs::Bytes data) {
    const auto pass = [&](Write& call) { return below().write(call.offset, call.data); };
    return at_most(data.size(), run(Write{{app(), path(), pass}, offset, data, below()}));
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
    const auto count = run(Write{{app(), path(), pass}, end, own, below()});
    return fs::Written{end - earlier_by, TRY(at_most(own.size(), count))};
}

Result<void> Node::handled_resize(Offset size) {
    const auto pass = [&](Resize& call) { return below().resize(call.size); };
    return run(Resize{{app(), path(), pass}, size, below()});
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

} // namespace layer
