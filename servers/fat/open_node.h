// An open file or directory of the volume, as libfs serves it. All opens of a node share one.
#pragma once

#include <list>

#include "libfs/server/object.h"
#include "servers/fat/handle_device.h"
#include "servers/fat/volume.h"

namespace fat {

class OpenNode;

struct Mount {
    Volume& volume;
    HandleDevice& device;
    bool bypass;
    std::list<OpenNode*> with_write_routes;
    bool clean_at_sync = false; // flushing a directory leaves the volume as a stop would
};

class OpenNode final : public fs::Object,
                       public RouteGiver,
                       public std::enable_shared_from_this<OpenNode> {
public:
    // Takes over a hold on `node` from Volume::open.
    [[nodiscard]] static std::shared_ptr<OpenNode> adopt(Mount& mount, Node& node);

    OpenNode(Mount& mount, Node& node);
    ~OpenNode() override;

    Result<fs::Attributes> attributes() override;
    [[nodiscard]] bool publishes() const override { return true; }
    Result<fs::VolumeStatus> volume() override;
    Result<bool> ignores_case() override { return true; }
    Result<void> flush() override;
    Result<void> set_times(Time accessed, Time modified) override;
    Result<void> perform(fs::Call& call, fs::Object& new_directory) override;

    Result<std::size_t> read(Offset offset, Bytes buffer, fs::Mode mode) override;
    Result<std::size_t> write(Offset offset, ConstBytes data, fs::Mode mode) override;
    Result<void> resize(Offset size) override;
    Result<Offset> size() override;
    Result<fs::Shortcut> shortcut(fs::Rights right, Offset offset) override;
    void note_written() override;

    Result<fs::Opened> open(std::string_view path, fs::Rights rights, std::uint64_t flags) override;
    Result<fs::Found> lookup(std::string_view path) override;
    Result<fs::Attributes> status(std::string_view path) override;
    Result<void> list(std::uint64_t position, fs::Listing& listing) override;
    Result<void> make_directory(std::string_view path) override;
    Result<void> remove(std::string_view path, std::uint64_t kind) override;
    Result<void> rename(std::string_view path, fs::Object& new_directory,
                        std::string_view new_path) override;

    void take_routes_back() override { revoke_routes(); }
    void report_writes() override { collect_written(); }
    void attributes_changed() override;
    [[nodiscard]] bool bears_server() const override { return is_mounted(); }

private:
    Mount& mount_;
    Node& node_;
    std::optional<std::list<OpenNode*>::iterator> listed_; // in Mount::with_write_routes
};

} // namespace fat
