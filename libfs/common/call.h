// An operation of idl/calls.idl, on its way through a client, a layer or a server.
//
// A layer needs only its effect and its paths. Whoever carries it out takes the struct that the IDL
// compiler made of it, reads the arguments there, and leaves the results there.
#pragma once

#include <protocol/calls.h>

#include "libfs/common/path.h"
#include "libfs/common/types.h"

namespace fs {

namespace call = protocol::call;

struct Call {
    const idl::Operation& operation;
    void* body;
    std::string_view path{};
    std::string_view new_path{};
    std::uint64_t opener = 0; // in a server: which open of the file the call came through
    std::string_view label{}; // and whose that is

    template <typename Body>
    [[nodiscard]] static Call of(Body& body, std::string_view path = {},
                                 std::string_view new_path = {}) {
        return {Body::operation, &body, path, new_path};
    }

    // The same call, with the paths that it has further down.
    [[nodiscard]] Call at(std::string_view below, std::string_view new_below = {}) const {
        return {operation, body, below, new_below, opener, label};
    }

    // Null if it is another operation.
    template <typename Body>
    [[nodiscard]] Body* as() const {
        return operation.number == Body::operation.number ? static_cast<Body*>(body) : nullptr;
    }

    template <typename Visitor>
    decltype(auto) visit(Visitor&& visitor) const {
        return call::visit(operation.number, body, visitor);
    }

    // What a server says that doesn't offer the operation.
    [[nodiscard]] std::unexpected<Error> refusal() const { return fail(operation.otherwise); }

    [[nodiscard]] bool changes() const {
        return operation.effect == protocol::changes_attributes ||
               operation.effect == protocol::changes_bytes ||
               operation.effect == protocol::changes_volume || changes_names();
    }
    [[nodiscard]] bool is_on_volume() const {
        return operation.effect == protocol::reads_volume ||
               operation.effect == protocol::changes_volume;
    }
    [[nodiscard]] bool changes_names() const {
        return operation.effect == protocol::adds_name || operation.paths == 2;
    }
    [[nodiscard]] bool is_on_bytes() const {
        return operation.effect == protocol::reads_bytes ||
               operation.effect == protocol::changes_bytes;
    }

    // Beyond right_attributes, which every call needs. A lock needs only one of its two.
    [[nodiscard]] Rights rights() const {
        switch (operation.effect) {
        case protocol::tells_of_volume:
        case protocol::reads_name:
            return 0;
        case protocol::holds_lock:
            return protocol::right_read | protocol::right_write;
        default:
            return changes() ? protocol::right_change : protocol::right_read;
        }
    }
    [[nodiscard]] bool is_allowed_by(Rights held) const {
        return rights() == 0 || (rights() & held) != 0;
    }

    // After a reads_name that succeeded: the part of `path` that the answer is about.
    [[nodiscard]] std::string_view subject() const {
        const auto* link = as<call::ReadLink>();
        std::string_view rest = path;
        for (auto after = link != nullptr ? link->names_after : 0; after != 0 && !rest.empty();
             --after) {
            rest = parent_path(rest);
        }
        return rest;
    }
};

} // namespace fs
