"""What the boots so far have shown of an image, and the questions that add to it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from baklava.stack import parts
from baklava.stack.reports import Answer, Backing, Nameplate, Volume

# The way from the image to a file within or behind it. Each step is the number of one of several
# open partitions, CHOSEN for the only volume that is opened, or BEHIND to a backing file.
Way = tuple[int, ...]
IMAGE: Way = ()
CHOSEN, BEHIND = 0, -1


def way_to(volume: Volume, file: Way, is_one_of_all: bool) -> Way:
    return (*file, volume.partition if is_one_of_all and volume.partition else CHOSEN)


def whole_of(volumes: Sequence[Volume]) -> Volume | None:
    """The one volume of a file that has no partition table."""
    return next((each for each in volumes if not each.partition), None)


@dataclass(frozen=True)
class Findings:
    # In a file, as it is once it has been unwrapped or decrypted.
    volumes: Mapping[Way, Sequence[Volume]] = field(default_factory=dict)
    # Whether a host file has the format of overlays, and else is raw.
    wrapped: Mapping[Way, bool] = field(default_factory=dict)
    backings: Mapping[Way, Backing | None] = field(default_factory=dict)
    nameplates: Mapping[Way, Nameplate | None] = field(default_factory=dict)
    failed: Mapping[Way, str] = field(default_factory=dict)  # The server that did not start.
    is_overlay_checked: bool = False


# Adds a server's answer about the file at a way.
Question = Callable[[Findings, Way, Answer], Findings]


def which_volumes(found: Findings, way: Way, answer: Answer) -> Findings:
    return replace(found, volumes={**found.volumes, way: answer.volumes})


def whether_wrapped(found: Findings, way: Way, answer: Answer) -> Findings:
    whole = whole_of(answer.volumes)
    is_wrapped = bool(whole and whole.type == parts.table()["overlay"])
    found = replace(found, wrapped={**found.wrapped, way: is_wrapped})
    return which_volumes(found, way, answer) if whole and whole.is_packed else found


def what_in_host_file(found: Findings, way: Way, answer: Answer) -> Findings:
    found = whether_wrapped(found, way, answer)
    return found if found.wrapped[way] else which_volumes(found, way, answer)


def which_backing(found: Findings, way: Way, answer: Answer) -> Findings:
    return replace(found, backings={**found.backings, way: answer.backing})


def which_nameplate(found: Findings, way: Way, answer: Answer) -> Findings:
    return replace(found, nameplates={**found.nameplates, way: answer.nameplate})
