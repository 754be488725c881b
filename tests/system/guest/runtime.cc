#include <l4/syscalls.h>
#include <protocol/memory.h>
#include <protocol/task.h>
#include <task/memory.h>
#include <task/startup.h>
#include <task/task.h>
#include <task/thread.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "tests/system/guest/test.h"

namespace test {
namespace {

using protocol::Error;
using task::page_size;

const l4::ThreadId constructed_by = l4::myself();

bool all_are(std::span<const std::byte> bytes, int value) {
    return std::ranges::all_of(bytes, [value](std::byte byte) { return int(byte) == value; });
}

void check_memory() {
    for (const std::size_t size : {page_size, 3 * page_size, std::size_t{5} << 19}) {
        for (int round = 0; round < 2; ++round) {
            const auto memory = task::allocate(size).value();
            const auto alignment = std::min(std::bit_ceil(size), task::max_fpage_size);
            check(memory.size() == size);
            check(reinterpret_cast<l4::Word>(memory.data()) % alignment == 0);
            check(all_are(memory, 0));
            std::memset(memory.data(), 0xAA, size);
            task::release(memory);
        }
    }
    check(fails(task::allocate(std::size_t{32} << 30), Error::no_memory));
    check(fails(task::allocate(~std::size_t{0}), Error::no_memory));

    // The second block reuses a heap that has shrunk.
    constexpr std::size_t size = std::size_t{6} << 20;
    for (int round = 0; round < 2; ++round) {
        auto* block = static_cast<std::byte*>(std::calloc(size, 1));
        check(block != nullptr && all_are({block, size}, 0));
        std::memset(block, 1, size);
        asm volatile("" : : "r"(block) : "memory");
        std::free(block);
    }
}

[[gnu::noinline]] void check_large_stack() {
    std::array<std::byte, std::size_t{2} << 20> bytes;
    bytes.fill(std::byte{7});
    asm volatile("" : : "r"(bytes.data()) : "memory");
    check(all_are(bytes, 7));
}

void check_borrow_window() {
    const std::span<std::byte> window = task::borrow_window();
    volatile std::byte* hole = &window[5 * page_size];
    check(!task::take_window_fault());
    for (int round = 0; round < 2; ++round) {
        check(*hole == std::byte{0});
        *hole = std::byte{9};
        check(task::take_window_fault());
        check(!task::take_window_fault());
        l4::flush(l4::Fpage::make(reinterpret_cast<l4::Word>(window.data()), task::max_fpage_bits,
                                  l4::rights::all));
    }
}

void churn_heap(void* rounds) {
    for (int& round = *static_cast<int*>(rounds); round < 3000; ++round) {
        const std::vector<int> numbers(std::size_t(round % 300), round);
        if (round % 100 == 0) {
            l4::yield();
        }
        check(std::ranges::count(numbers, round) == std::ssize(numbers));
    }
}

void check_threads() {
    std::array<int, 3> rounds{};
    {
        std::vector<task::Thread> threads;
        for (int& count : rounds) {
            threads.push_back(task::Thread::start(churn_heap, &count).value());
            check(task::id_of(threads.back().id().raw) == task::self());
        }
    }
    check(rounds == std::array{3000, 3000, 3000});

    for (int round = 0; round < 2; ++round) {
        std::vector<task::Thread> threads;
        while (auto thread = task::Thread::start([](void*) {}, nullptr, page_size)) {
            threads.push_back(*std::move(thread));
        }
        check(threads.size() == task::max_threads - 2);
    }
}

void check_refusals() {
    const l4::ThreadId root = l4::kip().root_task_id();
    const protocol::Memory::Client memory{root};
    const auto held = task::allocate(2 * page_size).value();
    const auto address = reinterpret_cast<l4::Word>(held.data());
    for (const task::Range range : {task::Range{address + page_size, page_size},
                                    {address - page_size, 2 * page_size},
                                    {address + 8 * page_size + 1, page_size},
                                    {address, -page_size},
                                    {address, 0},
                                    task::layout::kip}) {
        check(fails(memory.allocate(range.start, range.size), Error::invalid_argument));
    }
    check(fails(memory.release(task::layout::stack.start, task::layout::stack.size),
                Error::invalid_argument));
    task::release(held);

    const protocol::Task::Client own{root};
    check(fails(own.start_thread(~l4::Word{0}, 0), Error::invalid_argument));
    check(fails(own.end_thread(task::main_thread().raw), Error::invalid_argument));
    check(fails(own.end_thread(task::thread_of(task::self(), 9)), Error::invalid_argument));
}

} // namespace

void check_runtime() {
    check(constructed_by == task::main_thread());
    check(task::name() == "shell");
    check(task::is_root(l4::kip().root_task_id()) && !task::is_root(l4::myself()));
    const std::int64_t before = task::now();
    task::sleep(20'000'000);
    check(task::now() - before >= 20'000'000);
    check_memory();
    check_large_stack();
    check_borrow_window();
    check_threads();
    check_refusals();
}

} // namespace test
