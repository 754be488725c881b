// For a handler whose thread outranks its callers: give it a member `idl::Turns turns`.
//
// A reply that is joined to the next wait hands the server's time slice to the caller. Such a
// server gets a new slice whenever one ends, so a caller that spent nearly all its time there would
// never lose the processor. Once in a slice, the reply therefore goes by itself, which queues the
// caller behind its equals.
//
// On Pistachio every reply does: with joined ones from such a server, all threads came to a stop.
#pragma once

#include <l4/kip.h>
#include <l4/syscalls.h>

namespace idl {

class Turns {
public:
    // Asked before each reply.
    [[nodiscard]] bool is_over() {
        if (!is_native_) {
            return true;
        }
        const l4::Word now = l4::system_clock();
        if (end_ == 0) {
            end_ = now + slice_microseconds;
        }
        const bool over = now >= end_;
        end_ = over ? 0 : end_;
        return over;
    }

private:
    static constexpr l4::Word slice_microseconds = 10'000;

    bool is_native_ = l4::kip().has_feature(l4::feature::port_ranges);
    l4::Word end_ = 0; // 0 until the turn's first reply
};

} // namespace idl
