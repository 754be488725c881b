// The part of QEMU's plugin interface that the profiler uses. Debian ships no header for it. These
// functions are the same in versions 1 to 4 of the interface.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct QemuBlock QemuBlock;
typedef struct QemuInstruction QemuInstruction;
typedef void QemuTranslated(uint64_t plugin, QemuBlock* block);
typedef void QemuExecuting(unsigned processor, void* data);

enum { qemu_reads_no_registers = 0 };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, QemuTranslated* callback);
void qemu_plugin_register_vcpu_tb_exec_cb(QemuBlock* block, QemuExecuting* callback, int flags,
                                          void* data);
void qemu_plugin_register_vcpu_insn_exec_cb(QemuInstruction* instruction, QemuExecuting* callback,
                                            int flags, void* data);
void qemu_plugin_outs(const char* text); // to QEMU's log, with `-d plugin`
size_t qemu_plugin_tb_n_insns(const QemuBlock* block);
QemuInstruction* qemu_plugin_tb_get_insn(const QemuBlock* block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const QemuInstruction* instruction);
size_t qemu_plugin_insn_size(const QemuInstruction* instruction);
void* qemu_plugin_insn_haddr(const QemuInstruction* instruction); // null unless it is in memory

// Came with version 2, and since then QEMU refuses a plugin that asks for version 1.
[[gnu::weak]] void qemu_plugin_read_register(void);

// What QEMU looks for in a plugin.
extern int qemu_plugin_version;
int qemu_plugin_install(uint64_t plugin, const void* information, int count, char** arguments);
