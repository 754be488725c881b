// A device's sectors as bytes, and what follows from its errors.
//
// A lost command is followed by a reset, and the buffer is left alone until one has worked. A reset
// may empty the device's write cache, so if writes were waiting there, the next flush fails.
#pragma once

#include <string_view>

#include "libfs/server/transfer_queue.h"
#include "servers/disk/device.h"

namespace disk {

// Refuses what a Store can't work with.
[[nodiscard]] Attempt<> check(const Geometry& geometry);

// Of an image file on QEMU's host that grows as it is written. The device is then larger than the
// file, and reads as zeros behind it. All three are in bytes.
struct Growth {
    fs::Offset size;    // that clients see
    fs::Offset stored;  // the file is at least this long,
    fs::Offset touched; // and all is zeros from here on
};

class Store {
public:
    using Report = void (*)(std::string_view);

    // `geometry` is what the device's last reset gave, and has passed check().
    Store(Device& device, const Geometry& geometry, bool read_only, Report report)
        : device_(device), queued_(device.queued()), geometry_(geometry),
          read_only_(read_only || geometry.read_only), report_(report) {}

    // QEMU fills up an image that ends in mid-sector with zeros, which are not the image's. Writing
    // that sector would make them so, and is refused. An SD card may be longer by many sectors.
    void end_with_image(fs::Offset bytes) {
        padding_ = bytes != 0 && bytes < size() ? size() - bytes : 0;
    }

    void grow_with(Growth& growth) { growth_ = &growth; }
    // It shrinks only by what was never written. The host's file has the size after a flush.
    [[nodiscard]] fs::Result<void> resize(fs::Offset size);

    [[nodiscard]] fs::Offset size() const {
        return growth_ != nullptr ? growth_->size : capacity() - padding_;
    }
    [[nodiscard]] std::size_t sector_size() const { return geometry_.sector_size; }
    [[nodiscard]] bool read_only() const { return read_only_; }

    // A predecessor's writes may wait in the device's cache.
    void inherit_unflushed() { unflushed_ = !read_only_; }
    // Whether the next flush has a loss to report.
    [[nodiscard]] bool in_doubt() const { return writes_in_doubt_; }

    // These move as much as the device takes at once. What was read lies in the device's buffer,
    // until the next command.
    [[nodiscard]] fs::Result<fs::ConstBytes> read(fs::Offset offset, std::size_t length);
    [[nodiscard]] fs::Result<std::size_t> write(fs::Offset offset, fs::ConstBytes data);

    // As in fs::TransferQueue, and only for a queued device. `holes` is task::shared_holes.
    void run(std::span<fs::Transfer> transfers, const volatile unsigned& holes);
    [[nodiscard]] bool takes_loans() const;
    [[nodiscard]] std::uint64_t bytes_in_place() const { return bytes_in_place_; }

    [[nodiscard]] fs::Result<void> flush();
    [[nodiscard]] fs::Result<void> stop(bool is_pause = false);

private:
    // Bytes, and the whole sectors around them.
    struct Piece {
        std::uint64_t sector;
        std::size_t count;
        std::size_t skip;
        std::size_t length;
    };

    struct Wave; // transfers that the device is given together

    [[nodiscard]] fs::Offset capacity() const { return geometry_.sectors * geometry_.sector_size; }
    [[nodiscard]] Piece piece_at(fs::Offset offset, std::size_t length) const;
    [[nodiscard]] fs::Result<void> read_edges(const Piece& piece);
    [[nodiscard]] fs::Result<void> execute(const Command& command);
    [[nodiscard]] fs::Result<void> recover();
    void finish(Wave& wave);
    void note_writing(fs::Offset end);
    void note_written(const Command& command);
    void note_failure(const Command& command);
    void note_loss(const Command& command);

    Device& device_;
    QueuedDevice* const queued_; // the same, or null
    const Geometry geometry_;
    const bool read_only_;
    const Report report_;
    fs::Offset padding_ = 0;
    Growth* growth_ = nullptr;
    std::uint64_t bytes_in_place_ = 0;
    bool needs_reset_ = false;
    bool unflushed_ = false;
    bool writes_in_doubt_ = false;
    bool write_has_failed_ = false;
};

} // namespace disk
