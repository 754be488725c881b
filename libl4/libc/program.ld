/* A guest program: three page-aligned segments, none both writable and executable.
   The build defines link_address. */
ENTRY(_start)

PHDRS {
    text PT_LOAD FLAGS(5);
    rodata PT_LOAD FLAGS(4);
    data PT_LOAD FLAGS(6);
    version PT_NOTE FLAGS(4);
}

SECTIONS {
    . = link_address;
    __executable_start = .;
    .text : {
        *(.text.unlikely .text.unlikely.*) *(.text.startup*)
        INCLUDE hot_code.ld
        *(.text .text.*)
    } :text

    . = ALIGN(4096);
    .note.baklava.version : { KEEP(*(.note.baklava.version)) } :rodata :version
    .rodata : { *(.rodata .rodata.*) *(.got .got.plt) } :rodata
    .note.baklava : { KEEP(*(.note.baklava)) } :rodata
    .init_array : ALIGN(8) {
        __preinit_array_start = .;
        KEEP(*(.preinit_array))
        __preinit_array_end = .;
        __init_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
        __init_array_end = .;
        __fini_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*) .fini_array))
        __fini_array_end = .;
    } :rodata

    . = ALIGN(4096);
    .data : { *(.data .data.*) } :data
    /* Sorting keeps the small variables together, in few pages. */
    .bss : { __bss_start = .; *(SORT_BY_ALIGNMENT(.bss*)) *(COMMON) } :data
    . = ALIGN(4096);
    _end = .;

    /DISCARD/ : { *(.eh_frame .gcc_except_table* .note.* .comment) }
}
