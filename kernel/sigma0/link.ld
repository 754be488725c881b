ENTRY(_start)

SECTIONS {
    . = 15M;
    .text : { *(.text .text.*) *(.rodata .rodata.*) }
    . = ALIGN(4K);
    .data : { *(.data .data.*) }
    .bss : { *(.bss .bss.*) }
    /DISCARD/ : { *(.note*) *(.eh_frame) }
}
