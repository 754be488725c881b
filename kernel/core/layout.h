// Addresses and offsets that assembly and C++ share. thread.h checks the offsets.
#pragma once

// NOLINTBEGIN(cppcoreguidelines-macro-usage, modernize-macro-to-enum)

// The kernel's image and pool are at KERNEL_BASE plus their physical address.
#define KERNEL_BASE 0xFFFFFFFF80000000
// The only kernel pages that users see: the system call stubs, with which the image starts, and the
// word at %gs:0. They share the image's page table, so that a crossing walks no other.
#define STUB_PAGE (KERNEL_BASE + 0x600000)
#define LOCAL_ID_PAGE (STUB_PAGE + 0x1E0000)
#define STUB_SIZE 16
#define SYSCALL_SIZE 2
#define IPC_STUB 4
#define CLOCK_STUB 8
#define NAME_STUB 11
#define MEMORY_STUB 12
#define THREAD_POINTER_STUB 13
#define TIME_STUB 14 // the last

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

#define FRAME_RCX 56
#define FRAME_RDX 64
#define FRAME_RSI 72
#define FRAME_RDI 80
#define FRAME_R8 96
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
#define THREAD_STATE 232 // with the errand and the flags, 64 bits
#define THREAD_ENTRY_CR0 240
#define THREAD_POINTER 248
#define THREAD_PRIORITY 256
#define THREAD_MESSAGE 264

#define FS_BASE_REGISTER 0xC0000100

#define STATE_READY 1
#define STATE_WAITING 2

#define UTCB_BR0 384
#define UTCB_MR8 576

#define STRING_NOT_SIMPLE 0x3F8
#define STRING_LENGTH_SHIFT 10
#define SHORT_STRING 256    // up to this length, one travels in THREAD_MESSAGE
#define STRING_STAY_BITS 19 // one stay in the kernel copies no more than 2 to this power

// Where a string's receiver appears during the copy, and the offset of that top-level entry.
#define WINDOW_START 0xFFFF800000000000
#define WINDOW_ENTRY 2048

// NOLINTEND(cppcoreguidelines-macro-usage, modernize-macro-to-enum)
