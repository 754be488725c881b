// The operations of idl/calls.idl. One that has no method here is refused as the IDL says.
#include "libfs/volume/volume.h"

namespace volume {
namespace {

namespace call = fs::call;

struct Performer {
    Volume& volume;
    const fs::Call& asked;
    Node& node;
    Node& new_base;

    template <typename Body>
    Result<void> operator()(Body& /*body*/) const {
        return asked.refusal();
    }

    Result<void> operator()(call::Features& body) const {
        body.flags = volume.features_at(node);
        return {};
    }
    Result<void> operator()(call::Spell& body) const {
        body.key = volume.spell(asked.path);
        return body.key.size() < protocol::max_path ? Result<void>() : fail(Error::name_too_long);
    }
    Result<void> operator()(call::SetAttributes& body) const {
        return volume.set_attributes(node, body.mask, body.values);
    }

    Result<void> operator()(call::MakeNode& body) const {
        return volume.make_node(node, asked.path, body.kind, body.device, body.target, body.made);
    }
    Result<void> operator()(call::ReadLink& body) const {
        Volume::Target target = TRY(volume.read_link(node, asked.path));
        body.target = std::move(target.text);
        body.names_after = target.names_after;
        return {};
    }
    Result<void> operator()(call::Link& /*body*/) const {
        return volume.link(node, asked.path, new_base, asked.new_path);
    }
    Result<void> operator()(call::RenameToNew& /*body*/) const {
        return volume.rename(node, asked.path, new_base, asked.new_path, Volume::Renaming::to_new);
    }
    Result<void> operator()(call::Exchange& /*body*/) const {
        return volume.rename(node, asked.path, new_base, asked.new_path,
                             Volume::Renaming::exchange);
    }

    Result<void> operator()(call::GetExtended& body) const {
        const std::string value = TRY(volume.get_extended(node, body.name));
        const ConstBytes bytes = std::as_bytes(std::span(value));
        body.value.assign(bytes.begin(), bytes.end());
        return {};
    }
    Result<void> operator()(call::ListExtended& body) const {
        const std::string names = TRY(volume.list_extended(node));
        body.names.assign(names.begin(), names.end());
        return {};
    }
    Result<void> operator()(call::SetExtended& body) const {
        const std::string_view value(reinterpret_cast<const char*>(body.value.data()),
                                     body.value.size());
        return volume.set_extended(node, body.name, value, body.flags);
    }
    Result<void> operator()(call::RemoveExtended& body) const {
        return volume.remove_extended(node, body.name);
    }

    Result<void> operator()(call::Seek& body) const {
        body.found = TRY(volume.seek(node, body.offset, body.wanted));
        return {};
    }
    Result<void> operator()(call::Punch& body) const {
        return volume.punch(node, {body.offset, body.length});
    }
    Result<void> operator()(call::Allocate& body) const {
        return volume.allocate(node, {body.offset, body.length}, body.flags);
    }

    Result<void> operator()(call::Lock& body) const {
        body.holds = TRY(volume.locks().set(node, asked.opener, body.range, body.owner)) ? 1 : 0;
        return {};
    }
    Result<void> operator()(call::TestLock& body) const {
        const Locks::Obstacle found = TRY(volume.locks().obstacle(node, asked.opener, body.range));
        const bool waits = found.range.type != protocol::lock_none;
        body.obstacle = found.range;
        body.owner = found.owner;
        body.deadlocks =
            volume.locks().await(node, asked.opener, body.range, waits ? body.waiter : 0) ? 0 : 1;
        return {};
    }
};

} // namespace

Result<void> Volume::perform(fs::Call& call, Node& node, Node& new_base) {
    if (call.is_on_volume()) {
        return format_->obey(*this, call, node);
    }
    return call.visit(Performer{*this, call, node, new_base});
}

} // namespace volume
