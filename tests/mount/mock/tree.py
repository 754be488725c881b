"""An honest gateway: a tiny tree whose names are in memory and whose bytes are in the image.

Canonical names are in lower case. Each file has two pieces of the image, the second of which lies
before the first, and can't outgrow them. Nothing lies outside DATA.
"""

import itertools
from dataclasses import dataclass, field
from types import SimpleNamespace

from mount.mock import wire
from mount.mock.wire import DIRECTORY, FILE, Disk, Error, idl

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


@dataclass(eq=False)
class Item:
    kind: int
    identity: int
    size: int = 0
    names: dict = field(default_factory=dict)  # of a directory
    target: bytes = b""  # of a symbolic link

    @property
    def attributes(self):
        return wire.Attributes(kind=self.kind, identity=self.identity, size=self.size, generation=1)


@dataclass
class Call:
    request: wire.Request
    name: bytes
    new_name: bytes
    inputs: SimpleNamespace


class Tree:
    """Has a method for each of the gateway's operations, which gives its outputs and its `item`."""

    def __init__(self, disk):
        self._disk = disk
        items = {path: Item(FILE, identity_of(path), FILE_BYTES) for path in FILES}
        items |= {path: Item(DIRECTORY, identity_of(path)) for path in FOLDERS}
        for path in filter(None, items):
            folder, _, name = path.rpartition("/")
            items[folder].names[name.encode()] = items[path]
        self._identities = itertools.count(len(items))
        self.handles = {idl.gateway_root: items[""]}
        self.declared = idl.volume_ignores_case
        self._reserves = []

    def _handle(self, place) -> Item:
        held = self.handles.get(place.handle, Error.bad_capability)
        if not isinstance(held, Item):
            raise Refusal(held)
        return held

    def _target(self, call) -> Item:
        held = self._handle(call.request.place)
        if call.name and call.name not in held.names:
            raise Refusal(Error.not_found)
        return held.names[call.name] if call.name else held

    def _must(self, operation, **fields):
        error, value = self._disk.ask(operation, **fields)
        if error:
            raise Refusal(error)
        return value

    def _make(self, call, kind, **rest) -> dict:
        names = self._handle(call.request.place).names
        return {"item": names.setdefault(call.name, Item(kind, next(self._identities), **rest))}

    def enter(self, call):
        try:
            self.handles[call.inputs.handle] = self._target(call)
        except Refusal as refusal:
            self.handles[call.inputs.handle] = refusal.args[0]
            raise

    def open(self, call):
        if call.inputs.flags & idl.open_create:
            self._make(call, FILE)
        item = self.handles[call.inputs.handle] = self._target(call)
        if call.inputs.flags & idl.open_truncate:
            item.size = 0
        return {"item": item}

    def close(self, call):
        self.handles.pop(call.request.place.handle, None)

    def lookup(self, call):
        item = self._handle(call.request.place).names.get(call.name)
        return {"item": item, "canonical": call.name}

    def status(self, call):
        return {"item": self._target(call)}

    def list(self, call):
        found = [*self._target(call).names.items()][call.inputs.position :][: idl.max_entries]
        entries = [
            wire.entry(item.attributes, len(name), position)
            for position, (name, item) in enumerate(found, call.inputs.position + 1)
        ]
        return {"found": b"".join(entries), "names": b"".join(name for name, _ in found)}

    def make_directory(self, call):
        return self._make(call, DIRECTORY)

    def make_node(self, call):
        target = call.inputs.target
        return self._make(call, call.inputs.kind, target=target, size=len(target))

    def read_link(self, call):
        return {"target": self._target(call).target}

    def link(self, call):
        item = self._handle(call.request.new_place).names[call.new_name] = self._target(call)
        return {"item": item}

    def remove(self, call):
        self._target(call)
        del self._handle(call.request.place).names[call.name]

    def rename(self, call):
        item, names = self._target(call), self._handle(call.request.new_place).names
        self.remove(call)
        names[call.new_name] = item
        return {"canonical": call.new_name}

    def read(self, call):
        item, start = self._target(call), call.inputs.offset
        runs = pieces(item.identity, start, min(start + call.inputs.size, item.size))
        return {"data": b"".join(self._must(Disk.read, offset=at, length=n) for at, n in runs)}

    def write(self, call):
        item, start, data = self._target(call), call.inputs.offset, call.inputs.data
        end = start + len(data)
        if end > FILE_BYTES:
            raise Refusal(Error.no_space)
        for offset, length in pieces(item.identity, start, end):
            self._must(Disk.write, offset=offset, data=data[:length])
            data = data[length:]
        item.size = max(item.size, end)
        return {"item": item, "count": len(call.inputs.data)}

    def change(self, call):
        item = self._target(call)
        if call.inputs.resizes:
            item.size = min(call.inputs.values.size, FILE_BYTES)
        return {"item": item}

    def flush(self, call):
        self._must(Disk.flush)

    stop = idle = flush
    access = list_extended = seek = status

    def get_extended(self, call):
        raise Refusal(Error.no_attribute)

    def features(self, call):
        return {"flags": self.declared}

    def volume(self, call):
        return {"figures": wire.volume()}

    def lease(self, call):
        item = self._target(call)
        runs = pieces(item.identity, 0, item.size)
        grant = {"rights": call.inputs.right, "extents": wire.extents(*runs)}
        return {"item": item, "number": self._must(Disk.grant, **grant) if runs else 0}

    def reserve(self, call):
        item = self._target(call)
        runs = wire.extents(*pieces(item.identity, item.size, FILE_BYTES))
        lease = self._must(Disk.grant, rights=wire.WRITE, offset=item.size, extents=runs)
        self._reserves.append((item, lease))
        return {"number": lease}

    def take_in_appends(self, stops: bool):
        """Comes before each request."""
        for item, lease in self._reserves:
            item.size = max(item.size, self._must(Disk.measure, lease=lease, stops=int(stops)))
        while stops and self._reserves:
            self._must(Disk.revoke, lease=self._reserves.pop()[1])

    def inquire(self, _call):
        return {"outcome": 0, "next": 0, "answer": b"told\n"}

    def carry_out(self, _call):
        pass

    def refuse(self, call):
        raise Refusal(Error.not_supported)
