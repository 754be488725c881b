"""What the host asks a stack's servers as they start, and what it makes of their reports.

The reports come from a guest that has read an untrusted image. All that one can bring about is a
bounded number of further boots, of the product's own servers on the files that the user has named,
and as much memory as a server's description allows.
"""

import json
import re
from dataclasses import replace
from typing import Any

from baklava.sizes import MIB
from baklava.stack.keys import Key, Kind, Reader
from baklava.stack.model import Stack
from baklava.stack.problems import Problems
from baklava.stack.reports import Answer, Backing, Nameplate, Report, Volume, disbelief

MAX_LOG_BYTES = 4 * MIB
MAX_PARTITION = 8192  # A GPT that the guest accepts has no more entries.

_LINE = re.compile(rb"(\S+): report (\w+) ?(.*?)\r?")
_START = re.compile(rb"root: (\S+) (started|did not start:.*?)\r?")
_TEXT = Key(Kind.TEXT)
_BYTES = Key(Kind.NUMBER, required=True, min=0, max=(1 << 64) - 1)
_VOLUME = {
    "partition": Key(Kind.NUMBER, min=1, max=MAX_PARTITION),
    "offset": _BYTES,
    "size": _BYTES,
    **dict.fromkeys(("type", "title", "label", "flaw", "foreign"), _TEXT),
    "chosen": Key(Kind.FLAG, required=True),
    "is_packed": Key(Kind.FLAG),
}
_BACKING = {"name": Key(Kind.TEXT, required=True), "format": _TEXT}
_NAMEPLATE = {"variant": _TEXT, "label": _TEXT}


class Inquiry:
    """For one boot. Only a server's first verdict counts, which comes before any app runs."""

    def __init__(self, stack: Stack, may_grow: bool = True) -> None:
        """`may_grow` is false if the user has fixed the size of the machine."""
        self._original = stack
        asked = {name: dict(arguments) for name, arguments in stack.guesses.items()}
        for name, server in stack.servers.items():
            if may_grow and server.description.most_memory and name not in stack.boot_memory:
                asked[name] = asked.get(name, {}) | {"may_ask_memory": True}
        servers = {name: stack.servers[name].telling(**each) for name, each in asked.items()}
        self.stack = replace(stack, servers=stack.servers | servers)  # The one to boot.
        self._facts: dict[str, list[tuple[bytes, bytes]]] = {name: [] for name in asked}
        self._undecided = set(asked)
        self._unstarted = len(stack.servers)
        self._stopped_by: str | None = None
        self._failed: str | None = None
        self._unfinished = b""
        self._room = MAX_LOG_BYTES

    @property
    def is_open(self) -> bool:
        """Whether this boot may yet turn out to be in vain."""
        return bool(self._undecided or (self.stack.spare and self._unstarted))

    @property
    def has_run_nothing(self) -> bool:
        """Whether some server has yet to start, so that no app can have changed anything."""
        return self._unstarted > 0 and self._room >= 0

    def hear(self, log: bytes) -> None:
        if not self.has_run_nothing:
            return
        self._room -= len(log)
        *lines, self._unfinished = (self._unfinished + log).split(b"\n")
        for line in lines:
            if self._stopped_by or self._failed or not self._unstarted:
                break
            if match := _START.fullmatch(line):
                self._hear_start(match[1].decode(errors="replace"), match[2] == b"started")
            elif match := _LINE.fullmatch(line):
                self._hear_fact(match[1].decode(errors="replace"), match[2], match[3])

    def _hear_start(self, name: str, has_started: bool) -> None:
        if has_started:
            self._unstarted -= 1
        else:
            self._failed = name

    def _hear_fact(self, name: str, kind: bytes, text: bytes) -> None:
        if name not in self._undecided:
            return
        if kind == b"go":
            self._undecided.remove(name)
        elif kind == b"stop":
            self._stopped_by = name
        else:
            self._facts[name].append((kind, text))

    def _read(self, name: str, kind: bytes, keys: dict[str, Key]) -> list[dict[str, Any]]:
        reader = Reader(Problems(""))
        texts = [text for own, text in self._facts[name] if own == kind]
        try:
            facts = [json.loads(text.decode(errors="surrogateescape")) for text in texts]
            json.dumps(facts, ensure_ascii=False).encode(errors="surrogateescape")  # Half a pair.
        except (ValueError, RecursionError) as error:
            raise disbelief(f"{name} made a bad report") from error
        facts = reader.value(Key(Kind.TABLE, array=True, keys=keys), facts, "")
        if reader.has_failed:
            raise disbelief(f"{name} made a bad report")
        return list(facts)

    def report(self) -> Report:
        answers = {
            name: Answer(
                [Volume(**each) for each in self._read(name, b"volume", _VOLUME)],
                next((Backing(**each) for each in self._read(name, b"backing", _BACKING)), None),
                next((Nameplate(**x) for x in self._read(name, b"nameplate", _NAMEPLATE)), None),
            )
            for name in self._original.guesses
            if name not in self._undecided or name == self._stopped_by
        }
        return Report(answers, self._stopped_by, self._failed)

    def next_stack(self) -> Stack | None:
        """After a boot that failed: the stack to try instead, if a report calls for one."""
        stack, name = self._original, self._stopped_by
        if name is None and self._failed not in stack.spare:
            return None
        memory = dict(stack.boot_memory)
        if name and name not in stack.guesses:
            most = stack.servers[name].description.most_memory
            needs = self._read(name, b"memory", {"bytes": replace(_BYTES, max=most)})
            if len(needs) != 1:
                raise disbelief(f"{name} made a bad report")
            memory[name] = needs[0]["bytes"]
        return replace(stack.revise(self.report()) if stack.revise else stack, boot_memory=memory)
