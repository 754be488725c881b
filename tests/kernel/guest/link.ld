ENTRY(_start)

SECTIONS {
    . = 16M;
    image_start = .;
    .text : { *(.text .text.*) *(.rodata .rodata.*) }
    . = ALIGN(4K);
    .cases : { cases_start = .; KEEP(*(.cases)) cases_end = .; }
    .data : { *(.data .data.*) }
    .bss : { *(.bss .bss.*) }
    image_end = ALIGN(4K);
    /DISCARD/ : { *(.note*) *(.eh_frame) }
}
