#include "kernel/core/machine/lines.h"

#include <utility>

#include "kernel/core/kip.h"
#include "kernel/core/machine/apic.h"
#include "kernel/core/machine/io_apic.h"
#include "kernel/core/machine/pic.h"

namespace kernel::lines {
namespace {

static_assert(pc::isa_line_count == l4::first_message_line);

/// An I/O APIC forgets an edge on a masked line. So such a line stays unmasked until a second edge
/// comes, which is raised again when the line is opened.
enum class Edge : std::uint8_t { open, reported, missed };

bool uses_io_apic;
Edge edges[pc::isa_line_count];

bool accept_from_8259(unsigned line) {
    if (pic::is_spurious(line)) {
        if (line >= 8) {
            pic::end_interrupt(pic::cascade_line);
        }
        return false;
    }
    pic::set_masked(line, true);
    pic::end_interrupt(line);
    return true;
}

bool accept_from_io_apic(unsigned line) {
    const bool is_level = io_apic::is_level(line);
    const bool is_news = is_level || edges[line] == Edge::open;
    if (!is_level) {
        edges[line] = is_news ? Edge::reported : Edge::missed;
    }
    if (is_level || !is_news) {
        io_apic::set_masked(line, true);
    }
    apic::end_interrupt();
    return is_news;
}

} // namespace

void initialize(const pc::Wiring& wiring) {
    // In this order, or a tick from the firmware's time could stay pending with no vector to it.
    pic::initialize(first_vector);
    apic::initialize();
    uses_io_apic = io_apic::initialize(wiring, first_vector);
    if (!uses_io_apic) {
        pic::set_masked(pic::cascade_line, false);
        apic::accept_8259();
    }
}

bool accept(unsigned line) {
    if (line >= pc::isa_line_count) {
        apic::end_interrupt();
        return true;
    }
    return uses_io_apic ? accept_from_io_apic(line) : accept_from_8259(line);
}

void open(unsigned line) {
    if (line >= pc::isa_line_count) {
        return;
    }
    if (!uses_io_apic) {
        return pic::set_masked(line, false);
    }
    io_apic::set_masked(line, false);
    if (std::exchange(edges[line], Edge::open) == Edge::missed) {
        apic::raise(first_vector + line);
    }
}

void close(unsigned line) {
    if (line >= pc::isa_line_count) {
        return;
    }
    if (!uses_io_apic) {
        return pic::set_masked(line, true);
    }
    io_apic::set_masked(line, true);
    edges[line] = Edge::open;
}

std::optional<l4::InterruptRoute> route_of(Word line) {
    const bool is_isa = line < pc::isa_line_count;
    if (is_isa ? !io_apic::id_for(line) : line >= interrupt_count) {
        return std::nullopt;
    }
    return l4::InterruptRoute{.destination = apic::id(),
                              .vector = std::uint8_t(first_vector + line),
                              .io_apic =
                                  is_isa ? io_apic::id_for(line).value_or(0) : std::uint8_t{},
                              .is_level = is_isa && io_apic::is_level(line),
                              .is_x2apic = apic::is_x2apic()};
}

} // namespace kernel::lines
