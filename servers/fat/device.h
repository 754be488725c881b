// The words that FAT takes from the libraries.
#pragma once

#include "libfs/block/device.h"
#include "libfs/volume/environment.h"

namespace fat {

using block::atom_size;
using block::Device;
using block::Health;
using fs::Bytes;
using fs::ConstBytes;
using fs::Error;
using fs::fail;
using fs::Offset;
using fs::Result;
using volume::Environment;
using volume::Time;

} // namespace fat
