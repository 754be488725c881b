"""A stack as one GRUB image, which boots from a CD or a disk, on BIOS and UEFI."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from baklava import debian, locations
from baklava.errors import BaklavaError
from baklava.machine.bundle import Bundle
from baklava.machine.kernels import Kernel
from baklava.machine.memory import copy_image
from baklava.sizes import GIB, MIB, format_size
from baklava.stack.model import Stack
from baklava.stack.services import with_services

FONT = Path("/usr/share/grub/unicode.pf2")

GRUB_MODULES = "normal multiboot2 echo test sleep true reboot all_video" + "".join(
    f" part_{scheme}"  # grub-mkrescue's own start-up script complains of any that is missing.
    for scheme in "acorn amiga apple bsd dfly dvh gpt msdos plan sun sunpc".split()  # noqa: SIM905
)

# GRUB loads each module in one piece below 4 GiB, where a PC has no more RAM than this for sure.
MAX_CARRIED = 3 * GIB // 2
MAX_IMAGES = 48  # The loader has room for so many modules beside its own.


def _carried_size(image: Path) -> int:
    """Leaves out the zeros at the end if they are most of it: firmware reads slowly, but a
    shortened image must be copied in the guest, and so is in memory twice."""
    size = image.stat().st_size
    with image.open("rb") as file:
        for end in range(size, 0, -MIB):
            start = file.seek(max(end - MIB, 0))
            if (piece := file.read(end - start)) != bytes(len(piece)):
                used = start + len(piece.rstrip(b"\0"))
                return used if used <= size // 2 else size
    return 0


class Iso:
    def __init__(
        self, stack: Stack, commands: Sequence[str] | None, *, framed: bool, terminal: bool
    ) -> None:
        self._images: dict[str, tuple[Path, int]] = {}
        memory: dict[str, list[tuple[str, object]]] = {}
        for name, ramdisk in stack.loaded.items():
            memory[name] = [("memory_size", ramdisk.capacity)]
            if ramdisk.image and (size := _carried_size(ramdisk.image)):
                module = f"image{len(self._images)}"
                self._images[module] = ramdisk.image, size
                memory[name].append(("memory_module", module))
        self.carried = sum(size for _, size in self._images.values())
        if self.carried > MAX_CARRIED or len(self._images) > MAX_IMAGES:
            raise BaklavaError(
                f"GRUB can load {MAX_IMAGES} ramdisk images of {format_size(MAX_CARRIED)} in all,"
                f" and the stack has {len(self._images)} of {format_size(self.carried)}; use a disk"
            )
        self._framed = framed
        self._bundle = Bundle(framed)
        self._bundle.add_servers(with_services(stack, keyboard=True), memory)
        self._bundle.add_apps(stack, commands, terminal, memory)

    def _stage(self, tree: Path) -> None:
        import jinja2  # Here, so that a direct boot doesn't wait for it.

        folder = tree / "baklava"
        folder.mkdir(parents=True)
        for program in *Kernel.find(None).files, locations.PROGRAMS / "root":
            shutil.copyfile(program, folder / program.name)
        shutil.copyfile(FONT, folder / "font")
        (folder / "bundle").write_bytes(self._bundle.archive())
        for module, (image, size) in self._images.items():
            with (folder / module).open("wb") as target:
                target.truncate(size)
                copy_image(image, size, target.fileno(), 0)
        template = (locations.BOOT_PROFILES / "grub.cfg.j2").read_text(encoding="utf-8")
        modules = ["kernel", "sigma0", "root", "bundle", *self._images]
        (tree / "boot/grub").mkdir(parents=True)
        script = jinja2.Template(template).render(modules=modules, hosted=self._framed)
        (tree / "boot/grub/grub.cfg").write_text(script, encoding="utf-8")

    @contextmanager
    def build(self) -> Iterator[int]:
        """Gives the image as a descriptor of a file with no name."""
        debian.require("iso")
        with tempfile.TemporaryDirectory(prefix="baklava-") as folder:
            self._stage(Path(folder, "tree"))
            made = subprocess.run(
                [
                    *("grub-mkrescue", "--output=image", f"--install-modules={GRUB_MODULES}"),
                    *("--fonts=", "--locales=", "--themes=", "tree", "--", "-volid", "BAKLAVA"),
                ],
                cwd=folder,
                env=os.environ | {"TMPDIR": folder},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=False,
            )
            if made.returncode != 0:
                reason = made.stderr.decode(errors="replace").strip()
                raise BaklavaError(f"grub-mkrescue failed\n{reason}")
            image = Path(folder, "image").open("rb")  # noqa: SIM115
        with image:
            yield image.fileno()
