// An open file or directory of a layer: a Forwarder that shows calls to the layer's handlers.
//
// Every way to an operation must meet its handler. So a node is never handed over, has no memory
// to map, and offers only the routes that layer.h found harmless.
//
//   node.cc      attributes, routes and bytes       relay.cc        the operations of idl/calls.idl
//   names.cc     what a directory does              redirected.cc   what a Redirect handler adds
#pragma once

#include <set>

#include "libfs/layer/hooks.h"
#include "libfs/layer/listings.h"
#include "libfs/server/forwarder.h"
#include "libfs/server/open_paths.h"

namespace layer {

// What all nodes of a layer share.
struct Shared {
    const detail::Hooks& hooks;
    bool bypass; // false lets no route pass
    fs::OpenPaths open_paths{};
    std::vector<std::byte> buffer{}; // where handlers see bytes, out of any client's reach
    Listings listings{};
    std::set<Node*> readers{}; // the files that may have to follow a copy
};

// What the nodes of one connection share.
struct Client {
    task::Principal principal;
    std::string app;
    std::vector<fs::Handle> roots; // of every server, if there are several
};

class Node final : public fs::Forwarder {
public:
    Node(Shared& shared, std::shared_ptr<const Client> client, std::string path);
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
    fs::Result<std::string> path_to_show() override { return path().substr(1); }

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
    // What a name in a call stands for. One that can't be looked up keeps the caller's spelling,
    // and is never passed on.
    struct Target {
        std::string path;
        fs::Result<fs::Attributes> found;
        const fs::Handle* directory = nullptr; // where a call on it goes
        std::string_view typed{};
        std::unique_ptr<Step> step{}; // if the layer redirects
        bool is_done = false;         // this request has taken it away, perhaps at an earlier try

        [[nodiscard]] std::string_view name() const { return step ? step->place.path() : typed; }
        [[nodiscard]] fs::Attributes or_absent() const { return found.value_or(fs::Attributes{}); }
    };

    [[nodiscard]] const detail::Hooks& hooks() const { return shared_.hooks; }
    [[nodiscard]] std::string_view app() const { return client_->app; }
    template <typename Call>
    typename Call::Result run(Call call) {
        const fs::Acting acting(client_->principal);
        return hooks().run(std::move(call), state_.get());
    }
    [[nodiscard]] const std::string& path() const { return ticket_.path(); }
    fs::Result<fs::Attributes> describe(std::string_view path, const fs::Attributes& attributes);
    fs::Result<void> flush_below();

    fs::Bytes own_buffer(std::size_t size);
    fs::Result<void> handled_resize(fs::Offset size);
    fs::Result<std::size_t> handled_write(fs::Offset offset, fs::Bytes data);
    fs::Result<void> write_zeros(fs::Offset start, fs::Offset end);
    fs::Result<void> grow(fs::Offset from, fs::Offset to);

    // names.cc
    Target resolve(std::string_view name);
    Target resolve_to_take_away(std::string_view name);
    fs::Result<Target> look_up(std::string_view name);
    fs::Result<void> list_below(std::uint64_t position, fs::Listing& listing);
    fs::Result<void> pass_move(Target& from, Node& new_directory, Target& to, const fs::Call* call);
    fs::Result<void> move(Target& from, Node& new_directory, Target& to, const fs::Call* call);

    // relay.cc
    [[nodiscard]] bool could_evade_handlers(const fs::Call& call) const;
    fs::Result<void> ask_open_handler(const fs::Call& call);
    Target resolve_first_link(std::string_view name);
    fs::Result<void> pass_on_itself(const fs::Call& call);
    fs::Result<void> pass_down(const fs::Call& call, Node& new_directory, Target& from, Target& to);

    // redirected.cc. Of a target without a step, there is nothing to prepare.
    [[nodiscard]] bool walks() const { return is_directory_ && hooks().has<Redirect>(); }
    [[nodiscard]] Tree tree() const { return {hooks(), app()}; }
    fs::Result<Step> own_step();
    fs::Result<fs::Handle> own_directory(Use use);
    Target walk(std::string_view name, std::string_view* behind_link = nullptr);
    fs::Result<void> prepare(Target& target, Use use);
    fs::Result<void> prepare_to_make(Target& target);
    fs::Result<void> prepare_to_remove(Target& target, std::uint64_t kind);
    fs::Result<void> prepare_to_leave(Target& target);
    fs::Result<void> prepare_to_move(Target& from, Target& to);
    fs::Result<void> prepare_call(const fs::Call& call, Target& from, Target& to);
    fs::Result<fs::Attributes> open_redirected(Target& target, fs::Rights rights,
                                               std::uint64_t flags);
    fs::Result<void> follow(const Step& copy);
    void note_lock(const fs::call::Lock& lock);
    [[nodiscard]] std::uint64_t shown_features(std::uint64_t below) const;

    Shared& shared_;
    std::shared_ptr<const Client> client_;
    fs::OpenPaths::Ticket ticket_;
    std::shared_ptr<void> state_;
    fs::Rights granted_ = 0; // those that an Open handler passed
    bool opened_ = false;    // whether a Close is due
    bool is_directory_ = false;

    // If the layer redirects:
    std::size_t server_ = 0;
    std::uint64_t identity_ = 0;
    std::uint64_t generation_ = 0;
    fs::Rights reading_with_ = 0;       // not 0 for one of Shared::readers
    std::vector<fs::call::Lock> locks_; // what such a one would have to take again
};

} // namespace layer
