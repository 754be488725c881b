"""QEMU's command line, and a QEMU process that cannot outlive this one."""

import ctypes
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from baklava import debian
from baklava.machine.disks import Devices
from baklava.machine.memory import Memory
from baklava.sizes import MIB

QEMU = "qemu-system-x86_64"
GDB_ADDRESS = "127.0.0.1:1234"
KVM_PROBE_SECONDS = 2

# The time stamp counter then advances by one for each guest instruction.
COUNT_INSTRUCTIONS = ("-icount", "shift=0,sleep=off", "-rtc", "clock=vm")

_BARE_MACHINE = ["-nodefaults", "-no-user-config", "-display", "none", "-nic", "none", "-no-reboot"]
_PR_SET_PDEATHSIG = 1

Process = subprocess.Popen[bytes]


class Accelerator(StrEnum):
    AUTO = "auto"
    TCG = "tcg"
    KVM = "kvm"


class Boot(StrEnum):
    DIRECT = "direct"
    BIOS = "bios"
    UEFI = "uefi"


class Machine(StrEnum):
    PC = "pc"
    Q35 = "q35"
    LEGACY_FREE = "legacy-free"


# The IOMMU must precede the devices that it is to translate for.
_LEGACY_FREE = [
    *("-machine", "q35,pit=off,pic=off,i8042=off", "-device", "intel-iommu,intremap=on"),
    # Otherwise a virtio device would bypass it.
    *("-global", "virtio-blk-pci.disable-legacy=on", "-global", "virtio-device.iommu_platform=on"),
    *("-device", "qemu-xhci,id=xhci", "-device", "usb-kbd,bus=xhci.0"),
]


class Clock(StrEnum):
    TIME = "time"
    INSTRUCTIONS = "instructions"


@dataclass(frozen=True)
class Tracing:
    path: Path
    size: int = 64 * MIB  # Of the kernel's buffer, in large pages.
    clock: Clock = Clock.TIME


@dataclass(frozen=True)
class Settings:
    kernel: Path | None = None  # A folder with a Pistachio; None is the native kernel.
    accelerator: Accelerator = Accelerator.AUTO
    memory: int | None = None  # In all, ramdisks included.
    timeout: float | None = None
    gdb: bool = False
    machine: Machine = Machine.PC
    cpu: str = "max"
    qemu_arguments: Sequence[str] = ()  # Such as ["-icount", "shift=0,sleep=off"].
    boot: Boot = Boot.DIRECT
    tracing: Tracing | None = None  # Needs the native kernel, and a direct boot.
    snapshot: bool = False  # What is written to disks is thrown away, and their files only read.


@contextmanager
def _spawn(arguments: Sequence[str], descriptors: Sequence[int] = ()) -> Iterator[Process]:
    debian.require("run")
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def die_with_parent() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)
        # A logout signals every process, and QEMU would quit before the guest had flushed.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP, signal.SIGINT, signal.SIGTERM})

    # In a session of its own, QEMU gets none of the terminal's signals.
    with subprocess.Popen(
        [QEMU, *_BARE_MACHINE, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        pass_fds=descriptors,
        start_new_session=True,
        preexec_fn=die_with_parent,
    ) as process:
        try:
            yield process
        finally:
            process.kill()
            process.wait()


def firmware_runs(accelerator: Accelerator, seconds: float) -> bool:
    """Whether a machine with nothing to boot gets as far as giving up."""
    with _spawn(["-accel", accelerator, "-cpu", "max", "-boot", "reboot-timeout=0"]) as process:
        try:
            return process.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            return False


def _kvm_works() -> bool:
    """Under nested virtualisation /dev/kvm can open and still hang every guest."""
    return (
        os.access("/dev/kvm", os.R_OK | os.W_OK)
        and not {"vmx", "svm"}.isdisjoint(Path("/proc/cpuinfo").read_text().split())
        and firmware_runs(Accelerator.KVM, KVM_PROBE_SECONDS)
    )


def _counts_instructions(settings: Settings) -> bool:
    return settings.tracing is not None and settings.tracing.clock is Clock.INSTRUCTIONS


def choose_accelerator(settings: Settings) -> Accelerator:
    if _counts_instructions(settings):
        return Accelerator.TCG
    if settings.accelerator is Accelerator.AUTO:
        return Accelerator.KVM if _kvm_works() else Accelerator.TCG
    return settings.accelerator


def machine_arguments(machine: Machine) -> list[str]:
    return _LEGACY_FREE if machine is Machine.LEGACY_FREE else ["-machine", machine]


def _arguments(settings: Settings, memory: Memory, attached: Sequence[Devices]) -> list[str]:
    ram = f"/proc/self/fd/{memory.descriptor}"
    return [
        *("-accel", choose_accelerator(settings), "-cpu", settings.cpu),
        *machine_arguments(settings.machine),
        *("-machine", f"memory-backend=ram,max-ram-below-4g={memory.low_size}"),
        *("-object", f"memory-backend-file,id=ram,size={memory.size},mem-path={ram},share=on"),
        *("-m", f"{memory.size}B"),
        *("-chardev", "stdio,id=serial,signal=off", "-serial", "chardev:serial"),
        *(("-S", "-gdb", f"tcp:{GDB_ADDRESS}") if settings.gdb else ()),
        *(argument for devices in attached for argument in devices.arguments),
        *(COUNT_INSTRUCTIONS if _counts_instructions(settings) else ()),
        *settings.qemu_arguments,
    ]


def command_line(settings: Settings, memory: Memory, *attached: Devices) -> list[str]:
    """For another program to start, with the descriptors of `memory` and `attached` open."""
    return [QEMU, *_BARE_MACHINE, *_arguments(settings, memory, attached)]


@contextmanager
def start(settings: Settings, memory: Memory, *attached: Devices) -> Iterator[Process]:
    """The serial port is the process's stdin and stdout."""
    descriptors = [descriptor for devices in attached for descriptor in devices.descriptors]
    with _spawn(
        _arguments(settings, memory, attached), [memory.descriptor, *descriptors]
    ) as process:
        yield process
