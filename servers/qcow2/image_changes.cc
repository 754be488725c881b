// Writing to the disk. A cluster is wholly written before an entry names it, even in memory.
#include "servers/qcow2/image.h"

namespace qcow2 {

Result<void> Image::begin_changes() {
    if (!is_read_only() && !has_census_) {
        judge_refcounts();
    }
    if (is_read_only() || health_.failed()) {
        return fail(health_.failed() ? Error::input_output : Error::read_only);
    }
    if (space_) {
        return {};
    }
    // Whoever set an autoclear bit that is unknown here must learn that its data is out of date,
    // before the repair frees that.
    if (const std::uint64_t known = header_.bitmaps != 0 ? Header::bitmaps_are_valid : 0;
        header_.autoclear != known) {
        header_.autoclear = known;
        TRY(health_.vital(update_header(file_, header_)));
        TRY(health_.vital(file_.flush()));
    }
    // A predecessor's last entries may not be durable yet, and the old ones name what seems free.
    if (census_.needs_repair) {
        TRY(health_.vital(file_.flush()));
        TRY(take_census(file_, header_, inventory_, true));
    }
    if (!inventory_.tracking_flags.empty()) {
        environment_.warn("the image's dirty bitmaps are not kept up, and are now marked as "
                          "inconsistent; the next backup must be a full one");
        TRY(outdate_bitmaps(file_, inventory_));
    }
    if (header_.has(Header::dirty) || !inventory_.tracking_flags.empty()) {
        TRY(health_.vital(file_.flush()));
    }
    if (header_.has(Header::dirty)) {
        header_.incompatible &= ~std::uint64_t{Header::dirty};
        TRY(health_.vital(update_header(file_, header_)));
    }
    space_.emplace(file_, header_, tables_, health_, std::exchange(census_, {}));
    inventory_ = {};
    return {};
}

Result<void> Image::flush() {
    if (space_) {
        return space_->commit();
    }
    // A predecessor may have left writes that are not durable yet.
    return read_only_         ? Result<void>()
           : health_.failed() ? fail(Error::input_output)
                              : health_.vital(file_.flush());
}

// The second flush is for the refcounts that the first has lowered.
Result<void> Image::stop() {
    if (!space_) {
        return health_.failed() ? fail(Error::input_output) : Result<void>();
    }
    if (!space_->is_settled()) {
        TRY(space_->commit());
    }
    return space_->commit();
}

Result<std::size_t> Image::write(Offset offset, ConstBytes data) {
    TRY(begin_changes());
    if (offset >= size() && !data.empty()) {
        return fail(Error::no_space);
    }
    data = data.first(std::min(data.size(), size() - std::min(size(), offset)));
    for (std::size_t done = 0; done < data.size();) {
        const Result<std::size_t> count = write_some(offset + done, data.subspan(done));
        if (!count) {
            return done != 0 ? done : count;
        }
        done += *count;
    }
    return data.size();
}

// What is not owned is dealt with in short runs, so a long look before each would be wasted.
Result<Image::Piece> Image::stretch_if_owned(Offset start, Offset end) {
    const Piece first = TRY(piece_at(start));
    return stretch(start, first.is_owned ? end : std::min(first.end, end));
}

Result<std::size_t> Image::write_some(Offset offset, ConstBytes data) {
    const Piece piece = TRY(stretch_if_owned(offset, offset + data.size()));
    const ConstBytes part = data.first(piece.end - offset);
    if (piece.is_owned) {
        TRY(file_.write(piece.at.offset + (offset - piece.start), part));
    } else if (piece.source != Source::zeros || !is_all_zeros(part)) {
        return own(offset, data);
    }
    return part.size();
}

// A snapshot's use of a table counts for each cluster in it too, so a copy changes no other count.
Result<Offset> Image::own_table(Offset offset) {
    const std::uint64_t entry = TRY(tables_.get(l1_entry_of(offset)));
    const Offset old_table = entry & ~sole_flag;
    if (old_table != 0 && entry != old_table) {
        return old_table;
    }
    const Offset table = TRY(space_->make_table(old_table));
    TRY(tables_.set(l1_entry_of(offset), table | sole_flag, Stage::mapping));
    if (old_table != 0) {
        space_->release({old_table, header_.cluster_size()});
    }
    return table;
}

// Of the clusters from `start` on that begin before `end`, are in `table`, and have no cluster of
// the file to themselves.
Result<Offset> Image::homeless_length(Offset table, Offset start, Offset end) {
    end = std::min(end, round_up(start + 1, header_.span()));
    Offset at = start;
    while (at < end && !TRY(entry_of(table, at)).is_sole) {
        at += header_.cluster_size();
    }
    return at - start;
}

// Makes the cluster at `offset` owned, and as many behind it as `data` reaches and one run holds.
// Gives how much of `data` it has put there.
Result<std::size_t> Image::own(Offset offset, ConstBytes data) {
    TRY(space_->commit_if_due());
    const Offset start = round_down(offset, header_.cluster_size());
    const Offset table = TRY(own_table(offset));
    const Offset wanted =
        TRY(homeless_length(table, start, offset + std::max<Offset>(data.size(), 1)));
    // Without that, it has storage already: it was preallocated, or has some of its subclusters.
    const Run run =
        wanted != 0 ? TRY(space_->take(wanted)) : Run{TRY(entry_of(table, start)).storage};
    const Offset head = offset - start;
    data = data.first(std::min(data.size(), run.length - head));
    const Offset tail = head + data.size();
    const auto fill = [&]() -> Result<void> {
        TRY(space_->lengthen(end_of(run)));
        TRY(carry_over({start, head}, run.offset, run.is_zeroed));
        TRY(file_.write(run.offset + head, data));
        return carry_over({start + tail, run.length - tail}, run.offset + tail, run.is_zeroed);
    };
    if (const Result<void> filled = fill(); !filled) {
        if (wanted != 0) {
            space_->give_back(run);
        }
        return fail(filled.error());
    }
    TRY(link(start, run));
    return data.size();
}

// Copies what the disk has in `range` to the file. Behind the disk's end that is zeros.
Result<void> Image::carry_over(Extent range, Offset to, bool is_zeroed) {
    if (is_zeroed && range.length != 0 && range.offset < size()) {
        const Piece piece = TRY(piece_at(range.offset));
        if (piece.source == Source::zeros && piece.end >= end_of(range)) {
            return {};
        }
    }
    std::vector<std::byte> buffer(std::min(range.length, 256 * kib));
    for (Offset done = 0; done < range.length; done += buffer.size()) {
        const Bytes part = Bytes(buffer).first(std::min(buffer.size(), range.length - done));
        std::ranges::fill(part.subspan(TRY(read(range.offset + done, part))), std::byte{});
        if (!is_zeroed || !is_all_zeros(part)) {
            TRY(file_.write(to + done, part));
        }
    }
    return {};
}

// Has the disk's clusters from `offset` on lie in `run`. They are all in one table, which is owned.
Result<void> Image::link(Offset offset, Extent run) {
    environment_.take_routes_back({offset, run.length});
    TRY(space_->claim(run));
    const Offset table = TRY(table_of(offset));
    for (Offset done = 0; done < run.length; done += header_.cluster_size()) {
        const Extent old_storage = TRY(entry_of(table, offset + done)).storage;
        const Bytes entry = TRY(tables_.edit(l2_entry_of(table, offset + done), Stage::mapping));
        store<std::uint64_t>(entry, 0, (run.offset + done) | sole_flag);
        if (header_.has(Header::extended_l2)) {
            store<std::uint64_t>(entry, 8, Entry::all);
        }
        if (old_storage.length != 0 && old_storage.offset != run.offset + done) {
            space_->release(old_storage);
        }
    }
    return {};
}

// The tables come first, so that what stays unused is at the file's end and can be cut off.
Result<Reserve> Image::reserve(Extent range) {
    TRY(begin_changes());
    for (Offset at = range.offset; at < end_of(range); at = round_up(at + 1, header_.span())) {
        TRY(own_table(at));
    }
    Reserve reserve{.range = {range.offset, 0}};
    const Offset whole_end = round_down(end_of(range), header_.cluster_size());
    // A last cluster that it shares with other bytes is not worth a copy.
    const Offset end = whole_end > range.offset ? whole_end : end_of(range);
    while (end_of(reserve.range) < end && reserve.extents.size() < Reserve::max_extents) {
        if (const Result<void> grown = lengthen(reserve, end); !grown) {
            return reserve.extents.empty() ? fail(grown.error())
                                           : Result<Reserve>(std::move(reserve));
        }
    }
    return reserve;
}

// Only clusters that lie wholly in the reserve can wait. Nothing is copied to those.
Result<void> Image::lengthen(Reserve& reserve, Offset end) {
    const Offset at = end_of(reserve.range);
    const Piece piece = TRY(stretch_if_owned(at, end));
    Extent extent{piece.at.offset + (at - piece.start), piece.end - at};
    if (!piece.is_owned) {
        const bool is_whole = (at | end) % header_.cluster_size() == 0;
        const Offset wanted = is_whole ? TRY(homeless_length(TRY(table_of(at)), at, end)) : 0;
        if (wanted == 0) {
            TRY(own(at, {}));
            return {};
        }
        const Run run = TRY(space_->take(wanted));
        if (const Result<void> cleared = space_->clear(run); !cleared) {
            space_->give_back(run);
            return cleared;
        }
        extent = run;
        reserve.waiting.push_back({at, extent});
    }
    append(reserve.extents, extent);
    reserve.range.length += extent.length;
    return {};
}

// The writer has been told that these bytes are stored, so a failure is the image's.
Result<void> Image::take_in(Reserve& reserve, Result<Offset> filled_length) {
    return health_.vital([&]() -> Result<void> {
        const Offset end =
            round_up(reserve.range.offset + TRY(filled_length), header_.cluster_size());
        while (!reserve.waiting.empty() && reserve.waiting.front().offset < end) {
            auto& [offset, run] = reserve.waiting.front();
            const Offset length = std::min(run.length, end - offset);
            TRY(link(offset, {run.offset, length}));
            offset += length;
            run = {run.offset + length, run.length - length};
            if (run.length == 0) {
                reserve.waiting.pop_front();
            }
        }
        return {};
    }());
}

// Cutting the rest off makes it zeros again, whatever a failed write has left there.
void Image::end(Reserve& reserve) {
    if (!reserve.waiting.empty() && !health_.failed()) {
        for (const Reserve::Waiting& each : std::exchange(reserve.waiting, {})) {
            space_->give_back(each.run);
        }
        space_->trim();
    }
}

} // namespace qcow2
