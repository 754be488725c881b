// Steps on a disk of 1 MiB whose device takes loans.
#pragma once

#include "libfs/client/handle.h"

// Adds 1 to each byte with one read and one write, through a capability of `pieces` extents.
fs::Result<void> raise_in_place(fs::Handle& disk, std::size_t pieces);

// Offers loans that don't allow what is asked. None may move a byte, or make the device fault.
fs::Result<void> offer_bad_loans(fs::Handle& disk);

// A ring's buffer is released, so that its loan leads nowhere. A write from there must not be made.
fs::Result<void> write_from_released_pages(fs::Handle& disk);
