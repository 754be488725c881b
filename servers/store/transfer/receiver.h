// Builds a version from objects, as the hidden role::receiving of its name.
//
// That starts as a fork of a base, or empty. The trees of the two are walked side by side, past all
// nodes that they share, and what differs is applied. Doing that twice does no harm, so the hidden
// version's mark need only say how far it has surely got, for another try to go on from there.
#pragma once

#include "servers/store/history/keeper.h"
#include "servers/store/transfer/transfer.h"

namespace store {

class Receiver final : public Transfer {
public:
    struct Base {
        std::string name;
        Hash id;
    };

    Receiver(volume::Volume& volume, Tree& tree, std::string_view name, const Hash& id,
             std::optional<Base> base);

    [[nodiscard]] const Cover* received() const final { return is_done() ? &cover_ : nullptr; }

private:
    enum class Awaited : std::uint8_t { cover, base_cover, new_node, old_node, data };

    Told<> take(std::string_view object) final;
    [[nodiscard]] Told<> begin(std::string_view cover);
    [[nodiscard]] Told<> step();
    [[nodiscard]] Told<> apply(const Item& item, std::string_view linked);
    [[nodiscard]] Told<> erase(Slot slot);
    [[nodiscard]] Told<> note_done(Slot slot, std::size_t bytes);
    void await(Awaited what, Walk& walk, const Walk& other);
    [[nodiscard]] bool is_possible(const Item& item) const;

    volume::Volume& volume_;
    Tree& tree_;
    Store& store_;
    std::optional<Base> base_;
    std::string purpose_; // the two IDs, with which the mark starts
    Cover cover_{};
    Version* version_ = nullptr;
    std::optional<Branch> branch_;
    Walk new_;
    Walk old_;
    Awaited awaited_ = Awaited::cover;
    Slot resumed_at_;
    std::size_t unmarked_bytes_ = 0;
};

} // namespace store
