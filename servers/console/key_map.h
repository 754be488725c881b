// From scan codes of set 1, on a US keyboard, to the bytes that an xterm would send. Plain C++.
#pragma once

#include <bitset>
#include <cstdint>
#include <string>

namespace console {

class KeyMap {
public:
    // Empty for a modifier, a release, a prefix or a key with no meaning.
    [[nodiscard]] std::string translate(std::uint8_t scan_code);
    void release_all() { held_.reset(); }

    [[nodiscard]] bool caps_lock() const { return caps_lock_; }
    [[nodiscard]] bool num_lock() const { return num_lock_; }

private:
    [[nodiscard]] std::string press(unsigned code) const;

    std::bitset<256> held_; // a key with the prefix 0xE0 has 128 added
    bool extended_ = false;
    unsigned to_skip_ = 0;
    bool caps_lock_ = false;
    bool num_lock_ = true;
};

} // namespace console
