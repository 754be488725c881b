"""Random damage to what the guest says, short of a breach that would end the mount."""

import random

from mount.mock import wire
from mount.mock.tree import FILES, FOLDERS, IMAGE_BYTES
from mount.mock.wire import Disk, Gateway

EDGES = [0, 1, 2, 3, 96, 1024, 4096, IMAGE_BYTES, 2**31, 2**32, wire.MAX_OFFSET, 2**63, 2**64]
NAMES = [
    *(path.rpartition("/")[2].encode() for path in [*FILES[:4], *FOLDERS]),
    *[b"a", b"b", b"A", b".", b"..", b"a/b", b"a\0", b"\xff", b"n" * 1024, b"n" * 1025],
]


class Mutator:
    def __init__(self, guest, seed):
        self._guest = guest
        self._random = random.Random(seed)
        self.count = 0

    def _word(self) -> int:
        if self._random.random() < 0.4:
            return self._random.randrange(50)
        return (self._random.choice(EDGES) + self._random.choice([-1, 0, 0, 1])) % 2**64

    def _spoil(self, attributes):
        field = self._random.choice([name for name, _ in attributes._fields_ if name != "spare"])
        setattr(attributes, field, self._word())

    def __call__(self, operation, reply, buffer):
        draw = self._random
        if operation == Gateway.stop or draw.random() > 0.25:
            return
        self.count += 1
        match draw.choice(["error", "word", "word", "kind", "field", "bytes", "slot", "disk"]):
            case "error":
                reply.error = self._word()
            case "word":
                reply.outputs.words[draw.randrange(3)] = self._word()
            case "kind":
                reply.attributes.kind = draw.randrange(9)
                reply.attributes.known, reply.attributes.links = draw.randrange(64), 2
            case "field":
                self._spoil(reply.attributes)
            case "bytes" if operation != Gateway.lookup:
                start = 8 * draw.randrange(64)
                buffer[start : start + 8] = wire.words(self._word())
            case "slot":
                slot = self._guest.slot_of(reply.attributes.identity)
                slot.version += draw.randrange(2)
                self._spoil(slot.attributes)
            case "disk":
                self._ask_disk()
        if operation == Gateway.lookup and draw.random() < 0.5:
            name = draw.choice(NAMES)
            buffer[: len(name)], reply.outputs.words[0] = name, len(name)

    def _ask_disk(self):
        """Never for a write or the right to one, which would be legitimate all over the image."""
        self._guest.disk.ask(
            self._random.choice([0, 9, *(set(Disk) - {Disk.write, Disk.flush})]),
            offset=self._word(),
            length=self._random.choice([1, 2, self._word()]),
            rights=self._word() & ~wire.WRITE,
            lease=self._word(),
            extents_count=self._random.choice([1, 2, self._word()]),
            extents=wire.words(*(self._word() for _ in range(4))),
        )
