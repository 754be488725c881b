#include "servers/ext/journal/replay.h"

#include <algorithm>

#include "servers/ext/journal/on_disk.h"
#include "servers/ext/storage/batch.h"

namespace ext {
namespace {

Result<void> read_copy(Device& device, const Copy& copy, Bytes block) {
    if (copy.is_spoilt) {
        return fail(Error::input_output);
    }
    TRY(device.read(copy.at * block.size(), block));
    if (copy.is_escaped) {
        jbd2::header::magic.set(block, jbd2::magic);
    }
    return {};
}

} // namespace

const Copy* Replay::from(Block block) const {
    const auto found = std::ranges::lower_bound(copies, block, {}, &Copy::target);
    return found != copies.end() ? &*found : nullptr;
}

Result<void> Replay::read(Device& device, Offset offset, Bytes bytes) const {
    TRY(device.read(offset, bytes));
    const Offset end = offset + bytes.size();
    for (const Copy* copy = from(offset / block_size);
         copy != nullptr && copy->target * block_size < end; copy = from(copy->target + 1)) {
        std::vector<std::byte> block(block_size);
        TRY(read_copy(device, *copy, block));
        const Offset start = copy->target * block_size;
        const Offset first = std::max(start, offset);
        std::memcpy(&bytes[first - offset], &block[first - start],
                    std::min(start + block_size, end) - first);
    }
    return {};
}

// The superblock comes last, since its copy need not say that the journal is still wanted.
Result<void> Replay::apply(Device& device) const {
    Batch batch(device, block_size);
    for (const bool is_superblock : {false, true}) {
        for (const Copy& copy : copies) {
            if ((copy.target == SUPERBLOCK_OFFSET / block_size) == is_superblock) {
                TRY(read_copy(device, copy, TRY(batch.add(copy.target))));
            }
        }
        TRY(batch.send_and_flush());
    }
    return {};
}

} // namespace ext
