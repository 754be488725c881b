// The typed items of a message: strings, mappings and grants.
#pragma once

#include "kernel/core/threads/thread.h"

namespace kernel::transfer {

enum class Outcome : std::uint8_t {
    complete,
    paused, // see work.h
    overflow,
    mapping_refused,
    sender_faulted,
    receiver_faulted,
};

/// Carries out the typed items of the sender's message, from where its `progress` stands.
/// After a page fault, the `fault` of the thread in question says where it was.
Outcome continue_items(Thread& sender, Thread& receiver);

} // namespace kernel::transfer
