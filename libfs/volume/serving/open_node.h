// An open node of a volume, as libfs serves it. All opens of a node share one.
#pragma once

#include <list>

#include "libfs/block/handle_device.h"
#include "libfs/server/object.h"
#include "libfs/volume/volume.h"

namespace volume {

class OpenNode;
class RouteNode;

// What the open nodes of a volume share.
struct Serving {
    Volume& volume;
    block::HandleDevice& device;
    bool bypass;        // clients get routes
    bool shares;        // and directory routes and trays
    bool clean_at_sync; // flushing a directory leaves the volume as a stop would
    std::list<OpenNode*> with_write_routes;
    std::vector<OpenNode*> with_promises;
    std::list<RouteNode*> directory_routes;
    bool has_lost_appends = false;

    void call_promises_in() const;
    void stop_writers();
    void renew_unsynced() const;
    // For trouble that can leave a change half made, and so unannounced.
    void doubt_all_names() const;
};

class OpenNode final : public fs::Object,
                       public Presenter,
                       public std::enable_shared_from_this<OpenNode> {
public:
    // Takes over a hold on `node` from Volume::open.
    [[nodiscard]] static std::shared_ptr<OpenNode> adopt(Serving& serving, Node& node);

    OpenNode(Serving& serving, Node& node);
    ~OpenNode() override;

    Result<Attributes> attributes() override;
    [[nodiscard]] bool publishes() const override { return !volume_.has_reserve(node_); }
    Result<fs::VolumeStatus> volume() override;
    Result<bool> ignores_case() override;
    Result<void> flush() override;
    Result<void> set_times(Time accessed, Time modified) override;
    Result<void> perform(fs::Call& call, fs::Object& new_directory) override;
    void opener_ended(std::uint64_t opener) override;
    Result<std::string> path_to_show() override;

    Result<std::size_t> read(Offset offset, Bytes buffer, fs::Mode mode) override;
    Result<std::size_t> write(Offset offset, ConstBytes data, fs::Mode mode) override;
    Result<void> resize(Offset size) override;
    Result<Offset> size() override;
    Result<fs::Shortcut> shortcut(fs::Rights right, Offset offset) override;
    void note_written() override;

    [[nodiscard]] bool uses_desks() const override { return serving_.shares; }
    Result<Offset> promise_room(Offset bytes) override;
    void release_room(Offset bytes) override;
    void note_lost_append() override;
    Result<std::uint64_t> reserve_for_host(Offset length) override;

    Result<fs::Opened> open(std::string_view path, fs::Rights rights, std::uint64_t flags) override;
    Result<fs::Found> lookup(std::string_view path) override;
    Result<Attributes> status(std::string_view path) override;
    Result<void> list(std::uint64_t position, fs::Listing& listing) override;
    Result<void> make_directory(std::string_view path) override;
    Result<void> remove(std::string_view path, std::uint64_t kind) override;
    Result<void> rename(std::string_view path, fs::Object& new_directory,
                        std::string_view new_path) override;
    Result<fs::Entering> enter(std::string_view path, fs::Terms& terms) override;

    void take_routes_back(Extent range) override;
    void note_moving(Extent range) override { revoke_routes(range); }
    void report_writes() override {
        volume_.take_in_appends(node_);
        collect_written();
    }
    void attributes_changed() override;
    void entry_may_change(const Place& entry) override;
    [[nodiscard]] bool bears_server() const override { return is_mounted(); }

    [[nodiscard]] const Node& node() const { return node_; }

private:
    friend class RouteNode;
    friend struct Serving;

    Serving& serving_;
    Volume& volume_;
    Node& node_;
    std::optional<std::list<OpenNode*>::iterator> listed_; // in Serving::with_write_routes
    std::list<RouteNode*> routes_;                         // to this directory
};

inline std::shared_ptr<OpenNode> OpenNode::adopt(Serving& serving, Node& node) {
    if (node.presenter == nullptr) {
        return std::make_shared<OpenNode>(serving, node);
    }
    serving.volume.close(node);
    return static_cast<OpenNode*>(node.presenter)->shared_from_this();
}

inline OpenNode::OpenNode(Serving& serving, Node& node)
    : serving_(serving), volume_(serving.volume), node_(node) {
    node.presenter = this;
}

} // namespace volume
