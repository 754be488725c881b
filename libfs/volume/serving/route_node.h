// The object of a directory route (idl/subtree.idl): an open directory, narrowed to what the layers
// above have allowed.
//
// They judged the directory by its place. So the route lapses before the directory, or one above
// it, leaves that place, and then lets go of it: no client keeps a removed directory alive.
#pragma once

#include "libfs/volume/serving/open_node.h"

namespace volume {

class RouteNode final : public fs::Object, public fs::Subtree {
public:
    [[nodiscard]] static Result<std::shared_ptr<RouteNode>>
    open_at(Serving& serving, Node& base, std::string_view path, const fs::Terms& terms);

    RouteNode(Serving& serving, std::shared_ptr<OpenNode> directory, fs::Terms terms);
    ~RouteNode() override;

    // Null once the route has lapsed.
    [[nodiscard]] const OpenNode* directory() const { return directory_.get(); }

    // What the directory's OpenNode, and the volume, tell their routes.
    void note_new_names();
    void note_may_change(const Place& entry);
    static void lapse_all_within(Serving& serving, const Node& directory);

    [[nodiscard]] bool uses_desks() const override { return true; }
    Result<Attributes> attributes() override;
    Result<fs::VolumeStatus> volume() override { return fail(Error::not_supported); }
    Result<void> flush() override { return fail(Error::not_supported); }
    Result<fs::Found> lookup(std::string_view /*path*/) override {
        return fail(Error::not_supported);
    }
    Result<void> perform(fs::Call& /*call*/, fs::Object& /*new_directory*/) override {
        return fail(Error::not_supported);
    }
    Result<std::string> path_to_show() override {
        return directory_ != nullptr ? directory_->path_to_show() : fail(Error::not_found);
    }

    Result<Attributes> status(std::string_view path) override;
    Result<fs::Opened> open(std::string_view path, fs::Rights rights, std::uint64_t flags) override;
    Result<void> make_directory(std::string_view path) override;
    Result<void> remove(std::string_view path, std::uint64_t kind) override;
    Result<void> rename(std::string_view path, fs::Object& new_directory,
                        std::string_view new_path) override;

    Result<Inner> descend(std::string_view path) override;
    bool repays_listing(std::uint64_t lookups) override;
    Result<bool> list_and_look_ahead(std::uint64_t position, fs::Listing& listing) override;
    Result<std::vector<std::uint32_t>> name_hashes() override;
    [[nodiscard]] std::size_t extra_bytes() const override {
        return sizeof *this + std::span(terms_.fences).size_bytes();
    }

private:
    // The directory, if the route may be used in that way for `path`.
    [[nodiscard]] Result<Node*> admit(std::uint64_t use, std::string_view path);
    [[nodiscard]] Result<void> check_fences(std::string_view path);
    [[nodiscard]] bool is_fenced(std::string_view stored) const;
    void lapse();

    Serving& serving_;
    Volume& volume_;
    std::shared_ptr<OpenNode> directory_; // null once the route has lapsed
    fs::Terms terms_;
    std::string passed_; // the latest directory's name that met no fence, with a slash
    std::list<RouteNode*>::iterator in_volume_;
    std::list<RouteNode*>::iterator in_directory_;
};

} // namespace volume
