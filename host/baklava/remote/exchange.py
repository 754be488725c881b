"""What a push and a pull share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from baklava.appliance.operator import Operator, Refused
from baklava.errors import BaklavaError, Status
from baklava.messages import printable, say
from baklava.remote.guest import Base, Guest, State
from baklava.remote.history import Marker, is_copy_of
from baklava.remote.marks import Mark, UnknownMarkError
from baklava.remote.repository import DamagedError, Repository
from baklava.sizes import format_size

T = TypeVar("T")


class Exchange:
    def __init__(self, operator: Operator, repository: Repository, only: str | None) -> None:
        self.guest, self.repository = Guest(operator, repository), repository
        self.history, self.only = repository.history, only
        self.failed: set[str] = set()
        self._reported = 0

    def chosen(self, names: Iterable[str]) -> list[str]:
        """What a conflict has split from a version goes with it, and goes first."""
        return sorted((x for x in names if not self.only or is_copy_of(x, self.only)), reverse=True)

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """One version's failure doesn't keep the others back."""
        try:
            yield
        except (Refused, DamagedError, UnknownMarkError) as error:
            self.failed.add(name)
            say(f"{printable(name)}: {error}")
        finally:
            self._reported = self.repository.moved

    @property
    def moved(self) -> int:
        """The bytes that have travelled in this attempt."""
        return self.repository.moved - self._reported

    def report(self, name: str, what: str) -> None:
        size = f", {format_size(self.moved)}" if self.moved else ""
        print(f"{printable(name)}: {what}{size}", flush=True)

    def end(self, verb: str) -> None:
        if self.failed:
            names = ", ".join(map(printable, sorted(self.failed)))
            raise BaklavaError(f"not {verb}: {names}", Status.FAILURE)

    def position(self, name: str, mark: Mark | None) -> Marker | None:
        return mark.position(name, self.repository.id, self.history) if mark else None

    def base_among(self, names: Iterable[str]) -> Base | None:
        """The first of them that has a base, which this remote has too."""
        for version in filter(None, map(self.guest.versions.get, names)):
            with suppress(UnknownMarkError):
                has_base = version.state in (State.SAME, State.CHANGED)
                if has_base and version.mark and self.repository.has(version.mark.version):
                    return Base(version.name, version.mark.version)
        return None

    def base_for_sending(self, name: str) -> Base | None:
        return self.base_among([name]) or self.base_among(self.guest.nearest(name))

    def against(self, base: Base | None, transfer: Callable[[Base | None], T]) -> T:
        try:
            return transfer(base)
        except DamagedError as error:
            if not error.is_in_base:
                raise
        return transfer(None)
