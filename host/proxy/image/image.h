// The image file or block device. All of the proxy's I/O passes here, and none reaches past its
// end. A file that has no name is thrown away in the end, so nobody waits for its flushes.
//
// Once another program has written to it, it holds some other volume than the one that the guest
// knows. So nothing more is written.
#pragma once

#include <atomic>
#include <optional>

#include "host/proxy/system/system.h"

namespace proxy {

class Image {
public:
    // Without a file, it is empty and read-only.
    Image(Descriptor file, std::string path);

    [[nodiscard]] fs::Offset size() const { return size_; }
    [[nodiscard]] bool read_only() const { return read_only_; }
    [[nodiscard]] bool contains(fs::Extent extent) const {
        const fs::Offset size = size_;
        return extent.offset <= size && extent.length <= size - extent.offset;
    }
    [[nodiscard]] const Descriptor& file() const { return file_; }

    // These move all the bytes, or fail. Any thread may read and flush.
    [[nodiscard]] Result<> read(fs::Offset offset, fs::Bytes buffer) const;
    [[nodiscard]] Result<> write(fs::Offset offset, fs::ConstBytes data);
    [[nodiscard]] Result<> flush();

    // It can be resized once it has a bound, and up to that. Only the first bound counts.
    void bound(fs::Offset size);
    [[nodiscard]] Result<> resize(fs::Offset size);

    // Fails rather than wait for the device.
    [[nodiscard]] Result<> read_cached(fs::Offset offset, fs::Bytes buffer) const;

    // Copies at least a byte of the extent to that offset in another file, and gives how many. Any
    // thread may.
    [[nodiscard]] Result<fs::Offset> send(fs::Extent extent, const Descriptor& to,
                                          fs::Offset offset) const;

    // When it is readable, call look_for_others().
    [[nodiscard]] int watch() const { return watch_.get(); }
    void look_for_others();
    [[nodiscard]] bool is_spoiled() const { return is_spoiled_; }

    // Why its path doesn't lead to what was written, if it doesn't.
    [[nodiscard]] std::optional<std::string> misplacement() const;

    // Gives up the locks too, and lets in whoever waits to open it.
    void close() { file_.close(); }

private:
    Descriptor file_;
    std::string path_;
    std::atomic<fs::Offset> size_;
    std::optional<fs::Offset> bound_;
    bool read_only_;
    bool is_transient_ = false;
    Descriptor watch_; // reports each write; our own are taken out at once
    bool is_spoiled_ = false;
    bool is_written_ = false;
    std::atomic<int> flush_error_ = 0; // Linux reports it once, but the pages stay lost
};

[[nodiscard]] constexpr bool is_lack_of_space(int error) {
    return error == ENOSPC || error == EDQUOT || error == EFBIG;
}

// For the user. `verb` is what could not be done to the image.
[[nodiscard]] std::string describe_failure(std::string_view verb, int error);

} // namespace proxy
