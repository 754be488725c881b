// The pages in which a server publishes attributes: idl/attributes.idl.
#pragma once

#include <l4/types.h>
#include <protocol/attributes.h>
#include <task/id.h>

#include <map>
#include <vector>

#include "libfs/server/exports/accounts.h"

namespace fs {

// The slots that show one object.
class Watchers {
public:
    [[nodiscard]] bool empty() const { return slots_.empty(); }
    void publish(const Attributes& attributes) const;
    // Their clients ask the server until the next publish().
    void hide() const;

private:
    friend class Boards;

    struct Watcher {
        protocol::AttributeSlot* slot;
        std::size_t number;
    };

    std::map<std::uint64_t, Watcher> slots_; // by capability
};

class Boards {
public:
    // Gives the number of the slot, which then shows `attributes`. A new page goes on `charge`.
    [[nodiscard]] Result<std::size_t> watch(task::Id holder, Charge charge,
                                            std::uint64_t capability, Watchers& watchers,
                                            const Attributes& attributes);
    void unwatch(task::Id holder, std::uint64_t capability, Watchers& watchers);

    [[nodiscard]] Result<l4::MapItem> page(task::Id holder, std::size_t number) const;

    // Only after the last of the task's capabilities has ended.
    void close(task::Id holder);

private:
    struct Board {
        std::vector<Bytes> pages;
        std::vector<Charge> charges;
        std::vector<std::size_t> free_slots;
    };

    static Result<void> add_page(Board& board, Charge charge);

    std::map<task::Id, Board> boards_;
};

} // namespace fs
