// A branch or a snapshot, as the manifest has it.
#pragma once

#include <array>
#include <map>

#include "servers/store/layout/keys.h"
#include "servers/store/layout/packing.h"

namespace store {

constexpr std::size_t most_version_name_bytes = 80;
constexpr std::size_t most_listed_apps = 64;
constexpr std::string_view every_app = "*";

// Ventana's rights to a branch. A snapshot has only the first and the last.
namespace right {
constexpr std::uint8_t read = 1; // and fork it
constexpr std::uint8_t write = 2;
constexpr std::uint8_t history = 4; // read its snapshots
constexpr std::uint8_t manage = 8;  // change its list, and delete it
constexpr std::uint8_t all = 15;
} // namespace right

// All about a version that travels with its files.
struct Traits {
    enum Flag : std::uint8_t {
        is_reset = 1, // at each boot, to its origin
        is_local = 2, // it never travels
    };
    using List = std::map<std::string, std::uint8_t, std::less<>>;

    std::int64_t created = 0;
    std::uint8_t flags = 0;
    std::string branch{}; // that it is a snapshot of, while that exists
    List list{};          // empty if it has none

    bool operator==(const Traits&) const = default;
    [[nodiscard]] bool has(Flag flag) const { return (flags & flag) != 0; }
    [[nodiscard]] std::uint8_t listed_for(std::string_view app) const;

    void pack(Packer& packer) const;
    [[nodiscard]] static Traits unpack(Unpacker& unpacker);
};

struct Version {
    enum class Kind : std::uint8_t { branch, snapshot };

    Kind kind = Kind::branch;
    Stamp stamp = first_stamp;
    std::uint16_t number = 0; // no other that is shown has it
    Object objects_end = 0;   // of one that travels, or an origin: it has no object from here on
    std::string creator{};    // an app that may manage it
    std::string mark{};       // how far it has travelled: see transfer/
    Traits traits{};

    [[nodiscard]] bool is_branch() const { return kind == Kind::branch; }
};

// Users don't see the versions that serve theirs. Each has its master's name with one of these.
namespace role {
constexpr std::string_view own = "/own";             // holds the unversioned files
constexpr std::string_view next_own = "/next-own";   // and their copies, on the way to a successor
constexpr std::string_view origin = "/origin";       // what each boot goes back to
constexpr std::string_view renewed = "/renewed";     // a fork of that, about to take over
constexpr std::string_view base = "/base";           // what was last pushed or pulled
constexpr std::string_view sending = "/sending";     // the next of those,
constexpr std::string_view receiving = "/receiving"; // or this
inline constexpr std::array all{own, next_own, origin, renewed, base, sending, receiving};
} // namespace role

inline std::string serving(std::string_view master, std::string_view role) {
    return std::string(master).append(role);
}
inline bool is_hidden(std::string_view name) {
    return name.contains('/');
}

[[nodiscard]] bool is_version_name(std::string_view name);
[[nodiscard]] bool is_app_name(std::string_view name);

} // namespace store
