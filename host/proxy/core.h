// What every face of the tree stands on: the image, the machine, the tree itself and the loop.
#pragma once

#include "host/proxy/loop.h"

namespace proxy {

class Core {
protected:
    // Starts the machine.
    Core(Settings& settings, Journal& journal, Watchers& watchers, Descriptor signals);

    // False if the stack hasn't come up. The user has been told why, or the next boot will tell.
    [[nodiscard]] bool boot();

    // Has the machine flush and shut down, and says whether the host has stored all.
    [[nodiscard]] bool stop();
    // After that, as for `baklava run`.
    [[nodiscard]] int status(bool is_stored) const;

    static constexpr unsigned reader_count = 4;

    Settings& settings_;
    Journal& journal_;
    Image image_;
    Openers openers_{image_};
    Backlog backlog_;
    Workers readers_{reader_count};
    Appliance appliance_;
    // What the tree keeps lasts for a time, so it would make the requests differ between runs.
    Tree tree_{parts(), settings_.predictable && !settings_.copy.epoch};
    Loop loop_;

private:
    [[nodiscard]] Tree::Parts parts() {
        return {image_,   openers_, backlog_, appliance_.leases, appliance_.gateway,
                readers_, journal_};
    }

    [[nodiscard]] bool check_storage();
};

} // namespace proxy
