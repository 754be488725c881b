// One app's way through the access server: each operation on a name, judged and passed down.
//
// A path is never judged as the app spelled it. The server below first gives its canonical form,
// and that form is both what the rules see and what goes down. Paths here start at the root.
// The exception is an app whose verdict is the same everywhere, which needs no such lookup.
//
// No server follows a symbolic link, so what is judged is what is reached, even if a link is put in
// its way meanwhile. The app follows a link itself, and comes back with the path that results.
#pragma once

#include "libfs/server/open_paths.h"
#include "libfs/server/subtree.h"
#include "servers/access/names.h"
#include "servers/access/policy.h"

namespace acl {

using fs::OpenPaths;

class Gate {
public:
    struct Passed {
        fs::OpenedHandle opened;
        std::string path;
        bool exclusive;
    };

    Gate(std::string_view app, std::span<const Rule> rules, Names names, OpenPaths& open_paths)
        : app_(app), policy_(rules, app), names_(std::move(names)), open_paths_(open_paths) {}

    [[nodiscard]] std::string_view app() const { return app_; }
    [[nodiscard]] OpenPaths& open_paths() const { return open_paths_; }
    [[nodiscard]] Verdict judge_all() const { return policy_.everywhere(); }
    [[nodiscard]] Verdict judge(std::string_view path) const {
        const auto key = names_.key(path);
        return key ? policy_.judge(*key) : Verdict();
    }

    // Whether such an open is allowed whatever its path, and nobody needs to know where it led.
    [[nodiscard]] bool is_free(fs::Rights rights, std::uint64_t flags) const {
        const bool writes = (rights & (protocol::right_write | protocol::right_change)) != 0 ||
                            (flags & (protocol::open_create | protocol::open_truncate)) != 0;
        return policy_.everywhere().read && (!writes || policy_.everywhere().write);
    }
    [[nodiscard]] const fs::Handle& root() const { return names_.root(); }

    [[nodiscard]] fs::Result<fs::Attributes> status(std::string_view path) const {
        return policy_.everywhere().read ? root().status(path) : judged_status(path);
    }
    [[nodiscard]] fs::Result<Passed> open(std::string_view path, fs::Rights rights,
                                          std::uint64_t flags) const;
    [[nodiscard]] fs::Result<fs::Found> lookup(std::string_view path) const;
    [[nodiscard]] fs::Result<void> make_directory(std::string_view path) const;
    [[nodiscard]] fs::Result<void> remove(std::string_view path, std::uint64_t kind) const;
    [[nodiscard]] fs::Result<void> rename(std::string_view path, std::string_view new_path) const;

    [[nodiscard]] fs::Result<fs::Entering> enter(std::string_view path, fs::Terms& terms) const;

    // An operation of idl/calls.idl that has a path.
    [[nodiscard]] fs::Result<void> perform(const fs::Call& call) const;

private:
    struct Move {
        Names::Place from;
        Names::Place to;
    };

    fs::Result<Names::Place> vacant(std::string_view path) const;
    fs::Result<void> read_name(const fs::Call& call) const;
    fs::Result<void> link(const fs::Call& call) const;
    fs::Result<void> swap(const fs::Call& call) const;
    fs::Result<Move> places_of(std::string_view path, std::string_view new_path) const;
    template <typename Rename>
    fs::Result<void> move(std::string_view path, std::string_view new_path, Rename rename) const;
    fs::Result<void> check_discard(const Names::Place& place) const;
    fs::Result<void> check_move(const Names::Place& from, const Names::Place& to) const;
    fs::Result<Names::Place> visible(std::string_view path) const;
    fs::Result<fs::Attributes> judged_status(std::string_view path) const;
    fs::Result<void> check_move_of_one(std::string_view path, std::string_view new_path,
                                       bool is_file) const;
    fs::Result<void> check_move_of_contents(std::string_view path, std::string_view new_path) const;

    std::string app_;
    Policy policy_;
    Names names_;
    OpenPaths& open_paths_;
};

} // namespace acl
