#include "servers/exfat/store.h"

#include "servers/exfat/directories/scanner.h"

namespace exfat {
namespace {

// Calls `visit(slot)` for the root's entries that are no files, until it returns true. It takes as
// much of the root as there is, and leaves damage to those who list it.
template <typename Visit>
Result<void> search_root(Store& store, Visit visit) {
    const Followed root = TRY(store.table.follow(Allocation::of_root(store.geometry.root)));
    Scanner scanner(store.device, store.geometry, root.chain, Scanner::Reach::to_end_mark);
    while (const std::optional<Found> found = TRY(scanner.next())) {
        if (found->kind == Found::Kind::volume && visit(found->set[0])) {
            break;
        }
    }
    return {};
}

} // namespace

Result<Chain> Store::chain_of(const Allocation& allocation, std::string_view owner) {
    Followed found = TRY(table.follow(allocation));
    if (!found.fault.empty()) {
        return damage(owner, found.fault);
    }
    return std::move(found.chain);
}

Result<void> Store::read_up_case(const Slot& slot) {
    if (slot.size == 0 || slot.size > UpCase::characters * sizeof(char16_t)) {
        return fail(Error::input_output);
    }
    const Chain chain = TRY(chain_of(Allocation::of(slot.first, slot.size, 0), "up-case table"));
    std::u16string stored((slot.size + 1) / 2, 0);
    const Bytes bytes = std::as_writable_bytes(std::span(stored)).first(slot.size);
    if (TRY(read_present(device, geometry, chain, 0, bytes)) != bytes.size() ||
        add_up(0U, bytes) != slot.word) {
        return fail(Error::input_output);
    }
    up_case = UpCase(stored);
    return {};
}

void Store::read_root() {
    std::optional<Slot> table_slot;
    std::ignore = search_root(*this, [&](const Slot& slot) {
        if (!bitmap_place_ && is_active_bitmap(slot, geometry)) {
            bitmap_place_ = Allocation::of(slot.first, slot.size, 0);
        } else if (slot.type == type_up_case && !table_slot) {
            table_slot = slot;
        }
        return bitmap_place_ && table_slot;
    });
    root_has_gap = !bitmap_place_ || !table_slot;
    if (!bitmap_place_) {
        std::ignore = report_damage(health, "its root has no allocation bitmap");
    }
    if (!table_slot || !read_up_case(*table_slot)) {
        std::ignore = health.damage("its up-case table is missing, or has a wrong checksum");
        up_case = UpCase(UpCase::recommended());
    }
}

Result<void> Store::load_bitmap() {
    if (const std::optional<Allocation> place = std::exchange(bitmap_place_, {})) {
        Result<Chain> chain = chain_of(*place, "allocation bitmap");
        const Result<void> loaded =
            chain ? bitmap.load(*std::move(chain), environment.free_memory() / 4)
                  : fail(chain.error());
        if (loaded == fail(Error::no_memory)) {
            environment.warn("the volume's bitmap needs more memory than there is");
        }
    }
    if (!bitmap.is_loaded()) {
        health.unreadable();
        return fail(Error::input_output);
    }
    return {};
}

Result<std::string> Store::read_label() {
    std::string label;
    TRY(search_root(*this, [&](const Slot& slot) {
        label = slot.type == type_label ? label_in(slot) : "";
        return slot.type == type_label;
    }));
    return label;
}

} // namespace exfat
