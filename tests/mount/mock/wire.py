"""The memory of the two channels, as idl/{channel,gateway,host_disk}.idl describe it.

It shares no code with the proxy, so it also checks that the proxy keeps to those files.
"""

import ctypes
import functools
import struct
from enum import IntEnum
from types import SimpleNamespace

from mount.mock.protocol import DECLARED

idl = SimpleNamespace(**DECLARED["constants"])

PAGE = 4096
LAST_WORD = 2**64 - 1
MAX_OFFSET = 2**62

GATEWAY_DEPTH, GATEWAY_BUFFER = idl.gateway_depth, idl.gateway_buffer_bytes
DISK_BUFFER = idl.host_disk_buffer_bytes

# In the guest's memory.
GATEWAY_OFFSET = 0
DISK_OFFSET = 12 << 20
MEMORY_BYTES = 14 << 20

ABSENT, FILE, DIRECTORY = idl.kind_absent, idl.kind_file, idl.kind_directory
READ, WRITE = idl.right_read, idl.right_write

Error = IntEnum("Error", DECLARED["errors"])
Gateway = IntEnum("Gateway", {name: each[0] for name, each in DECLARED["Gateway"].items()})
Disk = IntEnum("Disk", {name: each[0] for name, each in DECLARED["HostDisk"].items()})
_OPERATIONS = {
    each[0]: each for name in ("Gateway", "HostDisk") for each in DECLARED[name].values()
}


def _c_type(shape):
    match shape:
        case ["struct", name]:
            return record(name)
        case ["array", element, count]:
            return _c_type(element) * count
    return getattr(ctypes, f"c_uint{8 * shape[1]}")


@functools.cache
def record(name):
    fields = [(member, _c_type(shape)) for member, shape in DECLARED["structs"][name].items()]
    return type(name, (ctypes.Structure,), {"_fields_": fields})


Header, Attributes, Slot = map(record, ("ChannelHeader", "Attributes", "GatewaySlot"))
Request, Reply = record("GatewayRequest"), record("GatewayReply")
DiskRequest, DiskReply = record("HostDiskRequest"), record("HostDiskReply")


def inputs_of(label) -> dict:
    return _OPERATIONS[label][1] if label in _OPERATIONS else {}


def outputs_of(label) -> dict:
    return _OPERATIONS[label][2] if label in _OPERATIONS else {}


def pack(shapes, values, message_words, buffer):
    """A struct or a sequence is given as bytes. `NAME_count` overrules the length of NAME."""
    fixed = rest = b""
    for name, shape in shapes.items():
        value = values.get(name, 0 if shape[0] == "unsigned" else b"")
        if shape[0] == "sequence":
            rest += value
            count = len(value) // ctypes.sizeof(_c_type(shape[1]))
            fixed += words(values.get(f"{name}_count", count))
        elif shape[0] == "struct":
            fixed += value.ljust(-(-ctypes.sizeof(_c_type(shape)) // 8) * 8, b"\0")
        else:
            fixed += words(value)
    ctypes.memmove(message_words.words, fixed, len(fixed))
    buffer[: len(rest)] = rest


def unpack(shapes, message_words, buffer) -> SimpleNamespace:
    values, fixed = {}, bytes(message_words)
    for name, shape in shapes.items():
        plain = ctypes.c_uint64 if shape[0] == "sequence" else _c_type(shape)
        value, fixed = plain.from_buffer_copy(fixed), fixed[-(-ctypes.sizeof(plain) // 8) * 8 :]
        values[name] = value if shape[0] == "struct" else value.value
        if shape[0] == "sequence":
            size = values[name] * ctypes.sizeof(_c_type(shape[1]))
            values[name], buffer = bytes(buffer[:size]), buffer[size:]
    return SimpleNamespace(**values)


def words(*values) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def extents(*pairs) -> bytes:
    return b"".join(words(*pair) for pair in pairs)


def entry(attributes, name_length, position=1) -> bytes:
    return bytes(record("Entry")(attributes, name_length, position))


def volume(block_size=512, blocks=2048, free_blocks=100, max_name=255) -> bytes:
    return bytes(record("VolumeStatus")(0, block_size, blocks, free_blocks, max_name))


def side_bytes(message, depth, buffer_bytes) -> int:
    return PAGE + -(-ctypes.sizeof(message) * depth // PAGE) * PAGE + depth * buffer_bytes


class Side:
    def __init__(self, memory: memoryview, message, depth, buffer_bytes):
        self.memory = memory[: side_bytes(message, depth, buffer_bytes)]
        self.header = Header.from_buffer(memory)
        self.messages = (message * depth).from_buffer(memory, PAGE)
        buffers = self.memory[-depth * buffer_bytes :]
        self.buffers = [buffers[n * buffer_bytes :][:buffer_bytes] for n in range(depth)]


class GuestEnd:
    def __init__(self, memory: memoryview, doorbell, incoming, outgoing, depth, buffer_bytes):
        self.host = Side(memory, incoming, depth, buffer_bytes)
        self.own = Side(memory[len(self.host.memory) :], outgoing, depth, buffer_bytes)
        self.behind = memory[len(self.host.memory) + len(self.own.memory) :]
        self.doorbell = doorbell
        self.own.header.version = idl.channel_version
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
