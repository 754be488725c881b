"""What the rules of `access` servers let a label do, without a look at the volume.

tests/access/test_agreement.py holds this to the server's own matcher (servers/access/pattern.cc).
Where only the volume could tell, as with 8.3 aliases, the answer is that something may be allowed.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile

# No stack file holds it, so only wildcards match it, and it gets past the most denials.
STRANGER = "\0"

# Rules can be written whose overlaps take exponential time to decide.
_MAX_STEPS = 200_000

# A name that is "**" becomes these two: a slash that may be skipped with the next, and anything.
_DEEP = ("/?", "**")
_END = ""


def applies_to(pattern: str, label: str) -> bool:
    """Whether a rule's `app` matches. Only * and ? are special."""
    return fnmatchcase(label, pattern.replace("[", "[[]"))


def fold_case(text: str) -> str:
    """As libfs/common/letter_case.h: only letters that pair one to one with a capital."""
    return "".join(
        each.upper() if each <= "\uffff" and each.upper().lower() == each else each for each in text
    )


@dataclass(frozen=True)
class Gate:
    """One server's rules for one label and right, and the place in its tree that is asked about."""

    rules: Sequence[tuple[str, bool]]  # each pattern, and whether it allows the right
    path: str

    def on_fat(self) -> "Gate":
        """The same, with every name as a FAT volume knows it."""
        path = [name.rstrip(". ") for name in _names(self.path)]
        rules = [(fold_case(_stored(pattern, allows)), allows) for pattern, allows in self.rules]
        known = list(takewhile(lambda name: not is_alias(name), path))
        gate = Gate(rules, fold_case("/".join(known)))
        return gate if known == path else Gate([("**", allowed_beneath([gate]) is not None)], "")


def is_alias(name: str) -> bool:
    return bool(re.fullmatch(r"[^. ]{1,6}~\d+(\.[^. ]{1,3})?", name.rstrip(". ")))


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name]


def _stored(pattern: str, allows: bool) -> str:
    """The server drops trailing dots and spaces, and looks up the names before the first wildcard.

    It keeps those after a star if the rule allows either right, which is not known here."""
    names = []
    literal = True
    for name in _names(pattern):
        stored = name.rstrip(". ") or name
        literal = literal and not {"*", "?"} & set(name)
        if literal and allows and is_alias(name):
            stored = "*"
        names.append(name if stored.endswith("*") and not literal else stored)
    return "/".join(names)


class _Matcher:
    """Matches all of a gate's patterns at once. A state is the places reached in `_symbols`."""

    def __init__(self, gate: Gate) -> None:
        self._symbols: list[str] = []
        self._allows: list[bool] = []
        starts = []
        for pattern, allows in gate.rules:
            starts.append(len(self._symbols))
            for name in _names(pattern):
                self._symbols += _DEEP if name == "**" else ["/", *name]
            self._symbols.append(_END)
            self._allows += [allows] * (len(self._symbols) - starts[-1])
        self.start = self._with_skips(starts)
        for character in "".join(f"/{name}" for name in _names(gate.path)):
            self.start = self.after(self.start, character)

    def _with_skips(self, places: Iterable[int]) -> frozenset[int]:
        reached = set()
        for place in places:
            while place not in reached:
                reached.add(place)
                place += {"*": 1, "**": 1, "/?": 2}.get(self._symbols[place], 0)
        return frozenset(reached)

    def after(self, state: frozenset[int], character: str) -> frozenset[int]:
        staying, moving = (
            (("**",), ("/", "/?")) if character == "/" else (("**", "*"), ("?", character))
        )
        return self._with_skips(
            place + (self._symbols[place] not in staying)
            for place in state
            if self._symbols[place] in staying + moving
        )

    def allows(self, state: frozenset[int]) -> bool:
        """The first rule that matches decides."""
        ends = [place for place in state if self._symbols[place] == _END]
        return bool(ends) and self._allows[min(ends)]

    def wanted(self, state: frozenset[int]) -> set[str]:
        """What the rules that allow expect next. Nothing once they have all failed."""
        return {self._symbols[place] for place in state if self._allows[place]}


def allows_place(gate: Gate) -> bool:
    matcher = _Matcher(gate)
    return matcher.allows(matcher.start)


def allowed_beneath(gates: Sequence[Gate]) -> str | None:
    """A path that every gate allows beneath its place, or None if there is none.

    It is empty if the search was given up.
    """
    matchers = [_Matcher(gate) for gate in gates]
    start = tuple(matcher.after(matcher.start, "/") for matcher in matchers)
    queue = deque([("/", start)])
    seen = {(True, start)}
    steps = 0
    while queue:
        path, states = queue.popleft()
        pairs = list(zip(matchers, states, strict=True))
        if not path.endswith("/") and all(matcher.allows(state) for matcher, state in pairs):
            return path
        for character in _continuations(path, [matcher.wanted(state) for matcher, state in pairs]):
            steps += sum(map(len, states))
            if steps > _MAX_STEPS:
                return ""
            following = tuple(matcher.after(state, character) for matcher, state in pairs)
            if (key := (character == "/", following)) not in seen:
                seen.add(key)
                queue.append((path + character, following))
    return None


def _continuations(path: str, wanted: list[set[str]]) -> Iterator[str]:
    if all(wanted):
        yield STRANGER
        yield from sorted(set().union(*wanted) - {"*", "?", "/", _END, *_DEEP})
        if not path.endswith("/"):
            yield "/"
