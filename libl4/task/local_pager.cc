// Every thread of a task faults to the task's local pager, whose own pager is the root task.
//
// It answers a fault in the borrow window, shared memory or a PagedRegion. Any other it passes to
// the root task as if it were its own, and the root task maps the page or notes a crash. The thread
// is then sent to a trap, since only an exception shows the root task its registers.
#include <l4/syscalls.h>
#include <task/memory.h>
#include <task/pager.h>
#include <task/task.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <utility>

#include "libl4/task/runtime.h"
#include "libl4/task/threads/state.h"
#include "libl4/task/threads/thread_locals.h"

namespace task {
namespace {

alignas(page_size) std::array<std::byte, page_size> filler_page;
alignas(page_size) std::array<std::byte, page_size> zero_page;
std::array<std::byte, 4 * page_size> pager_stack;
l4::ThreadId pager;
volatile bool window_faulted = false;
volatile l4::Word keeping = 0; // the fpage that keep_borrowed is filling
std::byte* volatile page_for_zero = nullptr;
l4::Word crashed_stack_pointer = 0;

// An invalid opcode would stop Pistachio.
[[gnu::naked]] void trap() {
    asm("hlt");
}

l4::Registers answer_with(l4::MapItem item) {
    return {{l4::Tag::make(0, 0, 2).raw, item.header, item.fpage.raw}};
}

l4::Registers fill_hole(l4::Word address, std::span<std::byte> page, l4::Word rights) {
    const auto filler =
        l4::Fpage::make(reinterpret_cast<l4::Word>(page.data()), l4::page_bits, rights);
    return answer_with(l4::MapItem::map(filler, address & ~(page_size - 1)));
}

l4::Registers resolve(l4::ThreadId faulter, const l4::Registers& fault) {
    const l4::Word address = fault.mr[1];
    const l4::Word access = l4::page_fault::access(fault.tag());
    if (const l4::Fpage place{keeping}; !place.is_nil() && address == place.base()) {
        keeping = 0;
        const auto lent =
            l4::Fpage::make(layout::borrow_window.start, place.size_bits(), l4::rights::read_write);
        const auto item = l4::MapItem::grant(lent, address);
        return {{l4::Tag::make(0, 0, 2).raw, item.header, item.fpage.raw}};
    }
    if (address < page_size && access == l4::rights::read && page_for_zero != nullptr) {
        return fill_hole(address, {page_for_zero, page_size}, l4::rights::read);
    }
    const bool is_shared = layout::shared.contains(address);
    if ((is_shared || layout::borrow_window.contains(address)) &&
        (access & l4::rights::execute) == 0) {
        shared_holes = shared_holes + (is_shared ? 1 : 0);
        if (is_shared && (access & l4::rights::write) == 0) {
            return fill_hole(address, zero_page, l4::rights::read);
        }
        window_faulted = true;
        return fill_hole(address, filler_page, l4::rights::read_write);
    }
    const auto answer = runtime::answer_in_arena(faulter, address, access);
    if (answer && answer->resolved) {
        return answer->item ? answer_with(*answer->item) : l4::Registers{};
    }
    l4::utcb().accept(l4::Acceptor::make(l4::Fpage::whole_space()));
    const l4::Tag tag = l4::Tag::make(l4::page_fault::tag(access).label(), 3);
    const l4::Tag reply =
        l4::call(runtime::root(), {{tag.raw, address, fault.mr[2], crashed_stack_pointer}}).tag();
    l4::utcb().accept(l4::Acceptor::untyped_only());
    if (!reply.failed() && reply.typed() == 0) {
        const l4::ThreadRegisters to_trap{.control = l4::exchange::set_instruction_pointer,
                                          .instruction_pointer = reinterpret_cast<l4::Word>(trap)};
        crashed_stack_pointer = l4::exchange_registers(faulter, to_trap).old.stack_pointer;
    }
    return {};
}

[[noreturn]] void serve_faults(void* /*argument*/) {
    l4::utcb().exception_handler = runtime::root();
    l4::utcb().accept(l4::Acceptor::untyped_only());
    l4::ThreadId faulter = l4::ThreadId::nil();
    l4::Registers answer{};
    for (;;) {
        const auto got = l4::ipc(faulter, l4::ThreadId::any_local(), l4::Timeouts::reply(), answer);
        const bool is_fault = !got.tag().failed() && l4::page_fault::matches(got.tag()) &&
                              id_of(l4::global_id_of(got.from).raw) == self();
        faulter = is_fault ? got.from : l4::ThreadId::nil();
        answer = is_fault ? resolve(faulter, got.message) : l4::Registers{};
    }
}

} // namespace

volatile unsigned shared_holes = 0;

void runtime::start_local_pager() {
    const auto thread = start_thread(serve_faults, nullptr, pager_stack);
    if (!thread) {
        std::abort();
    }
    pager = *thread;
    adopt_thread();
}

void runtime::adopt_thread() {
    l4::utcb().thread_word_0 = 0; // see <newlib.h>
    l4::utcb().pager = pager;
    l4::utcb().exception_handler = root();
}

std::span<std::byte> borrow_window() {
    return runtime::bytes_of(layout::borrow_window);
}

void runtime::show_at_address_zero(std::span<std::byte> page) {
    page_for_zero = page.data();
}

// Pages move only in a message, so this faults, and the pager's answer grants them.
bool keep_borrowed(std::span<std::byte> place) {
    const auto pages = l4::Fpage::make(reinterpret_cast<l4::Word>(place.data()),
                                       std::countr_zero(place.size()), l4::rights::all);
    l4::flush(pages);
    const unsigned holes = shared_holes;
    keeping = pages.raw;
    runtime::make_present({pages.base(), 1});
    if (shared_holes == holes) {
        return true;
    }
    l4::flush(pages);
    return false;
}

bool take_window_fault() {
    if (!window_faulted) [[likely]] {
        return false;
    }
    window_faulted = false;
    filler_page.fill(std::byte{0}); // or one client's bytes could reach another's file
    return true;
}

} // namespace task
