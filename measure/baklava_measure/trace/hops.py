"""One request as a tree of the calls that it caused."""

from collections.abc import Iterator

from rich import box
from rich.table import Table

from baklava.sizes import PAGE, format_size
from baklava.tracing.file import Event, Kind

from .names import Names, rights
from .requests import Request

WHOLE_SPACE = 1 << 63


def describe_event(event: Event) -> str:
    address, access = event.subject & -PAGE, rights(event.subject)
    if event.kind == Kind.PAGE_FAULT:
        return f"{access} {address:#x}, ip {event.detail:#x}"
    extent = f"{format_size(event.size)} at {address:#x}"
    return f"{access} {'everything' if event.size == WHOLE_SPACE else extent}"


def remarks(request: Request) -> str:
    parts = [
        describe_event(request.fault) if request.fault else "",
        f"{request.bytes:,} B" if request.bytes else "",
        f"maps {format_size(request.mapped)}" if request.mapped else "",
        "" if request.is_call else "one way",
        "never answered" if request.is_call and request.answered is None else "",
        request.error,
    ]
    return ", ".join(filter(None, parts))


def _walk(top: Request) -> Iterator[tuple[str, Request | Event]]:
    """Without recursion, since one-way messages can cause each other without end."""
    pending: list[tuple[str, str, Request | Event]] = [("", "", top)]
    while pending:
        branch, indent, step = pending.pop()
        yield branch, step
        if isinstance(step, Request) and (step.is_call or step is top):
            for index, below in enumerate(reversed(step.steps)):
                twig, stem = ("├ ", "│ ") if index else ("└ ", "  ")
                pending.append((indent + twig, indent + stem, below))


def tree(top: Request, names: Names) -> Table:
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in "request", "at", "latency", "own":
        result.add_column(heading, justify="right")
    result.add_column(f"hop (times in {names.unit})")
    for branch, step in _walk(top):
        if isinstance(step, Request):
            hop = f"{names.thread(step.client)} -> {names.thread(step.server)}  {step.operation}"
            result.add_row(
                str(step.number),
                names.duration(step.began - top.began),
                "-" if step.latency is None else names.duration(step.latency),
                names.duration(step.own),
                f"{branch}{hop}  {remarks(step)}",
            )
        else:
            at = names.duration(step.stamp - top.began)
            result.add_row("", at, "", "", f"{branch}unmap  {describe_event(step)}")
    return result
