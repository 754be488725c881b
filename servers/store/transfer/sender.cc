#include "servers/store/transfer/sender.h"

#include "servers/store/history/changes.h"

namespace store {
namespace {

constexpr std::size_t enough_frame_bytes = 256 << 10;

} // namespace

Sender::Sender(Store& store, std::string_view name, Version::Kind kind, Version frozen)
    : Transfer(name), frozen_(std::move(frozen)), outgoing_(store, frozen_),
      cover_{{}, kind, outgoing_.branch().seed(), frozen_.objects_end, frozen_.traits},
      builder_([this](std::string_view object) { return send(object); }) {}

Result<void> Sender::build_on(const Version& base, const Hash& id) {
    Branch old(outgoing_.branch().store(), base);
    const block::Health& health = old.store().health();
    if (health.damaged() || !are_related(old, outgoing_.branch())) {
        return {};
    }
    const Result<void> built = outgoing_.leave_out(old);
    if (built) {
        want(id);
    }
    return health.damaged() ? Result<void>() : built;
}

Hash Sender::send(std::string_view object) {
    add_frame('O', object);
    Hash link{};
    bytes_of(sent_).copy(&link[link.size() - sizeof sent_], sizeof sent_);
    ++sent_;
    return link;
}

Told<> Sender::take(std::string_view object) {
    if (!base_.is_done()) {
        return base_.open(object);
    }
    const Cover base = TRY(unpack_cover(object));
    base_.start(base.top);
    return base.seed == cover_.seed ? Told<>() : malformed("base");
}

Result<void> Sender::add_record(Slot slot) {
    Branch& branch = outgoing_.branch();
    const std::optional<Record> record = TRY(branch.find(slot));
    if (!record ||
        (branch.store().health().damaged() && TRY(branch.find({orphans, slot.object})))) {
        return {};
    }
    Item item{.slot = slot, .value = std::string(record->value)};
    if (is_chunk(slot)) {
        const WholeChunk chunk = TRY(read_chunk(branch, slot, TRY(outgoing_.size_of(slot.object))));
        item.value = pack_chunk(chunk);
        if (chunk.bytes.size() > most_inline_bytes) {
            item.link = send(pack_data(chunk.bytes));
        }
    }
    builder_.add(std::move(item));
    return {};
}

Told<> Sender::step() {
    const Slot changed = TRY(outgoing_.front());
    const auto is_changed = [&](const Item& item, Slot bound) {
        return outgoing_.has_any(item.slot, bound);
    };
    if (base_.is_done() && changed == last_key.slot) {
        TRY(outgoing_.branch().lone_inode(root_directory));
        cover_.top = builder_.finish();
        send(pack_cover(cover_));
        finish();
    } else if (base_.is_done() || changed < base_.front().slot) {
        outgoing_.pop();
        return add_record(changed);
    } else if (const Item& old = base_.front(); old.height == 0 && old.slot == changed) {
        base_.pop();
    } else if (old.height == 0 ||
               (!base_.is_at_top() && changed >= base_.bound() && builder_.takes(old.height))) {
        builder_.add(base_.pop());
    } else {
        want(old.link.value_or(Hash{}), base_.look_ahead(is_changed));
    }
    return {};
}

Told<> Sender::make_frames() {
    while (!is_waiting() && frame_bytes() < enough_frame_bytes) {
        outgoing_.branch().store().environment().note_progress();
        TRY(step());
    }
    return {};
}

} // namespace store
