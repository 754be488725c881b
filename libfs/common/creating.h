// The mode and owner of whatever open() and make_directory() create while one of these lasts.
//
// They travel beside the call and are no parameter, so that a layer passes them on without knowing
// of them: a file that is meant to be private never exists with a wider mode.
#pragma once

#include <utility>

#include "libfs/common/types.h"

namespace fs {

class Creating {
public:
    explicit Creating(const protocol::Creation& wanted) : before_(std::exchange(wanted_, wanted)) {}
    Creating(const Creating&) = delete;
    Creating& operator=(const Creating&) = delete;
    ~Creating() { wanted_ = before_; }

    [[nodiscard]] static const protocol::Creation& wanted() { return wanted_; }

private:
    static inline protocol::Creation wanted_{};

    protocol::Creation before_;
};

} // namespace fs
