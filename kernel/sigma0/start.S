    .text
    .globl _start
_start:
    mov $stack_top, %esp
    call sigma0_main

    .bss
    .balign 16
    .skip 4096
stack_top:
