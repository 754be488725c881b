// The image file or block device. All of the proxy's I/O passes here, and none reaches past its
// end.
#pragma once

#include "host/proxy/system.h"

namespace proxy {

class Image {
public:
    explicit Image(Descriptor file);

    [[nodiscard]] fs::Offset size() const { return size_; }
    [[nodiscard]] bool read_only() const { return read_only_; }
    [[nodiscard]] bool contains(fs::Extent extent) const {
        return extent.offset <= size_ && extent.length <= size_ - extent.offset;
    }

    // Any thread may call these. They move all the bytes, or fail.
    [[nodiscard]] Result<> read(fs::Offset offset, fs::Bytes buffer) const;
    [[nodiscard]] Result<> write(fs::Offset offset, fs::ConstBytes data) const;
    [[nodiscard]] Result<> flush() const;

    // Fails rather than wait for the device.
    [[nodiscard]] Result<> read_cached(fs::Offset offset, fs::Bytes buffer) const;

    // Gives up the lock too.
    void close() { file_.close(); }

private:
    Descriptor file_;
    fs::Offset size_;
    bool read_only_;
};

} // namespace proxy
