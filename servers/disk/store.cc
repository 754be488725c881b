#include "servers/disk/store.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace disk {
namespace {

std::string describe(const Command& command) {
    if (command.operation == Operation::flush) {
        return "a flush";
    }
    return format("a %s of sectors %lu to %lu",
                  command.operation == Operation::read ? "read" : "write", command.sector,
                  command.sector + command.count - 1);
}

} // namespace

Attempt<> check(const Geometry& geometry) {
    const std::size_t size = geometry.sector_size;
    if (size < 512 || size > 4096 || !std::has_single_bit(size)) {
        return problem(format("it has sectors of %lu bytes; 512 to 4096 are supported", size));
    }
    if (geometry.sectors == 0 || geometry.sectors >= fs::max_offset / size) {
        return problem(format("it claims to have %lu sectors", geometry.sectors));
    }
    if (geometry.largest_transfer < size) {
        return problem("it can't move a whole sector at once");
    }
    return {};
}

Store::Piece Store::piece_at(fs::Offset offset, std::size_t length) const {
    const std::size_t unit = sector_size();
    const std::size_t skip = offset % unit;
    const std::size_t limit = queued_ != nullptr ? buffer_size : geometry_.largest_transfer;
    const std::size_t room = std::min(limit, buffer_size) / unit * unit;
    length = std::min({length, room - skip, size() - offset});
    return {offset / unit, (skip + length + unit - 1) / unit, skip, length};
}

fs::Result<fs::ConstBytes> Store::read(fs::Offset offset, std::size_t length) {
    if (offset >= size() || length == 0) {
        return fs::ConstBytes{};
    }
    const Piece piece = piece_at(offset, length);
    TRY(recover());
    TRY(execute({Operation::read, piece.sector, piece.count}));
    return device_.buffer().subspan(piece.skip, piece.length);
}

fs::Result<std::size_t> Store::write(fs::Offset offset, fs::ConstBytes data) {
    if (read_only_) {
        return fs::fail(fs::Error::read_only);
    }
    if (data.empty()) {
        return 0;
    }
    const fs::Offset end = size() - (growth_ != nullptr ? 0 : size() % sector_size());
    if (offset >= end) {
        return fs::fail(fs::Error::no_space);
    }
    const Piece piece = piece_at(offset, std::min(data.size(), end - offset));
    TRY(recover());
    TRY(read_edges(piece));
    std::memcpy(&device_.buffer()[piece.skip], data.data(), piece.length);
    note_writing(offset + piece.length);
    const Command command{Operation::write, piece.sector, piece.count};
    TRY(execute(command));
    note_written(command);
    return piece.length;
}

void Store::note_writing(fs::Offset end) {
    if (growth_ != nullptr) {
        growth_->touched = std::max(growth_->touched, end);
    }
}

void Store::note_written(const Command& command) {
    if (growth_ != nullptr) {
        const fs::Offset reach = (command.sector + command.count) * sector_size();
        growth_->stored = std::max(growth_->stored, reach);
    }
    unflushed_ = true;
}

fs::Result<void> Store::resize(fs::Offset size) {
    if (growth_ == nullptr || read_only_ || size < growth_->touched) {
        return fs::fail(fs::Error::invalid_argument);
    }
    if (size > capacity()) {
        return fs::fail(fs::Error::no_space);
    }
    growth_->size = size;
    return {};
}

// Every read lands at the start of the buffer, so the last sector comes first.
fs::Result<void> Store::read_edges(const Piece& piece) {
    const std::size_t last = piece.count - 1;
    const bool ragged_end = (piece.skip + piece.length) % sector_size() != 0;
    if (ragged_end && last > 0) {
        TRY(execute({Operation::read, piece.sector + last, 1}));
        const fs::Bytes buffer = device_.buffer();
        std::memcpy(&buffer[last * sector_size()], buffer.data(), sector_size());
    }
    if (piece.skip != 0 || (ragged_end && last == 0)) {
        TRY(execute({Operation::read, piece.sector, 1}));
    }
    return {};
}

fs::Result<void> Store::flush() {
    if (read_only_) {
        return {};
    }
    if (growth_ != nullptr && growth_->stored < size()) {
        constexpr std::byte zero{};
        TRY(write(size() - 1, {&zero, 1}));
    }
    TRY(recover());
    const auto flushed = execute({Operation::flush});
    const bool in_doubt = std::exchange(writes_in_doubt_, false);
    TRY(flushed);
    unflushed_ = false;
    if (in_doubt) {
        report_("writes since the last flush may have been lost in a reset");
        return fs::fail(fs::Error::input_output);
    }
    return {};
}

fs::Result<void> Store::stop(bool is_pause) {
    if (device_.is_gone() && !unflushed_) {
        return {};
    }
    const auto flushed = unflushed_ ? flush() : recover();
    if (needs_reset_) {
        return flushed;
    }
    if (const auto down = is_pause ? device_.pause() : device_.shut_down(); !down) {
        report_(down.error());
        return fs::fail(fs::Error::input_output);
    }
    return flushed;
}

fs::Result<void> Store::execute(const Command& command) {
    const Outcome outcome = device_.execute(command);
    if (outcome == Outcome::done) {
        return {};
    }
    outcome == Outcome::failed ? note_failure(command) : note_loss(command);
    return fs::fail(fs::Error::input_output);
}

void Store::note_failure(const Command& command) {
    // A full or worn-out medium fails thousands of writes, which would bury other messages.
    if (command.operation != Operation::write) {
        report_(describe(command) + " failed");
    } else if (!std::exchange(write_has_failed_, true)) {
        report_(describe(command) + " failed; any that follow are not listed");
    }
}

void Store::note_loss(const Command& command) {
    report_(describe(command) + " was not completed; resetting the device");
    needs_reset_ = true;
    writes_in_doubt_ = unflushed_;
    static_cast<void>(recover()); // at once, so that an abandoned write can't land later
}

fs::Result<void> Store::recover() {
    if (!needs_reset_) [[likely]] {
        return {};
    }
    const auto geometry = device_.reset();
    if (!geometry || *geometry != geometry_) {
        report_("the reset failed: " + (geometry ? "the disk has changed" : geometry.error()));
        return fs::fail(fs::Error::input_output);
    }
    needs_reset_ = false;
    return {};
}

} // namespace disk
