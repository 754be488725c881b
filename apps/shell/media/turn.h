// An operator's turn at adding servers to the running stack, and removing them: idl/media.idl.
#pragma once

#include <expected>
#include <string>
#include <string_view>
#include <vector>

#include "apps/shell/invocation.h"

namespace shell::media {

// The error is for the user. It is empty after Ctrl-C.
template <typename T = void>
using Attempt = std::expected<T, std::string>;
using Refusal = std::unexpected<std::string>;

// Fails the command if the attempt did.
template <typename T>
bool conclude(Invocation& call, const Attempt<T>& attempt) {
    return attempt || (attempt.error().empty() ? call.fail("", EINTR) : call.fail(attempt.error()));
}

// What a server has found out. Its texts may come from a disk, and are not to be trusted.
struct Fact {
    [[nodiscard]] std::string text(std::string_view key) const;     // or empty
    [[nodiscard]] std::uint64_t number(std::string_view key) const; // or 0
    [[nodiscard]] bool flag(std::string_view key) const { return text(key) == "true"; }

    std::string words; // each key=value, after a NUL
};

// docs/internals/media.md lists the traits.
struct Recipe {
    [[nodiscard]] bool is(std::string_view trait) const;

    std::string name;
    std::string traits;
};

struct Shown {
    std::string point;
    std::string server;
    bool read_only;
};

class Turn {
public:
    Turn() = default;
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn(); // has the root task clear up, and doesn't wait for that

    // Waits for any other operator's to end.
    [[nodiscard]] Attempt<> begin();

    // Removes what is not shown. False if any server of this turn did not stop cleanly.
    [[nodiscard]] Attempt<bool> end();

    [[nodiscard]] const std::vector<Recipe>& recipes() const { return recipes_; }
    [[nodiscard]] Attempt<Recipe> recipe_named(std::string_view name) const;
    [[nodiscard]] Attempt<Recipe> recipe_that_is(std::string_view trait) const;

    // False if the server refused to start. It has then said why, unless it was told not to.
    [[nodiscard]] Attempt<bool> start(const Recipe& recipe, const std::string& name,
                                      const std::string& on, const Words& arguments);
    [[nodiscard]] Attempt<> remove(const std::string& name);
    [[nodiscard]] Attempt<> show(const Shown& shown);

    [[nodiscard]] Attempt<std::vector<Fact>> facts(const std::string& server,
                                                   std::string_view kind) const;
    [[nodiscard]] std::vector<Shown> shown() const;

private:
    std::vector<Recipe> recipes_;
    bool is_on_ = false;
};

} // namespace shell::media
