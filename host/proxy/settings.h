// The proxy's command line, which `baklava mount` writes: KEY=VALUE... -- COMMAND...
#pragma once

#include <string>
#include <vector>

#include "host/proxy/system.h"

namespace proxy {

struct ChannelPlace {
    std::uint64_t offset = 0; // in `memory`
    Descriptor doorbell;      // a stream socket
};

// These descriptors are hidden from `command`, and all others are for it alone.
struct Settings {
    std::string directory;
    std::string source; // what `df` calls the file system
    Descriptor image;   // locked; its open mode says whether the mount is read-only
    Descriptor memory;  // the guest's RAM, sealed against shrinking
    ChannelPlace gateway;
    ChannelPlace disk;
    Descriptor listener;     // optional: see watchers.h
    bool predictable = true; // a file has one path, and reads as it was written
    bool foreground = false;
    bool verbose = false;
    Clock::duration patience{};
    std::vector<std::string> command; // starts the guest
};

[[nodiscard]] Settings parse_settings(int argc, char** argv);

} // namespace proxy
