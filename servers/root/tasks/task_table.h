// Every task, found by its ID in constant time.
#pragma once

#include <task/id.h>

#include <array>
#include <memory>
#include <string_view>

#include "servers/root/tasks/task.h"

namespace root {

class TaskTable {
public:
    static constexpr std::size_t capacity = 256;

    // Thread numbers from `first_thread_number` on are the table's to use.
    explicit TaskTable(l4::Word first_thread_number);

    // Null if the table is full.
    [[nodiscard]] Task* create(Role role, std::string_view name);

    // Replaces an ended server by a task of the same slot, which gets what memory it has left.
    [[nodiscard]] Task& renew(Task& old);

    // Null if there is no such task. One that has ended stays until it is removed.
    [[nodiscard]] Task* find(task::Id id) const;

    void remove(const Task& task);

    // From 0 to `capacity`.
    [[nodiscard]] l4::Word slot_of(task::Id id) const;
    [[nodiscard]] Task& in_slot(l4::Word slot) const { return *slots_[slot].task; }

    // `visit` may remove tasks.
    void for_each(auto visit) const {
        for (const Slot& slot : slots_) {
            if (slot.task) {
                visit(*slot.task);
            }
        }
    }

private:
    struct Slot {
        std::unique_ptr<Task> task;
        std::uint32_t generation = 0;
    };

    [[nodiscard]] task::Id next_id(l4::Word index);

    l4::Word first_number_;
    std::array<Slot, capacity> slots_;
};

} // namespace root
