#include "servers/store/history/files.h"

#include "servers/store/history/whole_chunk.h"

namespace store {
namespace {

// The number of the first chunk from `number` on, or else UINT64_MAX.
Result<std::uint64_t> next_chunk(const File* file, std::uint64_t number) {
    if (file == nullptr || number * chunk_size >= file->inode.size) {
        return UINT64_MAX;
    }
    const Object object = file->inode.object;
    const auto next = TRY(file->branch.slots(chunk_slot(object, number), last_chunk_of(object), 1));
    return next.empty() ? UINT64_MAX : next.front().field - field::chunks_base;
}

Result<Chunk> chunk_of(const File* file, std::uint64_t number) {
    return file != nullptr ? file->branch.chunk_at(chunk_slot(file->inode.object, number))
                           : Chunk();
}

// What `file` would read as if it had `bytes.size()` bytes from `start` on.
Result<void> read_as_grown(const File* file, const Chunk& chunk, Offset start,
                           std::span<char> bytes) {
    const Offset size = file != nullptr ? file->inode.size - std::min(file->inode.size, start) : 0;
    const std::size_t valid = std::min<Offset>(size, bytes.size());
    std::ranges::fill(bytes.subspan(valid), 0);
    return valid != 0 ? read_blocks(file->branch.store(), chunk, bytes.first(valid))
                      : Result<void>();
}

bool is_written(const Chunk& chunk, unsigned index) {
    const Stretch* const stretch = chunk.from(index);
    return stretch != nullptr && stretch->start() <= index && stretch->unwritten == 0;
}

Result<bool> patch_chunk(const File* present, const File& wanted, std::uint64_t number,
                         const PatchVisitor& visit) {
    const Offset start = number * chunk_size;
    const Offset length = std::min(chunk_size, wanted.inode.size - start);
    const Chunk ours = TRY(chunk_of(present, number));
    const Chunk theirs = TRY(chunk_of(&wanted, number));
    if (present != nullptr && ours.pack() == theirs.pack() &&
        present->inode.size >= start + length) {
        return true;
    }
    std::string old(length, '\0');
    std::string bytes(length, '\0');
    TRY(read_as_grown(present, ours, start, old));
    TRY(read_as_grown(&wanted, theirs, start, bytes));
    const auto differs = [&](Offset at) {
        return old.compare(at, block_size, bytes, at, block_size) != 0;
    };
    for (Offset at = 0; at < length;) {
        const bool has_bytes = is_written(theirs, at / block_size);
        Offset end = at;
        while (end < length && differs(end) && is_written(theirs, end / block_size) == has_bytes) {
            end = std::min(length, end + block_size);
        }
        if (end != at && !TRY(visit({start + at, end - at}, std::string_view(bytes).substr(
                                                                at, has_bytes ? end - at : 0)))) {
            return false;
        }
        at = end != at ? end : at + block_size;
    }
    return true;
}

} // namespace

Result<std::optional<Inode>> File::find(std::string_view name) const {
    const auto record = TRY(branch.find(entry_slot(branch.seed(), inode.object, name)));
    if (!record) {
        return std::nullopt;
    }
    const Entry entry = TRY(branch.entry_in(*record));
    return entry.name == name ? std::optional(TRY(branch.inode_of(entry))) : std::nullopt;
}

Result<File::Extended> File::extended() const {
    Extended all;
    if (!inode.has(Inode::has_extended)) {
        return all;
    }
    Allowance allowance(branch.store());
    for (const Slot slot : TRY(branch.slots({inode.object, field::extended_base},
                                            {inode.object, field::places_base - 1}, SIZE_MAX))) {
        if (slot.field % Branch::most_text_parts == 0) {
            const std::string text = TRY(branch.find_text(slot)).value_or("");
            TRY(allowance.take(2 * text.size()));
            const std::size_t end = std::min(text.find('\0'), text.size());
            all.emplace(text.substr(0, end), text.substr(std::min(end + 1, text.size())));
        }
    }
    return all;
}

Result<std::string> File::target() const {
    if (inode.kind != protocol::kind_symbolic_link) {
        return "";
    }
    return TRY(branch.find_text({inode.object, field::target_base})).value_or("");
}

Result<void> visit_patches(const File* present, const File& wanted, const PatchVisitor& visit) {
    const std::uint64_t end = (wanted.inode.size + chunk_size - 1) / chunk_size;
    for (std::uint64_t number = 0;; ++number) {
        wanted.branch.store().environment().note_progress();
        number = std::min(TRY(next_chunk(present, number)), TRY(next_chunk(&wanted, number)));
        if (number >= end || !TRY(patch_chunk(present, wanted, number, visit))) {
            return {};
        }
    }
}

} // namespace store
