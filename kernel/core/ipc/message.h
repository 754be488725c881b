// The untyped side of a message: what a thread sends, and what receiving does to it.
#pragma once

#include "kernel/core/threads/thread.h"

namespace kernel::message {

/// Hands the words of the sender's message to the receiver: to its message registers, or, on one of
/// the kernel's errands, to the protocol. The typed items have been carried out.
void deliver(const Thread& sender, Thread& receiver);

/// Of the message that the kernel sends for a thread on an errand.
[[nodiscard]] l4::Tag errand_tag(const Thread& sender);

} // namespace kernel::message
