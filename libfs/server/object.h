// What a file server implements: an Object for each open file or directory, and one Service.
// operations.h has an object's methods; here is what ties it to the capabilities that reach it.
#pragma once

#include "libfs/server/exports/boards.h"
#include "libfs/server/exports/desks.h"
#include "libfs/server/exports/pins.h"
#include "libfs/server/exports/routes.h"
#include "libfs/server/operations.h"
#include "libfs/server/service.h"

namespace fs {

// The top bits for the identities that this server makes up. They outlast a restart.
[[nodiscard]] std::uint64_t first_identity();

// Several opens may share one object.
class Object : public AttributeOperations,
               public ByteOperations,
               public BypassOperations,
               public NameOperations {
public:
    Object() = default;
    Object(const Object&) = delete;
    Object& operator=(const Object&) = delete;
    virtual ~Object() = default;

    // Any operation of idl/calls.idl. `new_directory` is where `new_path` starts, and otherwise
    // this object. One that changes names has no empty path, and one on bytes is on no directory.
    // By default only features and spell are answered, from ignores_case().
    [[nodiscard]] virtual Result<void> perform(Call& call, Object& new_directory);

    // The open that a holds_lock call came through, as its `opener`, has ended. So has a capability
    // that reserve_for_host() came through.
    virtual void opener_ended(std::uint64_t /*opener*/) {}

    // Called when the last capability to the object has ended, and its routes with it.
    [[nodiscard]] virtual Result<void> close() { return {}; }

    // Its path in this server's tree, if that can be had. Only operators ask, so it may be slow.
    [[nodiscard]] virtual Result<std::string> path_to_show() { return fail(Error::not_found); }

    // The defaults that follow from attributes().
    Result<Offset> size() override;
    Result<void> claim(const Claim& claim) override;
    Result<Found> lookup(std::string_view path) override;

    // Takes back, from every client, each route that reaches any byte of `range`. Call it before
    // those bytes go to another use.
    void revoke_routes(Extent range = {0, max_offset});

    // Asks whether the write routes were used. It costs nothing if there are none.
    void collect_written();

    // Whether a capability from an open_mounted reaches it. The dispatcher then refuses others'
    // changes of its size; refusing what they do by name is up to the server that keeps the names.
    [[nodiscard]] bool is_mounted() const { return mounts_ != 0; }

    // Whether any capability to it has right_write or right_change.
    [[nodiscard]] bool has_writers() const { return writers_ != 0; }

    // Null unless it is the object of a directory route.
    [[nodiscard]] Subtree* subtree() const { return subtree_; }

    // Takes in what was appended, and so may call write().
    void end_trays() {
        if (trays_ != nullptr) {
            end_trays_of(nullptr);
        }
    }
    // Comes after each change of the attributes. It calls nothing.
    void tell_trays() { is_appended_to() ? trays_->note_new_attributes() : end_trays(); }

protected:
    explicit Object(Bytes resident) : BypassOperations(resident) {}
    explicit Object(Subtree& subtree) : subtree_(&subtree) {}

    [[nodiscard]] bool is_watched() const { return !watchers_.empty(); }
    void hide_attributes() const { watchers_.hide(); } // until the next publish()
    // While a client appends by itself, nobody knows the size without asking.
    void publish(const Attributes& attributes) const {
        if (!is_appended_to()) {
            watchers_.publish(attributes);
        }
    }

private:
    friend class Desks;
    friend class Exports;
    friend class Tray;

    [[nodiscard]] bool is_appended_to() const { return trays_ != nullptr && trays_->appends(); }
    void end_trays_of(const Capability* user); // null for all

    Routes routes_;
    Pins pins_;
    Watchers watchers_;
    Tray* trays_ = nullptr;
    Subtree* subtree_ = nullptr;
    std::uint64_t latest_loss_ = 0; // see CapabilityTable::note_loss()
    std::uint32_t capabilities_ = 0;
    std::uint32_t writers_ = 0;
    std::uint32_t mounts_ = 0;
};

} // namespace fs
