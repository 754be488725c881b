"""A pull gives each of the remote's names the head of its line, and writes nothing to the remote.

It replaces a version only by one that follows from it, or if it stays under another name.
"""

import errno
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain

from baklava.appliance.operator import Operator, Refused
from baklava.errors import BaklavaError, Status
from baklava.messages import printable, say
from baklava.remote.exchange import Exchange
from baklava.remote.guest import State, Version
from baklava.remote.history import Line, Marker, conflict_names, folder_of
from baklava.remote.marks import Mark
from baklava.remote.repository import Repository


def check_on_offer(repository: Repository, only: str | None) -> None:
    """That the remote has this version, or without a name any."""
    names = [name for name, line in repository.history.lines.items() if not line.is_deleted]
    if only and only not in names:
        raise BaklavaError(f"--branch: {repository.title} has no {only!r}")
    if not names:
        raise BaklavaError(f"{repository.title} has no branch or snapshot", Status.FAILURE)


class Pull(Exchange):
    def __init__(self, operator: Operator, repository: Repository, only: str | None) -> None:
        super().__init__(operator, repository, only)
        self._visited: set[str] = set()
        self._arrived: list[str] = []
        self._left_out: list[str] = []

    def run(self) -> None:
        if self.only and (self.only not in self.history.lines or self._is_missing(self.only)):
            check_on_offer(self.repository, self.only)
        for name in self._in_order(self.chosen(self.history.lines)):
            self._visit(name)
        if self._left_out:
            names = ", ".join(map(printable, sorted(self._left_out)))
            say(f"deleted here, so pulled only with --branch: {names}")
        self.end("pulled")

    @cached_property
    def _by_folder(self) -> dict[str, str]:
        return {folder_of(name): name for name in (*self.history.lines, *self.guest.versions)}

    def _relatives(self, line: Line) -> Iterator[str]:
        """Versions that probably share most of its files."""
        if line.name != line.head.family:
            yield line.head.family
        for marker in line.head, line.markers[0]:
            if name := self._by_folder.get(self.repository.note(marker).like):
                yield name

    def _is_missing(self, name: str) -> bool:
        version = self.guest.versions.get(name)
        return not version or (version.state is State.BLANK and not version.mark_text)

    def _deletes_branch(self, name: str) -> bool:
        """That changes the traits of its snapshots, so it comes last."""
        version = self.guest.versions.get(name)
        return self.history.lines[name].is_deleted and not (version and version.is_snapshot)

    def _in_order(self, names: list[str]) -> Iterator[str]:
        """A new version comes after a new relative, so that the two share their blocks."""
        waiting = set(names)
        new = {x for x in names if self._is_missing(x) and not self.history.lines[x].is_deleted}
        for name in sorted(names, key=lambda x: (self._deletes_branch(x), x not in new)):
            lineage, candidates = [], iter([name])
            while found := next((x for x in candidates if x in waiting), None):
                waiting.remove(found)
                lineage.append(found)
                relatives = self._relatives(self.history.lines[found]) if name in new else ()
                candidates = filter(new.__contains__, relatives)
            yield from reversed(lineage)

    def _visit(self, name: str) -> None:
        if name not in self._visited:
            self._visited.add(name)
            with self.attempt(name):
                self._pull(self.history.lines[name])

    def _pull(self, line: Line) -> None:
        if self._is_missing(line.name):
            if not line.is_deleted:
                self._receive(line)
            return
        version = self.guest.versions[line.name]
        position = self.position(line.name, version.mark)
        if line.is_deleted:
            self._follow_deletion(version, line, position)
        elif version.state is State.DEPARTED:
            if position is not line.head or self.only == line.name:
                self._receive(line)
            else:
                self._left_out.append(line.name)
        elif position is not line.head:
            self._replace(version, line, position)

    def _follow_deletion(self, version: Version, line: Line, position: Marker | None) -> None:
        if not version.mark or not position or self.history.line_of(position) is not line:
            return
        if version.state is State.DEPARTED:
            self.guest.forget(line.name)
            return
        why = "it has changed here"
        if version.state is State.SAME and position.version == version.mark.version:
            try:
                self.guest.withdraw(line.name)
            except Refused as refusal:
                if refusal.errno not in (errno.EBUSY, errno.ENOTEMPTY):
                    raise
                why = str(refusal)
            else:
                self.report(line.name, "deleted")
                return
        say(f"{printable(line.name)} was deleted in {self.repository.title}, but stays: {why}")

    def _replace(self, version: Version, line: Line, position: Marker | None) -> None:
        name, mark, state = version.name, version.mark, version.state
        if not mark or state is not State.SAME:
            # The remote may have it all the same, as from another copy of this image.
            base = self.base_for_sending(name)
            now = self.against(base, lambda each: self.guest.send(name, each, stores=False))
            mark = version.mark_as(now)
            position = self.position(name, mark)
            if position and position.version == now:
                mark, state = mark.placed(self.repository.id, position), State.SAME
                self.guest.sent(name, mark)
        if position is line.head:
            return
        if position and position.version == mark.version:
            heir = self.history.heir_of(position)
            if heir is line:
                self._receive(line, mark.followed_by)
            else:
                self._give_way(line, mark, heir)
        elif state is State.SAME and self.repository.note(line.head).follows(mark):
            self._receive(line, mark.followed_by)
        else:
            marker = self.history.successor(name, position, mark.version)
            taken = self.guest.versions.keys() | self.history.lines.keys()
            aside = next(x for x in conflict_names(name, marker.id) if x not in taken)
            self._receive(line, mark.replaced_by, aside)
            self._tell_of_conflict(name, aside)

    def _give_way(self, line: Line, mark: Mark, heir: Line | None) -> None:
        """The version has lost its name on the remote, and must first be here by its new one."""
        if heir:
            self._visit(heir.name)
            if heir.name in self.failed:
                raise Refused(os.fsencode(f"it stays until {heir.name} has arrived"))
        self._receive(line, mark.replaced_by)
        if heir:
            self._tell_of_conflict(line.name, heir.name)

    def _tell_of_conflict(self, name: str, copy: str) -> None:
        say(
            f"conflict: {printable(name)} has gone another way in {self.repository.title};"
            f" yours is now {printable(copy)}"
        )

    def _receive(
        self, line: Line, succeed: Callable[[str], Mark] | None = None, aside: str | None = None
    ) -> None:
        """`succeed` makes the new mark from that of the version which is replaced."""
        name, head = line.name, line.head
        base = self.base_among([name]) or self.base_among(self._relatives(line))
        base = base or self.base_among(chain(reversed(self._arrived), self.guest.versions))
        self.against(base, lambda each: self.guest.receive(name, head.version, each))
        mark = succeed(head.version) if succeed else Mark(version=head.version)
        mark = mark.model_copy(update={"past": self.repository.note(head).past or mark.past})
        try:
            self.guest.accept(name, mark.placed(self.repository.id, head), aside)
        except Refused as refusal:
            if refusal.errno != errno.EBUSY:
                raise
            hint = "pull again when nothing has it open or mounted"
            raise Refused(os.fsencode(f"{refusal}; {hint}")) from None
        self._arrived.append(name)
        self.report(name, "pulled")
        if name != head.family and not succeed:
            say(f"conflict: {printable(name)} has split from {printable(head.family)}")
