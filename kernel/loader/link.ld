OUTPUT_FORMAT(elf32-i386)
OUTPUT_ARCH(i386)
ENTRY(_start)

SECTIONS {
    . = 1M;
    loader_start = .;
    .text : { KEEP(*(.multiboot)) *(.text .text.*) *(.rodata .rodata.*) }
    . = ALIGN(4K);
    .data : { *(.data .data.*) }
    .bss : { *(.bss .bss.*) }
    loader_end = .;
    /DISCARD/ : { *(.note*) *(.eh_frame) }
}
