// What the test driver does for whoever writes an Order to its file. Reading gives the answer.
#pragma once

#include <array>
#include <cstdint>

namespace test_driver {

// An `edu` that the server named "claimer" claims once it has been restarted.
inline constexpr std::uint16_t contested_function = 0x1D << 3;

enum class Verb : std::uint64_t {
    life,       // how often it was restarted
    function,   // the one that it has claimed
    read_pci,   // function, offset
    write_pci,  // function, offset, value
    claim,      // function, unit
    map,        // physical, size
    allocate,   // size; gives the physical address
    attach,     // line
    route,      // function
    read_port,  // port
    peek,       // gives a word of the registers of a function that it only looked at as it started
    fetch,      // has the device read a word at an address
    store,      // has the device write that word to an address
    send_off,   // the same, without waiting for the device
    buffer,     // gives the address of its DMA memory
    kept,       // gives the first word there
    open_loan,  // lender, loan; gives the address
    close_loan, // loan
    opened,     // gives the address of the last loan that it has opened
};

struct Order {
    Verb verb;
    std::uint64_t life; // a successor ignores what ended its predecessor
    std::array<std::uint64_t, 3> words;
};

} // namespace test_driver
