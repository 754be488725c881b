// What the code generated for relayed operations (idl/calls.idl) is made of. It knows no IPC.
#pragma once

#include <protocol/errors.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace idl {

struct Operation {
    const char* name;
    unsigned number; // its place in the interface
    std::uint64_t effect;
    unsigned paths; // 0, 1 or 2
    bool once;      // it must not happen twice, and so carries a token
    protocol::Error otherwise;
};

// The parameters that each layer replaces on a call's way down. An operation uses those it has.
struct Envelope {
    std::uint64_t capability = 0;
    std::uint64_t new_capability = 0;
    std::uint64_t token = 0;
    std::string_view path;
    std::string_view new_path;
};

} // namespace idl
