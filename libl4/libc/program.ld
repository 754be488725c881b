/* A guest program: three page-aligned segments, none both writable and executable.
   The build defines link_address. */
ENTRY(_start)

PHDRS {
    text PT_LOAD FLAGS(5);
    rodata PT_LOAD FLAGS(4);
    data PT_LOAD FLAGS(6);
    version PT_NOTE FLAGS(4);
    unwind PT_GNU_EH_FRAME FLAGS(4);
    locals PT_TLS FLAGS(4);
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
    .note.gnu.build-id : { KEEP(*(.note.gnu.build-id)) } :rodata :version
    .rodata : { *(.rodata .rodata.*) *(.got .got.plt) } :rodata
    .note.baklava : { KEEP(*(.note.baklava)) } :rodata
    .init_array : ALIGN(8) {
        __preinit_array_start = .;
        KEEP(*(.preinit_array))
        __preinit_array_end = .;
        __init_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
        KEEP(*(.init_array))
        __init_array_end = .;
        __fini_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*)))
        KEEP(*(.fini_array))
        __fini_array_end = .;
    } :rodata
    .eh_frame_hdr : { *(.eh_frame_hdr) } :rodata :unwind
    .eh_frame : { KEEP(*(.eh_frame)) } :rodata
    .gcc_except_table : { *(.gcc_except_table*) } :rodata

    . = ALIGN(4096);
    /* The first values of every thread's _Thread_local variables. */
    .tdata : { *(.tdata .tdata.*) } :data :locals
    .tbss : { *(.tbss .tbss.* .tcommon) } :data :locals
    .data : {
        *(.data .data.*)
        . = ALIGN(8);
        thread_locals = .;
        QUAD(ADDR(.tdata))
        QUAD(SIZEOF(.tdata))
        QUAD(SIZEOF(.tbss) == 0 ? SIZEOF(.tdata)
             : ADDR(.tbss) + SIZEOF(.tbss) - (SIZEOF(.tdata) == 0 ? ADDR(.tbss) : ADDR(.tdata)))
        QUAD(MAX(ALIGNOF(.tdata), ALIGNOF(.tbss)))
    } :data
    /* Sorting keeps the small variables together, in few pages. */
    .bss : { __bss_start = .; *(SORT_BY_ALIGNMENT(.bss*)) *(COMMON) } :data
    . = ALIGN(4096);
    _end = .;

    /DISCARD/ : { *(.note.* .comment) }
}
