// A file's bytes and its size.
#include "servers/fat/volume.h"

namespace fat {

Result<void> Volume::open_bytes(Node& node) {
    if (node.is_directory()) {
        return fail(Error::is_directory);
    }
    return tree_.read_chain(node);
}

Result<void> Volume::check_present(const Node& node, fs::Extent extent) {
    if (extent.offset + extent.length <= store_.device.size()) [[likely]] {
        return {};
    }
    store_.health.remark(Health::Oddity::missing_bytes,
                         "\"" + node.name + "\" reaches beyond the end of the image, " +
                             "which is cut short");
    return fail(Error::input_output);
}

Result<std::size_t> Volume::read(Node& node, Offset offset, Bytes buffer, Device& through) {
    TRY(open_bytes(node));
    if (offset >= node.entry.size) {
        return 0;
    }
    const Offset length = std::min<Offset>(buffer.size(), node.entry.size - offset);
    TRY(node.chain.for_each_extent(
        store_.geometry, offset, length, [&](fs::Extent extent, Offset done) -> Result<void> {
            TRY(check_present(node, extent));
            return through.read(extent.offset, buffer.subspan(done, extent.length));
        }));
    return length;
}

Result<std::size_t> Volume::write(Node& node, Offset offset, ConstBytes data, Device& through) {
    TRY(open_bytes(node));
    if (data.empty()) {
        return 0;
    }
    if (offset >= max_file_size) {
        return fail(Error::file_too_large);
    }
    TRY(begin_change());
    return store_bytes(node, offset, data.first(std::min(data.size(), max_file_size - offset)),
                       through);
}

Result<void> Volume::resize(Node& node, Offset size) {
    TRY(open_bytes(node));
    if (size > max_file_size) {
        return fail(Error::file_too_large);
    }
    if ((node.entry.attributes & attribute_read_only) != 0) {
        return fail(Error::access_denied);
    }
    TRY(begin_change());
    if (size < node.entry.size) {
        return cut(node, size);
    }
    TRY(store_bytes(node, size, {}, store_.device));
    return {};
}

// The entry changes only once the bytes are on the device. A failure leaves the file's size and
// chain as they were.
Result<std::size_t> Volume::store_bytes(Node& node, Offset offset, ConstBytes data,
                                        Device& through) {
    const std::uint32_t old_clusters = node.chain.clusters();
    const Result<std::size_t> count = put_bytes(node, offset, data, through);
    if (!count) {
        TRY(shorten(node, old_clusters));
        return count;
    }
    const bool grew = offset + *count > node.entry.size;
    if (grew) {
        node.entry.size = static_cast<std::uint32_t>(offset + *count);
        store_.geometry.set_cluster(node.entry, node.chain.first());
    }
    TRY(touch(node, grew));
    if (node.chain.clusters() != old_clusters && !node.removed) {
        store_.write_back.settle(node.chain.last());
    }
    return count;
}

// Writes zeros from the file's end up to `offset`, and then as much of `data` as there is room for.
Result<std::size_t> Volume::put_bytes(Node& node, Offset offset, ConstBytes data, Device& through) {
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
Result<Offset> Volume::lengthen(Node& node, Offset least, Offset wanted) {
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
Result<void> Volume::shorten(Node& node, std::uint32_t clusters) {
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

Result<void> Volume::cut(Node& node, Offset size) {
    if (node.giver != nullptr) {
        node.giver->take_routes_back();
    }
    if (store_.geometry.clusters_for(size) < node.chain.clusters()) {
        TRY(store_.write_back.disown(node.chain));
    }
    node.entry.size = static_cast<std::uint32_t>(size);
    if (size == 0) {
        // One slot lets go of the whole chain, so this can wait for a commit like any removal.
        store_.geometry.set_cluster(node.entry, Cluster::none);
        TRY(touch(node, true));
        store_.write_back.retire(node.chain);
        return {};
    }
    // The old size must be gone from the device before the chain is cut, or lengthened anew.
    TRY(touch(node, true));
    TRY(store_.write_back.commit());
    return shorten(node, store_.geometry.clusters_for(size));
}

Result<Placement> Volume::place(Node& node, Offset offset, bool for_writing,
                                std::size_t max_extents) {
    TRY(open_bytes(node));
    const Offset size = node.entry.size;
    Placement placement;
    if (offset >= size) {
        return placement;
    }
    // No route would mean that the file ends here.
    TRY(check_present(node, {node.chain.extent_at(store_.geometry, offset).offset, 1}));
    if (for_writing) {
        TRY(begin_change());
    }
    const bool all_present = store_.geometry.whole_clusters == store_.geometry.clusters;
    placement.start = node.chain.runs() <= max_extents && all_present ? 0 : offset;
    for (Offset at = placement.start; at < size && placement.extents.size() < max_extents;) {
        fs::Extent extent = node.chain.extent_at(store_.geometry, at);
        extent.length = std::min<Offset>(extent.length, size - at);
        if (const Offset end = store_.device.size(); extent.offset + extent.length > end) {
            if (extent.offset < end) {
                placement.extents.push_back({extent.offset, end - extent.offset});
            }
            break;
        }
        placement.extents.push_back(extent);
        at += extent.length;
    }
    return placement;
}

} // namespace fat
