// The random system call test. Unprivileged threads (vandal.cc) make calls with random arguments
// and raise exceptions, while a well-behaved pair and the root task (main.cc) check the kernel.
//
// Vandals see the image read-only, so they can only wreck the memory below, which is their own.
#pragma once

#include <l4/syscalls.h>

namespace scene {

using namespace l4;

inline constexpr Word vandal_spaces = 3;
inline constexpr Word threads_per_space = 3;
inline constexpr Word vandal_count = vandal_spaces * threads_per_space;

inline constexpr Fpage kip_area = Fpage::make(0xBFF00000, page_bits);
inline constexpr Fpage utcb_area = Fpage::make(0xBF000000, 18);

/// The pager repeats one block of a space's own all over this, so strings and trees can be large.
inline constexpr Fpage arena = Fpage::make(0x40000000, 30);
inline constexpr unsigned block_bits = 19;

/// A vandal's stack, where random addresses seldom point. The page of `calls_made` is shared.
inline constexpr Word homes = 0x123456780000;
inline constexpr Word home_size = 2 * page_size;
inline constexpr Word calls_made = homes + vandal_count * home_size;

/// Counted from the root task's thread number.
enum Number : std::uint8_t { pager = 1, server, client, first_vandal };

inline ThreadId id_of(Word number) {
    return ThreadId::global(kip().root_task_id().number() + number, 1);
}

/// SplitMix64.
class Random {
public:
    explicit Random(Word seed) : state_(seed) {}

    Word word() {
        Word value = state_ += 0x9E3779B97F4A7C15;
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
        value = (value ^ value >> 27) * 0x94D049BB133111EB;
        return value ^ value >> 31;
    }
    Word below(Word limit) { return word() % limit; }
    bool one_in(Word chances) { return below(chances) == 0; }
    /// Of any magnitude.
    Word wild() { return word() >> below(64); }

    template <typename T, Word Count>
    T pick(const T (&choices)[Count]) {
        return choices[below(Count)];
    }

private:
    Word state_;
};

/// Where a vandal starts, and starts again. It needs no stack, and takes its seed from rsp, whose
/// low four bits say which vandal it is.
extern "C" void vandal_entry();

inline Word vandal_seed(Random& random, Word vandal) {
    return random.word() << 4 | vandal;
}

} // namespace scene
