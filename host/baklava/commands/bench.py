from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Rival(StrEnum):
    LINUX = "linux"


def bench(
    suites: Annotated[
        list[str] | None,
        Argument(
            metavar="[SUITE]...",
            help="ipc, transfer, depth, files, postmark or scaling; by default all.",
        ),
    ] = None,
    quick: Annotated[
        bool, Option("--quick", help="Five sizes and fewer samples: under a minute.")
    ] = False,
    json: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the rows to FILE.")
    ] = None,
    kernel: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Boot the Pistachio kickstart, kernel and sigma0 in FOLDER."),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="OP", help="Run only this operation, such as stat. Repeatable."),
    ] = None,
    vs: Annotated[
        Rival | None,
        Option(help="Also measure vfat and FUSE on Debian's Linux kernel, which this fetches."),
    ] = None,
) -> None:
    """Run benchmarks, in guest instructions and in emulated time."""
    from measure import session  # Here, so that other commands don't wait for Rich to load.

    session.run(suites or [], quick, kernel, json, only or [], vs is Rival.LINUX)
