#include "servers/ext/storage/blocks.h"

namespace ext {
namespace {

constexpr std::size_t least_idle = 128;
constexpr std::size_t most_ahead = 8;

std::size_t cache_bytes(volume::Mount& mount) {
    const std::size_t share = std::min<std::size_t>(mount.environment.free_memory() / 8, 64 << 20);
    return mount.keys.number("cache_bytes", static_cast<std::int64_t>(share));
}

void unlink(Link& link) {
    link.older->newer = link.newer;
    link.newer->older = link.older;
    link.older = link.newer = &link;
}

} // namespace

Blocks::Blocks(volume::Mount& mount, std::size_t block_size, Replay replay)
    : mount_(mount), block_size_(block_size),
      most_idle_(std::max(least_idle, cache_bytes(mount) / block_size)),
      replay_(std::move(replay)) {}

Result<void> Blocks::read_through(Offset offset, Bytes bytes) {
    if (offset + bytes.size() > mount_.device.size()) {
        return mount_.health.missing_bytes("the volume's metadata");
    }
    if (!replay_.read(mount_.device, offset, bytes)) {
        mount_.health.unreadable();
        return fail(Error::input_output);
    }
    return {};
}

void Blocks::note_use(Buffer& buffer) {
    unlink(buffer);
    buffer.newer = &idle_;
    buffer.older = std::exchange(idle_.older, &buffer);
    buffer.older->newer = &buffer;
}

Buffer& Blocks::add(Block number) {
    std::unique_ptr<std::byte[]> bytes;
    while (table_.size() - pinned_.size() >= most_idle_) {
        auto& oldest = static_cast<Buffer&>(*idle_.newer);
        bytes = std::move(oldest.bytes);
        unlink(oldest);
        table_.erase(oldest);
    }
    auto* buffer = new Buffer;
    buffer->number = number;
    buffer->bytes =
        bytes ? std::move(bytes) : std::make_unique_for_overwrite<std::byte[]>(block_size_);
    note_use(*buffer);
    return table_.adopt(buffer);
}

Result<Buffer*> Blocks::get(Block number, Block ahead) {
    if (Buffer* buffer = table_.find(number)) [[likely]] {
        if (!buffer->is_changed && !buffer->is_logged) {
            note_use(*buffer);
        }
        return buffer;
    }
    // Once the cache is full, what is read ahead would only push out what was asked for.
    ahead = table_.size() < most_idle_ ? std::min<Block>(ahead, most_ahead - 1) : 0;
    Block count = 1;
    while (count <= ahead && table_.find(number + count) == nullptr &&
           (number + count + 1) * block_size_ <= mount_.device.size()) {
        ++count;
    }
    ahead_.resize(most_ahead * block_size_);
    const Bytes bytes = Bytes(ahead_).first(count * block_size_);
    if (count == 1 || !replay_.read(mount_.device, number * block_size_, bytes)) {
        count = 1;
        TRY(read_through(number * block_size_, bytes.first(block_size_)));
    }
    Buffer* buffer = nullptr;
    while (count-- != 0) {
        buffer = &add(number + count);
        std::memcpy(buffer->bytes.get(), &bytes[count * block_size_], block_size_);
    }
    return buffer;
}

Buffer& Blocks::make(Block number, Role role, Number owner) {
    Buffer* cached = table_.find(number);
    Buffer& buffer = cached != nullptr ? *cached : add(number);
    std::memset(buffer.bytes.get(), 0, block_size_);
    buffer.role = role;
    buffer.owner = owner;
    buffer.is_new = owner != 0;
    change(buffer);
    return buffer;
}

void Blocks::start_change(Buffer& buffer) {
    if (changes_++ == 0) {
        mount_.environment.note_unsynced();
    }
    buffer.is_changed = true;
    if (!buffer.is_logged) {
        unlink(buffer);
        buffer.index = pinned_.size();
        pinned_.push_back(&buffer);
    }
}

void Blocks::forget(Block number) {
    Buffer* buffer = table_.find(number);
    if (buffer == nullptr) {
        return;
    }
    if (buffer->is_logged) {
        revoked_.push_back(number);
    }
    if (buffer->is_logged || buffer->is_changed) {
        changes_ -= buffer->is_changed ? 1 : 0;
        pinned_.back()->index = buffer->index;
        pinned_[buffer->index] = pinned_.back();
        pinned_.pop_back();
    }
    unlink(*buffer);
    table_.erase(*buffer);
}

std::vector<Buffer*> Blocks::sorted(bool Buffer::* which) const {
    std::vector<Buffer*> buffers;
    std::ranges::copy_if(pinned_, std::back_inserter(buffers), which);
    std::ranges::sort(buffers, {}, &Buffer::number);
    return buffers;
}

void Blocks::note_logged() {
    for (Buffer* buffer : pinned_) {
        buffer->is_new = buffer->is_changed = false;
        buffer->is_logged = true;
    }
    changes_ = 0;
    revoked_.clear();
}

void Blocks::note_written() {
    for (Buffer* buffer : pinned_) {
        buffer->is_new = buffer->is_changed = buffer->is_logged = false;
        note_use(*buffer);
    }
    pinned_.clear();
    changes_ = 0;
}

} // namespace ext
