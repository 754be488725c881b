"""From events to requests: each a message with its reply, and all that its server did for it.

A thread serves the last request that it received, until it answers it or waits for another.
Whatever the thread does meanwhile belongs to that request.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from baklava.tracing.file import CALL, ERRAND, REPLY, Event, Kind, Trace

from .names import Names, ipc_error


@dataclass(slots=True, eq=False)
class Request:
    """Times are time stamps."""

    number: int
    client: int
    server: int
    operation: str
    began: int  # when the client asked
    delivered: int
    is_call: bool
    parent: "Request | None"
    released: int | None = None  # when the server turned to something else
    answered: int | None = None
    error: str = ""
    bytes: int = 0
    mapped: int = 0
    fault: Event | None = None  # the one that it reports to a pager
    steps: "list[Request | Event]" = field(default_factory=list)

    @property
    def latency(self) -> int | None:
        """None if it had not ended when the trace did."""
        end = self.answered if self.is_call else self.released
        return None if end is None else end - self.began

    @property
    def own(self) -> int:
        """The time at its server, less that of the calls that the server made."""
        if self.released is None:
            return 0
        calls = (step for step in self.steps if isinstance(step, Request) and step.is_call)
        return max(self.released - self.delivered - sum(call.latency or 0 for call in calls), 0)


class Analysis:
    def __init__(self, trace: Trace) -> None:
        self.description = trace.description
        self.names = Names(trace.description)
        self.requests: list[Request] = []
        self.others: list[Event] = []  # mappings and page faults
        self.counts: Counter[int] = Counter()  # of events, by kind
        self.start = self.end = 0
        self._serving: dict[int, Request] = {}
        self._calls: dict[tuple[int, int], Request] = {}  # a fault can strike during a call
        self._mapped: dict[int, int] = defaultdict(int)  # by the message now on its way
        self._faults: dict[int, Event] = {}
        for event in trace:
            self._take(event)

    def _take(self, event: Event) -> None:
        self.counts[event.kind] += 1
        self.start, self.end = self.start or event.began or event.stamp, event.stamp
        if event.kind == Kind.MESSAGE:
            if event.flags & REPLY:
                self._take_reply(event)
            else:
                self._take_request(event)
        elif event.kind == Kind.FAILURE:
            self._take_failure(event)
        else:
            self.others.append(event)
            if event.kind == Kind.PAGE_FAULT:
                self._faults[event.thread] = event
            elif event.kind != Kind.UNMAP:
                self._mapped[event.thread] += event.size
            elif served := self._serving.get(event.thread):
                served.steps.append(event)

    def _release(self, thread: int, stamp: int) -> None:
        if served := self._serving.pop(thread, None):
            served.released = max(stamp, served.delivered)

    def _begin(self, event: Event, is_call: bool) -> Request:
        request = Request(
            number=len(self.requests) + 1,
            client=event.thread,
            server=event.partner,
            operation=self.names.operation(event.subject >> 16),
            began=event.began,
            delivered=event.stamp,
            is_call=is_call,
            parent=self._serving.get(event.thread),
            bytes=event.size,
            mapped=self._mapped.pop(event.thread, 0),
        )
        self.requests.append(request)
        if request.parent:
            request.parent.steps.append(request)
        return request

    def _take_request(self, event: Event) -> None:
        if event.flags == ERRAND:  # It starts a thread or is a device's, and asks nothing.
            return
        request = self._begin(event, is_call=bool(event.flags & CALL))
        if request.is_call:
            self._calls[event.thread, event.flags & ERRAND] = request
        if event.flags & ERRAND and request.operation == "page fault":
            request.fault = self._faults.pop(event.thread, None)
        self._release(event.partner, event.detail)
        self._serving[event.partner] = request

    def _take_reply(self, event: Event) -> None:
        mapped = self._mapped.pop(event.thread, 0)
        request = self._calls.pop((event.partner, event.flags & ERRAND), None)
        if not request:  # It was among the lost events.
            return
        request.answered = event.stamp
        request.error = self.names.error(event.subject >> 16)
        request.bytes = event.detail or request.bytes + event.size
        request.mapped += mapped
        if self._serving.get(event.thread) is request:
            self._release(event.thread, event.began)

    def _take_failure(self, event: Event) -> None:
        if event.detail & 1:  # in the receive phase
            if request := self._calls.pop((event.thread, 0), None):
                request.answered, request.error = event.stamp, ipc_error(event.detail)
            else:
                self._release(event.thread, event.began)
            return
        served = self._serving.get(event.thread)
        if served and served.is_call and served.client == event.partner:  # The reply failed.
            self._mapped.pop(event.thread, 0)
            self._release(event.thread, event.began)
        else:
            request = self._begin(event, is_call=True)
            request.answered, request.error = event.stamp, ipc_error(event.detail)
