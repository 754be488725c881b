#include "kernel/core/memory/pool.h"

namespace kernel::pool {
namespace {

struct FreePage {
    FreePage* next;
};

FreePage* released;
// Pages from here on have never been used, so a large pool costs nothing at boot.
Word untouched;
Word end;
Word total;
Word used;

} // namespace

void initialize(Word physical_start, Word physical_end) {
    untouched = physical_start;
    end = physical_end;
    total = (end - untouched) / l4::page_size;
}

Word total_pages() {
    return total;
}

Word free_pages() {
    return total - used;
}

void* allocate() {
    void* page = released;
    if (page != nullptr) {
        released = released->next;
    } else if (untouched < end) {
        page = at_physical<void>(untouched);
        untouched += l4::page_size;
    } else {
        return nullptr;
    }
    ++used;
    void* next = page;
    Word words = l4::page_size / sizeof(Word);
    asm volatile("rep stosq" : "+D"(next), "+c"(words) : "a"(Word{0}) : "memory");
    return page;
}

void release(void* page) {
    --used;
    released = new (page) FreePage{released};
}

} // namespace kernel::pool
