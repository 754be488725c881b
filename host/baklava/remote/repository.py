"""What a remote holds: its format, objects and markers.

A version object is written only once all that it links to is durable, and a marker only once its
version object is. So whoever finds either can rely on the rest.
"""

import hashlib
import secrets
from collections import deque
from collections.abc import Callable
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field, ValidationError

from baklava.errors import BaklavaError
from baklava.remote.history import HEADS, History, Marker, folder_of
from baklava.remote.marks import Note
from baklava.remote.places import Place, RemoteError
from baklava.sizes import KIB, MIB

FORMAT = 1
MAX_OBJECT = MIB + 64 * KIB

_LABEL = "baklava.json"
_MAX_TEXT = 64 * KIB
_MAX_WRITES = 32
_MAX_HINTS = 96

T = TypeVar("T")


class _Format(BaseModel):
    format: int


class _Label(_Format):
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]


class DamagedError(BaklavaError):
    is_in_base = False


def _path(digest: bytes) -> str:
    return f"objects/{digest.hex()[:2]}/{digest.hex()}"


class Repository:
    """Only threads wait for the place, so that a signal ends the command at once."""

    def __init__(self, place: Place, makes: bool = False, distrusts: bool = False) -> None:
        """With `distrusts`, an object is only taken to be there once it has been read."""
        self.title, self.history = place.title, History()
        self.moved = 0  # The bytes of the objects that were written, or received.
        self._place, self._distrusts = place, distrusts or place.is_cheap_to_read
        self._writes: deque[AsyncResult[int]] = deque()
        self._reads: dict[bytes, AsyncResult[bytes]] = {}
        self._damaged: set[bytes] = set()
        self._notes: dict[str, Note] = {}
        place.open(makes)
        self._pool = ThreadPool(place.threads)
        self.id = self._identify(makes)
        self.refresh()

    def close(self) -> None:
        self._pool.terminate()

    def _call(self, work: Callable[..., T], *arguments: object) -> T:
        return self._pool.apply(work, arguments)

    def _identify(self, makes: bool) -> str:
        """Of two first pushes that race, one has the wrong ID. Its marks then lose a shortcut."""
        text = self._call(self._place.read, _LABEL, _MAX_TEXT)
        if text is None and not makes:
            self._call(self._place.names, HEADS)  # It tells of a missing bucket.
            raise RemoteError(f"{self.title}: nothing has been pushed there")
        if text is None:
            text = _Label(format=FORMAT, id=secrets.token_hex(8)).model_dump_json().encode()
            self._call(self._write_durably, _LABEL, text)
        try:
            if (found := _Format.model_validate_json(text).format) > FORMAT:
                raise RemoteError(
                    f"{self.title}: it has format {found}, and this Baklava knows only {FORMAT}"
                )
            return _Label.model_validate_json(text).id
        except ValidationError:
            raise RemoteError(
                f"{self.title}: {_LABEL} is damaged; remove it, and a push writes it anew"
            ) from None

    def _write_durably(self, name: str, data: bytes) -> None:
        self._place.settle()
        self._place.write(name, data)
        self._place.settle()

    def refresh(self, family: str | None = None) -> None:
        """A listing can show a new marker and miss its parent, which the next one then has."""
        folder, orphans = HEADS if family is None else folder_of(family), set[Marker]()
        while True:
            markers = list(filter(None, map(Marker.at, self._call(self._place.names, folder))))
            self.history.add(markers)
            earlier, orphans = orphans, set(filter(self.history.is_orphan, markers))
            if orphans <= earlier:
                return

    def publish(self, marker: Marker, note: Note) -> None:
        if parent := self.history.markers.get(marker.parent):
            self._place.rely_on(parent.path)
        self._call(self._write_durably, marker.path, note.model_dump_json().encode())
        self.refresh(marker.family)
        self.history.add([marker])

    def _read_note(self, marker: Marker) -> Note:
        return Note.read(self._place.read(marker.path, _MAX_TEXT) or b"")

    def note(self, marker: Marker) -> Note:
        if marker.id not in self._notes:
            self._notes[marker.id] = self._call(self._read_note, marker)
        return self._notes[marker.id]

    def largest_store(self) -> int:
        heads = [line.head for line in self.history.lines.values() if not line.is_deleted]
        return max((note.size for note in self._pool.map(self._read_note, heads)), default=0)

    def _read(self, digest: bytes) -> bytes:
        data = self._place.read(_path(digest), MAX_OBJECT)
        if data is None or hashlib.sha256(data).digest() != digest:
            self._damaged.add(digest)
            fault = "missing" if data is None else "damaged"
            raise DamagedError(f"{_path(digest)} is {fault} in {self.title}")
        return data

    def has(self, version: str) -> bool:
        try:
            self.fetch(digest := bytes.fromhex(version))
        except DamagedError:
            return False
        self._place.rely_on(_path(digest))
        return True

    def _write(self, digest: bytes, data: bytes) -> int:
        name = _path(digest)
        if self._distrusts or digest in self._damaged:
            is_there = self._place.read(name, MAX_OBJECT) == data
        else:
            is_there = self._place.size(name) == len(data)
        if is_there:
            self._place.rely_on(name)
            return 0
        self._place.write(name, data)
        return len(data)

    def _await_writes(self, most: int) -> None:
        while len(self._writes) > most:
            self.moved += self._writes.popleft().get()

    def store(self, digest: bytes, data: bytes) -> None:
        self._await_writes(_MAX_WRITES)
        self._writes.append(self._pool.apply_async(self._write, (digest, data)))

    def store_version(self, digest: bytes, data: bytes) -> None:
        self._await_writes(0)
        self._call(self._place.settle)
        self.moved += self._call(self._write, digest, data)
        self._reads.pop(digest, None)  # It may have been missing then.

    def expect(self, digest: bytes) -> None:
        """It is read ahead. The oldest hints are the furthest from being wanted."""
        self._reads[digest] = self._begin_reading(digest)
        if len(self._reads) > _MAX_HINTS:
            self._reads.pop(next(iter(self._reads))).wait()

    def _begin_reading(self, digest: bytes) -> AsyncResult[bytes]:
        return self._reads.pop(digest, None) or self._pool.apply_async(self._read, (digest,))

    def fetch(self, digest: bytes) -> bytes:
        """It has been checked against its name."""
        return self._begin_reading(digest).get()
