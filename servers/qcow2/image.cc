// Opening an image, and finding and reading the disk's bytes.
#include "servers/qcow2/image.h"

#include <protocol/capability.h>

namespace qcow2 {
namespace {

constexpr std::string_view remedy = "; `qemu-img check -r all` may repair it";

// An image with more bytes of tables has its census at its first change, so that no reader waits
// for that. With the usual clusters, these map about 60 GiB.
constexpr Offset counted_at_once = 8 * mib;

// A client asks about a hole at each read, so a long look would be wasted.
constexpr Offset hole_clusters = 32;
// Enough for any reserve.
constexpr Offset longest_unowned = 32 * mib;

} // namespace

Image::Image(File& file, Header header, block::Device* backing, Environment& environment)
    : file_(file), header_(std::move(header)), backing_(backing), environment_(environment) {}

Explained<std::unique_ptr<Image>> Image::open(File& file, const Header& header,
                                              block::Device* backing, Environment& environment,
                                              bool read_only) {
    std::unique_ptr<Image> image(new Image(file, header, backing, environment));
    TRY(image->examine(read_only));
    return image;
}

Explained<void> Image::examine(bool read_only) {
    read_only_ = read_only;
    inventory_ = TRY(take_inventory(file_, header_));
    distrust(header_.has(Header::corrupt) ? "QEMU has marked the image as corrupt"
                                          : inventory_.problem);
    if (!is_read_only() && inventory_.parts.size() << header_.cluster_bits <= counted_at_once) {
        judge_refcounts();
    }
    return {};
}

void Image::judge_refcounts() {
    has_census_ = true;
    if (auto found = take_census(file_, header_, inventory_, false)) {
        census_ = *std::move(found);
        distrust(census_.problem);
    } else {
        health_.unreadable();
    }
}

void Image::distrust(std::string problem) {
    if (!problem.empty()) {
        static_cast<void>(health_.damage(problem.append(remedy)));
    }
}

// 0 if there is none.
Result<Offset> Image::table_of(Offset offset) {
    const Offset table = TRY(tables_.get(l1_entry_of(offset))) & ~sole_flag;
    if (table != 0 && !space_) {
        const Inventory::Part* part = inventory_.find({table, 1});
        if (part == nullptr || !part->is_l2_table || part->range.offset != table) {
            return health_.damage("an L2 table is out of place");
        }
    }
    return table;
}

Result<Entry> Image::entry_of(Offset table, Offset offset) {
    const auto entry = decode(header_, TRY(tables_.view(l2_entry_of(table, offset))));
    if (!entry) {
        return health_.damage("an L2 table has an impossible entry");
    }
    if (entry->present != 0 && inventory_.find(entry->storage) != nullptr) {
        return health_.damage("a cluster of the disk overlaps one of its tables");
    }
    return *entry;
}

// For [start, end), which the image itself doesn't hold.
Image::Piece Image::absent(Offset offset, Offset start, Offset end) const {
    const Offset border = std::clamp(backing_ != nullptr ? backing_->size() : 0, start, end);
    return offset < border ? Piece{Source::backing, start, border, {start}}
                           : Piece{Source::zeros, border, end};
}

Result<Image::Piece> Image::piece_at(Offset offset) {
    const Offset table = TRY(table_of(offset));
    if (table == 0) {
        const Offset start = round_down(offset, header_.span());
        return absent(offset, start, std::min(start + header_.span(), size()));
    }
    const Entry entry = TRY(entry_of(table, offset));
    const Offset cluster = round_down(offset, header_.cluster_size());
    const unsigned bits = header_.cluster_bits - Entry::subcluster_shift;
    const unsigned index = (offset - cluster) >> bits;
    const bool is_present = (entry.present >> index & 1) != 0;
    const bool is_zeros = (entry.zeros >> index & 1) != 0;
    const std::uint32_t alike = is_present ? entry.present
                                : is_zeros ? entry.zeros
                                           : ~(entry.present | entry.zeros);
    const Offset start =
        cluster + (Offset{index + 1 - std::countl_one(alike << (31 - index))} << bits);
    Offset end =
        std::min(cluster + (Offset{index + std::countr_one(alike >> index)} << bits), size());
    if (!is_present) {
        return is_zeros ? Piece{Source::zeros, start, end} : absent(offset, start, end);
    }
    if (entry.is_compressed) {
        return Piece{Source::image_only, start, end, entry.storage};
    }
    const Offset at = entry.storage.offset + (start - cluster);
    end = std::min(end, start + (file_.size() - std::min(file_.size(), at)));
    if (offset >= end) {
        return health_.damage("a cluster lies behind the end of the file, which is cut short");
    }
    return Piece{Source::file, start, end, {at}, entry.is_sole && entry.present == Entry::all};
}

// From `start` towards `end`, as much as one transfer can move.
Result<Image::Piece> Image::stretch(Offset start, Offset end) {
    Piece piece = TRY(piece_at(start));
    while (piece.source != Source::image_only && piece.end < end) {
        const Result<Piece> next = piece_at(piece.end);
        if (!next || next->source != piece.source || next->is_owned != piece.is_owned ||
            (piece.source == Source::file &&
             next->at.offset != piece.at.offset + (piece.end - piece.start))) {
            break;
        }
        piece.end = next->end;
    }
    piece.end = std::min(piece.end, end);
    return piece;
}

Result<std::size_t> Image::read(Offset offset, Bytes buffer) {
    buffer = buffer.first(std::min(buffer.size(), size() - std::min(size(), offset)));
    for (Bytes left = buffer; !left.empty();) {
        const Piece piece = TRY(stretch(offset, offset + left.size()));
        const Bytes part = left.first(piece.end - offset);
        const Offset skip = offset - piece.start;
        switch (piece.source) {
        case Source::file:
            TRY(file_.read(piece.at.offset + skip, part));
            break;
        case Source::backing:
            TRY(backing_->read(offset, part));
            break;
        case Source::zeros:
            std::memset(part.data(), 0, part.size());
            break;
        case Source::image_only:
            std::memcpy(part.data(), &TRY(unpacker_.unpack(piece.at))[skip], part.size());
        }
        left = left.subspan(part.size());
        offset = piece.end;
    }
    return buffer.size();
}

// All that is like `piece` on both sides of it, within a fixed window. Asking anywhere in the
// result gives the same again, and so displaces no route that is still in use.
Result<Placement> Image::around(const Piece& piece, bool only_owned) {
    const Offset window = protocol::max_extents << header_.cluster_bits;
    const Offset low = round_down(piece.start, window);
    const Offset high = std::min(round_up(piece.end, window), size());
    const auto alike_at = [&](Offset offset) -> std::optional<Piece> {
        const Result<Piece> other = piece_at(offset);
        const bool is_alike =
            other && other->source == piece.source && (other->is_owned || !only_owned);
        return is_alike ? std::optional(*other) : std::nullopt;
    };
    Placement placement{piece.source, piece.start, 0};
    for (std::optional<Piece> before;
         placement.start > low && (before = alike_at(placement.start - 1));) {
        placement.start = before->start;
    }
    placement.end = placement.start;
    for (std::optional<Piece> next; placement.end < high && (next = alike_at(placement.end));) {
        if (piece.source == Source::file || piece.source == Source::backing) {
            append(placement.extents, {next->at.offset, next->end - next->start});
        }
        placement.end = next->end;
    }
    if (placement.end < piece.end) { // a table that was read a moment ago can't be now
        return fail(Error::input_output);
    }
    return placement;
}

Result<Placement> Image::place_for_reading(Offset offset) {
    const Piece piece = TRY(piece_at(offset));
    if (piece.source == Source::zeros) {
        const Offset end =
            std::clamp(offset + (hole_clusters << header_.cluster_bits), piece.end, size());
        return Placement{Source::zeros, piece.start, TRY(stretch(offset, end)).end};
    }
    return around(piece, false);
}

// What is not owned comes with the cluster before it. A reserve usually starts there, at the end of
// a file, and so one route has all of it.
Result<Placement> Image::place_for_writing(Offset offset) {
    TRY(begin_changes());
    const Piece piece = TRY(piece_at(offset));
    if (piece.is_owned) {
        return around(piece, true);
    }
    const Offset cluster = round_down(offset, header_.cluster_size());
    const Offset limit = std::min(offset + longest_unowned, size());
    Offset end = piece.end;
    for (Result<Piece> next; end < limit && (next = piece_at(end)) && !next->is_owned;) {
        end = next->end;
    }
    return Placement{Source::image_only, cluster - std::min(cluster, header_.cluster_size()),
                     std::min(end, limit)};
}

Result<void> Image::add_owned(Extent range, std::vector<Extent>& extents) {
    TRY(begin_changes());
    for (Offset at = range.offset; at < end_of(range);) {
        const Piece piece = TRY(stretch(at, end_of(range)));
        if (!piece.is_owned) {
            return fail(Error::not_supported);
        }
        append(extents, {piece.at.offset + (at - piece.start), piece.end - at});
        at = piece.end;
    }
    return {};
}

} // namespace qcow2
