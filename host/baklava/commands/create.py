import os
import re
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from baklava.appliance import start
from baklava.appliance.child import Child
from baklava.appliance.copying import KEEP, Order, owner_of
from baklava.commands.copy_options import Memory, NoXattrs, Owner, Timeout, settings_of
from baklava.commands.options import Acceleration, Verbose, opens_image, size_of
from baklava.errors import BaklavaError
from baklava.machine import Accelerator, saving
from baklava.messages import say
from baklava.stack import parts
from baklava.stack.blank import RAW, Table, blank_of, blank_stack, format_names
from baklava.stack.choices import NO_CHOICES, Choices

LAST_EPOCH = (1 << 63) // 10**9 - 1  # The file interface counts nanoseconds.


def _epoch() -> int | None:
    text = os.environ.get("SOURCE_DATE_EPOCH", "")
    if text and not (re.fullmatch(r"[0-9]{1,10}", text) and int(text) <= LAST_EPOCH):
        raise BaklavaError(
            f"SOURCE_DATE_EPOCH: {text!r} is not a time from 1970 to 2262, as `date +%s` gives it"
        )
    return int(text) if text else None


@opens_image(
    "partition", "key_file", "read_only", "salvage", "transient", "overlay", "backing", "branch"
)
def create(
    image: Annotated[Path, Argument(metavar="IMAGE", help="The file to make.")],
    format_name: Annotated[
        str,
        Option(
            "--format",
            metavar="F",
            help="Such as fat, fat32, exfat or ext4; or an empty qcow2.",
            autocompletion=format_names,
        ),
    ],
    size: Annotated[str, Option("--size", metavar="SIZE", help="Of the whole disk, as 64MiB.")],
    label: Annotated[str | None, Option(metavar="L", help="The volume's name.")] = None,
    folder: Annotated[
        Path | None, Option("--from", metavar="FOLDER", help="Fill it with FOLDER's contents.")
    ] = None,
    table: Annotated[Table | None, Option(help="Put the volume in a partition.")] = None,
    efi: Annotated[
        bool, Option("--efi", help="Make that an EFI system partition; by default in a GPT.")
    ] = False,
    container: Annotated[
        str | None,
        Option(
            metavar=f"{RAW}|qcow2", help="How the disk is stored; by default as IMAGE's name says."
        ),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace IMAGE if it exists.")] = False,
    owner: Owner = KEEP,
    no_xattrs: NoXattrs = False,
    seed: Annotated[
        str | None,
        Option(metavar="TEXT", help="Derive the serial number and the UUIDs from TEXT."),
    ] = None,
    choices: Choices = NO_CHOICES,
    timeout: Timeout = start.PATIENCE,
    memory: Memory = None,
    accel: Acceleration = Accelerator.AUTO,
    verbose: Verbose = False,
) -> None:
    """Make an image with a new volume. With SOURCE_DATE_EPOCH, it has the same bytes each time."""
    blank = blank_of(image, size_of("--size", size) or 0, format_name, container)
    table = table or (Table.GPT if efi else None)
    blank = replace(blank, label=label, table=table, is_efi=efi, epoch=_epoch(), seed=seed)
    if blank.type is None and (label is not None or folder or table):
        raise BaklavaError(
            f"--format {format_name} makes an empty disk; for a volume in one, give the volume's"
            f" format, and --container {format_name}"
        )
    if efi and blank.type != (readable := parts.table()["efi"]):
        raise BaklavaError(f"--efi: firmware can't read {format_name}; use --format {readable}")
    if not blank.size:
        raise BaklavaError("--size: must be more than 0")
    if folder and not folder.is_dir():
        raise BaklavaError(f"--from: {folder} is not a folder")
    order = Order(
        "create",
        [f"{folder}/."] if folder else [],
        "/",
        images=[image.absolute()],
        copies_extended=not no_xattrs,
        owner=owner_of(owner),
        epoch=blank.epoch,
    )
    settings = settings_of(accel, memory)
    if os.path.lexists(image) and not force:
        raise BaklavaError(f"{image} exists; --force replaces it")
    saving.check_destinations({"image": image}, "create")

    def write(descriptor: int) -> None:
        os.ftruncate(descriptor, blank.file_size)
        draft = Path(f"/proc/self/fd/{descriptor}").readlink()
        stack = blank_stack(blank, replace(choices, mounted=draft))
        manner = start.Manner(draft, verbose=verbose, patience=timeout)
        if status := Child(lambda: start.serve(stack, order, settings, manner)).wait():
            say(f"{image} was {'left as it was' if image.exists() else 'not made'}")
            sys.exit(status)

    with ExitStack() as files:
        reserved = saving.reserve([image], files)
        saving.save(image, write, "create", reserved=reserved, replaces=force)
