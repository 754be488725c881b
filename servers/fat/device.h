// The words that FAT takes from the libraries.
#pragma once

#include "libfs/volume/dos/heap.h"

namespace fat {

using namespace dos;

} // namespace fat
