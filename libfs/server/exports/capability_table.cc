#include "libfs/server/exports/capability_table.h"

#include <utility>

namespace fs {
namespace {

constexpr CapabilityId next_use = CapabilityId{1} << 32;

} // namespace

Capability* CapabilityTable::find_child(const Capability& parent, CapabilityId id) const {
    Capability* found = index_of(id) < slots_.size() ? slots_[index_of(id)].get() : nullptr;
    return found != nullptr && found->id_ == id && found->parent_ == &parent ? found : nullptr;
}

Result<Capability*> CapabilityTable::connect(Label label, Grant grant) {
    return add(label, std::move(grant), 1);
}

[[gnu::cold, gnu::noinline]] void CapabilityTable::add_slot() {
    first_free_ = slots_.emplace_back(std::make_unique<Capability>()).get();
    first_free_->id_ = next_use | (slots_.size() - 1);
}

[[gnu::always_inline]] inline Result<Capability*> CapabilityTable::add(Label label, Grant&& grant,
                                                                       std::size_t shares) {
    if (!accounts_.take(grant.account, shares)) {
        return fail(Error::too_many_open);
    }
    if (first_free_ == nullptr) {
        add_slot();
    }
    Capability& capability = *first_free_;
    first_free_ = std::exchange(capability.next_, nullptr);
    static_cast<Grant&>(capability) = std::move(grant);
    capability.label_ = label;
    capability.shares_ = shares;
    capability.held_ = true;
    capability.flushes_ = flushes_;
    capability.losses_ = losses_;
    return &capability;
}

Result<Capability*> CapabilityTable::derive(Capability& parent, Origin origin, Grant&& grant) {
    if (!includes(parent.rights, grant.rights)) {
        return fail(Error::access_denied);
    }
    const bool owns_extents = grant.extents != nullptr && grant.extents != parent.extents;
    const std::size_t shares = 1 + grant.path_bytes / path_bytes_per_share +
                               (owns_extents ? grant.extents->size() / extents_per_share : 0);
    grant.account = grant.account != 0 ? grant.account : parent.account;
    Capability* child = TRY(add(parent.label_, std::move(grant), shares));
    child->origin_ = origin;
    link(*child, &parent);
    return child;
}

void CapabilityTable::close(Capability& capability) {
    const bool stays = capability.origin_ == Origin::delegated;
    for (Capability* next = capability.first_child_; next != nullptr;) {
        Capability& child = *std::exchange(next, next->next_);
        if (child.origin_ == Origin::delegated) {
            revoke(child);
        } else if (!stays) {
            unlink(child);
            link(child, capability.parent_);
        }
    }
    end(capability);
    if (capability.first_child_ == nullptr) {
        erase_with_unheld_ancestors(capability);
    }
}

void CapabilityTable::close_all_of(task::Id holder) {
    for (const auto& capability : slots_) {
        if (capability->held_ && capability->holder == holder) {
            close(*capability);
        }
    }
}

void CapabilityTable::revoke(Capability& capability) {
    revoke_children(capability);
    end(capability);
    erase_with_unheld_ancestors(capability);
}

// A loop, since a client decides how deep the tree is.
void CapabilityTable::revoke_children(Capability& capability) {
    Capability* at = &capability;
    while (capability.first_child_ != nullptr) {
        while (at->first_child_ != nullptr) {
            at = at->first_child_;
        }
        Capability& leaf = *std::exchange(at, at->parent_);
        end(leaf);
        erase(leaf);
    }
}

void CapabilityTable::revoke_all() {
    for (const auto& capability : slots_) {
        if (capability->held_) {
            revoke(*capability);
        }
    }
}

void CapabilityTable::mark_ancestors(Capability& capability) const {
    for (Capability* at = &capability; at != nullptr && at->marked_in_ != round_;
         at = at->parent_) {
        at->written_ = true;
        at->marked_in_ = round_;
    }
}

bool CapabilityTable::collect_written(Capability& capability) {
    ++round_;
    return std::exchange(capability.written_, false);
}

void CapabilityTable::link(Capability& child, Capability* parent) {
    child.parent_ = parent;
    if (parent == nullptr) {
        return;
    }
    child.next_ = std::exchange(parent->first_child_, &child);
    if (child.next_ != nullptr) {
        child.next_->previous_ = &child;
    }
}

void CapabilityTable::unlink(Capability& child) {
    if (child.parent_ == nullptr) {
        return;
    }
    (child.previous_ != nullptr ? child.previous_->next_ : child.parent_->first_child_) =
        child.next_;
    if (child.next_ != nullptr) {
        child.next_->previous_ = child.previous_;
    }
    child.parent_ = child.next_ = child.previous_ = nullptr;
}

inline void CapabilityTable::end(Capability& capability) {
    if (std::exchange(capability.held_, false)) {
        on_end_(capability);
        capability.holder = {};
        capability.rights = 0;
        capability.object = nullptr;
        capability.extents = nullptr;
    }
}

// It has ended, and has no children.
inline void CapabilityTable::erase(Capability& capability) {
    unlink(capability);
    accounts_.give_back(capability.account, capability.shares_);
    capability.id_ += next_use;
    capability.origin_ = Origin::opened;
    capability.written_ = false;
    capability.marked_in_ = 0;
    capability.next_ = std::exchange(first_free_, &capability);
}

inline void CapabilityTable::erase_with_unheld_ancestors(Capability& capability) {
    Capability* at = &capability;
    while (at != nullptr && !at->held_ && at->first_child_ == nullptr) {
        erase(*std::exchange(at, at->parent_));
    }
}

} // namespace fs
