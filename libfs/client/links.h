// Turns a path as people write it into one that a server accepts: relative to a directory handle,
// with no ".", ".." or spare slashes, and in the end with no symbolic link on it.
//
//     fs::Resolver place(fs::root());
//     TRY(place.start("/lib/../etc/passwd"));
//     fs::Handle file = TRY(place.open(fs::read_rights)).handle;
//
// No server follows a link. A call goes out as if its path had none, so such a path costs nothing
// more. If it meets one, the link's target takes its place and the call is made again. Whatever a
// link says, and whenever it is swapped, the layers thus judge the very path that is acted on, and
// nothing above the root can be named.
#pragma once

#include <array>

#include "libfs/client/handle.h"
#include "libfs/common/path.h"

namespace fs {

// What to do with a link that is the last name of a path.
enum class LastLink : std::uint8_t { follow, keep, refuse };

class Resolver {
public:
    enum class Ending : std::uint8_t { name, name_and_slash, dot, dot_dot, root };

    using AskStatus = Result<Attributes> (*)(const Handle& directory, std::string_view path);

    // Absolute paths and targets start at `root`, and ".." ends there.
    explicit Resolver(const Handle& root, AskStatus ask = ask_base)
        : root_(&root), directory_(&root), ask_status_(ask) {}
    Resolver(const Resolver&) = delete;
    Resolver& operator=(const Resolver&) = delete;

    // One of these comes first. `path` must outlive the resolver. If it is relative, it starts at
    // `inside`, a plain path without links; or at `directory`, which was opened through the root,
    // itself a connection.
    [[nodiscard]] Result<void> start(std::string_view path, std::string_view inside = {}) {
        if (path.size() - 1 < text_.size() - 1) [[likely]] {
            const std::size_t slashes = path.front() == '/' ? 1 : 0;
            const std::string_view rest(path.data() + slashes, path.size() - slashes);
            if ((slashes != 0 || inside.empty()) && !rest.empty() && is_plain_path(rest)) {
                path_ = rest;
                return {};
            }
        }
        return rewrite(path, inside);
    }
    [[nodiscard]] Result<void> start(std::string_view path, const Handle& directory) {
        directory_ = path.starts_with('/') ? root_ : &directory;
        return start(path);
    }

    // Where to make the next call.
    [[nodiscard]] const Handle& directory() const { return *directory_; }
    [[nodiscard]] std::string_view path() const { return path_; }
    [[nodiscard]] bool is_from_root() const { return directory_ == root_; }

    // Spells the same place from the root. Stale if another task has moved the directory.
    [[nodiscard]] Result<void> return_to_root();

    [[nodiscard]] Ending ending() const { return ending_; }
    [[nodiscard]] bool ends_in_name() const { return ending_ <= Ending::name_and_slash; }
    [[nodiscard]] bool must_be_directory() const {
        return ending_ != Ending::name && !path_.empty();
    }

    // Beyond max_links_followed, a call gives meets_link.
    [[nodiscard]] unsigned links_met() const { return links_met_; }

    // For a call at this path that has failed with `error`: success if it should be made again, at
    // the new path. `other` is the second path of a call that has two.
    [[nodiscard, gnu::cold]] Result<void> go_on(Error error, LastLink last,
                                                Resolver* other = nullptr);

    // Makes `call(directory, path)` until it meets no link. It acts on the last name itself.
    template <typename Call>
    [[nodiscard]] auto run(Call call, Resolver* other = nullptr) {
        for (;;) {
            auto result = call(*directory_, path_);
            if (result) [[likely]] {
                return result;
            }
            if (const auto again = go_on(result.error(), LastLink::keep, other); !again) {
                return decltype(result)(fail(again.error()));
            }
        }
    }

    // These give not_found if nothing is there, and not_directory if something else is spelled as
    // only a directory can be.
    [[nodiscard]] Result<Attributes> status(LastLink last = LastLink::follow) {
        Result<Attributes> result = ask_status_(*directory_, path_);
        if (!result || result->kind != protocol::kind_file || ending_ != Ending::name) {
            finish_status(result, last);
        }
        return result;
    }
    [[nodiscard]] Result<Found> lookup(LastLink last = LastLink::follow);
    [[nodiscard]] Result<OpenedHandle> open(Rights rights, std::uint64_t flags = 0,
                                            LastLink last = LastLink::follow);

private:
    static Result<Attributes> ask_base(const Handle& directory, std::string_view path) {
        return directory.status(path);
    }

    Result<void> rewrite(std::string_view path, std::string_view inside);
    Result<void> follow(std::string_view path);
    Result<void> append(std::string_view names);
    Result<bool> pass_link(Error error, LastLink last);
    [[nodiscard]] Result<void> judge(std::uint64_t kind, LastLink last) const;
    void finish_status(Result<Attributes>& result, LastLink last);

    const Handle* root_;
    const Handle* directory_;
    AskStatus ask_status_;
    std::string_view path_; // in text_, or in the caller's own if that is plain already
    Ending ending_ = Ending::name;
    std::uint8_t links_met_ = 0;
    std::uint8_t links_missed_ = 0;
    std::array<char, protocol::max_path> text_;
};

} // namespace fs
