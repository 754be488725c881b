// Attributes are large, and the guest copies them word by word. This spares the copy into a Result.
#pragma once

#include "libfs/volume/environment.h"

namespace volume {

// The result of `make()`, built where the Result holds it.
template <typename Make>
[[nodiscard]] auto in_place(Make make) {
    using Value = decltype(make());
    struct Maker {
        Make& make;
        explicit operator Value() const { return make(); }
    };
    return Result<Value>(std::in_place, Maker{make});
}

} // namespace volume
