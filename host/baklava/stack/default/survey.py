"""What `info` lists: every volume of an image, from stacks that only ask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from baklava.messages import say
from baklava.stack.choices import Choices
from baklava.stack.default import foreign
from baklava.stack.default.attempt import Attempt, first_attempt
from baklava.stack.default.findings import IMAGE, Findings, Way, way_to, whole_of
from baklava.stack.model import Stack
from baklava.stack.reports import Nameplate, Volume

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Entry:
    partition: int | None
    format: str
    label: str
    offset: int
    size: int
    contents: Sequence["Entry"]  # Of a container that was opened.


def _entry(found: Findings, file: Way, volume: Volume) -> Entry:
    way = way_to(volume, file, True)
    plate = found.nameplates.get(way)
    # The format knows its label better than a signature does: FAT's boot sector has a stale copy.
    plate = plate if plate and plate.variant else Nameplate(label=volume.label)
    name = plate.variant or (volume.title or UNKNOWN).lower()
    contents = [_entry(found, way, each) for each in found.volumes.get(way, ())]
    label = plate.label.encode(errors="surrogateescape").decode(errors="replace")
    return Entry(volume.partition, name, label, volume.offset, volume.size, contents)


def survey(choices: Choices, ask: Callable[[Stack], Stack]) -> list[Entry]:
    """`ask` boots a stack, and gives the one that its answers call for."""
    stack = first_attempt(replace(choices, read_only=True), surveys=True).stack()
    while stack.guesses:
        stack = ask(stack)
    assert isinstance(stack.revise, Attempt)
    found, image = stack.revise.found, stack.revise.image
    if (whole := whole_of(found.volumes[IMAGE])) and whole.is_packed:
        file = None if found.wrapped.get(IMAGE) else image
        say(f"{image} is {foreign.describe(whole, file)}")
    return [_entry(found, IMAGE, each) for each in found.volumes[IMAGE]]
