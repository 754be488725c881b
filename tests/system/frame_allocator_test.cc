#include "servers/root/memory/frame_allocator.h"

#include <doctest/doctest.h>

#include <random>
#include <vector>

TEST_CASE("frames never overlap, and merge again when all are back") {
    constexpr l4::Word blocks = 4;
    root::FrameAllocator frames;
    for (l4::Word i = 0; i < blocks; ++i) {
        frames.add(l4::Fpage::make(i * task::max_fpage_size, task::max_fpage_bits));
    }

    std::vector<bool> used(blocks * task::max_fpage_size / l4::page_size);
    const auto mark = [&used](l4::Fpage block, bool state) {
        for (l4::Word offset = 0; offset < block.size(); offset += l4::page_size) {
            auto page = used.at((block.base() + offset) / l4::page_size);
            REQUIRE(page != state);
            page = state;
        }
    };
    std::vector<l4::Fpage> held;
    std::mt19937 random{1}; // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (int step = 0; step < 5000; ++step) {
        const auto bits = static_cast<unsigned>(l4::page_bits + random() % 9);
        if (const auto block = frames.allocate(bits)) {
            CHECK(block->size_bits() == bits);
            mark(*block, true);
            held.push_back(*block);
        } else {
            std::swap(held[random() % held.size()], held.back());
            mark(held.back(), false);
            frames.add(held.back());
            held.pop_back();
        }
    }

    for (const l4::Fpage block : held) {
        frames.add(block);
    }
    for (l4::Word i = 0; i < blocks; ++i) {
        CHECK(frames.allocate(task::max_fpage_bits).has_value());
    }
    CHECK_FALSE(frames.allocate(l4::page_bits).has_value());
}
