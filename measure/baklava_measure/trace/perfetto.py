"""A trace in the Trace Event JSON format, which Perfetto opens.

A task is a process. A request is a slice on its client, a slice on its server, and an arrow.
"""

import json
from collections.abc import Iterator
from typing import IO

from baklava.tracing.file import Kind

from .hops import describe_event, remarks
from .requests import Analysis, Request

Record = dict[str, object]


class _Export:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._names = analysis.names
        self._numbers: dict[int, int] = {}  # Perfetto's IDs have 32 bits.
        self._named = {name: thread for thread, name in analysis.description.threads.items()}

    def _number(self, thread: int) -> int:
        return self._numbers.setdefault(thread, len(self._numbers) + 1)

    def _task(self, thread: int) -> int:
        """The root task's other threads have IDs of their own, and names such as root/courier."""
        task, slash, _ = self._analysis.description.threads.get(thread, "").partition("/")
        return self._named.get(task, thread) if slash else self._names.task_of(thread)

    def _time(self, stamp: int) -> float:
        return round(self._names.microseconds(max(stamp - self._analysis.start, 0)), 3)

    def _at(self, phase: str, name: str, thread: int, stamp: int = 0) -> Record:
        place = {"pid": self._number(self._task(thread)), "tid": self._number(thread)}
        return {"ph": phase, "name": name, "ts": self._time(stamp), **place}

    def _slice(self, name: str, thread: int, start: int, end: int | None) -> Record:
        length = self._time(self._analysis.end if end is None else end) - self._time(start)
        return self._at("X", name, thread, start) | {"dur": round(length, 3)}

    def _request(self, request: Request) -> Iterator[Record]:
        name = request.operation
        details = {"request": request.number, "bytes": request.bytes, "remarks": remarks(request)}
        end = request.answered if request.is_call else request.delivered
        asking = f"{name} -> {self._names.thread(request.server)}"
        yield self._slice(asking, request.client, request.began, end) | {
            "cat": "call",
            "args": details,
        }
        if request.answered == request.delivered:  # It never arrived.
            return
        yield self._slice(name, request.server, request.delivered, request.released) | {
            "cat": "serve",
            "args": details,
        }
        arrow = {"cat": "ipc", "id": request.number}
        yield self._at("s", name, request.client, request.began) | arrow
        yield self._at("f", name, request.server, request.delivered) | arrow | {"bp": "e"}

    def records(self) -> Iterator[Record]:
        for request in self._analysis.requests:
            yield from self._request(request)
        for event in self._analysis.others:
            name = Kind(event.kind).name.lower().replace("_", " ")
            details = {"cat": "memory", "s": "t", "args": {"what": describe_event(event)}}
            yield self._at("i", name, event.thread, event.stamp) | details
        for thread in list(self._numbers):
            label = {"args": {"name": self._names.thread(thread)}}
            yield self._at("M", "thread_name", thread) | label
            if self._task(thread) == thread:
                yield self._at("M", "process_name", thread) | label


def export(analysis: Analysis, file: IO[str]) -> None:
    about = {"clock": analysis.description.clock, "lost events": analysis.description.lost}
    file.write(f'{{"displayTimeUnit": "ns", "metadata": {json.dumps(about)}, "traceEvents": [')
    for index, record in enumerate(_Export(analysis).records()):
        file.write(f"{',' if index else ''}\n{json.dumps(record)}")
    file.write("\n]}\n")
