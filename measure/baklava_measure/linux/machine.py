"""One boot of Linux, which runs workloads on the file systems that they ask for."""

import re
import struct
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from graphlib import TopologicalSorter
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

from baklava.errors import BaklavaError, Status
from baklava.locations import ROOT
from baklava.machine import Streams, qemu
from baklava.machine.disks import Devices
from baklava.machine.memory import Memory
from baklava.machine.session import Session
from baklava.messages import say
from baklava.sizes import GIB, KIB, PAGE

from .. import programs, runner
from ..workloads import Workload
from . import initramfs, package

BUILT = ROOT / "build/linux"
KERNELS = BUILT / "unpacked"
MEMORY = GIB  # Holds every volume, and all of it again in the page cache.
FOLDERS = ("dev", "sys", "volume", "fuse")
FINISHED = "the script is done"  # The last words of init.

# no_timer_check: a busy host can make Linux think that its timer is broken.
COMMAND_LINE = "console=ttyS0 quiet panic=-1 mitigations=off nokaslr no_timer_check"


@dataclass(frozen=True)
class Run:
    file_system: str  # vfat, ext4, tmpfs or fuse
    workload: Workload

    @property
    def system(self) -> str:
        return f"linux-{self.file_system}"

    def make_volume(self, image: Path) -> None:
        if self.file_system == "ext4":
            programs.make_ext4(image, self.workload.volume.size)
        else:
            self.workload.volume.make(image)


def _used_by(module: Path) -> list[Path]:
    lists = re.findall(rb"\0depends=([\w,-]+)\0", module.read_bytes())
    return [module.with_stem(name) for names in lists for name in names.decode().split(",")]


def modules_for(needs: Iterable[str], kernel: Path) -> list[Path]:
    """For those devices and file systems, unless built in. Each follows those that it uses."""
    names = dict.fromkeys(name for need in needs for name in package.MODULES[need])
    uses = {kernel / name: _used_by(kernel / name) for name in names if (kernel / name).exists()}
    return list(TopologicalSorter(uses).static_order())


def _pages_in_use(image: Path) -> bytes:
    """As `fill` takes them. A ramdisk starts as zeros."""
    with image.open("rb") as file:
        pages = enumerate(iter(partial(file.read, PAGE), b""))
        blank = bytes(PAGE)
        return b"".join(struct.pack("<q", n * PAGE) + page for n, page in pages if page != blank)


def archive(runs: Sequence[Run], built: Path, kernel: Path, image: Path) -> bytes:
    """The initramfs, with the script that measure/linux/init.c follows.

    The last run's volume is left in `image`, so only that run can have a virtio disk."""
    needs = [("virtio" if run.workload.virtio else "ramdisk", run.file_system) for run in runs]
    modules = modules_for(chain.from_iterable(needs), kernel)
    names = {"init", "passthrough", *(run.workload.program for run in runs)}
    files = {file.name: file.read_bytes() for file in (*(built / n for n in names), *modules)}
    options = {"brd.ko": f"rd_size={max(run.workload.volume.size for run in runs) // KIB}"}
    script = [f"load /{module.name} {options.get(module.name, '')}" for module in modules]
    for index, run in enumerate(runs):
        if not (run.workload.kept and image.exists()):
            run.make_volume(image)
        device = "/dev/vda" if run.workload.virtio else f"/dev/ram{index}"
        if not run.workload.virtio:
            files[f"volume{index}"] = _pages_in_use(image)
            script.append(f"fill {device} /volume{index}")
        command = [f"/{Path(run.workload.program).name}", *run.workload.command_line]
        script.append(" ".join([run.file_system, device, *command]))
    files["script"] = "".join(f"{line}\n" for line in script).encode()
    return initramfs.build(FOLDERS, dict(sorted(files.items())))


class _Console(BytesIO):
    """Keeps what Linux prints, and shows how far it has come."""

    def __init__(self, title: str, runs: Sequence[Run]) -> None:
        super().__init__()
        self._title = title
        self._unfinished_line = b""
        self._runs = list(runs)
        self._running = title

    def write(self, data: Any) -> int:
        *lines, self._unfinished_line = (self._unfinished_line + data).split(b"\n")
        for line in lines:
            text = line.decode(errors="replace").strip()
            if text.startswith("ticks_per_ms") and self._runs:
                run = self._runs.pop(0)
                self._running = f"{run.system}: {run.workload.title}: {self._title}"
                say(self._running)
            elif text.startswith("... "):
                say(f"{self._running}: {text.removeprefix('... ')}")
        return super().write(data)


def _ending(console: str) -> str:
    return "\n".join(console.splitlines()[-5:])


def check_finished(console: str) -> None:
    if FINISHED not in console:
        raise BaklavaError(f"Linux stopped early\n{_ending(console)}", Status.FAILURE)


def virtio_disk(image: Path, image_format: str = "raw", read_only: bool = False) -> list[str]:
    """QEMU's arguments for the next of /dev/vda, /dev/vdb and so on."""
    file = str(image).replace(",", ",,")
    options = f"if=virtio,format={image_format},readonly={'on' if read_only else 'off'}"
    return ["-drive", f"{options},file.driver=file,file.filename={file}"]


def start(
    kernel: Path,
    initrd: Path,
    qemu_arguments: Sequence[str],
    console: BytesIO,
    size: int = MEMORY,
    model: qemu.Machine = qemu.Machine.PC,
    attached: Sequence[Devices] = (),
) -> str:
    """Runs Linux until it restarts, and gives what the console showed."""
    arguments = "-kernel", str(kernel / package.KERNEL), "-initrd", str(initrd)
    settings = runner.settings((*arguments, "-append", COMMAND_LINE, *qemu_arguments))
    settings = replace(settings, machine=model)
    with closing(Memory(size, {})) as memory, qemu.start(settings, memory, *attached) as process:
        session = Session(process, Streams(stdout=console), "Kernel panic", framed=False)
        outcome = session.run(settings.timeout)
    text = console.getvalue().decode(errors="replace")
    if outcome.status != Status.SUCCESS:
        problem = f"Linux failed: {outcome.problem}\n{_ending(text)}"
        raise BaklavaError(problem.strip(), outcome.status)
    return text


def boot(
    runs: Sequence[Run], kernel: Path, qemu_arguments: tuple[str, ...], title: str = ""
) -> str:
    """What the console showed. With a title, each run's progress is shown under it."""
    console = _Console(title, runs) if title else BytesIO()
    last = runs[-1].workload
    with runner.scratch_folder(last.virtio) as folder:
        initrd, image = folder / "initramfs", last.kept or folder / "volume.img"
        initrd.write_bytes(archive(runs, BUILT, kernel, image))
        disk = virtio_disk(image) if last.virtio else []
        text = start(kernel, initrd, [*disk, *qemu_arguments], console, last.memory or MEMORY)
    check_finished(text)
    return text
