"""Booting a stack in QEMU.

stack = parse_stack(tomllib.loads(text))
output = io.BytesIO()
outcome = run_stack(stack, Settings(timeout=60), Streams(stdout=output), commands=["ls /"])
"""

from baklava.machine.qemu import Accelerator, Boot, Clock, Machine, Settings, Tracing
from baklava.machine.run import run_root_task, run_stack
from baklava.machine.session import Outcome, Streams

__all__ = [
    "Accelerator",
    "Boot",
    "Clock",
    "Machine",
    "Outcome",
    "Settings",
    "Streams",
    "Tracing",
    "run_root_task",
    "run_stack",
]
