#include "servers/exfat/directories/scanner.h"

namespace exfat {
namespace {

// At the start of the slots, or else none.
SetView remnant_in(SetView slots) {
    std::size_t count = slots[0].type == type_file ? 1 : 0;
    if (count == slots.size() || slots[count++].type != type_stream) {
        return {};
    }
    while (count < slots.size() && slots[count].type == type_name) {
        ++count;
    }
    return slots.first(count);
}

} // namespace

Result<std::size_t> read_present(Device& device, const Geometry& geometry, const Chain& chain,
                                 Offset offset, Bytes bytes) {
    std::size_t present = bytes.size();
    TRY(chain.for_each_extent(geometry, offset, bytes.size(), [&](fs::Extent extent, Offset done) {
        const Bytes part = bytes.subspan(done, extent.length);
        const Offset length =
            std::min(extent.length, device.size() - std::min(device.size(), extent.offset));
        if (length != extent.length) {
            present = std::min(present, done + length);
            std::ranges::fill(part, std::byte{});
        }
        return length != 0 ? device.read(extent.offset, part.first(length)) : Result<void>();
    }));
    return present;
}

Result<SetView> Scanner::view(std::uint32_t count) {
    count = std::min(count, size_ - at_);
    if (at_ + count > window_start_ + window_.size()) {
        const std::uint32_t most = reach_ == Reach::to_end_mark ? 2 * max_set_slots : 4096;
        window_start_ = at_ - at_ % atom_slots;
        window_.resize(std::min(most, size_ - window_start_));
        const Bytes bytes = std::as_writable_bytes(std::span(window_));
        const std::size_t present =
            TRY(read_present(device_, geometry_, chain_, Offset{window_start_} * slot_size, bytes));
        if (present != bytes.size()) {
            present_ = std::min<std::uint32_t>(present_, window_start_ + present / slot_size);
        }
    }
    return SetView(window_).subspan(at_ - window_start_, count);
}

Result<std::optional<Found>> Scanner::classify(Slot slot) {
    using Kind = Found::Kind;
    const auto found = [this](Kind kind, SetView set) {
        return Found{kind, {at_, static_cast<std::uint32_t>(set.size())}, set};
    };
    const bool is_behind = at_ > end_;
    if ((slot.type & type_in_use) == 0) {
        return std::nullopt;
    }
    const bool is_secondary = (slot.type & type_secondary) != 0;
    SetView set = TRY(view(is_secondary ? 1 : slot.detail + 1));
    if (is_file_set(set)) [[likely]] {
        return found(is_behind ? Kind::hidden : Kind::file, set);
    }
    if (reach_ == Reach::remnants) {
        if (const SetView remnant = remnant_in(TRY(view(max_set_slots))); !remnant.empty()) {
            return found(Kind::remnant, remnant);
        }
        set = TRY(view(set.size()));
    }
    if (is_behind) {
        return std::nullopt;
    }
    if (is_secondary) { // Flash that was erased reads as all ones.
        return found(slot.type != 0xff ? Kind::stray : Kind::broken, set);
    }
    if ((slot.type & type_benign) != 0) {
        // TexFAT's padding has no checksum, and no clusters.
        const auto follows = [](const Slot& each) { return each.type >= type_stream; };
        const bool adds_up =
            std::ranges::all_of(set.subspan(1), follows) && checksum_of(set) == slot.checksum;
        return adds_up ? found(Kind::benign, set) : Found{Kind::benign, {at_, 1}, {}};
    }
    const bool is_volume =
        slot.type >= type_bitmap && slot.type <= type_label && chain_.first() == geometry_.root;
    return found(is_volume ? Kind::volume : Kind::broken, has_file_shape(set) ? set : set.first(1));
}

// A small image may claim any number of huge directories behind its end.
bool Scanner::pass_missing() {
    const fs::Extent rest = chain_.extent_at(geometry_, Offset{at_} * slot_size);
    if (rest.offset < device_.size()) {
        return false;
    }
    present_ = std::min(present_, at_);
    end_ = std::min(end_, at_);
    const Offset missing = reach_ == Reach::to_end_mark ? size_ : rest.length / slot_size;
    at_ = std::min<Offset>(at_ + missing, size_);
    return true;
}

Result<std::optional<Found>> Scanner::next() {
    while (at_ < size_) {
        if (at_ >= window_start_ + window_.size() && pass_missing()) {
            continue;
        }
        const Slot slot = TRY(view(1))[0];
        if (slot.type == type_end) {
            end_ = std::min(end_, at_);
            if (reach_ == Reach::to_end_mark) {
                break;
            }
            while (at_ - window_start_ < window_.size() &&
                   window_[at_ - window_start_].type == type_end) {
                ++at_;
            }
            continue;
        }
        has_rubbish_ = has_rubbish_ || at_ > end_;
        const std::optional<Found> found = TRY(classify(slot));
        at_ += found ? found->slots.count : 1;
        if (found) {
            return found;
        }
    }
    return std::nullopt;
}

} // namespace exfat
