"""The `baklava` command: its subcommands, and how any of them ends."""

import os
import signal
import sys
from types import FrameType

import typer

from baklava import debian
from baklava.commands.bench import bench
from baklava.commands.build import build
from baklava.commands.check import check
from baklava.commands.conform import conform
from baklava.commands.iso import iso
from baklava.commands.mount import mount
from baklava.commands.new_layer import new_layer
from baklava.commands.run import run
from baklava.commands.test import test
from baklava.commands.trace import trace
from baklava.commands.unmount import unmount
from baklava.errors import BaklavaError, Status
from baklava.messages import say

app = typer.Typer(
    help="A stackable file system of isolated servers on an L4 microkernel.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run)
app.command()(mount)
app.command()(unmount)
app.command()(check)
app.command()(conform)
app.command()(iso)
app.command()(new_layer)
app.command()(build)
app.command()(bench)
app.command()(trace)
app.command(context_settings={"ignore_unknown_options": True})(test)


def _unwind(number: int, _frame: FrameType | None) -> None:
    """Leaves by an exception, so that QEMU is ended and the terminal restored on the way."""
    raise SystemExit(128 + number)


def _fill_closed_streams() -> None:
    """Else the guest's memory could be opened as descriptor 0, 1 or 2, and be taken for one."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))


def main() -> None:
    _fill_closed_streams()
    debian.search_system_folders()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, _unwind)
    try:
        app(prog_name="baklava")
    except BaklavaError as error:
        say(str(error))
        sys.exit(error.status)
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror))
        sys.exit(Status.FAILURE)
