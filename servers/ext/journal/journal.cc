// Opening a journal, and writing to it.
#include "servers/ext/journal/journal.h"

namespace ext {
namespace {

using namespace jbd2;

constexpr Block least_blocks = 1024; // Linux refuses a smaller journal too
constexpr Block usual_fast_commit_blocks = 256;
constexpr std::uint32_t known_features = has_revocations | has_64_bits | has_async_commit |
                                         has_checksum_v2 | has_checksum_v3 | has_fast_commit;

} // namespace

Journal::Journal(Device& device, std::size_t block_size, std::vector<Run> runs)
    : device_(device), block_size_(block_size), runs_(std::move(runs)), batch_(device, block_size) {
}

Explained<std::unique_ptr<Journal>> Journal::open(Device& device, std::size_t block_size,
                                                  std::vector<Run> runs) {
    const Block present = runs.empty() ? 0 : runs.back().end();
    std::unique_ptr<Journal> journal(new Journal(device, block_size, std::move(runs)));
    const Bytes super = journal->super_;
    if (present == 0 || !journal->read(0, super)) {
        return std::unexpected("its journal can't be read");
    }
    const std::uint32_t kind = header::kind.of(super);
    if (kind == superblock_v1) {
        std::ranges::fill(super.subspan(super::compatible.offset), std::byte{});
    }
    journal->learn_dialect();
    const Dialect& dialect = journal->dialect_;
    const Block blocks = super::blocks.of(super);
    const Block stated = super::fast_commit_blocks.of(super);
    const Block fast = !dialect.has(has_fast_commit) ? 0
                       : stated != 0                 ? stated
                                                     : usual_fast_commit_blocks;
    journal->head_ = journal->first_ = super::first.of(super);
    journal->end_ = blocks - std::min(blocks, fast);
    journal->sequence_ = super::sequence.of(super);
    if (header::magic.of(super) != magic || (kind != superblock_v1 && kind != superblock_v2) ||
        super::block_size.of(super) != block_size || blocks > present || journal->first_ == 0 ||
        journal->first_ >= journal->end_ ||
        (dialect.has_checksums() && !has_own_checksum(~0U, super, super::checksum))) {
        return std::unexpected("its journal's superblock is damaged");
    }
    if (dialect.has(~known_features) || super::read_only.of(super) != 0) {
        return std::unexpected("its journal has an unknown feature");
    }
    return journal;
}

void Journal::learn_dialect() {
    dialect_ = {super::incompatible.of(super_),
                crc32c(~0U, ConstBytes(super_).subspan(super::uuid, uuid_size))};
}

std::string Journal::why_read_only() const {
    if (super::error.of(super_) != 0) {
        return "its journal records an error, and it needs e2fsck";
    }
    return capacity() + 1 < least_blocks ? "its journal is too small" : "";
}

Block Journal::place_of(Block index) const {
    return std::ranges::upper_bound(runs_, index, {}, &Run::end)->from(index).at;
}

Result<void> Journal::read(Block index, Bytes bytes) const {
    const Offset offset = place_of(index) * block_size_;
    return offset + block_size_ <= device_.size() ? device_.read(offset, bytes)
                                                  : fail(Error::input_output);
}

// All that changes is in the first sector, the checksum included.
Result<void> Journal::write_super() {
    super::sequence.set(super_, sequence_);
    if (dialect_.has_checksums()) {
        super::checksum.set(super_, own_checksum(~0U, super_, super::checksum));
    }
    return device_.write(place_of(0) * block_size_, ConstBytes(super_).first(block::atom_size));
}

// An empty journal may change its features. These are the ones that Linux would give it.
Result<void> Journal::start(Superblock& volume) {
    if (header::kind.of(super_) == superblock_v1) {
        header::kind.set(super_, superblock_v2);
        super::users.set(super_, 1);
    }
    const bool checks = ext2fs_has_feature_metadata_csum(&volume) != 0;
    super::compatible.set(super_, super::compatible.of(super_) & ~has_checksum_v1);
    super::incompatible.set(super_, (dialect_.incompatible & has_fast_commit) | has_revocations |
                                        (ext2fs_has_feature_64bit(&volume) != 0 ? has_64_bits : 0) |
                                        (checks ? has_checksum_v3 : 0));
    super::checksum_kind.set(super_, checks ? kind_crc32c : 0);
    super::start.set(super_, first_);
    learn_dialect();
    return write_super();
}

// Until this is durable, the start of the old log must not be overwritten: a replay of only some of
// its transactions would undo the others.
Result<void> Journal::empty() {
    head_ = first_;
    super::start.set(super_, 0);
    TRY(write_super());
    return device_.flush();
}

Result<Bytes> Journal::append() {
    return head_ < end_ ? batch_.add(place_of(head_++)) : fail(Error::no_space);
}

Result<Bytes> Journal::append(Kind kind) {
    const Bytes block = TRY(append());
    std::memset(block.data(), 0, block.size());
    header::magic.set(block, magic);
    header::kind.set(block, kind);
    header::sequence.set(block, sequence_);
    return block;
}

void Journal::seal(Bytes block) const {
    if (const Word tail{block_size_ - 4}; dialect_.has_checksums()) {
        tail.set(block, own_checksum(dialect_.seed, block, tail));
    }
}

Result<void> Journal::append_copies(std::span<Buffer* const> buffers) {
    const auto bytes_in = [this](const Buffer* buffer) {
        return ConstBytes(buffer->bytes.get(), block_size_);
    };
    const Bytes block = TRY(append(descriptor));
    Bytes tag = block.subspan(header::size);
    for (const Buffer* buffer : buffers) {
        const bool is_first = buffer == buffers.front();
        const std::uint32_t start = header::magic.of(bytes_in(buffer));
        tag::block.set(tag, buffer->number);
        tag::flags.set(tag, (start == magic ? tag::escaped : 0) | (is_first ? 0 : tag::same_uuid) |
                                (buffer == buffers.back() ? tag::last : 0));
        if (dialect_.has(has_64_bits)) {
            tag::block_high.set(tag, buffer->number >> 32);
        }
        if (dialect_.has_checksums()) {
            tag::checksum_v3.set(tag, dialect_.copy_checksum(sequence_, start == magic ? 0 : start,
                                                             bytes_in(buffer).subspan(4)));
        }
        tag = tag.subspan(dialect_.tag_size());
        if (is_first) {
            std::memcpy(tag.data(), &super_[super::uuid], uuid_size);
            tag = tag.subspan(uuid_size);
        }
    }
    seal(block);
    for (const Buffer* buffer : buffers) {
        const Bytes copy = TRY(append());
        std::memcpy(copy.data(), buffer->bytes.get(), block_size_);
        if (header::magic.of(copy) == magic) {
            header::magic.set(copy, 0);
        }
    }
    return {};
}

Result<void> Journal::append_revocation(std::span<const Block> revoked) {
    const Bytes block = TRY(append(revocation));
    std::size_t used = revoked::start;
    for (const Block number : revoked) {
        if (dialect_.has(has_64_bits)) {
            Field<Block>{used}.set(block, number);
        } else {
            Word{used}.set(block, number);
        }
        used += dialect_.address_size();
    }
    revoked::used_bytes.set(block, used);
    seal(block);
    return {};
}

Result<void> Journal::commit(Superblock& volume, std::span<Buffer* const> buffers,
                             std::span<const Block> revoked, Time now) {
    if (is_empty()) {
        TRY(start(volume));
    }
    const auto take = [](auto& items, std::size_t most) {
        const auto taken = items.first(std::min(most, items.size()));
        items = items.subspan(taken.size());
        return taken;
    };
    const std::size_t room = block_size_ - dialect_.tail_size();
    while (!buffers.empty()) {
        TRY(append_copies(take(buffers, (room - header::size - uuid_size) / dialect_.tag_size())));
    }
    while (!revoked.empty()) {
        TRY(append_revocation(take(revoked, (room - revoked::start) / dialect_.address_size())));
    }

    // The commit block is first written as zeros. One sector then completes it, so it is never
    // found torn, which Linux would take for a corrupt journal.
    const Bytes place = TRY(append(jbd2::commit));
    committed::seconds.set(place, now / second);
    committed::nanoseconds.set(place, now % second);
    if (dialect_.has_checksums()) {
        committed::checksum.set(place, own_checksum(dialect_.seed, place, committed::checksum));
    }
    std::array<std::byte, block::atom_size> sector{};
    std::swap_ranges(sector.begin(), sector.end(), place.begin());
    TRY(batch_.send_and_flush());
    TRY(device_.write(place_of(head_ - 1) * block_size_, sector));
    ++sequence_;
    return device_.flush();
}

} // namespace ext
