// A server's capabilities, and the tree of who got what from whom.
//
//     (holder, ID) -> object, rights, extents, label, account, parent
//
// An ID is a slot's index and a count of that slot's uses, so an old ID never names a new
// capability. IDs are no secret: the holder, which the kernel vouches for, is what is checked.
//
// A child is *delegated* or *opened*. Closing a capability ends its delegated children, as a route
// must not outlive its file, but spares those opened through it, as a file outlives the directory
// it was found in. Revoking spares nothing. For that to hold, a delegated capability that is closed
// while it has children stays in the tree, with no holder, until they are gone.
#pragma once

#include <task/id.h>

#include <functional>
#include <memory>
#include <vector>

#include "libfs/server/exports/accounts.h"
#include "libfs/server/exports/extent_map.h"

namespace fs {

class Object;

using CapabilityId = std::uint64_t;
using Label = std::uint32_t;

// What a capability gives, and to whom.
struct Grant {
    task::Id holder{};
    Rights rights = 0;
    std::shared_ptr<Object> object;
    std::shared_ptr<const ExtentMap> extents; // null for all of the object
    bool directory = false;
    bool mounted = false;         // it came from an open_mounted
    std::uint32_t path_bytes = 0; // of the names that led to it, which a layer may keep
    Account account = 0;          // who pays for it; 0 stands for the parent's
    bool holds_state = false;     // its object is to hear of its end
    bool markable = false;        // its holder may close it by a mark on its desk
    std::uint8_t withheld = 0;    // rights that it would have, but for Service::rights_of
    std::uint8_t writes_left = 0; // if it is a detour: see Exports::route
    CapabilityId detour = 0;      // its child that is one, or was
};

enum class Origin : std::uint8_t { opened, delegated };

class Capability : public Grant {
public:
    [[nodiscard]] CapabilityId id() const { return id_; }
    [[nodiscard]] Label label() const { return label_; }
    [[nodiscard]] bool is_opened() const { return origin_ == Origin::opened; }

    // The nearest capability above this one that still has a holder; null for a connection.
    [[nodiscard]] const Capability* held_ancestor() const {
        const Capability* at = parent_;
        while (at != nullptr && !at->held_) {
            at = at->parent_;
        }
        return at;
    }

    // The open, or the connection, that this one is or was delegated from.
    [[nodiscard]] Capability& opener() {
        Capability* at = this;
        while (at->origin_ == Origin::delegated && at->parent_ != nullptr) {
            at = at->parent_;
        }
        return *at;
    }

    // The detour that this one is or was delegated from, if any.
    [[nodiscard]] Capability* enclosing_detour() {
        Capability* at = this;
        while (at->writes_left == 0 && at->origin_ == Origin::delegated && at->parent_ != nullptr) {
            at = at->parent_;
        }
        return at->writes_left != 0 ? at : nullptr;
    }

    // For going through `top` and all that came from it. Null after the last.
    [[nodiscard]] const Capability* next_beneath(const Capability& top) const {
        if (first_child_ != nullptr) {
            return first_child_;
        }
        const Capability* at = this;
        while (at != &top && at->next_ == nullptr) {
            at = at->parent_;
        }
        return at != &top ? at->next_ : nullptr;
    }

private:
    friend class CapabilityTable;

    CapabilityId id_ = 0;
    Label label_ = 0;
    std::size_t shares_ = 0;
    Origin origin_ = Origin::opened;
    bool held_ = false;
    bool written_ = false;
    std::uint64_t marked_in_ = 0; // the round in which written_ was last set up the whole tree
    std::uint64_t flushes_ = 0;   // the table's, when this was made
    std::uint64_t losses_ = 0;    // the table's, when this was made or last flushed
    Capability* parent_ = nullptr;
    Capability* first_child_ = nullptr;
    Capability* next_ = nullptr;
    Capability* previous_ = nullptr;
};

class CapabilityTable {
public:
    // Told of each capability as it ends, children first. It must not add or end any.
    using OnEnd = std::function<void(Capability&)>;

    CapabilityTable(Accounts& accounts, OnEnd on_end)
        : accounts_(accounts), on_end_(std::move(on_end)) {}

    [[nodiscard]] Capability* find(task::Id holder, CapabilityId id) const {
        Capability* found = slot(index_of(id));
        return found != nullptr && found->id_ == id && found->holder == holder ? found : nullptr;
    }
    [[nodiscard]] const Capability* find(CapabilityId id) const {
        const Capability* found = slot(index_of(id));
        return found != nullptr && found->id_ == id ? found : nullptr;
    }
    [[nodiscard]] Capability* find_child(const Capability& parent, CapabilityId id) const;

    // For going through them all. slot() gives null for one that nobody holds.
    [[nodiscard]] std::size_t slots() const { return slots_.size(); }
    [[nodiscard]] Capability* slot(std::size_t index) const {
        return index < slots_.size() && slots_[index]->held_ ? slots_[index].get() : nullptr;
    }

    // A capability takes one share of its account, and more for a long path or for an extent list
    // of its own.
    static constexpr std::size_t extents_per_share = 16;
    static constexpr std::size_t path_bytes_per_share = 256;
    [[nodiscard]] bool has_room(Account account, std::size_t path_bytes = 0) const {
        return accounts_.has_room(account, 1 + path_bytes / path_bytes_per_share);
    }
    [[nodiscard]] Result<Capability*> connect(Label label, Grant grant);

    // access_denied if the child would have a right that its parent lacks.
    [[nodiscard]] Result<Capability*> derive(Capability& parent, Origin origin, Grant&& grant);

    void close(Capability& capability);
    void close_all_of(task::Id holder);
    void revoke(Capability& capability);
    void revoke_children(Capability& capability);
    void revoke_all();

    // Each capability above the writer has a flag of its own, so one asker hides nothing from
    // another.
    void mark_written(Capability& capability) const {
        if (capability.marked_in_ != round_) [[unlikely]] {
            mark_ancestors(capability);
        }
    }
    [[nodiscard]] bool collect_written(Capability& capability);

    void note_flush() { ++flushes_; }
    [[nodiscard]] bool has_seen_flush(const Capability& capability) const {
        return capability.flushes_ != flushes_;
    }

    // Appends that were lost after their writers had heard of success. Each has a number.
    std::uint64_t note_loss() { return ++losses_; }
    [[nodiscard]] std::uint64_t latest_loss() const { return losses_; }
    // Whether that loss is news to the capability. Afterwards none is.
    [[nodiscard]] bool take_loss(Capability& capability, std::uint64_t loss) const {
        return std::exchange(capability.losses_, losses_) < loss;
    }

private:
    static std::uint32_t index_of(CapabilityId id) { return static_cast<std::uint32_t>(id); }
    static void link(Capability& child, Capability* parent);
    static void unlink(Capability& child);

    Result<Capability*> add(Label label, Grant&& grant, std::size_t shares);
    void add_slot();
    void mark_ancestors(Capability& capability) const;
    void end(Capability& capability);
    void erase(Capability& capability);
    void erase_with_unheld_ancestors(Capability& capability);

    Accounts& accounts_;
    OnEnd on_end_;
    std::vector<std::unique_ptr<Capability>> slots_;
    Capability* first_free_ = nullptr; // the others follow by next_
    std::uint64_t round_ = 1;
    std::uint64_t flushes_ = 0;
    std::uint64_t losses_ = 0;
};

} // namespace fs
