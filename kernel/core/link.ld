KERNEL_BASE = 0xFFFFFFFF80000000;
ENTRY(physical_start)

SECTIONS {
    . = KERNEL_BASE + 6M;
    image_start = .;
    .text : AT(ADDR(.text) - KERNEL_BASE) {
        KEEP(*(.stubs))
        KEEP(*(.text.start))
        *(.text.entry) *(.text.hot*) *(.text .text.*) *(.rodata .rodata.*)
    }
    . = ALIGN(4K);
    data_start = .;
    .data : AT(ADDR(.data) - KERNEL_BASE) { KEEP(*(.kip)) *(.data .data.*) }
    .bss : AT(ADDR(.bss) - KERNEL_BASE) { *(SORT_BY_ALIGNMENT(.bss*)) }
    . = ALIGN(4K);
    image_end = .;
    /DISCARD/ : { *(.note*) *(.eh_frame) }
}

physical_start = _start - KERNEL_BASE;
ASSERT(image_end - image_start <= 2M, "one page table maps the kernel's image")
