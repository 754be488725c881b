// Space for appends that clients have been told they made, and that have yet to arrive.
//
// Nothing is allocated for those. Instead the volume keeps more free than it has promised, and has
// the promises called in before a change could take that away. So a full volume refuses the write
// that doesn't fit, and never one that has returned.
#include "libfs/volume/volume.h"

namespace volume {
namespace {

// More than any change of names takes.
constexpr Offset spare_blocks = 16;

} // namespace

// Any number of bytes may start in the middle of one block, and end in another.
Offset Volume::blocks_for(Offset bytes) const {
    return bytes / format_->traits.block_size + 2;
}

bool Volume::can_spare(Offset bytes) {
    const Result<Space> space = format_->space();
    return space && space->free_blocks >= promised_blocks_ + blocks_for(bytes) + spare_blocks;
}

// Only a first change shows whether the volume can take any, and an open alone must make none.
Result<Offset> Volume::promise(Node& file, Offset bytes) {
    if (!format_->traits.exact_space || !file.is_file()) {
        return fail(Error::not_supported);
    }
    if (!has_changed_ || mount_.health.failed()) {
        return fail(Error::no_space);
    }
    TRY(check_writable(file));
    TRY(format_->load(file));
    bytes = std::min(bytes, format_->traits.max_file_size - format_->size_of(file));
    if (bytes == 0 || !can_spare(bytes)) {
        return fail(bytes == 0 ? Error::file_too_large : Error::no_space);
    }
    promised_blocks_ += blocks_for(bytes);
    mount_.environment.note_unsynced();
    mount_.environment.commit_soon();
    return bytes;
}

} // namespace volume
