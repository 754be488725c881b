// Addresses and offsets that assembly and C++ share. thread.h checks the offsets.
#pragma once

// NOLINTBEGIN(cppcoreguidelines-macro-usage, modernize-macro-to-enum)

// The kernel's image and pool are at KERNEL_BASE plus their physical address.
#define KERNEL_BASE 0xFFFFFFFF80000000
// The only kernel pages that users see: the system call stubs, and the word at %gs:0.
#define STUB_PAGE 0xFFFFFFFFC0000000
#define LOCAL_ID_PAGE (STUB_PAGE + 0x1000)
#define STUB_SIZE 16
#define SYSCALL_SIZE 2
#define IPC_STUB 4
#define NAME_STUB 11
#define MEMORY_STUB 12 // the last

// In the order that SYSCALL and SYSRET demand.
#define KERNEL_CODE 0x08
#define KERNEL_DATA 0x10
#define USER_DATA 0x1B
#define USER_CODE 0x23
#define TASK_STATE 0x28
#define USER_GS 0x3B

#define TRAP_STUB_SIZE 16
#define TRAP_COUNT 256
#define SYSTEM_CALL_VECTOR 256

#define THREAD_NUMBER_BITS 18

#define FRAME_RSI 72
#define FRAME_VECTOR 120
#define FRAME_RIP 136
#define FRAME_RFLAGS 152
#define FRAME_RSP 160
#define THREAD_ID 176
#define THREAD_LOCAL_ID 184
#define THREAD_PARTNER 192
#define THREAD_UTCB 200
#define THREAD_PAGE_TABLE 208
#define THREAD_CR0 216
#define THREAD_SENDERS 224
#define THREAD_STATE 232 // with the errand and the halted and timed flags, 32 bits
#define THREAD_PRIORITY 236

#define STATE_READY 1
#define STATE_WAITING 2

#define UTCB_BR0 384
#define UTCB_MR8 576

#define STRING_NOT_SIMPLE 0x3F8
#define STRING_LENGTH_SHIFT 10
#define STRING_STAY_BITS 19 // one stay in the kernel copies no more than 2 to this power

// Where a string's receiver appears during the copy, and the offset of that top-level entry.
#define WINDOW_START 0xFFFF800000000000
#define WINDOW_ENTRY 2048

// NOLINTEND(cppcoreguidelines-macro-usage, modernize-macro-to-enum)
