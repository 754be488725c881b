// The file below, as a Device.
#pragma once

#include <protocol/device.h>
#include <task/restart.h>

#include "libfs/block/device.h"
#include "libfs/client/handle.h"

namespace block {

// The handle must outlive it.
class HandleDevice final : public Device {
public:
    HandleDevice(fs::Handle& handle, fs::Offset size, fs::Mode mode = fs::Mode::automatic)
        : handle_(handle), size_(size), mode_(mode) {}

    // The same file, with its bytes moving in another mode.
    [[nodiscard]] HandleDevice in_mode(fs::Mode mode) const {
        HandleDevice other = *this;
        other.mode_ = mode;
        return other;
    }
    // Asks the server whether its flush does anything, and calls it no more if not.
    void skip_idle_flushes() {
        const fs::FileId base = handle_.base();
        const auto status = protocol::File::Client{fs::server_of(base)}.volume(base.local_id);
        writes_through_ = status && (status->flags & protocol::volume_writes_through) != 0;
    }
    [[nodiscard]] fs::Handle& handle() const { return handle_; }

    [[nodiscard]] fs::Offset size() const override { return size_; }
    fs::Result<void> read(fs::Offset offset, fs::Bytes bytes) override {
        task::note_progress(); // A server may read mapped pages for long, with no call below.
        return handle_.read_all(offset, bytes, mode_);
    }
    fs::Result<void> write(fs::Offset offset, fs::ConstBytes bytes) override {
        return handle_.write_all(offset, bytes, mode_);
    }
    fs::Result<void> flush() override {
        return writes_through_ ? fs::Result<void>() : handle_.flush();
    }

private:
    fs::Handle& handle_;
    fs::Offset size_;
    fs::Mode mode_;
    bool writes_through_ = false;
};

} // namespace block
