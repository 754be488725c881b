// A boot can end with the guest's report that the image needs another stack. The proxy doesn't read
// that: it hands the boot's log back to `baklava mount`, in host/baklava/appliance/again.py.
#pragma once

#include <string>
#include <vector>

#include "host/proxy/system/system.h"

namespace proxy {

class Again {
public:
    Again() = default;
    // `file` may hold passphrases. `lock` is optional, and stays open for the command.
    Again(Descriptor file, Descriptor lock, std::vector<std::string> command);

    void keep(std::string_view log) const;
    void give_up() { *this = {}; }

    // Becomes the command if a log was kept, by this process or by a child.
    void start_if_kept() const;

private:
    Descriptor file_;
    Descriptor lock_;
    off_t first_size_ = 0;
    std::vector<std::string> command_;
};

} // namespace proxy
