// A program's static constructors and destructors, as the linker script lists them.
#pragma once

#include <span>

namespace task {

using Hook = void (*)();

extern const Hook constructors_start[] asm("__preinit_array_start"); // .init_array follows
extern const Hook constructors_end[] asm("__init_array_end");
extern const Hook destructors_start[] asm("__fini_array_start");
extern const Hook destructors_end[] asm("__fini_array_end");

inline void run_constructors() {
    for (const Hook hook : std::span{&constructors_start[0], &constructors_end[0]}) {
        hook();
    }
}

inline void run_destructors() {
    const std::span hooks{&destructors_start[0], &destructors_end[0]};
    for (auto hook = hooks.rbegin(); hook != hooks.rend(); ++hook) {
        (*hook)();
    }
}

} // namespace task
