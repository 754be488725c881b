"""What the host asks a stack's servers as they start, and what it makes of their reports.

The reports come from a guest that has read an untrusted image. All that one can bring about is a
bounded number of further boots, of the product's own servers on the same image, and as much memory
as a server's description allows.
"""

import json
import re
from dataclasses import replace
from typing import Any

from baklava.errors import BaklavaError, Status
from baklava.sizes import MIB
from baklava.stack.keys import Key, Kind, Reader
from baklava.stack.model import Stack, Volume
from baklava.stack.problems import Problems

MAX_LOG_BYTES = 4 * MIB
MAX_PARTITION = 8192  # A GPT that the guest accepts has no more entries.

_LINE = re.compile(rb"(\S+): report (\w+) ?(.*?)\r?")
_BYTES = Key(Kind.NUMBER, required=True, min=0, max=(1 << 64) - 1)
_VOLUME = {
    "partition": Key(Kind.NUMBER, min=1, max=MAX_PARTITION),
    "offset": _BYTES,
    "size": _BYTES,
    **dict.fromkeys(("type", "title", "label"), Key(Kind.TEXT)),
    "chosen": Key(Kind.FLAG, required=True),
}


def _disbelief(name: str) -> BaklavaError:
    return BaklavaError(f"the guest is not to be believed: {name} made a bad report", Status.CRASH)


class Inquiry:
    """For one boot. Only a server's first verdict counts, which comes before any app runs."""

    def __init__(self, stack: Stack, may_grow: bool = True) -> None:
        """`may_grow` is false if the user has fixed the size of the machine."""
        self._original = stack
        asked = {name: guess.arguments for name, guess in stack.guesses.items()}
        for name, server in stack.servers.items():
            if may_grow and server.description.most_memory and name not in stack.boot_memory:
                asked[name] = asked.get(name, {}) | {"may_ask_memory": True}
        servers = {name: stack.servers[name].telling(**each) for name, each in asked.items()}
        self.stack = replace(stack, servers=stack.servers | servers)  # The one to boot.
        self._facts: dict[str, list[tuple[bytes, bytes]]] = {name: [] for name in asked}
        self._stopped_by: str | None = None
        self._unfinished = b""
        self._room = MAX_LOG_BYTES

    @property
    def is_open(self) -> bool:
        """Whether this boot may yet turn out to be in vain."""
        return bool(self._facts)

    def hear(self, log: bytes) -> None:
        if not self.is_open or self._stopped_by or self._room < 0:
            return
        self._room -= len(log)
        *lines, self._unfinished = (self._unfinished + log).split(b"\n")
        for match in filter(None, map(_LINE.fullmatch, lines)):
            name = match[1].decode(errors="replace")
            if name not in self._facts or self._stopped_by:
                continue
            if match[2] == b"go":
                del self._facts[name]
            elif match[2] == b"stop":
                self._stopped_by = name
            else:
                self._facts[name].append((match[2], match[3]))

    def _read(self, name: str, kind: bytes, keys: dict[str, Key]) -> list[dict[str, Any]]:
        reader = Reader(Problems(""))
        try:
            facts = [json.loads(text) for own, text in self._facts[name] if own == kind]
        except (ValueError, RecursionError) as error:
            raise _disbelief(name) from error
        facts = reader.value(Key(Kind.TABLE, array=True, keys=keys), facts, "")
        if reader.has_failed:
            raise _disbelief(name)
        return list(facts)

    def next_stack(self) -> Stack | None:
        """After a boot that failed: the stack to try instead, if a report calls for one."""
        stack, name = self._original, self._stopped_by
        if name is None:
            return None
        if name in stack.guesses:
            volumes = [Volume(**each) for each in self._read(name, b"volume", _VOLUME)]
            return replace(stack.guesses[name].revise(volumes), boot_memory=stack.boot_memory)
        most = stack.servers[name].description.most_memory
        needs = self._read(name, b"memory", {"bytes": replace(_BYTES, max=most)})
        if len(needs) != 1:
            raise _disbelief(name)
        return replace(stack, boot_memory={**stack.boot_memory, name: needs[0]["bytes"]})
