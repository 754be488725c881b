// What mass storage needs of the `usb` server. The errors are those of idl/usb.idl.
#pragma once

#include <string>
#include <vector>

#include "libfs/common/types.h"
#include "libfs/driver/world.h"

namespace usb_storage {

using namespace driver;
using fs::Error;
using fs::fail;
using fs::Result;

using Handle = std::uint64_t;

struct Interface {
    Handle handle;
    std::uint64_t attachment;
    std::uint64_t power_cuts;
    bool is_super_speed;
    std::string place;
};

class Bus {
public:
    static constexpr std::size_t largest_transfer = 65536;

    struct Listing {
        std::vector<Interface> interfaces;
        Microseconds quiet;
    };

    struct Moved {
        bool has_stalled;   // and the endpoint has been reset
        std::size_t length; // that came in
    };

    virtual ~Bus() = default;

    [[nodiscard]] virtual Result<Listing> list() = 0;
    // The highest unit's number, if the device tells it.
    [[nodiscard]] virtual Result<std::uint8_t> ask_last_unit(Handle handle) = 0;
    // Sends `out`, or else fills `in`. Busy if it is not over by the deadline.
    [[nodiscard]] virtual Result<Moved> transfer(Handle handle, fs::ConstBytes out, fs::Bytes in,
                                                 Microseconds deadline) = 0;
    virtual void reset(Handle handle) = 0;
};

} // namespace usb_storage
