"""What the host remembers of a version: in the store its mark, and in a marker its note."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from baklava.errors import BaklavaError
from baklava.remote.history import History, Marker, seed_of

MAX_PAST = 24
MAX_REMOTES = 8
_PAST_DIGITS = 16

VersionId = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
_MarkerId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
_Past = Annotated[
    tuple[Annotated[str, Field(max_length=_PAST_DIGITS)], ...], Field(max_length=MAX_PAST)
]


class UnknownMarkError(BaklavaError):
    pass


class Note(BaseModel):
    """Only hints. Without them a pull may be slower, or see a conflict where there is none."""

    past: _Past = ()
    like: str = ""  # The folder of the version that it was sent against.
    size: Annotated[int, Field(ge=0, lt=1 << 63)] = 0  # Of the store that it came from.

    @classmethod
    def read(cls, text: bytes) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            return cls()

    def follows(self, mark: "Mark") -> bool:
        return mark.version[:_PAST_DIGITS] in self.past


class Mark(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    version: VersionId  # Of the base.
    past: _Past = ()  # The versions that it came from, the latest first.
    # By remote, a marker and its parent, since a mark is kept before its marker is written.
    at: dict[str, tuple[_MarkerId, _MarkerId]] = {}
    replaces: tuple[str, ...] = ()  # The remotes whose marker is not of its past.

    @classmethod
    def read(cls, text: bytes) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            raise UnknownMarkError("a newer Baklava has pushed or pulled it") from None

    def followed_by(self, version: str) -> "Mark":
        if version == self.version:
            return self
        past = tuple(dict.fromkeys([self.version[:_PAST_DIGITS], *self.past]))[:MAX_PAST]
        return self.model_copy(update={"version": version, "past": past})

    def replaced_by(self, version: str) -> "Mark":
        """By one that takes its name, and may lack what it had."""
        if version == self.version:
            return self
        return Mark(version=version, at=self.at, replaces=tuple(self.at))

    def placed(self, remote_id: str, marker: Marker) -> "Mark":
        others = dict([x for x in self.at.items() if x[0] != remote_id][1 - MAX_REMOTES :])
        at = others | {remote_id: (marker.id, marker.parent)}
        replaces = tuple(each for each in self.replaces if each in others)
        return self.model_copy(update={"at": at, "replaces": replaces})

    def position(self, name: str, remote_id: str, history: History) -> Marker | None:
        """The latest marker that the version is at, or comes after. It may have got further than
        the mark says, by way of another remote."""
        known = (history.markers.get(each) for each in self.at.get(remote_id, ()))
        anchor, line = next(filter(None, known), None), history.lines.get(name)
        if anchor and anchor.version == self.version:
            return anchor
        if anchor and remote_id in self.replaces and history.line_of(anchor) is not line:
            anchor = None
        top = anchor.id if anchor else seed_of(line.head.family if line else name)
        latest = {each.version[:_PAST_DIGITS]: each for each in history.tree_from(top)}
        versions = self.version[:_PAST_DIGITS], *self.past
        return next(filter(None, map(latest.get, versions)), anchor)
