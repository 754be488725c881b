// Going into the background once the mount is ready.
#pragma once

#include <functional>

#include "host/proxy/system/system.h"

namespace proxy {

class Background {
public:
    // Forks, and returns only in the child. The parent exits with 0 at detach(), or else with the
    // child's status, after `on_failure`. Until then the two share the terminal, and the child ends
    // with the parent.
    explicit Background(const std::function<void()>& on_failure);

    void detach();

private:
    Descriptor parent_;
};

} // namespace proxy
