#include "apps/shell/media/turn.h"

#include <protocol/media.h>
#include <task/family.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "apps/shell/interruption.h"
#include "libfs/common/result.h"

namespace shell::media {
namespace {

using protocol::Error;
using NameBuffer = std::array<char, protocol::max_task_name + 1>;

protocol::Media::Client root() {
    return {{task::own_startup().root_thread}};
}

// Makes a call until it gives anything but Busy.
Attempt<protocol::Result<void>> persist(auto call) {
    constexpr std::uint64_t look_for_interruption = 100'000;
    for (;;) {
        const std::uint64_t bell = task::family::bell();
        if (const protocol::Result<void> result = call(); result != std::unexpected(Error::busy)) {
            return result;
        }
        if (interruption::is_due()) {
            return Refusal("");
        }
        task::family::await_bell(bell, look_for_interruption);
    }
}

Refusal refusal(const std::string& server, Error error) {
    switch (error) {
    case Error::no_space:
        return Refusal("there is no room for more servers; close a disk first");
    case Error::no_memory:
        return Refusal("there is no memory for more servers; close a disk first");
    case Error::already_exists:
        return Refusal("the stack has a server named " + server + " already");
    default:
        return Refusal(server + ": " + protocol::name(error));
    }
}

} // namespace

std::string Fact::text(std::string_view key) const {
    const std::string mark = '\0' + std::string(key) + "=";
    const std::size_t at = words.find(mark);
    return at == std::string::npos ? "" : &words[at + mark.size()];
}

std::uint64_t Fact::number(std::string_view key) const {
    const std::string digits = text(key);
    std::uint64_t value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return value;
}

bool Recipe::is(std::string_view trait) const {
    return (" " + traits + " ").contains(" " + std::string(trait) + " ");
}

Turn::~Turn() {
    if (is_on_) {
        static_cast<void>(root().leave_turn());
    }
}

Attempt<> Turn::begin() {
    const auto begun = TRY(persist([] { return root().begin_turn(); }));
    if (!begun) {
        return Refusal(begun.error() == Error::not_supported
                           ? "this stack opens no disks; that takes a view with the key `media`"
                           : "only an operator may list, open and close disks");
    }
    is_on_ = true;
    NameBuffer name;
    std::array<char, protocol::max_stack_text + 1> traits;
    while (const auto each = root().recipe(recipes_.size(), name, traits)) {
        recipes_.push_back({std::string(each->name), std::string(each->traits)});
    }
    return {};
}

Attempt<bool> Turn::end() {
    const auto ended = TRY(persist([] { return root().end_turn(); }));
    is_on_ = false;
    return ended.has_value();
}

Attempt<Recipe> Turn::recipe_named(std::string_view name) const {
    const auto found = std::ranges::find(recipes_, name, &Recipe::name);
    return found != recipes_.end() ? Attempt<Recipe>(*found) : Refusal("no server opens that");
}

Attempt<Recipe> Turn::recipe_that_is(std::string_view trait) const {
    const auto found =
        std::ranges::find_if(recipes_, [trait](const Recipe& each) { return each.is(trait); });
    return recipe_named(found != recipes_.end() ? std::string_view(found->name) : "");
}

Attempt<bool> Turn::start(const Recipe& recipe, const std::string& name, const std::string& on,
                          const Words& arguments) {
    std::string words;
    for (const std::string& argument : arguments) {
        words += argument + '\0';
    }
    if (const auto added = root().add(recipe.name, name, on, words); !added) {
        return refusal(name, added.error());
    }
    return TRY(persist([&] { return root().check_running(name); })).has_value();
}

Attempt<> Turn::remove(const std::string& name) {
    const auto removed = TRY(persist([&] { return root().remove(name); }));
    return removed ? Attempt<>() : refusal(name, removed.error());
}

Attempt<> Turn::show(const Shown& shown) {
    const auto done = root().show(shown.server, shown.point, shown.read_only ? 1 : 0);
    return done ? Attempt<>() : refusal(shown.server, done.error());
}

Attempt<std::vector<Fact>> Turn::facts(const std::string& server, std::string_view kind) const {
    std::vector<Fact> all;
    std::array<char, protocol::max_media_words> buffer;
    for (std::size_t index = 0;; ++index) {
        const auto words = root().fact(server, index, buffer);
        if (!words && words.error() == Error::no_space) {
            return Refusal(server + " has found more than can be listed");
        }
        if (!words) {
            return all;
        }
        if (Fact fact{'\0' + std::string(words->begin(), words->end())};
            fact.text("kind") == kind) {
            all.push_back(std::move(fact));
        }
    }
}

std::vector<Shown> Turn::shown() const {
    std::vector<Shown> all;
    NameBuffer point;
    NameBuffer server;
    while (const auto each = root().shown(all.size(), point, server)) {
        all.push_back(
            {std::string(each->point), std::string(each->server), each->shown.read_only != 0});
    }
    return all;
}

} // namespace shell::media
