// The hardware that the manifest allows a driver. Plain C++.
#pragma once

#include <task/startup.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace root {

struct Entitlement {
    // Of PCI functions: the start of a class, as "0108", or a vendor and a device, as "1af4:1042".
    std::vector<std::string> patterns;
    std::optional<std::uint64_t> index; // then only that one of those that match, by address
    bool shares = false;                // a function, with other drivers that share

    // Of devices that are not on PCI.
    std::vector<task::Range> ports;
    std::vector<std::uint64_t> lines;
    task::Range registers{}; // physical
};

} // namespace root
