#include "servers/power/disks.h"

#include <algorithm>
#include <ranges>

namespace power {
namespace {

// Older writes count as stored, as when a disk's cache is full.
constexpr std::size_t most_recorded_bytes = 8 << 20;

// Which of the unflushed writes are stored. Chance alone would seldom give the first four.
enum class Luck : std::uint8_t { none, all, all_but_one, only_the_last, some, some_sectors, count };

} // namespace

Result<void> Disks::require_power() const {
    return has_power_ ? Result<void>() : fs::fail(fs::Error::input_output);
}

Result<std::size_t> Disks::read(std::size_t disk, Offset offset, fs::Bytes buffer) {
    TRY(require_power());
    return below_[disk].read(offset, buffer);
}

Result<Disks::Request*> Disks::record(std::size_t disk, Offset offset, std::size_t length) {
    TRY(require_power());
    for (; recorded_bytes_ > most_recorded_bytes; record_.pop_front()) {
        recorded_bytes_ -= record_.front().before.size();
    }
    std::vector<std::byte> before(length);
    before.resize(length == 0 ? 0 : TRY(below_[disk].read(offset, before)));
    recorded_bytes_ += before.size();
    return &record_.emplace_back(disk, state_.requests++, offset, std::move(before));
}

Result<std::size_t> Disks::write(std::size_t disk, Offset offset, fs::ConstBytes data) {
    if (offset >= TRY(below_[disk].attributes()).size) {
        return fs::fail(fs::Error::no_space);
    }
    if (data.empty()) {
        return 0;
    }
    Request& request = *TRY(record(disk, offset, data.size()));
    request.after.assign(data.begin(), data.begin() + std::ssize(request.before));
    return below_[disk].write(offset, request.after);
}

// A new size is stored at once. The bytes that a shorter file loses count as written with zeros.
Result<void> Disks::resize(std::size_t disk, Offset size) {
    TRY(require_power());
    const Offset old_size = TRY(below_[disk].attributes()).size;
    if (size < old_size) {
        Request& request =
            *TRY(record(disk, size, std::min<Offset>(old_size - size, most_recorded_bytes)));
        request.after.resize(request.before.size());
    }
    return below_[disk].resize(size);
}

Result<void> Disks::flush(std::size_t disk) {
    TRY(record(disk, 0, 0));
    return {};
}

// Also undoes all that came after the cut. Gives the others, oldest first.
Result<std::vector<const Disks::Request*>> Disks::undo_unflushed(std::uint64_t requests) {
    std::vector<const Request*> unflushed;
    std::vector<char> is_flushed(count());
    for (const Request& request : std::views::reverse(record_)) {
        const bool was_made = request.number < requests;
        if (request.before.empty() && was_made) {
            is_flushed[request.disk] = 1;
        }
        if (request.before.empty() || is_flushed[request.disk] != 0) {
            continue;
        }
        fs::Handle& disk = below_[request.disk];
        if (const Offset end = request.offset + request.before.size();
            end > TRY(disk.attributes()).size) {
            TRY(disk.resize(end));
        }
        TRY(disk.write_all(request.offset, request.before));
        if (was_made) {
            unflushed.push_back(&request);
        }
    }
    std::ranges::reverse(unflushed);
    return unflushed;
}

Result<void> Disks::cut(std::uint64_t requests, fs::Random random) {
    TRY(require_power());
    has_power_ = false;
    const auto unflushed = TRY(undo_unflushed(requests));
    state_.unflushed = unflushed.size();
    if (unflushed.empty()) {
        return {};
    }
    using enum Luck;
    const auto luck = Luck(random.below(std::to_underlying(Luck::count)));
    const Request* const unlucky = random.among(unflushed);
    for (const Request* request : unflushed) {
        fs::Handle& disk = below_[request->disk];
        const Offset sector = std::max<Offset>(TRY(disk.attributes()).block_size, 512);
        const bool is_stored = luck == all || (luck == all_but_one && request != unlucky) ||
                               (luck == only_the_last && request == unflushed.back()) ||
                               (luck == some && random.one_in(2));
        bool is_whole = true;
        Offset offset = request->offset;
        for (fs::ConstBytes rest = request->after; !rest.empty();) {
            const Offset length = luck == some_sectors ? sector - offset % sector : rest.size();
            const fs::ConstBytes piece = rest.first(std::min<Offset>(length, rest.size()));
            if (is_stored || (luck == some_sectors && random.one_in(2))) {
                TRY(disk.write_all(offset, piece));
            } else {
                is_whole = false;
            }
            offset += piece.size();
            rest = rest.subspan(piece.size());
        }
        state_.lost += is_whole ? 0 : 1;
    }
    return {};
}

} // namespace power
