#include "servers/root/tasks/quotas.h"

#include <l4/syscalls.h>

#include <algorithm>

#include "servers/root/memory/physical_memory.h"

namespace root {
namespace {

constexpr l4::Word max_reserve_bytes = 64 * task::layout::mib;

// What is left of `amount` after `taken`.
l4::Word remainder_of(l4::Word amount, l4::Word taken) {
    return amount - std::min(amount, taken);
}

} // namespace

void Quotas::begin() {
    l4::Word apps = 0;
    tasks_.for_each([&](const Task& task) { apps += task.role == Role::app ? 1 : 0; });
    const l4::Word parts = 2 * std::max<l4::Word>(apps, 1);
    const l4::Word free = physical::free_bytes();
    const Use servers = use_of({});
    servers_bytes_ = servers.bytes;
    reserve_bytes_ = std::min(free / 4, max_reserve_bytes);
    part_ = {.bytes = (free - reserve_bytes_) / parts,
             .tasks = (TaskTable::capacity - servers.tasks) / parts};
}

Quotas::Use Quotas::use_of(task::Id app) const {
    Use use;
    tasks_.for_each([&](const Task& task) {
        if (task.app == app) {
            use.bytes += task.memory.size() + task.program.memory_size() + task.pipes.size();
            use.tasks += 1;
            use.threads += task.thread_count();
        }
    });
    return use;
}

l4::Word Quotas::owed_to_others(task::Id app, l4::Word Use::* resource) const {
    l4::Word owed = 0;
    tasks_.for_each([&](const Task& other) {
        if (other.role == Role::app && other.id != app && !other.ending) {
            owed += remainder_of(part_.*resource, use_of(other.id).*resource);
        }
    });
    return owed;
}

l4::Word Quotas::spare_bytes(task::Id app) const {
    if (app == task::Id{}) {
        return physical::free_bytes();
    }
    const l4::Word for_servers = reserve_bytes_ + remainder_of(servers_bytes_, use_of({}).bytes);
    return remainder_of(physical::free_bytes(), for_servers + owed_to_others(app, &Use::bytes));
}

bool Quotas::may_add_task(task::Id app) const {
    l4::Word taken = owed_to_others(app, &Use::tasks);
    tasks_.for_each([&](const Task& /*task*/) { ++taken; });
    return taken < TaskTable::capacity;
}

bool Quotas::may_add_threads(task::Id app, l4::Word count) const {
    return app == task::Id{} || use_of(app).threads + count <= max_threads_of_app;
}

// At most n of an app's threads were made while it had n or fewer, so the slices add up to less
// than 130 ms, however its threads come and go.
void Quotas::pace(task::Id app, l4::ThreadId thread) const {
    constexpr l4::Word whole_slices = 4;
    constexpr l4::Word whole_microseconds = 10'000;
    constexpr l4::Word least_microseconds = 100;
    const l4::Word count = app != task::Id{} ? use_of(app).threads : 0;
    if (count > whole_slices) {
        const l4::Word length = whole_microseconds * whole_slices * whole_slices / (count * count);
        const l4::Time slice = l4::Time::period(std::max(length, least_microseconds));
        // X.2 has the slice at bit 16, and Pistachio at bit 32. The zeros are "no total quantum".
        l4::schedule(thread, l4::keep, l4::Word{slice.raw} << 32 | l4::Word{slice.raw} << 16);
    }
}

} // namespace root
