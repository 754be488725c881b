// A file's bytes and its size.
#include "servers/fat/fat.h"

namespace fat {

Result<void> Fat::check_present(const Node& node, fs::Extent extent) {
    if (extent.offset + extent.length <= store_.device.size()) [[likely]] {
        return {};
    }
    return store_.health.missing_bytes(mention(node));
}

Result<volume::Piece> Fat::locate(volume::Node& file, Offset offset, bool /*for_writing*/) {
    const fs::Extent extent = own(file).chain.extent_at(store_.geometry, offset);
    return volume::Piece::stored(extent.offset, extent.length);
}

Result<void> Fat::resize(volume::Node& file, Offset size) {
    if (size < size_of(file)) {
        return cut(own(file), size);
    }
    TRY(write(file, size, {}, store_.device));
    return {};
}

// The entry changes only once the bytes are on the device. A failure leaves the file's size and
// chain as they were.
Result<std::size_t> Fat::write(volume::Node& file, Offset offset, ConstBytes data,
                               Device& through) {
    Node& node = own(file);
    const std::uint32_t old_clusters = node.chain.clusters();
    const Result<std::size_t> count = put_bytes(node, offset, data, through);
    if (!count) {
        TRY(shorten(node, old_clusters));
        return count;
    }
    if (offset + *count > node.entry.size) {
        node.entry.size = static_cast<std::uint32_t>(offset + *count);
        store_.geometry.set_cluster(node.entry, node.chain.first());
        TRY(write_entry(node));
    }
    if (node.chain.clusters() != old_clusters && !node.removed) {
        store_.write_back.settle(node.chain.last());
    }
    return count;
}

// Writes zeros from the file's end up to `offset`, and then as much of `data` as there is room for.
Result<std::size_t> Fat::put_bytes(Node& node, Offset offset, ConstBytes data, Device& through) {
    const Offset end = TRY(lengthen(node, offset + (data.empty() ? 0 : 1), offset + data.size()));
    const Offset size = node.entry.size;
    store_.write_back.note_data_written();
    if (offset > size) {
        TRY(node.chain.for_each_extent(store_.geometry, size, offset - size,
                                       [&](fs::Extent extent, Offset /*done*/) -> Result<void> {
                                           TRY(check_present(node, extent));
                                           return write_zeros(store_.device, extent.offset,
                                                              extent.length);
                                       }));
    }
    TRY(node.chain.for_each_extent(
        store_.geometry, offset, end - offset, [&](fs::Extent extent, Offset done) -> Result<void> {
            TRY(check_present(node, extent));
            return through.write(extent.offset, data.subspan(done, extent.length));
        }));
    return end - offset;
}

// Makes the chain cover `wanted` bytes, or as many as it can if that is at least `least`.
Result<Offset> Fat::lengthen(Node& node, Offset least, Offset wanted) {
    const Geometry& geometry = store_.geometry;
    const std::uint32_t needed = geometry.clusters_for(wanted);
    while (node.chain.clusters() < needed) {
        const Cluster last = node.chain.last();
        const Result<Run> run = store_.write_back.allocate(last, needed - node.chain.clusters());
        if (!run) {
            const Offset covered = Offset{node.chain.clusters()} * geometry.cluster_size;
            if (run.error() == Error::no_space && covered >= least) {
                return covered;
            }
            return fail(run.error());
        }
        if (last != Cluster::none) {
            TRY(store_.table.link(last, run->first));
        }
        node.chain.append(*run);
    }
    return wanted;
}

// Frees the chain's tail at once, so no size on the device may reach into it.
Result<void> Fat::shorten(Node& node, std::uint32_t clusters) {
    if (node.chain.clusters() <= clusters) {
        return {};
    }
    std::vector<Run> tail;
    while (node.chain.clusters() > clusters) {
        tail.push_back(node.chain.pop(clusters));
    }
    TRY(store_.table.release_popped(tail));
    if (clusters == 0) {
        return {};
    }
    if (!node.removed) {
        store_.write_back.settle(node.chain.last());
    }
    return store_.table.end_chain(node.chain.last());
}

Result<void> Fat::cut(Node& node, Offset size) {
    if (store_.geometry.clusters_for(size) < node.chain.clusters()) {
        TRY(store_.write_back.disown(node.chain));
    }
    node.entry.size = static_cast<std::uint32_t>(size);
    // Here already, so that the commit below never leaves the new size with the old time.
    std::ignore = stamp(node, environment_.now());
    if (size == 0) {
        // One slot lets go of the whole chain, so this can wait for a commit like any removal.
        store_.geometry.set_cluster(node.entry, Cluster::none);
        TRY(write_entry(node));
        store_.write_back.retire(node.chain);
        return {};
    }
    // The old size must be gone from the device before the chain is cut, or lengthened anew.
    TRY(write_entry(node));
    TRY(store_.write_back.commit());
    return shorten(node, store_.geometry.clusters_for(size));
}

} // namespace fat
