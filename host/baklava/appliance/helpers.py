"""mount.baklava and umount.fuse.baklava, which mount(8) and umount(8) run from /sbin.

Their arguments and exit statuses are those under EXTERNAL HELPERS in the two commands' manuals.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from baklava import debian, ending
from baklava.appliance import mount_options, mounts, stop
from baklava.errors import BaklavaError

BAD_INVOCATION, FAILURE = 1, 32
NO_IMAGE = "none"  # for a stack that has no disk


class _Parser(argparse.ArgumentParser):
    def __init__(self, name: str, places: list[str], flags: str) -> None:
        super().__init__(name, description=f"Is run by {name.partition('.')[0]}(8).")
        for place in places:
            self.add_argument(place)
        for flag in flags:
            self.add_argument(f"-{flag}", action="store_true")
        self.add_argument("-t", metavar="TYPE")
        self.add_argument("-N", metavar="NAMESPACE")

    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INVOCATION, f"{self.format_usage()}{self.prog}: {message}\n")


def _mount(given: argparse.Namespace) -> None:
    words = mount_options.split(given.o)
    image = [] if given.image == NO_IMAGE else [given.image]
    if image and "nofail" in words and not Path(given.image).exists():
        return
    # `mount -a` skips a line by its source, which it can't know for a stack file.
    stacks = [word.removeprefix("stack=") for word in words if word.startswith("stack=")]
    there = mounts.mount_at(mounts.resolve(given.directory))
    if (
        there
        and there.is_ours
        and not image
        and stacks
        and there.source == Path(stacks[-1]).resolve()
    ):
        return
    flags = {"-osloppy": given.s, "--fake": given.f, "--verbose": given.v}
    command = [sys.executable, "-P", "-m", "baklava", "mount", *(f"-o{text}" for text in given.o)]
    command += [flag for flag, is_given in flags.items() if is_given]
    if subprocess.call([*command, "--", *image, given.directory]) != 0:
        sys.exit(FAILURE)


def _unmount(given: argparse.Namespace) -> None:
    if given.l:
        stop.detach(mounts.resolve(given.directory))
    else:
        stop.unmount(given.directory, force=given.f)


def _run(parser: _Parser, action: Callable[[argparse.Namespace], None]) -> NoReturn:
    def act() -> None:
        given = parser.parse_args()
        debian.search_system_folders()
        try:
            if given.N:
                raise BaklavaError("-N is not supported; run the command with nsenter")
            action(given)
        except BaklavaError as error:
            raise BaklavaError(str(error), FAILURE) from error

    ending.run(act)


def mount() -> NoReturn:
    parser = _Parser("mount.baklava", ["image", "directory"], "sfnv")
    parser.add_argument("-o", metavar="OPTIONS", action="append", default=[])
    _run(parser, _mount)


def unmount() -> NoReturn:
    _run(_Parser("umount.fuse.baklava", ["directory"], "flnrv"), _unmount)
