// A path on one of the servers below, and what a layer does there by itself.
//
// Within a handler, the servers below judge all of it as the app's: see as_itself().
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "libfs/client/handle.h"

namespace layer {

// The root of what the stack file's `on` names, counted from 0. It takes a handler's paths.
[[nodiscard]] fs::Handle& server(std::size_t index);
[[nodiscard]] std::size_t server_count();

class Place {
public:
    Place() = default;
    // The path is from the server's root. It may lack the first slash, or end in one.
    Place(std::size_t server, std::string_view path);

    // For a Redirect handler: what no server stores, and nobody can change. The names in such a
    // directory come from AddNames, and each needs a place of its own.
    [[nodiscard]] static Place made_up_file(std::string bytes);
    [[nodiscard]] static Place made_up_directory();

    [[nodiscard]] std::size_t server() const { return server_; }
    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] bool is_made_up() const { return made_up_.has_value(); }

    [[nodiscard]] Place operator/(std::string_view beneath) const;
    [[nodiscard]] Place parent() const;
    bool operator==(const Place&) const = default;

    // What is there, and its path as it is stored. The kind is kind_absent also if the way there is
    // missing, or leads through a file or a link. Where the first server tells two spellings
    // apart, so do all.
    [[nodiscard]] fs::Result<fs::Found> find() const;
    [[nodiscard]] fs::Result<bool> exists() const;

    [[nodiscard]] fs::Result<fs::Handle> open(fs::Rights rights, std::uint64_t flags = 0) const;
    [[nodiscard]] fs::Result<std::string> read() const; // a whole file
    [[nodiscard]] fs::Result<std::vector<std::string>> names() const;

    // Ends early if `visit` says false.
    using Visitor = std::function<fs::Result<bool>(std::string_view name, const fs::Attributes&)>;
    [[nodiscard]] fs::Result<void> for_each_name(const Visitor& visit) const;

    // Makes the directories that are missing on the way here. Each is a copy of the one as far
    // above `model`, or else has mode 0700.
    [[nodiscard]] fs::Result<void> make_parents(const Place& model = {0, "/"}) const;

    // These three make their target's parents, and replace nothing: already_exists. Only a copy
    // goes to another server: cross_device.
    [[nodiscard]] fs::Result<void> move_to(const Place& target) const;
    [[nodiscard]] fs::Result<void> link_to(const Place& target) const;
    // Of a file, a link, a special file, or a directory without its names; with the mode, owner,
    // times, extended attributes and holes. A file appears whole or not at all, and is durable.
    [[nodiscard]] fs::Result<void> copy_to(const Place& target) const;

    // A file or an empty directory.
    [[nodiscard]] fs::Result<void> remove() const;
    // Where nothing is: whether the layers below would let a file be made here, and removed.
    [[nodiscard]] fs::Result<void> check_removable() const;

private:
    struct MadeUp {
        std::uint32_t kind;
        std::string bytes;
        bool operator==(const MadeUp&) const = default;
    };

    [[nodiscard]] fs::Result<void> check_changeable() const;
    [[nodiscard]] fs::Result<void> check_target(const Place& target) const;

    std::size_t server_ = 0;
    std::string path_ = "/";
    std::optional<MadeUp> made_up_;
};

namespace detail {

// Before any other use.
void set_servers(std::vector<fs::Handle> roots);

// What the volume of each server's root declares. Asked once, as the layer itself.
[[nodiscard]] std::uint64_t features_of(std::size_t server);
constexpr std::uint64_t spelling_features = protocol::volume_ignores_case | protocol::volume_spells;

// Under this name a copy is made, beside its target.
[[nodiscard]] const std::string& partial_name();

// While one lasts, each change through a Place is refused, and noted.
class DryRun {
public:
    DryRun() : before_(std::exchange(current_, this)) {}
    DryRun(const DryRun&) = delete;
    DryRun& operator=(const DryRun&) = delete;
    ~DryRun() { current_ = before_; }

    [[nodiscard]] bool has_refused() const { return has_refused_; }
    [[nodiscard]] static bool refuses() {
        return current_ != nullptr && (current_->has_refused_ = true);
    }

private:
    static inline DryRun* current_ = nullptr;

    DryRun* before_;
    bool has_refused_ = false;
};

} // namespace detail
} // namespace layer
