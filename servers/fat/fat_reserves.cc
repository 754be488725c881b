// Storage behind a file's end: a chain that goes on beyond the file's size, as it does in the
// middle of any write that grows it. It has this server's own end mark until it is released, so
// that a repair frees what a power cut leaves of it (write_back.h).
#include "servers/fat/fat.h"

namespace fat {

class Fat::Tail final : public volume::Reserve {
public:
    Tail(Fat& fat, Node& node) : fat_(fat), node_(node), old_clusters_(node.chain.clusters()) {}

    Result<void> take_in(Offset size) override {
        fat_.store_.write_back.note_data_written();
        node_.entry.size = static_cast<std::uint32_t>(size);
        fat_.store_.geometry.set_cluster(node_.entry, node_.chain.first());
        return write_entry(node_);
    }

    // Room that another system left behind the file's end stays.
    Result<void> release() override {
        Store& store = fat_.store_;
        const std::uint32_t kept =
            std::max(old_clusters_, store.geometry.clusters_for(node_.entry.size));
        if (kept < node_.chain.clusters()) {
            store.table.reuse_from(node_.chain.at(kept));
            TRY(fat_.shorten(node_, kept));
        } else if (kept != old_clusters_ && !node_.removed) {
            store.write_back.settle(node_.chain.last());
        }
        return node_.removed ? store.write_back.disown(node_.chain) : Result<void>();
    }

private:
    Fat& fat_;
    Node& node_;
    const std::uint32_t old_clusters_;
};

Result<std::unique_ptr<volume::Reserve>> Fat::reserve(volume::Node& file, Offset end) {
    auto tail = std::make_unique<Tail>(*this, own(file));
    if (const Result<Offset> covered = lengthen(own(file), end, end); !covered) {
        TRY(tail->release());
        return fail(covered.error());
    }
    return tail;
}

} // namespace fat
