import math
import sys
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from baklava import locations
from baklava.commands.options import (
    SERVER_FILE,
    Acceleration,
    Commands,
    Images,
    Script,
    Verbose,
    batch_of,
    opens_image,
    size_of,
)
from baklava.errors import BaklavaError
from baklava.machine import (
    Accelerator,
    Boot,
    Clock,
    Machine,
    Outcome,
    Settings,
    Streams,
    Tracing,
    parcel,
    run_root_task,
    run_stack,
    saving,
)
from baklava.machine.memory import ALIGNMENT
from baklava.machine.qemu import GDB_ADDRESS
from baklava.messages import say
from baklava.sizes import MIB, format_size, round_up
from baklava.stack import Choices, Stack, backing, default_stack, load_stack
from baklava.stack.choices import NO_CHOICES, assign_to_ramdisks
from baklava.stack.model import SHELL, Bus
from baklava.terminal import raw_input_mode
from baklava.tracing.file import is_trace

MAX_TRACE_SIZE = 512 * MIB  # kernel/common/boot.h


def _tracing(path: Path | None, size_text: str | None, clock: Clock | None) -> Tracing | None:
    if not path:
        if size_text or clock:
            raise BaklavaError("--trace-size and --trace-clock need --trace FILE")
        return None
    size = round_up(size_of("--trace-size", size_text) or Tracing.size, ALIGNMENT)
    if size > MAX_TRACE_SIZE:
        raise BaklavaError(f"--trace-size: at most {format_size(MAX_TRACE_SIZE)}")
    saving.check_destinations({"": path}, "--trace")
    if path.exists() and path.stat().st_size and not is_trace(path):
        raise BaklavaError(f"--trace: {path} exists and is not a trace; remove it or name another")
    return Tracing(path, size, clock or Clock.TIME)


def _run_stack(
    stack: Stack, settings: Settings, streams: Streams, batch: list[str] | None, save: list[str]
) -> Outcome:
    for warning in stack.warnings:
        say(f"warning: {warning}")
    disks = stack.disks
    for name, disk in disks.items():
        if not disk.image:
            raise BaklavaError(f"[server.{name}] image: is missing; set it, or give --disk FILE")
    saves = assign_to_ramdisks(stack, "--save", save)
    if settings.tracing and settings.tracing.path.resolve() in map(Path.resolve, saves.values()):
        raise BaklavaError(f"--trace and --save both name {settings.tracing.path}")
    key_files = {path.resolve() for path in stack.key_files.values() if path}
    for path in saves.values():
        if path.resolve() in key_files:
            raise BaklavaError(f"--save: {path} is a key file; name another")
    editing = (
        batch is None and streams.terminal and SHELL in stack.apps and stack.apps[SHELL].is_shell
    )
    if editing:
        kept = "and saves" if saves else "and forgets all changes (see --save)"
        kept = "cleanly" if disks else kept
        is_transient = any(not draft.path for draft in stack.drafts.values())
        kept = "and forgets all changes" if is_transient else kept
        say(f"`help` lists commands. Ctrl-D shuts down {kept}. Ctrl-\\ aborts.")
    # Between two boots, a prompt for a passphrase needs the terminal to edit lines.
    raw = partial(raw_input_mode, 0, interrupt_reaches_guest=editing, only_echo=not editing)
    may_prompt = bool(stack.recipes)  # The shell's `open` asks for passphrases.
    while_up = raw if editing or may_prompt else nullcontext
    return run_stack(stack, settings, streams, batch, saves, while_up=while_up)


def _with_parcel(stack: Stack, sources: list[str], files: ExitStack) -> Stack:
    shell = stack.apps.get(SHELL)
    if not (shell and shell.is_shell and shell.root):
        raise BaklavaError(
            f'--put: the stack needs [app.{SHELL}] with program = "shell" and a root'
        )
    return replace(stack, parcel=files.enter_context(parcel.pack(sources)))


def _check_saves(choices: Choices, save: list[str]) -> None:
    if save and (choices.transient or choices.overlay):
        raise BaklavaError("--save: with --transient or --overlay, no change reaches the ramdisk")
    for value in save:
        paths = [path for text in (value, value.partition("=")[2]) if (path := Path(text)).exists()]
        for each in backing.allowed_by(choices):
            if any(map(each.file.samefile, paths)):
                raise BaklavaError(f"--save: {each.file} is a backing file; name another")


@opens_image()
def run(
    stack_file: Annotated[
        Path | None,
        Argument(metavar="STACK", help="A stack file; by default, one that fits the image."),
    ] = None,
    image: Images = None,
    save: Annotated[
        list[str] | None,
        Option(metavar=SERVER_FILE, help="On a clean shutdown, write the ramdisk to FILE."),
    ] = None,
    disk: Annotated[
        list[str] | None,
        Option(metavar=SERVER_FILE, help="A real disk: an image or a device, changed in place."),
    ] = None,
    bus: Annotated[Bus | None, Option(help="The disk's controller; by default virtio.")] = None,
    attach: Annotated[
        list[str] | None,
        Option(metavar="[BUS=]FILE", help="A further disk, for the shell's `open`. Repeatable."),
    ] = None,
    choices: Choices = NO_CHOICES,
    put: Annotated[
        list[str] | None,
        Option(
            metavar="SOURCE",
            help="First copy this host file or folder into the shell's root. Repeatable.",
        ),
    ] = None,
    commands: Commands = None,
    script: Script = None,
    kernel: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Boot the Pistachio kickstart, kernel and sigma0 in FOLDER."),
    ] = None,
    root_task: Annotated[
        Path | None, Option(metavar="ELF", help="Boot only the kernel, sigma0 and this root task.")
    ] = None,
    accel: Acceleration = Accelerator.AUTO,
    boot: Annotated[
        Boot, Option(help="direct has QEMU load the kernel; the others boot a GRUB image.")
    ] = Boot.DIRECT,
    machine: Annotated[Machine, Option(help="The PC that QEMU emulates.")] = Machine.PC,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop the run after this long, with status 3.")
    ] = None,
    memory: Annotated[
        str | None, Option(metavar="SIZE", help="The guest's memory, ramdisks included.")
    ] = None,
    trace: Annotated[
        Path | None, Option(metavar="FILE", help="Record every IPC, mapping and page fault.")
    ] = None,
    trace_size: Annotated[
        str | None, Option(metavar="SIZE", help="Room for the newest events; by default 64MiB.")
    ] = None,
    trace_clock: Annotated[
        Clock | None, Option(help="What the trace's times count; by default time.")
    ] = None,
    gdb: Annotated[bool, Option("--gdb", help=f"Wait for a debugger on {GDB_ADDRESS}.")] = False,
    verbose: Verbose = False,
) -> None:
    """Boot a stack. With no arguments: a demo volume and an interactive shell."""
    if timeout is not None and not 0 < timeout < math.inf:
        raise BaklavaError("--timeout: must be a number of seconds above zero")
    if trace and kernel:
        raise BaklavaError("--trace does not go with --kernel: only the native kernel can trace")
    if trace and boot is not Boot.DIRECT:
        raise BaklavaError(f"--trace does not go with --boot {boot}")
    if trace_clock is Clock.INSTRUCTIONS and accel is Accelerator.KVM:
        raise BaklavaError("--trace-clock instructions does not go with --accel kvm")
    tracing = _tracing(trace, trace_size, trace_clock)
    settings = Settings(
        kernel,
        accel,
        size_of("--memory", memory),
        timeout,
        gdb,
        machine,
        boot=boot,
        tracing=tracing,
    )
    if boot is not Boot.DIRECT and (kernel or root_task):
        raise BaklavaError(f"--boot {boot} goes with neither --kernel nor --root-task")
    choices = replace(choices, images=tuple(image or ()), disks=tuple(disk or ()), bus=bus)
    choices = replace(choices, attached=tuple(attach or ()), opens_media=bool(attach))
    errors = sys.stderr.buffer
    streams = Streams(sys.stdout.buffer, errors, errors if verbose else None, stdin=0)
    if gdb:
        # A wheel leaves out the symbols, which are many times the size of all the rest.
        folder = locations.PROGRAMS if locations.INSTALLED else locations.SYMBOLS
        say(f"waiting for: gdb {folder}/PROGRAM -ex 'target remote {GDB_ADDRESS}'")

    if root_task:
        if stack_file or choices != NO_CHOICES or save or put or commands or script:
            raise BaklavaError(
                "--root-task takes no stack file, --image, --disk, --save, --put, -c or --script"
            )
        with raw_input_mode(0, interrupt_reaches_guest=False):
            outcome = run_root_task(root_task, settings, streams)
    else:
        _check_saves(choices, save or [])
        stack = load_stack(stack_file, choices) if stack_file else default_stack(choices)
        batch = batch_of(commands, script)
        with ExitStack() as files:
            stack = _with_parcel(stack, put, files) if put else stack
            outcome = _run_stack(stack, settings, streams, batch, save or [])
    say(outcome.problem)
    raise typer.Exit(outcome.status)
