import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from baklava import host_files
from baklava.commands.options import Acceleration, Verbose, opens_image
from baklava.errors import BaklavaError, Status
from baklava.machine import Accelerator, Settings, Streams
from baklava.machine.run import Interview
from baklava.messages import printable
from baklava.sizes import format_size
from baklava.stack import parts
from baklava.stack.choices import NO_CHOICES, Choices
from baklava.stack.default.survey import Entry, survey

HEADINGS = "Partition", "Format", "Size", "Offset", "Label"


def _rows(entries: Sequence[Entry], indent: str = "") -> Iterator[tuple[str, ...]]:
    for each in entries:
        place, size = f"{indent}{each.partition or '-'}", format_size(each.size)
        yield place, printable(each.format), size, str(each.offset), printable(each.label)
        yield from _rows(each.contents, f"{indent}  ")


def _print_table(entries: Sequence[Entry]) -> None:
    rows = [HEADINGS, *_rows(entries)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        sys.stdout.buffer.write(f"{line}\n".encode(sys.stdout.encoding, "backslashreplace"))


@opens_image("read_only", "transient", "branch")
def info(
    image: Annotated[Path, Argument(metavar="IMAGE", help="An image file or a block device.")],
    as_json: Annotated[bool, Option("--json", help="Print a list of objects.")] = False,
    choices: Choices = NO_CHOICES,
    timeout: Annotated[
        int, Option(metavar="SECONDS", min=1, help="How long each boot may take.")
    ] = 300,
    accel: Acceleration = Accelerator.AUTO,
    verbose: Verbose = False,
) -> None:
    """List the volumes of an image. It is only read, and needs no passphrase."""
    try:
        host_files.check_disk(image)
    except ValueError as error:
        raise BaklavaError(str(error)) from error
    errors = sys.stderr.buffer
    streams = Streams(stderr=errors, log=errors if verbose else None, stdin=0)
    interview = Interview(Settings(accelerator=accel, timeout=timeout), streams)
    disk = f"{parts.bottom_name()}={image.absolute() if str(image).startswith('~') else image}"
    entries = survey(replace(choices, disks=[disk]), interview.ask)
    if isinstance(number := choices.partition, int):
        entries = [each for each in entries if each.partition == number]
        if not entries:
            raise BaklavaError(f"{image} has no partition {number}", Status.FAILURE)
    if as_json:
        print(json.dumps([*map(asdict, entries)], indent=2))
    else:
        _print_table(entries)
