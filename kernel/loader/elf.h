// The three programs that the loader places at their physical addresses.
#pragma once

#include <l4/bootinfo.h>

#include "kernel/loader/machine.h"

namespace loader {

/// Reads the module anew at each use, since it may move between inspection and loading.
class Executable {
public:
    /// Stops the boot, naming `role`, unless the module is a sound 64-bit ELF executable.
    Executable(const Module& module, const char* role);

    [[nodiscard]] const char* role() const { return role_; }
    [[nodiscard]] Word entry() const { return entry_; }
    /// The pages that it will occupy.
    [[nodiscard]] Range extent() const { return extent_; }

    /// Also describes what it loaded.
    l4::BootExecutable load() const;

private:
    const Module* module_;
    const char* role_;
    Word entry_ = 0;
    Range extent_{~Word{0}, 0};
};

} // namespace loader
