// The slots of a frozen version that have to be sent, in order, and the sizes of its files.
#pragma once

#include "servers/store/history/allowance.h"
#include "servers/store/tree/branch.h"

namespace store {

class Outgoing {
public:
    Outgoing(Store& store, const Version& frozen) : branch_(store, frozen) {}

    // Those whose items differ from a related version's. Without this, or if it fails, all that
    // have a record.
    [[nodiscard]] Result<void> leave_out(Branch& base);

    [[nodiscard]] Branch& branch() { return branch_; }
    // At the end, a slot that no version has.
    [[nodiscard]] Result<Slot> front();
    void pop() { ++done_; }
    // Only after leave_out(). Whether any of [first, bound) is still to come.
    [[nodiscard]] bool has_any(Slot first, Slot bound) const;
    [[nodiscard]] Result<Offset> size_of(Object file);

private:
    using Sizes = std::vector<std::pair<Object, Offset>>;

    [[nodiscard]] static Result<void> note_size(const Branch& branch, const Record& record,
                                                Sizes& sizes, Allowance& allowance);

    Branch branch_;
    std::vector<Slot> slots_;
    std::size_t done_ = 0;
    std::optional<Slot> unread_ = Slot{root_directory, 0}; // where the next of slots_ start
    Sizes sizes_;
    bool has_all_sizes_ = false;
};

} // namespace store
