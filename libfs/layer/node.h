// An open file or directory of a layer: a Forwarder that shows calls to the layer's handlers.
//
// Every way to an operation must meet its handler. So a node is never handed over, has no memory
// to map, and offers only the routes that layer.h found harmless.
#pragma once

#include "libfs/layer/hooks.h"
#include "libfs/server/forwarder.h"
#include "libfs/server/open_paths.h"

namespace layer {

// What all nodes of a layer share.
struct Shared {
    const detail::Hooks& hooks;
    fs::OpenPaths open_paths;
    std::vector<std::byte> buffer; // where handlers see bytes, out of any client's reach
};

class Node final : public fs::Forwarder {
public:
    // `app` is the label of `principal`, and must outlive the node.
    Node(Shared& shared, task::Principal principal, std::string_view app, std::string path);
    ~Node() override;

    // Makes this node the root of a connection.
    fs::Result<void> connect(fs::Handle root);

    fs::Result<fs::Attributes> attributes() override;
    fs::Result<fs::VolumeStatus> volume() override;
    fs::Result<void> flush() override;
    fs::Result<void> close() override;
    fs::Result<void> set_times(std::int64_t accessed, std::int64_t modified) override;
    fs::Result<void> perform(fs::Call& call, fs::Object& new_directory) override;
    fs::Result<fs::Shortcut> shortcut(fs::Rights right, fs::Offset offset) override;
    fs::Handle* growth_below() override;

    fs::Result<fs::ConstBytes> view(fs::Offset offset, fs::Bytes buffer, fs::Mode mode) override;
    fs::Result<std::size_t> read(fs::Offset offset, fs::Bytes buffer, fs::Mode mode) override;
    fs::Result<std::size_t> write(fs::Offset offset, fs::ConstBytes data, fs::Mode mode) override;
    fs::Result<fs::Written> append(fs::ConstBytes data, fs::Mode mode) override;
    fs::Result<void> resize(fs::Offset size) override;
    fs::Result<void> pin(fs::Extent range) override;

    fs::Result<fs::Opened> open(std::string_view name, fs::Rights rights,
                                std::uint64_t flags) override;
    [[nodiscard]] bool sees_every_listing() const override { return hooks().has<Open>(); }
    fs::Result<fs::Found> lookup(std::string_view name) override;
    fs::Result<fs::Attributes> status(std::string_view name) override;
    fs::Result<void> list(std::uint64_t position, fs::Listing& listing) override;
    fs::Result<void> make_directory(std::string_view name) override;
    fs::Result<void> remove(std::string_view name, std::uint64_t kind) override;
    fs::Result<void> rename(std::string_view name, fs::Object& new_directory,
                            std::string_view new_name) override;
    fs::Result<fs::Entering> enter(std::string_view name, fs::Terms& terms) override;

private:
    // A name that can't be looked up keeps the caller's spelling, and is never passed on.
    struct Place {
        std::string path;
        fs::Result<fs::Found> found;
    };

    [[nodiscard]] const detail::Hooks& hooks() const { return shared_.hooks; }
    template <typename Call>
    typename Call::Result run(Call call) {
        const fs::Acting acting(principal_);
        return hooks().run(std::move(call), state_.get());
    }
    [[nodiscard]] const std::string& path() const { return ticket_.path(); }
    [[nodiscard]] std::string path_of(std::string_view name) const;
    Place resolve(std::string_view name);
    fs::Result<fs::Attributes> describe(std::string_view path, const fs::Attributes& attributes);

    // relay.cc
    [[nodiscard]] bool could_evade_handlers(const fs::Call& call) const;
    fs::Result<void> ask_open_handler(const fs::Call& call);
    fs::Result<void> pass_down(const fs::Call& call, Node& target, const Place& from,
                               const Place& to);

    fs::Bytes own_buffer(std::size_t size);
    fs::Result<void> handled_resize(fs::Offset size);
    fs::Result<std::size_t> handled_write(fs::Offset offset, fs::Bytes data);
    fs::Result<void> write_zeros(fs::Offset start, fs::Offset end);
    fs::Result<void> grow(fs::Offset from, fs::Offset to);

    Shared& shared_;
    task::Principal principal_;
    std::string_view app_;
    fs::OpenPaths::Ticket ticket_;
    std::shared_ptr<void> state_;
    fs::Rights granted_ = 0; // those that an Open handler passed
    bool opened_ = false;    // whether a Close is due
};

} // namespace layer
