"""An honest gateway: a tiny tree whose names are in memory and whose bytes are in the image.

Canonical names are in lower case. Each file has two pieces of the image, the second of which lies
before the first, and can't outgrow them. Nothing lies outside DATA.
"""

import itertools
from dataclasses import dataclass, replace

from mount.mock import wire
from mount.mock.wire import ABSENT, DIRECTORY, FILE, Disk, Error

IMAGE_BYTES = 1 << 20
DATA = range(256 << 10, 768 << 10)
PIECE = 4096
FILE_BYTES = 2 * PIECE
FILES = ["file", "other", "folder/inner", *(f"many/{number}" for number in range(40))]
FOLDERS = ["", "folder", "many"]


def identity_of(path: str) -> int:
    return [*FILES, *FOLDERS].index(path)


def place_of(identity: int, offset: int) -> int:
    """Where that byte of a file is in the image."""
    start = DATA.start + identity * FILE_BYTES % len(DATA)
    return start + (offset + PIECE) % FILE_BYTES


def pieces(identity: int, start: int, end: int) -> list[tuple[int, int]]:
    halves = [(start, min(end, PIECE)), (max(start, PIECE), end)]
    return [(place_of(identity, low), high - low) for low, high in halves if low < high]


class Refusal(Exception):
    pass


@dataclass
class Item:
    kind: int
    identity: int
    size: int = 0

    @property
    def attributes(self):
        return wire.Attributes(kind=self.kind, identity=self.identity, size=self.size, generation=1)


@dataclass
class Call:
    request: wire.Request
    path: str
    new_path: str
    data: bytes


@dataclass
class Answer:
    item: Item | None = None
    value: int = 0
    data: bytes = b""


class Tree:
    """Has a method for each of the gateway's operations."""

    def __init__(self, disk):
        self._disk = disk
        self._items = {path: Item(FILE, identity_of(path), FILE_BYTES) for path in FILES}
        self._items |= {path: Item(DIRECTORY, identity_of(path)) for path in FOLDERS}
        self._identities = itertools.count(len(self._items))
        self._numbers = itertools.count(1)
        self.open_items = {}

    def _target(self, call) -> Item:
        number = call.request.file
        item = self.open_items.get(number) if number else self._items.get(call.path)
        if item is None:
            raise Refusal(Error.bad_capability if number else Error.not_found)
        return item

    def _must(self, operation, **fields) -> int:
        error, value = self._disk.ask(operation, **fields)
        if error:
            raise Refusal(error)
        return value

    def _make(self, path, kind) -> Item:
        return self._items.setdefault(path, Item(kind, next(self._identities)))

    def lookup(self, call):
        item = self._items.get(call.path, Item(ABSENT, 0))
        return Answer(item, data=call.path.rpartition("/")[2].encode("latin-1"))

    def status(self, call):
        return Answer(self._target(call))

    def open(self, call):
        if call.request.flags & wire.OPEN_CREATE:
            self._make(call.path, FILE)
        item, number = self._target(call), next(self._numbers)
        if call.request.flags & wire.OPEN_TRUNCATE:
            item.size = 0
        self.open_items[number] = item
        return Answer(item, number)

    def close(self, call):
        self.open_items.pop(call.request.file, None)
        return Answer()

    def list(self, call):
        directory = self._target(call)
        found = [
            (path.rpartition("/")[2].encode("latin-1"), item)
            for path, item in self._items.items()
            if path and self._items.get(path.rpartition("/")[0]) is directory
        ][call.request.offset :]
        entries = [
            wire.entry(item.attributes, len(name), position)
            for position, (name, item) in enumerate(found, call.request.offset + 1)
        ]
        return Answer(value=len(found), data=b"".join([*entries, *(name for name, _ in found)]))

    def make_directory(self, call):
        return Answer(self._make(call.path, DIRECTORY))

    def remove(self, call):
        self._target(call)
        del self._items[call.path]
        return Answer()

    def rename(self, call):
        self._target(call)
        for path in [path for path in self._items if f"{path}/".startswith(f"{call.path}/")]:
            self._items[call.new_path + path.removeprefix(call.path)] = self._items.pop(path)
        return self.lookup(replace(call, path=call.new_path)) if call.request.flags else Answer()

    def read(self, call):
        item, start = self._target(call), call.request.offset
        data = b""
        for offset, length in pieces(
            item.identity, start, min(start + call.request.size, item.size)
        ):
            self._must(Disk.read, offset=offset, length=length)
            data += self._disk.end.host.buffers[0][:length]
        return Answer(data=data)

    def write(self, call):
        item, start, data = self._target(call), call.request.offset, call.data
        end = start + len(data)
        if end > FILE_BYTES:
            raise Refusal(Error.no_space)
        for offset, length in pieces(item.identity, start, end):
            self._must(Disk.write, offset=offset, length=length, data=data[:length])
            data = data[length:]
        item.size = max(item.size, end)
        return Answer(item, len(call.data))

    def change(self, call):
        item = self._target(call)
        if call.request.flags & wire.CHANGE_SIZE:
            item.size = min(call.request.size, FILE_BYTES)
        return Answer(item)

    def flush(self, call):
        self._must(Disk.flush)
        return Answer()

    stop = settle = flush
    access = status

    def volume(self, call):
        return Answer(data=wire.volume())

    def lease(self, call):
        item = self._target(call)
        runs = pieces(item.identity, 0, item.size)
        if not runs:
            return Answer(item)
        grant = {"rights": call.request.rights, "length": len(runs), "data": wire.extents(*runs)}
        return Answer(item, self._must(Disk.grant, **grant))
