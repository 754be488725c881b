"""A push stores a version's objects, then keeps its mark, and then writes its marker.

With the mark first, a host never takes its own interrupted push for another's.
"""

import errno
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from baklava.appliance.operator import Refused
from baklava.errors import BaklavaError
from baklava.messages import printable, say
from baklava.remote.exchange import Exchange
from baklava.remote.guest import Base, State, Version
from baklava.remote.history import DELETED, Marker, folder_of
from baklava.remote.marks import Mark, Note, UnknownMarkError

FIRST_BRANCH = "main"
_LOOK_AHEAD = 16


class Push(Exchange):
    def run(self, repairs: bool = False) -> None:
        versions = self.guest.versions
        names = self.chosen(x for x in versions if versions[x].state is not State.DEPARTED)
        if self.only and self.only not in names:
            raise BaklavaError(f"--branch: {self.only!r} is missing, or volatile")
        for index, name in enumerate(names):
            self._look_ahead(names[index : index + _LOOK_AHEAD])
            with self.attempt(name):
                if self._travels(version := versions[name]):
                    self._push(version, repairs)
        self.end("pushed")

    def _look_ahead(self, names: Sequence[str]) -> None:
        """The remote is asked for each version, and most of those are old snapshots."""
        for version in map(self.guest.versions.__getitem__, names):
            with suppress(UnknownMarkError):
                if version.mark:
                    self.repository.expect(bytes.fromhex(version.mark.version))

    def _travels(self, version: Version) -> bool:
        """Every store begins with a blank branch, which must not take the name from a real one."""
        if version.state is State.BLANK and not version.mark:
            line = self.history.lines.get(version.name)
            return version.name != FIRST_BRANCH and (not line or line.is_deleted)
        return True

    def _push(self, version: Version, repairs: bool) -> None:
        name, mark = version.name, version.mark
        is_same = version.state is State.SAME and not repairs
        if mark and is_same and self.repository.has(mark.version):
            return self._mark(name, mark, self.guest.note, None)
        base = None if repairs else self.base_for_sending(name)
        sent = self.against(base, lambda each: self.guest.send(name, each))
        return self._mark(name, version.mark_as(sent), self.guest.sent, base)

    def _marker_for(self, name: str, mark: Mark) -> Marker:
        position = self.position(name, mark)
        if position and position.version == mark.version:
            return position
        return self.history.successor(name, position, mark.version)

    def _mark(
        self, name: str, mark: Mark, keep: Callable[[str, Mark], None], base: Base | None
    ) -> None:
        marker = self._marker_for(name, mark)
        if marker.id not in self.history.markers:
            self.repository.refresh(marker.family)  # Sending may have taken long.
            marker = self._marker_for(name, mark)
        is_new = marker.id not in self.history.markers
        if is_new and self.repository.id in mark.replaces:
            self._keep_replaced(mark, marker)
        try:
            keep(name, mark.placed(self.repository.id, marker))
        except Refused as refusal:
            # A damaged store can't keep it. At worst, a later push sees a conflict that is none.
            if refusal.errno != errno.EROFS:
                raise
        if is_new:
            like = folder_of(base.name) if base else ""
            self.repository.publish(marker, Note(past=mark.past, like=like, size=self.guest.size))
        if is_new or self.moved:
            self.report(name, "pushed" if is_new else "repaired")
        self._tell_of_conflicts(name, marker, is_new)

    def _keep_replaced(self, mark: Mark, marker: Marker) -> None:
        """The remote may have the only copy of what had the name, so that gets its own line."""
        old = self.history.markers.get(marker.parent)
        is_head = old and old.version != DELETED and old is self.history.line_of(old).head
        if old and is_head and old.id in mark.at.get(self.repository.id, ()):
            kept = replace(marker, version=old.version, is_late=True)
            self.repository.publish(kept, self.repository.note(old))

    def _tell_of_conflicts(self, name: str, marker: Marker, is_new: bool) -> None:
        title, line = self.repository.title, self.history.line_of(marker)
        if line.name != name and not line.is_deleted:
            say(
                f"conflict: {printable(name)} has changed in {title} too, so yours is there as"
                f" {printable(line.name)}; `pull` brings both"
            )
        elif is_new:
            for rival in self.history.children_of(marker.parent):
                other = self.history.line_of(rival)
                if other is not line and not other.is_deleted:
                    say(
                        f"conflict: the {printable(name)} that {title} had is kept there as"
                        f" {printable(other.name)}"
                    )

    def delete(self, names: Sequence[str]) -> None:
        for name in names:
            version, line = self.guest.versions.get(name), self.history.lines.get(name)
            if version and version.state is not State.DEPARTED:
                raise BaklavaError(f"--delete: {name!r} is still here; `branch delete` comes first")
            if not line:
                raise BaklavaError(f"--delete: {self.repository.title} has no {name!r}")
        for name in dict.fromkeys(names):
            with self.attempt(name):
                self._delete(name)
        self.end("deleted")

    def _delete(self, name: str) -> None:
        """Only what this store has seen is deleted, unless it never had the version."""
        version, line = self.guest.versions.get(name), self.history.lines[name]
        has_seen = not version or self.position(name, version.mark) is line.head
        if has_seen and not line.is_deleted:
            self.repository.publish(self.history.successor(name, line.head, DELETED), Note())
        if not self.history.lines[name].is_deleted:
            self.failed.add(name)
            say(f"{printable(name)}: it has changed in {self.repository.title}; `pull` brings it")
            return
        if version:
            self.guest.forget(name)
        self.report(name, "deleted")
