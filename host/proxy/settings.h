// The proxy's command line, which host/baklava/appliance writes: KEY=VALUE... -- COMMAND...
#pragma once

#include <string>
#include <vector>

#include "host/proxy/again.h"
#include "host/proxy/copy/order.h"
#include "host/proxy/fuse/mount_options.h"
#include "host/proxy/system/system.h"

namespace proxy {

struct ChannelPlace {
    std::uint64_t offset = 0; // in `memory`
    Descriptor doorbell;      // a stream socket
};

// A further image, which is only read.
struct LowerImage {
    Descriptor file;      // locked
    std::uint64_t offset; // of its channel, in `memory`
};

// See operators.h.
struct OperatorPlace {
    Descriptor listener; // optional, for a mount
    std::string address; // in place of a `directory`
    std::string greeting;
};

// These descriptors are hidden from `command`, and all others are for it alone.
struct Settings {
    std::string directory;
    std::string source;     // the image's path, or else the stack file's
    std::string image_path; // `source`, or an overlay on it
    std::string hint;       // why Linux may refuse to mount there
    Descriptor image;       // locked; none if the stack has no disk
    Descriptor memory;      // the guest's RAM, sealed against shrinking
    ChannelPlace gateway;
    ChannelPlace disk; // with the image
    std::vector<LowerImage> lower_images;
    bool grows = false;  // `image` may
    Descriptor listener; // optional: see watchers.h
    Again again;         // optional
    copy::Order copy;    // in place of a `directory`
    OperatorPlace operators;
    bool read_only = false;
    MountOptions mount_options;
    bool predictable = true;     // a file has one path, and reads as it was written
    bool is_one_volume = true;   // a flush of any file covers all the others
    bool is_device_ours = false; // a block device that is to be claimed, and mounted as fuseblk
    bool foreground = false;
    bool verbose = false;
    Clock::duration patience{};
    std::vector<std::string> explainer; // of backtraces: see host/baklava/backtraces.py
    std::vector<std::string> command;   // starts the guest
    std::vector<Descriptor> for_command;
};

[[nodiscard]] Settings parse_settings(int argc, char** argv);

} // namespace proxy
