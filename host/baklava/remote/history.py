"""Which version has which name on a remote, as a function of the markers that it holds.

Markers are only ever added, and each names its parent, so they form trees. Where a tree forks, the
best child continues its parent's line, and each other child begins a line with a new name. Hosts
that see the same markers therefore agree, whatever order they were written in, and every leaf is
the head of some line. A child that has lost once can never win, so no name ever disappears.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

HEADS = "heads"
DELETED = "deleted"  # In place of a version's ID.
MAX_NAME_BYTES = 80

_CONFLICT = ".conflict-"
_PATH = re.compile(
    rf"{HEADS}/((?:[a-z0-9-]|_[0-9a-f]{{2}})+)/([0-9a-f]{{32}})-([0-9a-f]{{64}}|{DELETED})(-late)?"
)


def _digest(*words: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(words))).hexdigest()[:32]


def seed_of(name: str) -> str:
    """The parent of the first marker of that name."""
    return _digest(name)


def folder_of(family: str) -> str:
    """It is safe where case is ignored, or names are normalised."""
    escaped = re.sub(rb"[^a-z0-9-]", lambda x: b"_%02x" % x[0][0], os.fsencode(family))
    return f"{HEADS}/{escaped.decode()}"


def conflict_names(name: str, marker_id: str) -> Iterator[str]:
    """The first one that is free is taken."""
    for digits in range(8, len(marker_id) + 1):
        suffix, stem = _CONFLICT + marker_id[:digits], name
        while len(os.fsencode(stem + suffix)) > MAX_NAME_BYTES:
            stem = stem[:-1]
        yield stem + suffix


def is_copy_of(name: str, original: str) -> bool:
    """Whether it is that version, or was split from it by a conflict."""
    return name == original or name.startswith(original + _CONFLICT)


@dataclass(frozen=True)
class Marker:
    family: str  # The name that its tree began with.
    parent: str
    version: str
    is_late: bool = False  # Its writer knew that the parent's line went on without it.

    @cached_property
    def id(self) -> str:
        return _digest(self.parent, self.version)

    @property
    def rank(self) -> tuple[bool, bool, str]:
        return self.version == DELETED, self.is_late, self.id

    @property
    def path(self) -> str:
        return f"{folder_of(self.family)}/{self.parent}-{self.version}{'-late' * self.is_late}"

    @staticmethod
    def at(path: str) -> "Marker | None":
        """None for a stranger, such as a file manager leaves."""
        if not (match := _PATH.fullmatch(path)):
            return None
        family = re.sub(rb"_(..)", lambda x: bytes([int(x[1], 16)]), match[1].encode())
        marker = Marker(os.fsdecode(family), match[2], match[3], bool(match[4]))
        return marker if marker.path == path and b"\0" not in family else None


@dataclass(eq=False)
class Line:
    name: str
    markers: list[Marker] = field(default_factory=list)

    @property
    def head(self) -> Marker:
        return self.markers[-1]

    @property
    def is_deleted(self) -> bool:
        return self.head.version == DELETED


class History:
    def __init__(self) -> None:
        self.lines: dict[str, Line] = {}
        self.markers: dict[str, Marker] = {}
        self._families: dict[str, dict[str, Marker]] = {}
        self._children: dict[str, list[Marker]] = {}
        self._line_of: dict[str, Line] = {}

    def add(self, markers: Iterable[Marker]) -> None:
        changed = set()
        for marker in markers:
            known = self.markers.get(marker.id)
            if not known or (known.family == marker.family and marker.rank < known.rank):
                self.markers[marker.id] = marker
                self._families.setdefault(marker.family, {})[marker.id] = marker
                changed.add(marker.family)
        for family in sorted(changed):
            self._trace(family)

    def _trace(self, family: str) -> None:
        """A marker whose parent is lost begins a line too."""
        members, seed = self._families[family], seed_of(family)
        children = defaultdict(list)
        for marker in sorted(members.values(), key=lambda x: (x.parent != seed, x.rank)):
            children[marker.parent if marker.parent in members else seed].append(marker)
        self._children.update(children)
        starts = list(children[seed])
        for start in starts:
            line = Line(family if start is starts[0] else self._name_for(start))
            self.lines[line.name] = line
            following = [start]
            while following:
                line.markers.append(following[0])
                self._line_of[following[0].id] = line
                starts += following[1:]
                following = children[following[0].id]

    def _name_for(self, start: Marker) -> str:
        for name in conflict_names(start.family, start.id):
            taken = self.lines.get(name)
            if name not in self._families and (not taken or taken.markers[0].id == start.id):
                break
        return name

    def is_orphan(self, marker: Marker) -> bool:
        return marker.parent not in self.markers and marker.parent != seed_of(marker.family)

    def line_of(self, marker: Marker) -> Line:
        return self._line_of[marker.id]

    def children_of(self, marker_id: str) -> Sequence[Marker]:
        return self._children.get(marker_id, ())

    def tree_from(self, marker_id: str) -> list[Marker]:
        """That marker and all that follow from it, each after its parent. It may be a seed."""
        found = list(self.children_of(marker_id))
        for each in found:
            found += self.children_of(each.id)
        return [self.markers[marker_id], *found] if marker_id in self.markers else found

    def heir_of(self, marker: Marker) -> Line | None:
        """The line whose head comes from that version; None if it was deleted. A version that was
        replaced has been repeated, as a late child."""
        line = self.line_of(marker)
        for each in line.markers[line.markers.index(marker) :]:
            if each.version == DELETED:
                return None
            for child in self.children_of(each.id):
                if child.version == each.version and self.line_of(child) is not line:
                    return self.heir_of(child)
        return line

    def successor(self, name: str, position: Marker | None, version: str) -> Marker:
        """The marker to write, for a version that follows `position`, or follows nothing."""
        line = self.lines.get(name)
        if position:
            family, parent = position.family, position.id
        elif line:
            family = line.head.family
            parent = line.head.id if line.is_deleted else line.markers[0].parent
        else:
            family, parent = name, seed_of(name)
        is_late = any(x.version != DELETED and not x.is_late for x in self.children_of(parent))
        return Marker(family, parent, version, is_late)
