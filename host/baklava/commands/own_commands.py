"""What `branch` and `scrub` share. Only the format parses their words."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from baklava.appliance.operating import operating
from baklava.appliance.operator import Outcome, Refused
from baklava.appliance.start import Manner
from baklava.machine import Settings
from baklava.messages import printable
from baklava.sizes import MIB
from baklava.stack import catalog
from baklava.stack.choices import Choices

MAX_OUTPUT = 256 * MIB
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")

ImageOrMount = Annotated[
    Path, Argument(metavar="IMAGE", help="A store, mounted or not; or the folder of its mount.")
]


def _print(text: bytes) -> None:
    """Names keep their bytes, but for those that would steer a terminal."""
    shown = _CONTROLS.sub(lambda x: printable(x[0]), text.decode(errors="surrogateescape"))
    sys.stdout.buffer.write(shown.encode(errors="surrogateescape"))


def obey(
    words: Sequence[str],
    choices: Choices,
    stack_file: Path | None,
    settings: Settings,
    manner: Manner,
    options: Sequence[str] = (),
) -> None:
    """The output comes when the image is free again, so a pipeline can act on each line."""
    if any(each.only_reads(words) for each in catalog.types().values()):
        choices = replace(choices, read_only=True)
    words = [words[0], *options, *words[1:]]
    with operating(manner.source, choices, stack_file, settings, manner) as operator:
        answer = operator.inquire(words, MAX_OUTPUT)
        if answer.outcome in (Outcome.FAILED, Outcome.MISUSED):
            raise Refused(answer.text, int(answer.outcome))
        if answer.outcome is not Outcome.DONE:
            operator.carry_out(words, changes_files=answer.outcome is Outcome.CHANGES_FILES)
    _print(answer.text)
