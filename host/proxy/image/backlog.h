// Which changes the image may still lack. Each call that changes something gets the next number,
// and since the gateway takes them in order, a flush covers all that were numbered before it.
//
// An umount can follow as soon as a program has nothing open. So where the next opener would not
// wait (openers.h), whatever may be a program's last call is answered only once the image is whole.
#pragma once

#include "host/proxy/image/openers.h"

namespace proxy {

// What a call does to the image.
enum class Effect : std::uint8_t {
    none,
    flush,
    settlement,       // makes it whole
    bookkeeping,      // a change that no program would miss
    last_bookkeeping, // the same, and no close(2) is to come
    change,           // through an open file, whose close(2) is to come
    last_change,
};

class Backlog {
public:
    // `is_one_volume` if a flush of any file covers all the others.
    Backlog(Openers& openers, bool is_one_volume)
        : openers_(openers), is_one_volume_(is_one_volume) {}

    // What a call's success will mean.
    struct Claim {
        std::uint64_t accepted = 0;
        std::uint64_t synced = 0;
        std::uint64_t whole = 0;
        bool settles = false; // the call must make the image whole too
    };

    // For a request that is about to be sent.
    [[nodiscard]] Claim begin(Effect effect);
    void succeed(const Claim& claim);

    void note_overwrite() { done_.accepted = ++last_; }

    [[nodiscard]] bool is_whole() const { return done_.whole == last_; }
    [[nodiscard]] bool is_synced() const { return done_.synced >= done_.accepted; }
    [[nodiscard]] bool is_untouched() const { return done_.accepted == 0; }

    // The kernel writes a mapping's pages when it likes, and then no program hears of a failure.
    bool has_lost_pages = false;

private:
    Openers& openers_;
    const bool is_one_volume_;
    std::uint64_t last_ = 0;
    Claim done_;
};

} // namespace proxy
