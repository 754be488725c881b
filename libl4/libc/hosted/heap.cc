#include <task/heap.h>

// libstdc++'s operator delete keeps none.
void task::detail::free_spare_blocks() {}
