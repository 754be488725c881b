// Turns a frozen version into objects. It merges the tree of a base with the slots that have
// changed since, and takes over every node that none of those concerns, without opening it.
#pragma once

#include "servers/store/transfer/outgoing.h"
#include "servers/store/transfer/transfer.h"
#include "servers/store/transfer/tree_builder.h"

namespace store {

class Sender final : public Transfer {
public:
    // The records of `frozen` must stay as they are meanwhile.
    Sender(Store& store, std::string_view name, Version::Kind kind, Version frozen);

    // Comes first, if at all. A base that is not related is of no use, and is passed over. So
    // is any in a damaged store, where the records of the changes may be the damaged ones.
    [[nodiscard]] Result<void> build_on(const Version& base, const Hash& id);

private:
    Told<> make_frames() final;
    Told<> take(std::string_view object) final;

    [[nodiscard]] Told<> step();
    [[nodiscard]] Result<void> add_record(Slot slot);
    Hash send(std::string_view object);

    Version frozen_;
    Outgoing outgoing_;
    Cover cover_;
    Walk base_;
    TreeBuilder builder_;
    std::uint64_t sent_ = 0;
};

} // namespace store
