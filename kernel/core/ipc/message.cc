#include "kernel/core/ipc/message.h"

#include <l4/ipc.h>
#include <l4/protocols.h>

#include "kernel/core/machine/clock.h"
#include "kernel/core/machine/lines.h"

namespace kernel::message {
namespace {

namespace exception = l4::exception;

constexpr Word general_registers = exception::r11 - exception::rbx + 1;
static_assert(offsetof(Frame, r11) == (general_registers - 1) * sizeof(Word));

/// The message of a thread on an errand.
void compose(const Thread& sender, Word* words) {
    const Frame& frame = sender.frame;
    words[0] = errand_tag(sender).raw;
    switch (sender.errand) {
    case Errand::page_fault:
        words[1] = sender.fault.address;
        words[2] = sender.peer != nullptr && !sender.sends_to_peer ? l4::page_fault::in_string_copy
                                                                   : frame.rip;
        break;
    case Errand::exception:
        words[exception::rip] = frame.rip;
        x86::copy_words(&words[exception::rbx], &frame.rbx, general_registers);
        words[exception::rsp] = frame.rsp;
        words[exception::rflags] = frame.rflags;
        words[exception::vector] = frame.vector;
        break;
    case Errand::preemption:
        words[1] = clock::now();
        words[2] = 0;
        break;
    default:
        break;
    }
}

void take_answer(Thread& receiver, const Word* words) {
    const unsigned count = l4::Tag{words[0]}.untyped();
    Frame& frame = receiver.frame;
    if (receiver.errand == Errand::start && count >= 2) {
        frame.set_instruction_pointer(words[1]);
        frame.rsp = words[2];
    } else if (receiver.errand == Errand::exception && count >= exception::rflags) {
        frame.set_instruction_pointer(words[exception::rip]);
        x86::copy_words(&frame.rbx, &words[exception::rbx], general_registers);
        frame.rsp = words[exception::rsp];
        frame.set_flags(words[exception::rflags]);
    } else if (receiver.errand == Errand::interrupt) {
        lines::open(receiver.id.number());
    }
}

void give_to_user(const Thread& sender, Thread& receiver, const Word* words) {
    const l4::Tag tag{words[0]};
    const unsigned count = 1 + tag.untyped() + tag.typed();
    Word registers[l4::register_message_words];
#pragma GCC unroll 8
    for (unsigned i = 0; i < l4::register_message_words; ++i) {
        registers[i] = i < count ? words[i] : 0;
    }
    receiver.frame.set_message(registers);
    if (count > l4::register_message_words) {
        x86::copy_words(&receiver.utcb->mr[l4::register_message_words],
                        &words[l4::register_message_words], count - l4::register_message_words);
    }
    receiver.frame.rsi = sender.id_for(receiver).raw;
    if (tag.propagated()) {
        const Thread* origin = threads::find(sender.sending_as);
        receiver.frame.rsi = (origin != nullptr ? origin->id_for(receiver) : sender.sending_as).raw;
        receiver.utcb->sender = sender.id_for(receiver);
    }
}

} // namespace

l4::Tag errand_tag(const Thread& sender) {
    switch (sender.errand) {
    case Errand::page_fault:
        return l4::page_fault::tag(sender.fault.access);
    case Errand::exception:
        return exception::tag;
    case Errand::preemption:
        return l4::preemption::tag;
    default:
        return l4::interrupt::tag;
    }
}

void deliver(const Thread& sender, Thread& receiver) {
    if (receiver.errand != Errand::user) {
        take_answer(receiver, sender.message);
    } else if (sender.errand == Errand::user) {
        give_to_user(sender, receiver, sender.message);
    } else {
        Word words[exception::vector + 1];
        compose(sender, words);
        give_to_user(sender, receiver, words);
    }
}

} // namespace kernel::message
