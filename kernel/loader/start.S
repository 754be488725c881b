// QEMU loads Multiboot 1; GRUB passes the ACPI pointer under UEFI only with Multiboot 2.

#define MULTIBOOT1_MAGIC 0x1BADB002
#define MULTIBOOT1_FLAGS 3 // page-aligned modules, memory information
#define MULTIBOOT2_MAGIC 0xE85250D6
#define OPTIONAL 1

    .section .multiboot, "a"
    .balign 8
    .long MULTIBOOT1_MAGIC, MULTIBOOT1_FLAGS, -(MULTIBOOT1_MAGIC + MULTIBOOT1_FLAGS)

    .balign 8
1:  .long MULTIBOOT2_MAGIC, 0, 2f - 1b, 0x100000000 - (MULTIBOOT2_MAGIC + 2f - 1b)
    .long 6, 8 // page-aligned modules
    .long 5 | OPTIONAL << 16, 20, 0, 0, 32 // a framebuffer of any size will do
    .balign 8, 0
    .long 0, 8 // end
2:

    .text
    .globl _start
_start:
    mov $stack_top - 8, %esp
    cld
    push %ebx
    push %eax
    call loader_main

    .bss
    .balign 16
    .skip 16384
stack_top:
