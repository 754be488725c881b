// Some formats, as the host would hand them to the server.
#pragma once

#include "libfs/block/signatures.h"

namespace partition {

inline const block::Signatures& known_formats() {
    static constexpr std::array arguments{
        "partition",
        "formats.0.type=crypt",
        "formats.0.title=LUKS",
        "formats.0.match=16384=534b554cbabe",
        "formats.1.type=fat",
        "formats.1.title=FAT",
        "formats.1.match=11=0002,0010 14!0000 21=f0,f8",
        "formats.1.labels.0.at=43",
        "formats.1.labels.0.size=11",
        "formats.1.labels.0.match=38=29 43!4e4f204e414d45",
        "formats.1.sizes.0.count.at=19",
        "formats.1.sizes.0.count.size=2",
        "formats.1.sizes.0.unit.at=11",
        "formats.1.sizes.0.unit.size=2",
        "formats.2.type=crypt",
        "formats.2.title=LUKS",
        "formats.2.match=0=4c554b53babe",
        "formats.3.type=ext",
        "formats.3.title=ext",
        "formats.3.match=1080=53ef",
    };
    static const block::Signatures signatures({arguments.size(), arguments.data()});
    return signatures;
}

} // namespace partition
