// Disks with a record of what was written to them, so that they can be put back into any state that
// a power cut at an earlier moment could have left.
//
// A real disk promises only that a write is stored once a later flush has ended, and that a sector
// is stored whole or not at all. Until that flush, any sectors of any writes may be missing.
#pragma once

#include <protocol/power.h>

#include <deque>
#include <vector>

#include "libfs/client/handle.h"
#include "libfs/common/seeded_random.h"

namespace power {

using fs::Offset;
using fs::Result;

class Disks {
public:
    explicit Disks(std::vector<fs::Handle> below) : below_(std::move(below)) {}

    [[nodiscard]] std::size_t count() const { return below_.size(); }
    [[nodiscard]] fs::Handle& operator[](std::size_t disk) { return below_[disk]; }
    [[nodiscard]] const protocol::PowerState& state() const { return state_; }

    [[nodiscard]] Result<std::size_t> read(std::size_t disk, Offset offset, fs::Bytes buffer);
    [[nodiscard]] Result<std::size_t> write(std::size_t disk, Offset offset, fs::ConstBytes data);
    [[nodiscard]] Result<void> resize(std::size_t disk, Offset size);
    [[nodiscard]] Result<void> flush(std::size_t disk);

    [[nodiscard]] Result<void> cut(std::uint64_t requests, fs::Random random);

private:
    struct Request {
        std::size_t disk;
        std::uint64_t number; // from 0
        Offset offset = 0;
        std::vector<std::byte> before{}; // none for a flush
        std::vector<std::byte> after{};
    };

    [[nodiscard]] Result<void> require_power() const;
    [[nodiscard]] Result<Request*> record(std::size_t disk, Offset offset, std::size_t length);
    [[nodiscard]] Result<std::vector<const Request*>> undo_unflushed(std::uint64_t requests);

    std::vector<fs::Handle> below_;
    std::deque<Request> record_;
    std::size_t recorded_bytes_ = 0;
    protocol::PowerState state_{};
    bool has_power_ = true;
};

} // namespace power
