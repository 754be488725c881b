// The ELF note that says which version of the interfaces a program was built for. The runtime puts
// it into every program, and program.ld gives it the only PT_NOTE header.
#pragma once

#include <protocol/file_types.h>

#include <array>
#include <cstdint>

namespace task {

struct VersionNote {
    std::uint32_t owner_size = 8;
    std::uint32_t content_size = 4;
    std::uint32_t type = 4; // host/baklava/kit/note.py lists the others
    std::array<char, 8> owner{"Baklava"};
    std::uint32_t version = protocol::interface_version;
};

} // namespace task
