// One directory's slots: which are free, and the staging of changes to them in the order that
// write_back.h demands.
#pragma once

#include "servers/exfat/directories/node.h"
#include "servers/exfat/directories/scanner.h"
#include "servers/exfat/store.h"

namespace exfat {

class Slots {
public:
    // The chain must outlive it.
    Slots(Store& store, const Chain& chain) : store_(store), chain_(chain) {}

    // Says where the directory ends, once its sets are taken in `map`.
    void start(const Scanner& done);
    [[nodiscard]] Offset position_of(std::uint32_t slot) const {
        return exfat::position_of(store_.geometry, chain_, slot);
    }

    // Free slots, whose first two lie in one atom. They stay free until write_set. A set within
    // one atom appears and vanishes in one step, so it is worth growing for, and only the
    // `last_resort` splits one that would fit.
    [[nodiscard]] Result<std::optional<std::uint32_t>> find_room(std::uint32_t count,
                                                                 bool last_resort);

    [[nodiscard]] Result<void> read_set(SlotRange slots, Set& set);
    // It may commit. If another set is there, only its first atom may differ from this one.
    [[nodiscard]] Result<void> write_set(std::uint32_t first, SetView set);
    // If the head straddles, its second slot stays as it is.
    [[nodiscard]] Result<void> write_head(const Node& node);
    [[nodiscard]] Result<void> erase(SlotRange slots);
    // Like erase, but durable only together with what else is written to the same atom.
    [[nodiscard]] Result<void> write_over(SlotRange slots);

    SlotMap map;

private:
    [[nodiscard]] Result<void> sweep_rubbish();
    [[nodiscard]] std::optional<std::uint32_t> find_across_atoms(std::uint32_t count);

    Store& store_;
    const Chain& chain_;
    std::uint32_t end_ = 0;                 // all slots from here on are end marks
    std::uint32_t open_atom_ = 0;           // the first that may have an end mark after step 2
    std::uint32_t no_gap_for_ = UINT32_MAX; // no set of so many slots fits before the end
    bool erased_in_two_steps_ = false;      // since find_room last committed
};

} // namespace exfat
