// Every way into and out of the kernel, and the IPC fast path.
//
// There is one kernel stack, empty whenever a user thread runs, and interrupts are off in the
// kernel but for its idle loop. A thread that is not running is wholly described by its Thread.

#include "kernel/core/layout.h"

// The order of Frame.
.macro push_registers
    .irp register, r11, r9, r8, rbp, rdi, rsi, rdx, rcx, rax, r15, r14, r13, r12, r10, rbx
    push %\register
    .endr
.endm

.macro pop_registers
    .irp register, rbx, r10, r12, r13, r14, r15, rax, rcx, rdx, rsi, rdi, rbp, r8, r9, r11
    pop %\register
    .endr
.endm

.macro save_caller
    mov current(%rip), %rbp
    mov %rsp, FRAME_RSP(%rbp)
    mov %rcx, FRAME_RIP(%rbp)
    mov %r11, FRAME_RFLAGS(%rbp)
.endm

// Copies rdx bytes from rsi to rdi. Changes those two and rcx.
.macro copy_string
    mov %edx, %ecx
    shr $3, %ecx
    rep movsq
    mov %edx, %ecx
    and $7, %ecx
    rep movsb
.endm

.macro restore_arguments
    mov FRAME_RCX(%rbp), %rcx
    mov FRAME_RDX(%rbp), %rdx
    mov FRAME_RDI(%rbp), %rdi
    mov FRAME_R8(%rbp), %r8
.endm

    .globl stub_page, local_id_view // for link.ld to check
    .set stub_page, STUB_PAGE
    .set local_id_view, LOCAL_ID_PAGE

// Users call these through the KIP. The return address tells the kernel which it was.
    .section .stubs, "ax"
    .rept TIME_STUB + 1
    syscall
    ret
    .balign STUB_SIZE, 0xCC
    .endr
    .balign 4096, 0xCC

    .section .text.entry, "ax"

// As clock::now().
not_ipc:
    cmp $STUB_PAGE + CLOCK_STUB * STUB_SIZE + SYSCALL_SIZE, %rcx
    jne slow_path
    mov %rdx, %rbp
    rdtsc
    shl $32, %rdx
    or %rdx, %rax
    sub clock_scale(%rip), %rax
    mulq clock_scale + 8(%rip)
    shrd $48, %rdx, %rax
    mov %rbp, %rdx
    sysretq

no_receiver: // within reach of JRCXZ
    jmp slow_path

// The fast path takes a call or a reply-and-wait with no receive timeout, to a global ID that is
// waiting for it, of untyped words and at most one short, simple string. It changes nothing that
// slow_path needs until it is sure to finish.
//
// A switch of spaces empties the TLB, and under emulation refilling it is most of a crossing's
// time. So this code and its tables lie in one page, and only a long string uses the stack.
//
//   rbp the caller   rcx the receiver   rdi, r11 free
//   rsi to   rdx from   r8 timeouts   r9, rax, rbx, r10, r12-r15 MR0-7
    .globl system_call_entry
system_call_entry:
    save_caller
    cmp $STUB_PAGE + IPC_STUB * STUB_SIZE + SYSCALL_SIZE, %rcx
    jne not_ipc

    mov %rsi, FRAME_RSI(%rbp)
    movzwl FRAME_RSI + 4(%rbp), %ecx // a larger thread number finds another's ID, or none
    movslq thread_table(, %rcx, 4), %rcx
    jrcxz no_receiver
    cmp THREAD_ID(%rcx), %rsi
    jne slow_path
    cmpq $STATE_WAITING, THREAD_STATE(%rcx)
    jne slow_path
    mov %gs, %edi
    xor $USER_GS, %edi
    or %r8w, %di // a changed %gs, or a receive timeout
    jnz slow_path

    // A call mostly finds its receiver waiting for anyone, and a reply for the caller alone.
    cmp %rsi, %rdx
    jne reply_and_wait
    cmpq $-1, THREAD_PARTNER(%rcx)
    jne closed_wait
accepted:
    mov THREAD_PRIORITY(%rcx), %edi
    cmp handover_priority(%rip), %edi
    jl slow_path
    test %r9w, %r9w
    jnz message_with_words

// Registers beyond the message must not show the receiver what the sender left there.
.Lkeep_0:
    xor %eax, %eax
.Lkeep_1:
    xor %ebx, %ebx
.Lkeep_2:
    xor %r10d, %r10d
.Lkeep_3:
    xor %r12d, %r12d
.Lkeep_4:
    xor %r13d, %r13d
.Lkeep_5:
    xor %r14d, %r14d
.Lkeep_6:
    xor %r15d, %r15d
.Lkeep_7:

switch_threads:
    mov %rdx, THREAD_PARTNER(%rbp)
    movb $STATE_WAITING, THREAD_STATE(%rbp)
    movb $STATE_READY, THREAD_STATE(%rcx)
    mov %rcx, current(%rip)
    mov THREAD_ENTRY_CR0(%rcx), %rdi
    cmp THREAD_CR0(%rbp), %rdi
    jne 3f
1:  mov THREAD_PAGE_TABLE(%rcx), %rdi
    cmp THREAD_PAGE_TABLE(%rbp), %rdi
    je 4f
    mov THREAD_ID(%rbp), %rsi
    mov %cr3, %r11
    cmp %r11, %rdi // a short string has switched already
    je 2f
    mov %rdi, %cr3
2:  mov THREAD_LOCAL_ID(%rcx), %rdi
    mov %rdi, local_id_page(%rip)
    mov FRAME_RFLAGS(%rcx), %r11
    mov FRAME_RSP(%rcx), %rsp
    mov FRAME_RIP(%rcx), %rcx
    sysretq
3:  jo 6f
5:  mov %rdi, %cr0 // one of the two owns the FPU
    jmp 1b
4:  mov THREAD_LOCAL_ID(%rbp), %rsi
    jmp 2b
6:  mov %rax, %rsi // the receiver has a thread pointer
    mov %rcx, %r11
    mov THREAD_POINTER(%r11), %eax
    mov THREAD_POINTER + 4(%r11), %edx
    mov $FS_BASE_REGISTER, %ecx
    wrmsr
    mov %rsi, %rax
    mov %r11, %rcx
    mov THREAD_CR0(%rcx), %rdi
    cmp THREAD_CR0(%rbp), %rdi
    je 1b
    jmp 5b

reply_and_wait:
    cmp $-1, %rdx
    jne slow_path
    cmpq $0, THREAD_SENDERS(%rbp)
    jne slow_path
closed_wait:
    mov THREAD_PARTNER(%rcx), %rdi
    cmp THREAD_ID(%rbp), %rdi
    je accepted
    inc %rdi
    jz accepted
    jmp slow_path

message_with_words:
    movzwl %r9w, %edi
    cmp $63, %edi
    ja typed_message
send_words: // edi of them
    cmp $7, %edi
    ja 1f
    jmp *keep_words(, %rdi, 8)
1:  mov %rcx, %r11
    lea -7(%rdi), %ecx
    mov THREAD_UTCB(%rbp), %rsi
    mov THREAD_UTCB(%r11), %rdi
    add $UTCB_MR8, %rsi
    add $UTCB_MR8, %rdi
    rep movsq
    mov %r11, %rcx
    jmp switch_threads

// Two typed words, and no flag in the tag. They go to rdx and rsi.
typed_message:
    sub $2 << 6, %edi
    cmp $63 - 2, %edi
    ja slow_path
    mov $kernel_stack_top, %rsp // for a page fault
    mov %rcx, FRAME_RCX(%rbp)
    mov %rdx, FRAME_RDX(%rbp)
    mov %rdi, FRAME_RDI(%rbp)
    mov %r8, FRAME_R8(%rbp)
    cmp $7, %edi
    jae item_in_utcb
    jmp *find_item(, %rdi, 8)

.macro item_behind words, header, address
.Litem_behind_\words:
    mov \header, %rdx
    mov \address, %rsi
    jmp send_string
.endm
    item_behind 0, %rax, %rbx
    item_behind 1, %rbx, %r10
    item_behind 2, %r10, %r12
    item_behind 3, %r12, %r13
    item_behind 4, %r13, %r14
    item_behind 5, %r14, %r15
.Litem_behind_6:
    mov THREAD_UTCB(%rbp), %rsi
    mov %r15, %rdx
    mov UTCB_MR8(%rsi), %rsi
    jmp send_string
item_in_utcb:
    mov THREAD_UTCB(%rbp), %rsi
    mov UTCB_MR8 - 7 * 8(%rsi, %rdi, 8), %rdx
    mov UTCB_MR8 - 6 * 8(%rsi, %rdi, 8), %rsi

// With both addresses and the length below 2^38, both ends lie wholly in the first top-level entry,
// which is the user's.
send_string:
    mov THREAD_UTCB(%rcx), %rdi
    testb $1, UTCB_BR0(%rdi)
    jz leave_string
    mov UTCB_BR0 - 8(%rdi), %r8
    mov UTCB_BR0 - 16(%rdi), %rdi
    test $STRING_NOT_SIMPLE - (1 << (STRING_LENGTH_SHIFT + STRING_STAY_BITS)), %rdx // or long
    jnz leave_string
    test $STRING_NOT_SIMPLE, %r8d
    jnz leave_string
    shr $STRING_LENGTH_SHIFT, %rdx
    shr $STRING_LENGTH_SHIFT, %r8
    cmp %r8, %rdx
    ja leave_string
    mov %rdx, %r8
    or %rsi, %r8
    or %rdi, %r8
    shr $38, %r8
    jnz leave_string

    mov THREAD_PAGE_TABLE(%rbp), %r11
    mov THREAD_PAGE_TABLE(%rcx), %r8
    cmp %r8, %r11
    je 1f
    cmp $SHORT_STRING, %edx
    jbe send_short_string
    mov KERNEL_BASE(%r8), %r8 // through the window, as in transfer.cc
    mov %r8, KERNEL_BASE + WINDOW_ENTRY(%r11)
    add window_start(%rip), %rdi
1:  call copy
    movq $0, KERNEL_BASE + WINDOW_ENTRY(%r11) // the switch of spaces empties the TLB of it
    test %rcx, %rcx
    jz string_sent

string_faulted:
    mov THREAD_PAGE_TABLE(%rbp), %r11
    mov %r11, %cr3
leave_string:
    restore_arguments
    mov FRAME_RSI(%rbp), %rsi
    jmp slow_path

// Copying it twice, before and after the switch, touches six pages fewer than the window does.
send_short_string:
    mov %rdi, %r11
    lea THREAD_MESSAGE(%rbp), %rdi
    copy_string
    mov %r8, %cr3
    lea THREAD_MESSAGE(%rbp), %rsi
    mov %r11, %rdi
    copy_string
string_sent:
    restore_arguments
    add $2, %edi
    jmp send_words

slow_path:
    lea FRAME_VECTOR(%rbp), %rsp
    push_registers
    mov $kernel_stack_top, %rsp
    mov %rbp, %rdi
    call handle_system_call

    .globl slow_system_call_entry
slow_system_call_entry:
    save_caller
    jmp slow_path

// void enter_user(const Frame&)
    .globl enter_user
enter_user:
    mov %rdi, %rsp
    pop_registers
    cmpq $SYSTEM_CALL_VECTOR, (%rsp)
    jne return_from_trap
    mov FRAME_RIP - FRAME_VECTOR(%rsp), %rcx
    mov FRAME_RFLAGS - FRAME_VECTOR(%rsp), %r11
    mov FRAME_RSP - FRAME_VECTOR(%rsp), %rsp
    sysretq

// Returns only for a trap in the kernel.
trap_entry:
    push_registers
    cld
    mov %rsp, %rdi
    call handle_trap
    pop_registers
return_from_trap:
    add $16, %rsp
    iretq

// Word copy_or_fault(to, from, size): the number of bytes that a page fault left uncopied.
// After a fault in the words it goes on by bytes, up to the very byte that cannot be copied.
    .globl copy_or_fault
copy_or_fault:
    call copy
    mov %rcx, %rax
    ret

// Gives that number in rcx, and changes no register but its arguments. An emulator runs each turn
// of a REP as a block of its own, so there the loop is unrolled; a processor is faster with REP.
copy:
    mov %rdx, %rcx
    add %rsi, %rdx
    cmpb $0, is_emulated(%rip)
    je 2f
    shr $10, %rcx
    jz 1f
copy_words:
    .rept 128
    movsq
    .endr
    dec %rcx
    jnz copy_words
1:  mov %rdx, %rcx
    sub %rsi, %rcx
2:  shr $3, %rcx
    rep movsq
copy_bytes:
    mov %rdx, %rcx
    sub %rsi, %rcx
    rep movsb
copied:
    ret

    .balign 8
window_start:
    .quad WINDOW_START
keep_words:
    .irp words, 0, 1, 2, 3, 4, 5, 6, 7
    .quad .Lkeep_\words
    .endr
find_item:
    .irp words, 0, 1, 2, 3, 4, 5, 6
    .quad .Litem_behind_\words
    .endr

    .globl user_accesses // see traps.cc
user_accesses:
    .quad copy_words, copy_bytes, copy_bytes
    .quad copy_bytes, copied, copied
    .quad send_short_string, string_sent, string_faulted

    .text
    .balign TRAP_STUB_SIZE
    .globl trap_stubs
trap_stubs:
    .set vector, 0
    .rept TRAP_COUNT
    .if vector > 31 || ((0x60227D00 >> (vector & 31)) & 1) == 0 // the processor pushes no error code
    push $0
    .endif
    push $vector
    jmp trap_entry
    .balign TRAP_STUB_SIZE
    .set vector, vector + 1
    .endr

    .bss
    .balign 16
    .skip 16384
    .globl kernel_stack_top
kernel_stack_top:
