// From the loader's 32-bit mode to kernel_main, with the first GiB mapped at 0 and at KERNEL_BASE.

#include "kernel/core/layout.h"

#define PHYSICAL(symbol) (symbol - KERNEL_BASE)
#define PRESENT_WRITABLE 3
#define LARGE_PAGE 0x80

    .section .text.start, "ax"
    .code32
    .globl _start
_start:
    mov $PHYSICAL(boot_directory), %edi
    mov $LARGE_PAGE + PRESENT_WRITABLE, %eax
1:  mov %eax, (%edi)
    add $8, %edi
    add $1 << 21, %eax
    cmp $1 << 30, %eax
    jb 1b
    movl $PHYSICAL(boot_directory) + PRESENT_WRITABLE, PHYSICAL(boot_pointers)
    movl $PHYSICAL(boot_directory) + PRESENT_WRITABLE, PHYSICAL(boot_pointers) + 510 * 8
    movl $PHYSICAL(boot_pointers) + PRESENT_WRITABLE, PHYSICAL(boot_root)
    movl $PHYSICAL(boot_pointers) + PRESENT_WRITABLE, PHYSICAL(boot_root) + 511 * 8

    mov $PHYSICAL(boot_root), %eax
    mov %eax, %cr3
    mov $0x20, %eax // physical address extension
    mov %eax, %cr4
    mov $0xC0000080, %ecx
    rdmsr
    or $0x901, %eax // no-execute, long mode, SYSCALL
    wrmsr
    mov $0x80000011, %eax // paging, protection
    mov %eax, %cr0
    lgdt PHYSICAL(boot_gdt_pointer)
    ljmp $KERNEL_CODE, $PHYSICAL(2f)

    .code64
2:  mov $kernel_stack_top, %rsp
    mov $kernel_main, %rax
    call *%rax

    .balign 8
boot_gdt:
    .quad 0, 0x00AF9B000000FFFF
boot_gdt_pointer:
    .word 15
    .long PHYSICAL(boot_gdt)

    .bss
    .balign 4096
boot_root:
    .skip 4096
boot_pointers:
    .skip 4096
boot_directory:
    .skip 4096
