KERNEL_BASE = 0xFFFFFFFF80000000;
ENTRY(physical_start)

SECTIONS {
    . = KERNEL_BASE + 6M;
    image_start = .;
    .text : AT(ADDR(.text) - KERNEL_BASE) {
        KEEP(*(.stubs))
        KEEP(*(.text.start))
        *(.text.unlikely .text.unlikely.*)
        /* What messages, mappings and page faults run lies together, in few pages. */
        . = ALIGN(4K);
        *(.text.entry)
        *scheduler.cc.o(.text.*) *system_calls.cc.o(.text.*) *traps.cc.o(.text.*)
        *ipc.cc.o(.text.*) *message.cc.o(.text.*) *transfer.cc.o(.text.*) *mapping.cc.o(.text.*)
        *(.text .text.*) *(.rodata .rodata.*)
    }
    . = ALIGN(4K);
    data_start = .;
    .data : AT(ADDR(.data) - KERNEL_BASE) { KEEP(*(.kip)) *(.data .data.*) }
    .bss : AT(ADDR(.bss) - KERNEL_BASE) {
        /* One page holds all that the fast paths read, with the first tasks' threads. */
        *(.bss.current .bss.handover_priority .bss.clock_scale .bss.is_emulated)
        *(.bss.thread_table)
        *(SORT_BY_ALIGNMENT(.bss*))
    }
    . = ALIGN(4K);
    image_end = .;
    /DISCARD/ : { *(.note*) *(.eh_frame) }
}

physical_start = _start - KERNEL_BASE;
ASSERT(image_start == stub_page && image_end + 12K <= local_id_view, "the image is not as in layout.h")
ASSERT(image_end + 8K - task_state < 64K, "the port bitmap is too far from the task state")
