"""Words for the numbers in a trace."""

from baklava.tracing.file import Description

INTERRUPT_LINES = 48
THREAD_INDEX = 63 << 32  # libl4/include/task/id.h
LABEL_BITS = 48
KERNEL_PROTOCOLS = {
    -1: "interrupt",
    -2: "page fault",
    -3: "preemption",
    -5: "exception",
    -6: "sigma0 request",
}
IPC_ERRORS = (
    "no error",
    "timed out",
    "no such thread",
    "cancelled",
    "message overflow",
    "page fault in a string",
    "page fault in a string",
    "aborted",
)


def rights(word: int) -> str:
    return "".join(letter for bit, letter in ((4, "r"), (2, "w"), (1, "x")) if word & bit)


def ipc_error(code: int) -> str:
    return IPC_ERRORS[code >> 1 & 7]


class Names:
    def __init__(self, description: Description) -> None:
        self._description = description
        self.counts_instructions = description.clock == "instructions"
        self.unit = "instructions" if self.counts_instructions else "µs"

    def task_of(self, thread: int) -> int:
        main = thread & ~THREAD_INDEX
        known = self._description.threads
        return main if thread not in known and main in known else thread

    def thread(self, thread: int) -> str:
        task = self.task_of(thread)
        if (name := self._description.threads.get(task)) is None:
            number = thread >> 32
            return f"irq {number}" if 0 < number < INTERRUPT_LINES else f"thread {thread:#x}"
        name = name if name.isprintable() else repr(name)
        return name if task == thread else f"{name}/{(thread & THREAD_INDEX) >> 32}"

    def operation(self, label: int) -> str:
        protocol = (label - (1 << LABEL_BITS)) >> 4
        name = self._description.operations.get(label) or KERNEL_PROTOCOLS.get(protocol)
        return name or f"label {label:#x}"

    def error(self, reply_label: int) -> str:
        return self._description.errors.get(reply_label, "")

    def microseconds(self, stamps: int) -> float:
        """With the instruction clock, an instruction passes for a nanosecond."""
        return stamps * 1000 / (10**6 if self.counts_instructions else self._description.stamp_khz)

    def duration(self, stamps: int) -> str:
        return f"{stamps:,}" if self.counts_instructions else f"{self.microseconds(stamps):,.1f}"
