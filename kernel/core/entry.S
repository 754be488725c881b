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

// Users call these through the KIP. The return address tells the kernel which it was.
    .section .stubs, "ax"
    .globl system_call_stubs
system_call_stubs:
    .rept NAME_STUB + 1
    syscall
    ret
    .balign STUB_SIZE, 0xCC
    .endr
    .balign 4096, 0xCC

    .section .text.entry, "ax"

// The fast path takes a call or a reply-and-wait with no receive timeout, to a global ID that is
// waiting for it, of untyped words and at most one simple string. It changes nothing that
// slow_path needs until it is sure to finish.
//
//   rbp the caller   rcx the receiver   rdi, r11 scratch
//   rsi to   rdx from   r8 timeouts   r9, rax, rbx, r10, r12-r15 MR0-7
    .globl system_call_entry
system_call_entry:
    save_caller
    cmp $STUB_PAGE + IPC_STUB * STUB_SIZE + SYSCALL_SIZE, %rcx
    jne slow_path

    mov %rsi, %rcx
    shr $32, %rcx
    and $(1 << THREAD_NUMBER_BITS) - 1, %ecx
    movslq thread_table(, %rcx, 4), %rcx
    test %ecx, %ecx
    jz slow_path
    cmp THREAD_ID(%rcx), %rsi
    jne slow_path
    cmpl $STATE_WAITING, THREAD_STATE(%rcx)
    jne slow_path
    test %r8w, %r8w
    jnz slow_path

    mov THREAD_PARTNER(%rcx), %rdi
    cmp THREAD_ID(%rbp), %rdi
    je 1f
    inc %rdi
    jnz slow_path
1:  cmp %rsi, %rdx
    je 2f
    cmp $-1, %rdx
    jne slow_path
    cmpq $0, THREAD_SENDERS(%rbp)
    jne slow_path
2:  mov THREAD_PRIORITY(%rcx), %edi
    cmp highest_ready_priority(%rip), %edi
    jl slow_path
    mov %gs, %edi
    cmp $USER_GS, %di
    jne slow_path
    test $0xFFF8, %r9w
    jnz long_message
    mov %r9d, %edi
    and $7, %edi

// Registers beyond the message's edi words must not show the receiver what the sender left there.
clear_unused:
    cmp $1, %edi
    jb 1f
    je 2f
    cmp $3, %edi
    jb 3f
    je 4f
    cmp $5, %edi
    jb 5f
    je 6f
    cmp $7, %edi
    jb 7f
    jmp switch_threads
1:  xor %eax, %eax
2:  xor %ebx, %ebx
3:  xor %r10d, %r10d
4:  xor %r12d, %r12d
5:  xor %r13d, %r13d
6:  xor %r14d, %r14d
7:  xor %r15d, %r15d

switch_threads:
    mov %rdx, THREAD_PARTNER(%rbp)
    movb $STATE_WAITING, THREAD_STATE(%rbp)
    movb $STATE_READY, THREAD_STATE(%rcx)
    mov %rcx, current(%rip)
    mov THREAD_CR0(%rcx), %rdi
    cmp THREAD_CR0(%rbp), %rdi
    jne 3f
1:  mov THREAD_PAGE_TABLE(%rcx), %rdi
    cmp THREAD_PAGE_TABLE(%rbp), %rdi
    je 4f
    mov THREAD_ID(%rbp), %rsi
    mov %rdi, %cr3
2:  mov THREAD_LOCAL_ID(%rcx), %rdi
    mov %rdi, local_id_page(%rip)
    mov FRAME_RFLAGS(%rcx), %r11
    mov FRAME_RSP(%rcx), %rsp
    mov FRAME_RIP(%rcx), %rcx
    sysretq
3:  mov %rdi, %cr0 // one of the two owns the FPU
    jmp 1b
4:  mov THREAD_LOCAL_ID(%rbp), %rsi
    jmp 2b

long_message:
    test $0xFFC0, %r9w
    jnz typed_message
    mov %rcx, %r11
    mov THREAD_UTCB(%rbp), %rsi
    mov THREAD_UTCB(%rcx), %rdi
    add $UTCB_MR8, %rsi
    add $UTCB_MR8, %rdi
    movzbl %r9b, %ecx
    sub $7, %ecx
    rep movsq
    mov %r11, %rcx
    jmp switch_threads

typed_message:
    mov %r9d, %edi
    and $0xFFC0, %edi
    cmp $2 << 6, %edi
    jne slow_path
    lea THREAD_MESSAGE + 8 * 8(%rbp), %rsp
    .irp register, r15, r14, r13, r12, r10, rbx, rax, r9
    push %\register
    .endr
    mov $kernel_stack_top, %rsp
    .irp register, rcx, rdx, rsi, r8
    push %\register
    .endr
    mov %rbp, %rdi
    mov %rcx, %rsi
    call transfer_simple_string
    .irp register, r8, rsi, rdx, rcx
    pop %\register
    .endr
    mov %eax, %edi
    mov THREAD_MESSAGE(%rbp), %r9
    mov THREAD_MESSAGE + 8(%rbp), %rax
    mov THREAD_MESSAGE + 24(%rbp), %r10
    test %edi, %edi
    jnz clear_unused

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
    .globl copy_or_fault, copy_words, copy_words_faulted, copy_bytes, copy_bytes_faulted
copy_or_fault:
    mov %rdx, %rcx
    shr $3, %rcx
    and $7, %edx
copy_words:
    rep movsq
copy_words_faulted:
    lea (%rdx, %rcx, 8), %rcx
copy_bytes:
    rep movsb
copy_bytes_faulted:
    mov %rcx, %rax
    ret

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
