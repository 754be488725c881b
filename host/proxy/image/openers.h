// Keeps whoever opens the image after an umount from finding it half written.
//
// Linux's umount doesn't wait for a FUSE server, unless the mount is of a block device (fuseblk).
// But an open waits for the holder of a write lease (fcntl's F_SETLEASE), which the file's owner
// can have while nobody else has it open.
#pragma once

#include "host/proxy/image/image.h"

namespace proxy {

class Openers {
public:
    // Before there are threads.
    explicit Openers(const Image& image);

    // Whether they would wait for the mount's end. It takes the lease if it can.
    [[nodiscard]] bool are_held();
    void note_that_umount_waits() { state_ = State::behind_umount; }

    // When it is readable, call note_knock().
    [[nodiscard]] int descriptor() const { return knocks_.get(); }
    void note_knock();

    [[nodiscard]] bool is_one_waiting() const { return state_ == State::waiting; }
    void let_in();

private:
    enum class State : std::uint8_t { free, held, waiting, behind_umount };

    const Image& image_;
    Descriptor knocks_;
    State state_ = State::free;
    Clock::time_point free_until_;
};

} // namespace proxy
