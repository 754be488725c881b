#include "servers/root/boot/ramdisk_memory.h"

#include <l4/syscalls.h>

#include <algorithm>
#include <cstring>

#include "servers/root/memory/physical_memory.h"
#include "servers/root/supervision/output.h"

namespace root {
namespace {

constexpr l4::Word alignment = 2 * task::layout::mib; // for large mappings

[[noreturn]] void refuse(const TaskRecord& record, const char* problem) {
    give_up(Status::crash, Line{"the %lu bytes of %.*s %s", record.memory.size,
                                int(record.name.size()), record.name.data(), problem});
}

void claim(const TaskRecord& record, task::Range range) {
    if (!physical::claim(range)) {
        refuse(record, "are not free RAM");
    }
}

task::Range claim_module(const TaskRecord& record, const l4::BootInfo& info) {
    for (l4::Word i = 0; const auto* module = info.find<l4::BootModule>(i); ++i) {
        if (record.memory_module == module->command_line() && module->size <= record.memory.size) {
            claim(record, {module->start, module->size});
            return {module->start, module->size};
        }
    }
    refuse(record, "are not among the boot modules");
}

// The highest place in one range of RAM, clear of all that the loader and `taken` have there.
std::optional<l4::Word> find_room(l4::Word size, std::vector<task::Range> taken) {
    std::vector<task::Range> ram;
    std::vector<l4::Word> ends;
    for (const l4::MemoryDescriptor& memory : l4::kip().memory()) {
        // The first descriptor calls everything shared, and the others override it.
        if (!memory.is_virtual() && &memory != &*l4::kip().memory().begin()) {
            (memory.type() == l4::MemoryType::ram ? ram : taken)
                .push_back({memory.low(), memory.high() - memory.low() + 1});
        }
    }
    std::ranges::transform(ram, std::back_inserter(ends), &task::Range::end);
    std::ranges::transform(taken, std::back_inserter(ends), &task::Range::start);
    std::ranges::sort(ends, std::greater{});
    for (const l4::Word end : ends) {
        const task::Range place{(end - size) & ~(alignment - 1), size};
        const auto holds = [place](task::Range range) { return range.contains(place); };
        const auto overlaps = [place](task::Range range) {
            return range.start < place.end() && place.start < range.end();
        };
        if (end >= size && std::ranges::any_of(ram, holds) &&
            std::ranges::none_of(taken, overlaps)) {
            return place.start;
        }
    }
    return std::nullopt;
}

} // namespace

void provide_memory(std::vector<TaskRecord>& records, const l4::BootInfo& info) {
    std::vector<task::Range> taken;
    for (TaskRecord& record : records) {
        task::Range& memory = record.memory;
        if (memory.start != 0 || memory.size == 0) {
            claim(record, memory);
            continue;
        }
        const auto image =
            record.memory_module.empty() ? task::Range{} : claim_module(record, info);
        memory.start = image.start;
        if (image.size < memory.size) {
            const auto start = find_room(memory.size, taken);
            if (!start) {
                refuse(record, "don't fit in this machine's memory");
            }
            memory.start = *start;
            claim(record, memory);
            taken.push_back(memory);
            std::memcpy(physical::bytes(memory).data(), physical::bytes(image).data(), image.size);
        }
        std::memset(physical::bytes(memory).data() + image.size, 0,
                    task::round_up(memory.size, l4::page_size) - image.size);
        announce_ramdisk(memory.start);
    }
}

} // namespace root
