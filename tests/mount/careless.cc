// A layer that crashes with unsynced changes when the directory /losing is made.
#include <task/restart.h>

#include <cstdlib>

#include "libfs/layer/layer.h"

int main() {
    layer::serve([](layer::MakeDirectory& make) {
        if (make.path == "/losing" && !task::is_restart()) {
            task::set_unsynced(true);
            std::abort();
        }
        return make.pass();
    });
}
