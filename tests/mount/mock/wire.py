"""The memory of the two channels, as idl/{channel,gateway,host_disk}.idl describe it.

It shares no code with the proxy, so it also checks that the proxy keeps to those files.
"""

import ctypes
import struct
from enum import IntEnum

PAGE = 4096
VERSION = 1
LAST_WORD = 2**64 - 1
MAX_OFFSET = 2**62

GATEWAY_DEPTH = 28
GATEWAY_BUFFER = 128 << 10
DISK_BUFFER = 512 << 10
SLOT_BITS = 13
SLOT_MULTIPLIER = 0x61C88647

# In the guest's memory.
GATEWAY_OFFSET = 0
DISK_OFFSET = 12 << 20
MEMORY_BYTES = 14 << 20

ABSENT, FILE, DIRECTORY = range(3)
READ, WRITE = 1, 2
OPEN_CREATE, OPEN_TRUNCATE = 1, 4
CHANGE_SIZE = 1

Gateway = IntEnum(
    "Gateway",
    "lookup status open close list make_directory remove rename read write change flush volume "
    "lease stop settle access",
)
Disk = IntEnum("Disk", "attach read write flush grant collect revoke")


class Error(IntEnum):
    bad_message = 1
    bad_capability = 2
    out_of_range = 4
    not_found = 5
    invalid_argument = 10
    no_space = 12
    read_only = 14
    input_output = 17
    no_memory = 18
    not_supported = 21


def _record(words: str, *rest):
    fields = [(name, ctypes.c_uint64) for name in words.split()]
    return type("Record", (ctypes.Structure,), {"_fields_": [*fields, *rest]})


Header = _record("version count nap poll_microseconds")
Attributes = _record(
    "",
    *((name, ctypes.c_uint32) for name in ("kind", "flags")),
    *_record("size allocated block_size identity generation modified accessed created")._fields_,
    ("rest", ctypes.c_uint64 * 5),
)
Request = _record(
    "tag operation file rights flags settle offset size accessed modified path_length "
    "new_path_length length"
)
Reply = _record("tag error value length", ("attributes", Attributes))
Slot = _record("version", ("attributes", Attributes), ("reserved", ctypes.c_uint64))
DiskRequest = _record("operation offset length rights lease")
DiskReply = _record("error value")


def words(*values) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def extents(*pairs) -> bytes:
    return b"".join(words(*pair) for pair in pairs)


def entry(attributes, name_length, position=1) -> bytes:
    return bytes(attributes) + words(name_length, position)


def volume(block_size=512, blocks=2048, free_blocks=100, max_name=255) -> bytes:
    return words(0, block_size, blocks, free_blocks, max_name)


def side_bytes(depth, buffer_bytes) -> int:
    return 2 * PAGE + depth * buffer_bytes


class Side:
    def __init__(self, memory: memoryview, message, depth, buffer_bytes):
        self.memory = memory[: side_bytes(depth, buffer_bytes)]
        self.header = Header.from_buffer(memory)
        self.messages = (message * depth).from_buffer(memory, PAGE)
        self.buffers = [memory[2 * PAGE + n * buffer_bytes :][:buffer_bytes] for n in range(depth)]


class GuestEnd:
    def __init__(self, memory: memoryview, doorbell, incoming, outgoing, depth, buffer_bytes):
        size = side_bytes(depth, buffer_bytes)
        self.host = Side(memory, incoming, depth, buffer_bytes)
        self.own = Side(memory[size:], outgoing, depth, buffer_bytes)
        self.behind = memory[2 * size :]
        self.doorbell = doorbell
        self.own.header.version = VERSION
        self._received = 0

    def post(self, *messages):
        """The host sees them all at once."""
        for number, message in enumerate(messages, self.own.header.count):
            self.own.messages[number % len(self.own.messages)] = message
        self.own.header.count += len(messages)
        self.doorbell.send(b"\0")

    def receive(self):
        """None if nothing has come."""
        if self.host.header.count == self._received:
            return None
        shared = self.host.messages[self._received % len(self.host.messages)]
        self._received += 1
        return type(shared).from_buffer_copy(shared)

    def begin_nap(self):
        self.own.header.nap += 1
