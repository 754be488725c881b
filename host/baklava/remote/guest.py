"""The store's `transfer` commands. Of an object, the host reads only the links."""

import hashlib
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from baklava.appliance.operator import MAX_DATA, Operator, Outcome, Refused
from baklava.remote.marks import Mark
from baklava.remote.repository import MAX_OBJECT, DamagedError, Repository
from baklava.stack.reports import disbelief

_FRAME, _COUNT = struct.Struct("<cI"), struct.Struct("<I")
_HASH = 32
_NUMBERED = bytes(24)


class State(StrEnum):
    SAME = "same"
    CHANGED = "changed"
    NEW = "new"
    BLANK = "blank"
    DEPARTED = "departed"


@dataclass(frozen=True)
class Version:
    name: str
    state: State
    mark_text: bytes
    is_snapshot: bool = False

    @cached_property
    def mark(self) -> Mark | None:
        return Mark.read(self.mark_text) if self.mark_text else None

    def mark_as(self, version: str) -> Mark:
        """Once it has been sent with that ID. A new one with a mark is a deleted one's namesake."""
        if not self.mark:
            return Mark(version=version)
        is_namesake = self.state in (State.NEW, State.BLANK)
        return (self.mark.replaced_by if is_namesake else self.mark.followed_by)(version)


@dataclass(frozen=True)
class Base:
    name: str
    version: str


def _links(data: bytes) -> list[bytes]:
    end = _COUNT.size + _HASH * int.from_bytes(data[: _COUNT.size], "little")
    return [data[at : at + _HASH] for at in range(_COUNT.size, min(end, len(data)), _HASH)]


def _linked(data: bytes, digests: bytearray) -> bytes:
    """Puts hashes in place of the numbers of earlier objects."""
    links = _links(data)
    for index, link in enumerate(links):
        if link.startswith(_NUMBERED):
            at = _HASH * int.from_bytes(link[len(_NUMBERED) :], "little")
            if at >= len(digests):
                raise disbelief("an object links to one that has not been sent")
            links[index] = bytes(digests[at : at + _HASH])
    rest = _COUNT.size + _HASH * len(links)
    return b"".join([data[: _COUNT.size], *links, data[rest:]]) if links else data


class Guest:
    def __init__(self, operator: Operator, repository: Repository) -> None:
        self._operator, self._repository = operator, repository
        self.versions = self._list()

    def _fields(self, *words: str) -> list[bytes]:
        return self._operator.ask(["transfer", *words]).split(b"\0")[:-1]

    def _list(self) -> dict[str, Version]:
        fields = [iter(self._fields("list"))] * 4
        try:
            found = [
                Version(os.fsdecode(name), State(state.decode()), mark, kind == b"snapshot")
                for name, kind, state, mark in zip(*fields, strict=True)
            ]
        except ValueError:
            raise disbelief("its list of versions is malformed") from None
        return {each.name: each for each in found}

    def nearest(self, name: str) -> list[str]:
        return [os.fsdecode(each) for each in self._fields("nearest", name)]

    @cached_property
    def size(self) -> int:
        text = self._operator.ask(["transfer", "size"]).strip()
        if not text.isdigit() or len(text) > 18:
            raise disbelief("its size is no number")
        return int(text)

    def _frames(self) -> Iterator[tuple[bytes, bytes]]:
        """Of one `next`."""
        rest = bytearray()
        for outcome, part in self._operator.pages(["transfer", "next"]):
            if outcome is not Outcome.DONE:
                raise Refused(part)
            rest += part
            while len(rest) >= _FRAME.size:
                letter, length = _FRAME.unpack_from(rest)
                if length > MAX_OBJECT:
                    raise disbelief("a frame is too long")
                if len(rest) < (end := _FRAME.size + length):
                    break
                yield letter, bytes(rest[_FRAME.size : end])
                del rest[:end]
        if rest:
            raise disbelief("a frame ends early")

    def _give(self, digest: bytes, in_base: set[bytes]) -> None:
        try:
            data = self._repository.fetch(digest)
        except DamagedError as error:
            error.is_in_base = digest in in_base
            raise
        if digest in in_base:
            in_base.update(_links(data))
        else:
            self._repository.moved += len(data)
        stream = _COUNT.pack(len(data)) + data
        for at in range(0, len(stream), MAX_DATA):
            self._operator.carry_out(["transfer", "give"], stream[at : at + MAX_DATA])

    def _transfer(self, words: list[str], base: Base | None) -> Iterator[bytes]:
        """Gives the objects that the guest sends."""
        against = [base.name, base.version] if base else []
        in_base = {bytes.fromhex(base.version)} if base else set()
        self._operator.carry_out(["transfer", *words, *against])
        while True:
            wanted = None
            for letter, data in self._frames():
                if letter == b"D":
                    return
                if letter == b"O":
                    yield data
                elif letter == b"W" and len(data) == _HASH and not wanted:
                    wanted = data
                    self._repository.expect(data)
                elif letter == b"H" and len(data) == _HASH:
                    self._repository.expect(data)
                else:
                    raise disbelief("a frame is out of place")
            if wanted:
                self._give(wanted, in_base)

    def send(self, name: str, base: Base | None, stores: bool = True) -> str:
        """Gives the version's ID."""
        digests, last = bytearray(), None
        for data in self._transfer(["send", name], base):
            if last and stores:
                self._repository.store(*last)
            linked = _linked(data, digests)
            last = hashlib.sha256(linked).digest(), linked
            digests += last[0]
        if not last:
            raise disbelief("it has sent no version")
        if stores:
            self._repository.store_version(*last)
        return last[0].hex()

    def receive(self, name: str, version: str, base: Base | None) -> None:
        for _ in self._transfer(["receive", name, version], base):
            raise disbelief("it sends what it should receive")

    def _keep(self, command: str, name: str, mark: Mark, state: State, *more: str) -> None:
        text = mark.model_dump_json().encode()
        self._operator.carry_out(
            ["transfer", command, name, text, *more], changes_files=command == "accept"
        )
        self.versions[name] = Version(name, state, text)

    def sent(self, name: str, mark: Mark) -> None:
        self._keep("sent", name, mark, State.SAME)

    def note(self, name: str, mark: Mark) -> None:
        if mark != self.versions[name].mark:
            self._keep("note", name, mark, self.versions[name].state)

    def accept(self, name: str, mark: Mark, aside: str | None) -> None:
        self._keep("accept", name, mark, State.SAME, *filter(None, [aside]))
        if aside:
            self.versions[aside] = Version(aside, State.NEW, b"")

    def forget(self, name: str) -> None:
        self._operator.carry_out(["transfer", "note", name, ""])
        del self.versions[name]

    def withdraw(self, name: str) -> None:
        self._operator.carry_out(["transfer", "withdraw", name], changes_files=True)
        del self.versions[name]
