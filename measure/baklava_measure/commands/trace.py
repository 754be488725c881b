from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def trace(
    file: Annotated[Path, Argument(metavar="FILE", help="What `run --trace` wrote.")],
    slowest: Annotated[
        int | None, Option(metavar="N", min=1, help="Show the hops of the N slowest requests.")
    ] = None,
    request: Annotated[
        int | None, Option(metavar="NUMBER", help="Show the hops of this request.")
    ] = None,
    operation: Annotated[
        str | None,
        Option(metavar="NAME", help="Only this one, such as Directory.open, and its slowest call."),
    ] = None,
    server: Annotated[
        str | None, Option(metavar="NAME", help="Only requests to this task.")
    ] = None,
    client: Annotated[
        str | None, Option(metavar="NAME", help="Only requests from this task.")
    ] = None,
    perfetto: Annotated[
        Path | None, Option(metavar="OUT.json", help="Also export the whole trace for Perfetto.")
    ] = None,
) -> None:
    """Analyse a trace: calls, bytes and latency by server and operation, or a request's hops."""
    from baklava_measure.trace import command  # Here, so that others don't wait.

    command.run(file, command.Choice(operation, server, client, slowest, request), perfetto)
