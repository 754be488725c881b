// Giving a file storage, and taking it away, without writing to it.
#include "servers/ext/contents/contents.h"

namespace ext {

// Says whether all are freed.
Result<bool> Contents::release(Node& node, Block first, Block end, bool may_commit) {
    while (first < end) {
        if (store_.health.damaged()) {
            return fail(Error::input_output);
        }
        if (store_.is_overdue() && !may_commit) {
            return false;
        }
        TRY(end_step());
        first = TRY(store_.map.remove_some(node, first, end));
    }
    return true;
}

// Frees the blocks behind the file's end.
Result<void> Contents::trim(Node& file) {
    store_.orphans.add(file);
    const Result<bool> released = release(file, store_.blocks_in(file.size()), Map::end_of_extents);
    store_.orphans.remove_if_named(file);
    TRY(released);
    return {};
}

Result<void> Contents::resize(Node& file, Offset size) {
    const Offset old = file.size();
    TRY(leave_inline(file, std::min(size, old)));
    if (size > old) {
        TRY(size <= limit_of(file) ? prepare_growth(file, size) : fail(Error::file_too_large));
        store_.inodes.set_size(file, size);
        return {};
    }
    store_.inodes.set_size(file, size);
    const bool cuts_cluster = size < old && size % (store_.block_size << store_.cluster_bits) != 0;
    if (cuts_cluster && !std::exchange(file.was_shortened, true)) {
        shortened_.push_back(&file);
    }
    return trim(file);
}

Result<void> Contents::punch(Node& file, fs::Extent range) {
    TRY(leave_inline(file, file.size()));
    const Offset end = range.offset + range.length;
    TRY(release(file, store_.blocks_in(range.offset), end >> store_.block_bits));
    return clear(file, range.offset, std::min(end, file.size()));
}

// As on Linux, it takes extents: only they can have blocks that read as zeros.
Result<void> Contents::allocate(Node& file, fs::Extent range) {
    TRY(leave_inline(file, file.size()));
    if (!file.has(EXT4_EXTENTS_FL)) {
        return fail(Error::not_supported);
    }
    const Block first = range.offset >> store_.block_bits;
    const Block end = store_.blocks_in(range.offset + range.length);
    Block lacking = 0;
    for (Block logical = first; logical < end;) {
        const Run run = TRY(store_.map.find(file, logical)).from(logical, end);
        lacking += run.is_hole() ? run.count : 0;
        logical = run.end();
    }
    // Much of the volume would otherwise be taken before the refusal.
    TRY(make_room((lacking >> store_.cluster_bits) + Groups::spare));
    if (lacking >> store_.cluster_bits > store_.groups.usable()) {
        return fail(Error::no_space);
    }
    for (Block logical = first; logical < end;) {
        Run run = TRY(store_.map.find(file, logical)).from(logical, end);
        if (run.is_hole()) {
            TRY(end_step());
            run = TRY(store_.map.plan(file, run));
            run.unwritten = true;
            TRY(store_.map.claim(file, run));
        }
        logical = run.end();
    }
    return {};
}

} // namespace ext
