// The file below, as a Device.
#pragma once

#include <task/restart.h>

#include "libfs/client/handle.h"
#include "servers/fat/device.h"

namespace fat {

class HandleDevice final : public Device {
public:
    HandleDevice(fs::Handle& handle, Offset size, fs::Mode mode)
        : handle_(handle), size_(size), mode_(mode) {}

    // The same file, with its bytes moving in another mode.
    [[nodiscard]] HandleDevice in_mode(fs::Mode mode) const { return {handle_, size_, mode}; }
    [[nodiscard]] fs::Handle& handle() const { return handle_; }

    [[nodiscard]] Offset size() const override { return size_; }
    Result<void> read(Offset offset, Bytes bytes) override {
        task::note_progress(); // A survey may read mapped pages for long, with no call below.
        return handle_.read_all(offset, bytes, mode_);
    }
    Result<void> write(Offset offset, ConstBytes bytes) override {
        return handle_.write_all(offset, bytes, mode_);
    }
    Result<void> flush() override { return handle_.flush(); }

private:
    fs::Handle& handle_;
    Offset size_;
    fs::Mode mode_;
};

} // namespace fat
