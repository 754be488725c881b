"""What the proxy runs in place of QEMU. It is honest until a test has it be otherwise.

Its arguments are descriptors: the memory, the two doorbells, and a connection on which the test
calls the public methods of Guest.
"""

import mmap
import os
import select
import socket
import sys
from multiprocessing.connection import Connection
from pathlib import Path

from mount.mock import wire
from mount.mock.mutation import Mutator
from mount.mock.tree import Call, Refusal, Tree
from mount.mock.wire import Disk, Gateway, idl

# Python has no fence to put between announcing a nap and looking for a message.
NAP_SECONDS = 0.02

CLEAN_END = b"\x10x\x00\x01"


class DiskClient:
    def __init__(self, end: wire.GuestEnd):
        self.end = end

    def ask(self, operation, **inputs):
        """Gives the error, and the operation's one output or 0."""
        request = wire.DiskRequest(label=operation)
        wire.pack(wire.inputs_of(operation), inputs, request.inputs, self.end.own.buffers[0])
        self.end.begin_nap()
        self.end.post(request)
        while (reply := self.end.receive()) is None:
            if select.select([self.end.doorbell], [], [], NAP_SECONDS)[0]:
                self.end.doorbell.recv(4096)
        shapes = {} if reply.error else wire.outputs_of(operation)
        outputs = wire.unpack(shapes, reply.outputs, self.end.host.buffers[0])
        return reply.error, next(iter(vars(outputs).values()), 0)


class Guest:
    def __init__(self, memory: int, gateway_doorbell: int, disk_doorbell: int, control: int):
        view = memoryview(mmap.mmap(memory, wire.MEMORY_BYTES))
        self._gateway = wire.GuestEnd(
            view[wire.GATEWAY_OFFSET :],
            socket.socket(fileno=gateway_doorbell),
            *(wire.Request, wire.Reply, wire.GATEWAY_DEPTH, wire.GATEWAY_BUFFER),
        )
        disk = wire.GuestEnd(
            view[wire.DISK_OFFSET :],
            socket.socket(fileno=disk_doorbell),
            *(wire.DiskReply, wire.DiskRequest, 1, wire.DISK_BUFFER),
        )
        self._ends = {"gateway": self._gateway, "disk": disk}
        self._slots = (wire.Slot * idl.gateway_slots).from_buffer(self._gateway.behind)
        self._control = Connection(control)
        self.disk = DiskClient(disk)
        self._tree = Tree(self.disk)
        self._lies = {}
        self._holds = set()
        self._held = []
        self._late = []
        self._seen = []
        self._chores = []
        self._mutator = None

    def run(self):
        for method, *arguments in self._control.recv():
            getattr(self, method)(*arguments)
        bell = self._gateway.doorbell
        while True:
            self._gateway.begin_nap()
            while (request := self._gateway.receive()) is not None:
                self._take(request)
            for chore in self._chores:
                chore()
            ready = select.select([bell, self._control], [], [], NAP_SECONDS)[0]
            if bell in ready:
                bell.recv(4096)
            if self._control in ready:
                method, arguments, options = self._control.recv()
                self._control.send(getattr(self, method)(*arguments, **options))

    def _take(self, request):
        buffer = self._gateway.host.buffers[request.tag]
        middle = request.place.name_length
        end = middle + request.new_place.name_length
        names = (bytes(name).lower() for name in (buffer[:middle], buffer[middle:end]))
        inputs = wire.unpack(wire.inputs_of(request.label), request.inputs, buffer[end:])
        call = Call(request, *names, inputs)
        self._seen.append(Gateway(request.label).name)
        if request.label in self._holds:
            self._held.append(call)
            return
        self._gateway.post(self._answer(call))
        if request.label == Gateway.stop:
            self.say(CLEAN_END)

    def _answer(self, call) -> wire.Reply:
        operation = Gateway(call.request.label)
        reply = wire.Reply(tag=call.request.tag)
        try:
            self._tree.take_in_appends(stops=operation != Gateway.list)
            outputs = getattr(self._tree, operation.name, self._tree.refuse)(call) or {}
        except Refusal as refusal:
            outputs, reply.error = {}, refusal.args[0]
        if item := outputs.get("item"):
            reply.attributes = item.attributes
            self._publish(reply.attributes)

        buffer, shapes = self._gateway.own.buffers[reply.tag], wire.outputs_of(operation)
        for field, value in self._lies.get(operation, {}).items():
            if field.removesuffix("_count") in shapes:
                outputs[field] = value
            else:
                holder = reply if hasattr(reply, field) else reply.attributes
                assert hasattr(holder, field), field
                setattr(holder, field, value)
        wire.pack(shapes, outputs, reply.outputs, buffer)
        if self._mutator:
            self._mutator(operation, reply, buffer)
        return reply

    def _publish(self, attributes):
        slot = self.slot_of(attributes.identity)
        slot.version |= 1
        slot.attributes = attributes
        slot.version += 1

    def slot_of(self, identity) -> wire.Slot:
        hashed = (identity ^ identity >> 32) * idl.slot_multiplier % 2**32
        return self._slots[hashed >> 32 - idl.gateway_slot_bits]

    # The gateway.

    def seen(self) -> list[str]:
        """The requests since the last such question, but for closes, which come at any time."""
        seen, self._seen = self._seen, []
        return [name for name in seen if name != "close"]

    def unclosed(self) -> int:
        return len(self._tree.handles) - 1

    def declare(self, features):
        self._tree.declared = features

    def plant(self, names):
        """They replace those of the root."""
        self._tree.handles[idl.gateway_root].names = names

    def lie(self, operation, **fields):
        """From now on its replies have these fields, attributes or outputs, or else are true."""
        self._lies[operation] = fields

    def mutate(self, seed):
        self._mutator = Mutator(self, seed)

    def mutations(self) -> int:
        return self._mutator.count

    def hold(self, operation):
        self._holds.add(operation)

    def held(self) -> list[int]:
        """Their tags."""
        return [call.request.tag for call in self._held]

    def answer_last(self):
        self._gateway.post(self._answer(self._held.pop()))

    def answer_first_twice(self):
        reply = self._answer(self._held[0])
        self._gateway.post(reply, reply)

    def answer_last_late(self):
        """What it says is true now, but arrives only with the release."""
        self._late.append(self._answer(self._held.pop()))

    def release(self):
        self._holds.clear()
        while self._late:
            self._gateway.post(self._late.pop())
        while self._held:
            self.answer_last()

    def set_slot(self, owner, version=2, **attributes):
        """Fills the slot of that identity."""
        slot = self.slot_of(owner)
        slot.attributes, slot.version = wire.Attributes(**attributes), version

    def fill_slots(self, pattern: bytes):
        size = len(bytes(self._slots))
        self._gateway.behind[:size] = pattern * (size // len(pattern))

    # The disk.

    def ask_disk(self, operation, **fields):
        return self.disk.ask(operation, **fields)

    def disk_requests(self) -> int:
        return self.disk.end.own.header.count

    def keep_disk_busy(self):
        self._chores.append(lambda: self.disk.ask(Disk.read, length=512))

    # Both channels, and the machine.

    def set_header(self, channel, field, value):
        setattr(self._ends[channel].own.header, field, value)
        self._ends[channel].doorbell.send(b"\0")

    def skip(self, channel, messages):
        self.set_header(channel, "count", self._ends[channel].own.header.count + messages)

    def scribble_on_host_pages(self):
        """Nothing stops a real guest. It spares the counts, which it needs itself."""
        for end in self._ends.values():
            end.host.memory[16:] = b"\xa5" * (len(end.host.memory) - 16)

    def rings_hold(self, data: bytes) -> bool:
        sides = [side for end in self._ends.values() for side in (end.host, end.own)]
        return any(data in bytes(side.memory) for side in sides)

    def ring(self, times):
        for end in self._ends.values():
            end.doorbell.sendall(bytes(times))

    def say(self, text: bytes, descriptor=1):
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(text)

    def keep_making_noise(self):
        self._chores += [lambda: self.ring(1000), lambda: self.say(b"still here\n" * 100)]

    def close_console(self):
        os.close(1)

    def exit(self):
        os._exit(0)

    def open_files(self) -> list[str]:
        return [str(path.resolve()) for path in Path("/proc/self/fd").iterdir()]


if __name__ == "__main__":
    Guest(*map(int, sys.argv[1:])).run()
