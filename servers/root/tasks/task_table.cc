#include "servers/root/tasks/task_table.h"

#include <limits>

namespace root {

TaskTable::TaskTable(l4::Word first_thread_number)
    : first_number_(task::round_up(first_thread_number, task::max_threads)) {}

Task* TaskTable::create(Role role, std::string_view name) {
    for (l4::Word index = 0; index < capacity; ++index) {
        Slot& slot = slots_[index];
        // A slot that has had its last generation is retired, so that no ID ever comes twice.
        if (slot.task || slot.generation == std::numeric_limits<std::uint32_t>::max()) {
            continue;
        }
        slot.task = std::make_unique<Task>(next_id(index), role, name);
        return slot.task.get();
    }
    return nullptr;
}

Task& TaskTable::renew(Task& old) {
    const l4::Word index = slot_of(old.id);
    auto heir = std::make_unique<Task>(next_id(index), old.role, old.name);
    heir->principal = old.principal;
    heir->memory.inherit(old.memory);
    slots_[index].task = std::move(heir);
    return *slots_[index].task;
}

task::Id TaskTable::next_id(l4::Word index) {
    l4::ThreadId main;
    while (!main.is_global()) {
        main = l4::ThreadId::global(first_number_ + index * task::max_threads,
                                    ++slots_[index].generation);
    }
    return {main.raw};
}

Task* TaskTable::find(task::Id id) const {
    const l4::Word index = slot_of(id);
    Task* task = index < capacity ? slots_[index].task.get() : nullptr;
    return task != nullptr && task->id == id ? task : nullptr;
}

void TaskTable::remove(const Task& task) {
    slots_[slot_of(task.id)].task.reset();
}

l4::Word TaskTable::slot_of(task::Id id) const {
    return (l4::ThreadId{id.raw}.number() - first_number_) / task::max_threads;
}

} // namespace root
