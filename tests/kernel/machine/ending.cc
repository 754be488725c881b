// A file of its own, so that it comes last.

#include "tests/kernel/guest/harness.h"

namespace test {

TEST(a_fault_of_the_root_task_is_a_panic) {
    asm volatile("ud2");
}

} // namespace test
