#include "kernel/core/tracing/trace.h"

#include <l4/protocols.h>

#include <l4/interrupt_routes.h>

#include "kernel/common/boot.h"
#include "kernel/common/memory.h"
#include "kernel/core/ipc/message.h"
#include "kernel/core/machine/cpu.h"
#include "kernel/core/tracing/trace_buffer.h"

namespace kernel::trace {

bool enabled;

namespace {

Header* header;
Event *ring, *ring_end, *next;

void publish(Word& count, Word growth) {
    asm volatile("" : : : "memory");
    count += growth;
}

[[gnu::always_inline]] inline void add(Event event) {
    event.stamp = x86::time_stamp();
    *next = event;
    next = next + 1 == ring_end ? ring : next + 1;
    publish(header->event_count, 1);
}

/// The bytes that a reply says were moved, if a rule covers it.
Word declared_size(Word request_tag, const Word* reply) {
    for (const SizeRule* rule = header->rules; rule < header->rules + header->rule_count; ++rule) {
        if (rule->request_tag == request_tag && rule->reply_tag == reply[0]) {
            return reply[rule->word];
        }
    }
    return 0;
}

bool awaits_answer(const Thread& sender, const Thread& receiver) {
    return sender.source == receiver.id || sender.source == sender.destination;
}

/// Of a thread on an errand: its start has no request, and a device's message needs no answer.
bool is_oneway(const Thread& thread) {
    return thread.errand == Errand::start ||
           (thread.is_interrupt() && thread.id.number() >= l4::first_message_line);
}

} // namespace

void initialize(Word stamp_khz) {
    for (const l4::MemoryDescriptor& memory : interface_page().memory()) {
        if (memory.type() == l4::MemoryType::reserved && memory.subtype() == boot::trace_subtype) {
            char* buffer = paging::add_trace_buffer(memory.low(), memory.high() + 1);
            header = reinterpret_cast<Header*>(buffer);
            next = ring = reinterpret_cast<Event*>(buffer + events_offset);
            ring_end = reinterpret_cast<Event*>(buffer + (memory.high() + 1 - memory.low()));
            header->stamp_khz = stamp_khz;
            enabled = true;
            cpu::bypass_fast_path();
        }
    }
}

void name(l4::ThreadId thread, const void* text, Word length) {
    const Word size = 2 * sizeof(Word) + boot::align_up(length, sizeof(Word));
    if (!enabled || sizeof(Header) + header->name_bytes + size > events_offset) {
        return;
    }
    Word* words = reinterpret_cast<Word*>(header + 1) + header->name_bytes / sizeof(Word);
    words[0] = thread.raw;
    words[1] = length;
    memcpy(&words[2], text, length);
    publish(header->name_bytes, size);
}

void record::message(Thread& sender, Thread& receiver) {
    Event event{.thread = sender.id,
                .partner = receiver.id,
                .detail = receiver.traced.began,
                .kind = Kind::message};
    if (sender.errand != Errand::user) {
        event.began = sender.traced.errand_began;
        event.subject = message::errand_tag(sender).raw;
        event.flags = is_oneway(sender) ? flag::errand : flag::call | flag::errand;
        receiver.traced.calling = false;
        add(event);
        return;
    }
    event.began = sender.traced.began;
    event.subject = sender.message[0];
    event.size = l4::Tag{event.subject}.typed() != 0 ? sender.progress.total : 0;
    if (receiver.errand != Errand::user) {
        event.flags = is_oneway(receiver) ? flag::errand : flag::errand | flag::reply;
        event.detail = 0;
    } else if (receiver.traced.calling) {
        receiver.traced.calling = false;
        event.flags = flag::reply;
        event.detail = declared_size(receiver.message[0], sender.message);
    } else if (awaits_answer(sender, receiver)) {
        sender.traced.calling = true;
        event.flags = flag::call;
    }
    add(event);
}

void record::failure(Thread& thread, l4::IpcError error) {
    const bool receiving = error.in_receive_phase();
    thread.traced.calling = false;
    add({.began = thread.traced.began,
         .thread = thread.id,
         .partner = receiving ? thread.source : thread.destination,
         .subject = receiving ? 0 : thread.frame.r9,
         .detail = error.raw,
         .kind = Kind::failure});
}

void record::mapping(const Thread& sender, const Thread& receiver, l4::MapItem item,
                     l4::Fpage window) {
    if (item.fpage.is_nil()) {
        return;
    }
    const Word offered = Region::of(item.fpage).size();
    const Word accepted = Region::of(window).size();
    add({.thread = sender.id,
         .partner = receiver.id,
         .subject = item.fpage.raw,
         .size = offered < accepted ? offered : accepted,
         .kind = item.is_grant() ? Kind::grant : Kind::map});
}

void record::unmap(const Thread& thread, l4::Fpage page, bool own_too) {
    add({.thread = thread.id,
         .subject = page.raw,
         .size = Region::of(page).size(),
         .detail = Word{own_too},
         .kind = Kind::unmap});
}

/// Only the page: where in it a table was read could tell of a key.
void record::page_fault(const Thread& thread, PageFault fault) {
    add({.thread = thread.id,
         .subject = boot::align_down(fault.address) | fault.access,
         .detail = thread.frame.rip,
         .kind = Kind::page_fault});
}

} // namespace kernel::trace
