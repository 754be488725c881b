// A file's bytes and its size.
//
// Only the bytes before the valid length are stored. The rest have clusters, but read as zeros, and
// no route shows what those clusters held before. Older drivers of Linux and exfat-fuse do show it,
// so a file that grows here gets real zeros.
#include "libfs/block/zeros.h"
#include "servers/exfat/exfat.h"

namespace exfat {

// Behind the size, it finds a reserve.
Result<volume::Piece> Exfat::locate(volume::Node& file, Offset offset, bool /*for_writing*/) {
    const Node& node = own(file);
    const Offset valid = node.valid() != node.size() ? node.valid() : fs::max_offset;
    if (offset >= valid) {
        return volume::Piece::hole(node.size() - offset);
    }
    const fs::Extent extent = node.chain.extent_at(store_.geometry, offset);
    return volume::Piece::stored(extent.offset, std::min(extent.length, valid - offset));
}

// Makes the chain cover `wanted` bytes, or as many as it can if that is at least `least`. A file
// gets a chain in the table only when its clusters stop being neighbours. That is written before
// the entry that says so, and means nothing until then.
Result<Offset> Exfat::lengthen(Node& node, Offset least, Offset wanted) {
    const Geometry& geometry = store_.geometry;
    Chain& chain = node.chain;
    if (wanted <= geometry.bytes_in(chain)) {
        return wanted;
    }
    WriteBack& write_back = store_.write_back;
    std::uint32_t count =
        TRY(write_back.room_for(geometry.clusters_needed(wanted) - chain.clusters()));
    const Offset covered = geometry.bytes_in(chain) + Offset{count} * geometry.cluster_size;
    if (covered < least) {
        return fail(Error::no_space);
    }
    while (count != 0) {
        const Run run = write_back.allocate(chain.last(), count);
        if (node.is_root()) { // Having no size, it reaches as far as its chain does.
            write_back.link_root(chain.last(), run.first);
        } else if (node.is_chained) {
            TRY(store_.table.link({chain.last(), 1}, run.first));
        } else if (!chain.empty() && chain.last() + 1 != run.first) {
            TRY(store_.table.link(chain.run(0), run.first));
            node.is_chained = true;
        }
        if (node.is_chained) {
            TRY(store_.table.link(run, end_of_chain));
        }
        chain.append(run);
        count -= run.count;
    }
    return std::min(wanted, covered);
}

// Frees what the size doesn't need, at once, so no size on the device may reach into that.
Result<void> Exfat::shorten(Node& node) {
    Chain& chain = node.chain;
    const std::uint32_t kept = store_.geometry.clusters_for(node.size());
    if (chain.clusters() == kept) {
        return {};
    }
    while (chain.clusters() > kept) {
        const Run run = chain.pop(kept);
        store_.write_back.release(run);
        store_.bitmap.search_from(run.first);
    }
    node.is_chained = node.is_chained && kept != 0;
    return node.is_chained ? store_.table.link({chain.last(), 1}, end_of_chain) : Result<void>();
}

Result<void> Exfat::set_size(Node& node, Offset size, Offset valid) {
    const Geometry& geometry = store_.geometry;
    if (!node.removed) {
        store_.write_back.note_claims(std::int64_t{geometry.clusters_for(size)} -
                                      geometry.clusters_for(node.size()));
    }
    node.note_size(size, valid);
    return write_head(node);
}

// Writes zeros from the valid length up to `offset`, and then the data. The entry changes only once
// they are on the device. A failure leaves the file's size and clusters as they were.
Result<void> Exfat::put_bytes(Node& node, Offset offset, ConstBytes data, Device& through) {
    const Offset start = std::min(offset, node.valid());
    const auto for_each_extent = [&](Offset from, Offset length, auto write) {
        return node.chain.for_each_extent(
            store_.geometry, from, length, [&](fs::Extent extent, Offset done) {
                return extent.offset + extent.length <= store_.device.size()
                           ? write(extent, done)
                           : store_.health.missing_bytes(mention(node));
            });
    };
    store_.write_back.note_data_written();
    const auto clear = [&](fs::Extent extent, Offset /*done*/) {
        return block::make_zero(store_.device, extent.offset, extent.length);
    };
    const auto fill = [&](fs::Extent extent, Offset done) {
        return through.write(extent.offset, data.subspan(done, extent.length));
    };
    Result<void> put = for_each_extent(start, offset - start, clear);
    put = put ? for_each_extent(offset, data.size(), fill) : put;
    if (!put) {
        TRY(shorten(node));
        return put;
    }
    const Offset end = offset + data.size();
    return end > node.valid() ? set_size(node, std::max(end, node.size()), end) : put;
}

Result<std::size_t> Exfat::write(volume::Node& file, Offset offset, ConstBytes data,
                                 Device& through) {
    Node& node = own(file);
    if (offset + data.size() > node.valid()) {
        TRY(make_resizable(node));
    }
    const Offset end = TRY(lengthen(node, offset + 1, offset + data.size()));
    TRY(put_bytes(node, offset, data.first(end - offset), through));
    return end - offset;
}

Result<void> Exfat::resize(volume::Node& file, Offset size) {
    Node& node = own(file);
    if (size == node.size()) {
        return {};
    }
    TRY(make_resizable(node));
    if (size > node.size()) {
        TRY(lengthen(node, size, size));
        return put_bytes(node, size, {}, store_.device);
    }
    // Here already, so that the commit below never leaves the new size with the old time.
    times_.set_modified(node.head.file, store_.environment.now());
    TRY(set_size(node, size, std::min(size, node.valid())));
    if (size == 0) {
        // One slot lets go of all the clusters, so this can wait for a commit like any removal.
        store_.write_back.retire(node.chain);
        node.is_chained = false;
        return {};
    }
    // The old size must be gone from the device before its bytes are freed, or written anew.
    TRY(store_.write_back.commit());
    return shorten(node);
}

// Clusters behind a file's end, as there are in the middle of any write that grows it. The
// allowance covers them until they are taken in or released (write_back.h).
class Exfat::Tail final : public volume::Reserve {
public:
    Tail(Exfat& exfat, Node& node) : exfat_(exfat), node_(node) {}

    Result<void> take_in(Offset size) override {
        exfat_.store_.write_back.note_data_written();
        return exfat_.set_size(node_, size, size);
    }
    Result<void> release() override { return exfat_.shorten(node_); }

private:
    Exfat& exfat_;
    Node& node_;
};

// Appending behind bytes that are not stored takes zeros first, which is left to write().
Result<std::unique_ptr<volume::Reserve>> Exfat::reserve(volume::Node& file, Offset end) {
    Node& node = own(file);
    if (node.valid() != node.size()) {
        return fail(Error::not_supported);
    }
    TRY(make_resizable(node));
    TRY(lengthen(node, end, end));
    return std::make_unique<Tail>(*this, node);
}

} // namespace exfat
