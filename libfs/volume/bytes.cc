// A file's bytes, its size, and where they lie.
#include <algorithm>

#include "libfs/volume/volume.h"

namespace volume {
namespace {

void take_routes_back(const Node& file, Extent range) {
    if (file.presenter != nullptr) {
        file.presenter->take_routes_back(range);
    }
}

void append(std::vector<Extent>& extents, Extent extent) {
    if (!extents.empty() && extents.back().offset + extents.back().length == extent.offset) {
        extents.back().length += extent.length;
    } else {
        extents.push_back(extent);
    }
}

} // namespace

Result<void> Volume::open_bytes(Node& node) {
    if (!node.is_file()) [[unlikely]] {
        return fail(node.is_directory() ? Error::is_directory : Error::nothing_there);
    }
    end_reserves(&node);
    return format_->load(node);
}

// The piece at `offset`, cut to `end` and to the device. It is empty if the device ends before it.
[[gnu::always_inline]] inline Result<Piece> Volume::locate(Node& file, Offset offset, Offset end,
                                                           bool for_writing) {
    Piece piece = TRY(format_->locate(file, offset, for_writing));
    piece.length = std::min(piece.length, end - offset);
    if (piece.kind == Piece::Kind::stored) {
        const Offset size = mount_.device.size();
        piece.length = std::min(piece.length, size - std::min(size, piece.at));
    }
    return piece;
}

Result<std::size_t> Volume::read(Node& node, Offset offset, Bytes buffer, block::Device& through) {
    TRY(open_bytes(node));
    const Offset size = format_->size_of(node);
    const Offset length = offset < size ? std::min<Offset>(buffer.size(), size - offset) : 0;
    for (Offset done = 0; done < length;) {
        const Piece piece = TRY(locate(node, offset + done, offset + length, false));
        if (piece.length == 0) [[unlikely]] {
            return mount_.health.missing_bytes(format_->mention(node));
        }
        const Bytes part = buffer.subspan(done, piece.length);
        if (piece.kind == Piece::Kind::stored) {
            TRY(through.read(piece.at, part));
        } else if (piece.kind == Piece::Kind::kept) {
            TRY(format_->read(node, offset + done, part));
        } else {
            std::ranges::fill(part, std::byte{});
        }
        done += piece.length;
    }
    return length;
}

Result<std::size_t> Volume::write(Node& node, Offset offset, ConstBytes data,
                                  block::Device& through) {
    TRY(open_bytes(node));
    const Offset limit = format_->traits.max_file_size;
    if (data.empty()) {
        return 0;
    }
    if (offset >= limit) {
        return fail(Error::file_too_large);
    }
    // Filling a hole takes space too.
    TRY(begin_change(node, std::max<Offset>(data.size(), growth_to(node, offset + data.size()))));
    const std::size_t count = TRY(
        format_->write(node, offset, data.first(std::min(data.size(), limit - offset)), through));
    TRY(touch(node, mount_.environment.now()));
    return count;
}

Result<void> Volume::note_written(Node& node) {
    TRY(begin_change(node));
    return touch(node, mount_.environment.now());
}

Result<void> Volume::resize(Node& node, Offset size) {
    if (!node.is_file() && !node.is_directory()) {
        return fail(Error::invalid_argument);
    }
    TRY(open_bytes(node));
    if (size > format_->traits.max_file_size) {
        return fail(Error::file_too_large);
    }
    if (format_->is_read_only(node)) {
        return fail(Error::access_denied);
    }
    TRY(check_writable(node));
    // Revoking may report writes, which are a change of their own.
    if (size < format_->size_of(node)) {
        take_routes_back(node, {size, fs::max_offset - size});
    }
    TRY(begin_change(node, growth_to(node, size)));
    const Result<void> resized = format_->resize(node, size);
    if (!resized && node.presenter != nullptr) {
        node.presenter->attributes_changed(); // A device can fail when the size is already cut.
    }
    return resized ? touch(node, mount_.environment.now()) : resized;
}

Result<Offset> Volume::seek(Node& node, Offset offset, std::uint64_t wanted) {
    if (wanted != protocol::seek_data && wanted != protocol::seek_hole) {
        return fail(Error::invalid_argument);
    }
    TRY(open_bytes(node));
    const Offset size = format_->size_of(node);
    const bool wants_hole = wanted == protocol::seek_hole;
    if (offset >= size) {
        return fail(Error::nothing_there);
    }
    if (!has(protocol::volume_has_holes)) {
        return wants_hole ? size : offset;
    }
    while (offset < size) {
        const Piece piece = TRY(locate(node, offset, size, false));
        if ((piece.kind == Piece::Kind::hole) == wants_hole) {
            return offset;
        }
        if (piece.length == 0) {
            return mount_.health.missing_bytes(format_->mention(node));
        }
        offset += piece.length;
    }
    return wants_hole ? Result<Offset>(size) : fail(Error::nothing_there);
}

Result<void> Volume::check_range(Node& node, Extent range) {
    if (range.length == 0) {
        return fail(Error::invalid_argument);
    }
    TRY(open_bytes(node));
    TRY(check_writable(node));
    const Offset limit = format_->traits.max_file_size;
    if (range.offset > limit || range.length > limit - range.offset) {
        return fail(Error::file_too_large);
    }
    return format_->is_read_only(node) ? fail(Error::access_denied) : Result<void>();
}

Result<void> Volume::punch(Node& node, Extent range) {
    TRY(check_range(node, range));
    if (!has(protocol::volume_has_holes)) {
        return fail(Error::not_supported);
    }
    take_routes_back(node, range);
    TRY(begin_change(node));
    TRY(format_->punch(node, range));
    return touch(node, mount_.environment.now());
}

Result<void> Volume::allocate(Node& node, Extent range, std::uint64_t flags) {
    if (!fs::includes(protocol::allocate_keeps_size, flags)) {
        return fail(Error::invalid_argument);
    }
    TRY(check_range(node, range));
    const Offset end = range.offset + range.length;
    const bool beyond = end > format_->size_of(node);
    // Without holes, a file has storage up to its end, and none behind it.
    if (!has(protocol::volume_has_holes)) {
        if (!beyond) {
            return {};
        }
        return flags == 0 ? resize(node, end) : fail(Error::not_supported);
    }
    TRY(begin_change(node, range.length));
    TRY(format_->allocate(node, range));
    if (beyond && flags == 0) {
        TRY(format_->resize(node, end));
    }
    return touch(node, mount_.environment.now());
}

// Lengthens a placement towards `end`, for as long as the bytes are stored.
void Volume::gather(Node& file, Placement& placement, Offset end, bool for_writing,
                    std::size_t max_extents) {
    while (placement.start + placement.length < end && placement.extents.size() < max_extents) {
        const Result<Piece> piece =
            locate(file, placement.start + placement.length, end, for_writing);
        if (!piece || piece->kind != Piece::Kind::stored || piece->length == 0) {
            return;
        }
        append(placement.extents, {piece->at, piece->length});
        placement.length += piece->length;
    }
}

Result<Placement> Volume::place(Node& node, Offset offset, bool for_writing,
                                std::size_t max_extents) {
    TRY(open_bytes(node));
    const Offset size = format_->size_of(node);
    if (offset >= size) {
        return Placement{};
    }
    // Most files are in one piece, and then nobody need ask again.
    Result<Piece> found = locate(node, 0, size, for_writing);
    if (found && found->length == size) {
        offset = 0;
    } else if (offset != 0) {
        found = locate(node, offset, size, for_writing);
    }
    const Piece first = TRY(found);
    // No route would mean that the file ends here.
    if (first.length == 0) {
        return mount_.health.missing_bytes(format_->mention(node));
    }
    if (for_writing) {
        TRY(begin_change(node));
    }
    if (first.kind != Piece::Kind::stored) {
        return Placement{for_writing ? Piece::Kind::kept : first.kind, offset, first.length, {}};
    }
    Placement rest{first.kind, offset, first.length, {{first.at, first.length}}};
    if (first.length == size) {
        return rest;
    }
    gather(node, rest, size, for_writing, max_extents);
    if (offset == 0 || offset + rest.length < size) {
        return rest;
    }
    // Perhaps all of the pieces fit.
    Placement whole;
    gather(node, whole, offset, for_writing, max_extents - rest.extents.size() + 1);
    if (whole.length != offset) {
        return rest;
    }
    for (const Extent& extent : rest.extents) {
        append(whole.extents, extent);
    }
    whole.length = size;
    return whole.extents.size() <= max_extents ? whole : rest;
}

} // namespace volume
