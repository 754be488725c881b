// A Handle's life, and the operations of idl/file.idl that go to its base server.
#include "libfs/client/handle.h"

#include <protocol/capability.h>
#include <protocol/device.h>
#include <task/task.h>

#include <memory>

namespace fs {
namespace {

protocol::File::Client file(const FileId& id) {
    return {server_of(id)};
}

} // namespace

Handle& root() {
    static Handle& handle = *[] { // never destroyed, since exit handlers may still use files
        auto* made = new Handle(task::root_directory());
        if (const FileId id = made->base(); made->is_open()) {
            made->anchor_.hold(
                id, Connection::make(0, task::Principal::own, {id, task::first_location()}));
        } else if (task::dependency_count() != 0 && !task::is_server(task::self())) {
            *made = Handle::connect(0).value_or(Handle()); // a child that was given none
        }
        return made;
    }();
    return handle;
}

Result<Handle> Handle::connect(std::size_t on, task::Principal principal) {
    const task::Connection made = TRY(task::connect(on, principal));
    Provenance& from = Connection::make(on, principal, made);
    Handle handle;
    handle.anchor_.hold(made.id, from);
    const auto found = handle.anchor_.persist(
        [](const FileId& base) { return file(base).attributes(base.local_id); });
    if (found && found->kind == protocol::kind_file) {
        from.identity = found->identity;
        from.generation = found->generation;
    }
    return handle;
}

std::optional<Handle::Source> Handle::source() const {
    const Provenance& from = anchor_.provenance();
    if (from.connection == nullptr || from.state.orphan) {
        return std::nullopt;
    }
    return Source{from.path(), from.identity, from.generation};
}

Handle::Handle(const FileId& base, const Handle& root, const Source& source, Rights rights)
    : Handle(base) {
    if (root.anchor_.connection() != nullptr) {
        Provenance& from = Provenance::make(root.anchor_.provenance(), source.path);
        from.rights = rights;
        from.flags = 0;
        from.identity = source.identity;
        from.generation = source.generation;
        anchor_.hold(base, from);
    }
}

Handle::Handle(Handle&& other) noexcept
    : anchor_(std::move(other.anchor_)), reading_(std::move(other.reading_)),
      writing_(std::move(other.writing_)), shared_(std::move(other.shared_)),
      last_size_(other.last_size_), has_read_(other.has_read_), on_pager_(other.on_pager_) {
    other.drop_routes();
}

Handle& Handle::operator=(Handle&& other) noexcept {
    if (this != &other) {
        std::destroy_at(this);
        std::construct_at(this, std::move(other));
    }
    return *this;
}

Result<void> Handle::close() {
    if (!is_open()) {
        return {};
    }
    const Result<void> closed = anchor_.close();
    drop_routes();
    has_read_ = false;
    return closed;
}

Result<FileId> Handle::hand_over(task::Id holder) {
    TRY(anchor_.persist([&](const FileId& base) {
        return protocol::Capability::Client{server_of(base)}.hand_over(base.local_id, holder.raw);
    }));
    return release();
}

Result<FileId> Handle::delegate(task::Id holder, Rights rights) const {
    const bool lets_change = (rights & growth_rights) != 0;
    if (Connection* connection = anchor_.connection();
        lets_change && connection != nullptr && holder != task::self()) {
        if (connection->is_root(anchor_.provenance())) {
            connection->note_bypass(); // as the holder may
        }
        anchor_.expect_change();
    }
    const FileId child = TRY(
        anchor_.persist([&](const FileId& base) { return fs::delegate(base, holder, rights); }));
    anchor_.provenance().state.lent = true;
    // The holder may end before it learns of a loss.
    if ((rights & protocol::right_write) != 0 && anchor_.provenance().identity != 0) {
        anchor_.note_change();
    } else if (lets_change) {
        anchor_.note_change_of_volume();
    }
    return child;
}

Result<VolumeStatus> Handle::volume() const {
    VolumeStatus status =
        TRY(anchor_.persist([](const FileId& base) { return file(base).volume(base.local_id); }));
    status.flags &= ~protocol::volume_writes_through;
    return status;
}

Result<void> Handle::resize(Offset size) {
    anchor_.expect_change();
    const auto resized =
        anchor_.persist([&](const FileId& base) { return file(base).resize(base.local_id, size); });
    if (!resized) {
        return anchor_.report(resized.error());
    }
    anchor_.note_change();
    last_size_ = size;
    reading_.clear();
    writing_.clear();
    return {};
}

Result<void> Handle::set_times(std::int64_t accessed, std::int64_t modified) const {
    anchor_.expect_change();
    TRY(anchor_.persist([&](const FileId& base) {
        return file(base).set_times(base.local_id, accessed, modified);
    }));
    anchor_.note_change_of_volume();
    return {};
}

Result<void> Handle::pin(Extent range) const {
    const auto pinned = anchor_.persist([&](const FileId& base) {
        return file(base).pin(base.local_id, range.offset, range.length);
    });
    anchor_.provenance().state.pins += pinned ? 1 : 0;
    return pinned ? pinned : anchor_.report(pinned.error());
}

Result<void> Handle::unpin(Extent range) const {
    const auto ended = anchor_.persist([&](const FileId& base) {
        return file(base).unpin(base.local_id, range.offset, range.length);
    });
    anchor_.provenance().state.pins -= ended ? 1 : 0;
    return ended ? ended : anchor_.report(ended.error());
}

} // namespace fs
