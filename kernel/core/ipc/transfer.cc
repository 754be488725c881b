// A string is copied once, by the processor's own page tables: the sender's space is loaded, and a
// spare top-level entry of it, the window, borrows the receiver's entry for the buffer. So the
// kernel needs no mapping of users' memory, and the hardware checks the rights and notes the
// access. The window is closed, and the TLB emptied of it, before any user code runs.

#include "kernel/core/ipc/transfer.h"

#include <l4/ipc.h>

#include "kernel/core/memory/mapping.h"
#include "kernel/core/tracing/trace.h"

extern "C" l4::Word copy_or_fault(l4::Word to, l4::Word from, l4::Word size);

namespace kernel::transfer {
namespace {

constexpr Word window_start = WINDOW_START;
constexpr Word window_size = entry_span(root_level);
static_assert(table_index(window_start, root_level) * sizeof(Entry) == WINDOW_ENTRY);

/// The target lies within one top-level entry. Returns the bytes left uncopied.
Word copy_through_window(const Thread& sender, const Thread& receiver, Word to, Word from,
                         Word size) {
    Entry& window = at_physical<Entry>(sender.page_table)[table_index(window_start, root_level)];
    window = at_physical<Entry>(receiver.page_table)[table_index(to, root_level)];
    const Word left = copy_or_fault(window_start + to % window_size, from, size);
    window = 0;
    return left;
}

/// Walks the pieces of one string item, in message registers or in buffer registers.
class Pieces {
public:
    /// Register i is `registers[i * direction]`; those from `end` on do not exist.
    Pieces(const Word* registers, int direction, unsigned first, unsigned end)
        : registers_(registers), direction_(direction), next_(first), end_(end) {}

    /// Moves on until some bytes are left in the piece. False at the end of the string.
    bool find_bytes() {
        while (size == 0) {
            if (!next_piece()) {
                return false;
            }
        }
        return true;
    }

    void advance(Word bytes) {
        address += bytes;
        size -= bytes;
    }

    void skip(Word bytes) {
        while (bytes != 0 && find_bytes()) {
            const Word step = bytes < size ? bytes : size;
            advance(step);
            bytes -= step;
        }
    }

    /// Returns the register behind the item.
    unsigned finish() {
        while (next_piece()) {
        }
        return next_;
    }

    [[nodiscard]] bool is_malformed() const { return malformed_; }
    [[nodiscard]] bool announces_more() const { return more_; }

    Word address = 0;
    Word size = 0;

private:
    bool next_piece() {
        if (pieces_left_ == 0) {
            if (!header_.continued() || malformed_) {
                return false;
            }
            header_ = {next_ < end_ ? take() : ~Word{0}};
            malformed_ = !header_.is_string() || header_.pieces() > end_ - next_;
            if (malformed_) {
                return false;
            }
            pieces_left_ = header_.pieces();
            more_ = more_ || header_.more();
        }
        --pieces_left_;
        address = take();
        size = header_.length();
        return true;
    }

    Word take() { return registers_[std::ptrdiff_t{direction_} * next_++]; }

    const Word* registers_;
    int direction_;
    unsigned next_;
    unsigned end_;
    l4::StringItem header_{l4::StringItem::continued_flag};
    unsigned pieces_left_ = 0;
    bool malformed_ = false;
    bool more_ = false;
};

Word smaller(Word one, Word other) {
    return one < other ? one : other;
}

Outcome copy_pieces(Thread& sender, Thread& receiver, Pieces& string, Pieces& buffer) {
    while (string.find_bytes()) {
        if (!buffer.find_bytes()) {
            return Outcome::overflow;
        }
        Word size =
            smaller(smaller(string.size, buffer.size), window_size - buffer.address % window_size);
        if (!is_user_range(string.address, size) || !is_user_range(buffer.address, size)) {
            return Outcome::overflow;
        }
        if (work::must_pause()) {
            return Outcome::paused;
        }
        size = smaller(size, Word(work::steps_left) * work::bytes_per_step);
        work::spend(size / work::bytes_per_step);
        if (x86::read_cr3() != sender.page_table) {
            x86::write_cr3(sender.page_table);
        }
        const Word left =
            copy_through_window(sender, receiver, buffer.address, string.address, size);
        x86::write_cr3(receiver.page_table);
        string.advance(size - left);
        buffer.advance(size - left);
        sender.progress.done += size - left;
        sender.progress.total += size - left;
        if (left != 0 && x86::fault_address() < window_start) {
            sender.fault = {string.address, l4::rights::read};
            return Outcome::sender_faulted;
        }
        if (left != 0) {
            receiver.fault = {buffer.address, l4::rights::write};
            return Outcome::receiver_faulted;
        }
    }
    return string.is_malformed() ? Outcome::overflow : Outcome::complete;
}

/// Both items are read anew after a page fault or a pause, since the receiver's may have changed.
Outcome copy_string(Thread& sender, Thread& receiver, unsigned end) {
    Progress& progress = sender.progress;
    if (progress.buffer >= l4::buffer_register_count) {
        return Outcome::overflow;
    }
    Pieces string(sender.message, 1, progress.item, end);
    Pieces buffer(&receiver.utcb->br(0), -1, progress.buffer, l4::buffer_register_count);
    string.skip(progress.done);
    buffer.skip(progress.done);
    const Outcome outcome = copy_pieces(sender, receiver, string, buffer);
    if (outcome == Outcome::complete) {
        const unsigned next_buffer = buffer.finish();
        progress.buffer = buffer.announces_more() ? next_buffer : l4::buffer_register_count;
        progress.item = string.finish();
        progress.done = 0;
    }
    return outcome;
}

Outcome map_pages(Thread& sender, Thread& receiver, l4::MapItem item, l4::Fpage window) {
    if (item.fpage.is_nil()) {
        return Outcome::complete;
    }
    if (window.is_nil()) {
        return Outcome::overflow;
    }
    const mapping::Outcome outcome =
        mapping::transfer(*sender.space, *receiver.space, item, window, sender.progress.done);
    if (outcome == mapping::Outcome::complete) {
        sender.progress.done = 0;
        return Outcome::complete;
    }
    return outcome == mapping::Outcome::paused ? Outcome::paused : Outcome::mapping_refused;
}

l4::Acceptor acceptor_of(const Thread& receiver) {
    switch (receiver.errand) {
    case Errand::user:
        return {receiver.utcb->br(0)};
    case Errand::page_fault:
        return l4::Acceptor::make(l4::Fpage::whole_space());
    default:
        return l4::Acceptor::untyped_only();
    }
}

} // namespace

Outcome continue_items(Thread& sender, Thread& receiver) {
    const l4::Tag tag{sender.message[0]};
    const unsigned end = 1 + tag.untyped() + tag.typed();
    const l4::Acceptor acceptor = acceptor_of(receiver);
    unsigned& next = sender.progress.item;
    while (next + 1 < end) {
        const l4::MapItem item{sender.message[next], {sender.message[next + 1]}};
        if (item.is_map() || item.is_grant()) {
            if (const Outcome outcome = map_pages(sender, receiver, item, acceptor.window());
                outcome != Outcome::complete) {
                return outcome;
            }
            trace::note(trace::record::mapping, sender, receiver, item, acceptor.window());
            next += 2;
        } else if (!acceptor.takes_strings()) {
            return Outcome::overflow;
        } else if (const Outcome outcome = copy_string(sender, receiver, end);
                   outcome != Outcome::complete) {
            return outcome;
        }
    }
    return next == end ? Outcome::complete : Outcome::overflow;
}

} // namespace kernel::transfer
