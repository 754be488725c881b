"""What servers tell the host as they start. docs/internals/recognition.md has the format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from baklava.errors import BaklavaError, Status


@dataclass(frozen=True)
class Volume:
    """A partition, or all of a file that has no table."""

    offset: int
    size: int
    chosen: bool
    partition: int | None = None
    type: str | None = None  # Of the server that opens it.
    title: str | None = None
    label: str = ""
    flaw: str | None = None  # What keeps it from being opened.
    foreign: str | None = None  # Completes "it is ...", if it is known and no server opens it.
    is_packed: bool = False


@dataclass(frozen=True)
class Backing:
    """An image's own word on its backing file."""

    name: str
    format: str | None = None


@dataclass(frozen=True)
class Nameplate:
    variant: str = ""
    label: str = ""


@dataclass(frozen=True)
class Answer:
    volumes: Sequence[Volume]
    backing: Backing | None
    nameplate: Nameplate | None


@dataclass(frozen=True)
class Report:
    """Of one boot."""

    answers: Mapping[str, Answer]  # By server, of those that came to a verdict.
    stopped_by: str | None = None
    failed: str | None = None  # The server that did not start, unless its verdict was why.


def disbelief(what: str) -> BaklavaError:
    return BaklavaError(f"the guest is not to be believed: {what}", Status.CRASH)
