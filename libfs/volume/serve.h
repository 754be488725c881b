// A format as a server:
//
//     int main(int argc, char** argv) {
//         volume::serve(argc, argv, example::mount);
//     }
//
// It takes the keys that docs/extending/volume-library.md lists, and leaves the others to the
// format.
#pragma once

#include "libfs/volume/format.h"

namespace volume {

// What the server's `on` must name. Servers that only read can share a file.
enum class On : std::uint8_t { file, read_only_file, nothing };

[[noreturn]] void serve(int argc, const char* const* argv, Mounter mounter, On on = On::file);

} // namespace volume
