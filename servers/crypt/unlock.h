// From a passphrase to the volume key. Serving needs nothing else of the header.
#pragma once

#include "servers/crypt/header.h"
#include "servers/crypt/secret.h"

namespace luks {

struct Unlocked {
    Secret key;
    Segment segment;
};

struct Locked {
    bool wrong_passphrase = false; // so that another one might do
    std::string reason;
};

// Tries every keyslot: with `passphrase` as it is, which is how cryptsetup reads a key file, and
// then without the byte order mark and the line ends that an editor may have added.
[[nodiscard]] std::expected<Unlocked, Locked> unlock(Device& device, const Header& header,
                                                     ConstBytes passphrase);

} // namespace luks
