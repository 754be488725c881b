from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from baklava.errors import BaklavaError


class Rival(StrEnum):
    LINUX = "linux"
    GUESTMOUNT = "guestmount"


def bench(
    suites: Annotated[
        list[str] | None,
        Argument(
            metavar="[SUITE]...",
            help="ipc, transfer, depth, layers, files, postmark, scaling or recovery;"
            " by default all. Or mount, which runs alone.",
        ),
    ] = None,
    quick: Annotated[
        bool, Option("--quick", help="Five sizes and fewer samples: under a minute.")
    ] = False,
    json: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the rows to FILE.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Write report.html, with plots, and the rows to FOLDER."),
    ] = None,
    markdown: Annotated[
        Path | None,
        Option(metavar="NAME.md", help="Write the report as Markdown, with its plots in NAME/."),
    ] = None,
    sources: Annotated[
        list[Path] | None,
        Option("--from", metavar="FILE", help="Measure nothing; take --json's rows. Repeatable."),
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
        Option(
            help="Also measure vfat and FUSE, or for mount guestmount, on Debian's Linux kernel,"
            " which this fetches."
        ),
    ] = None,
) -> None:
    """Run benchmarks, in guest instructions and in emulated time."""
    from baklava_measure import publish, results, session  # Here, so that others don't wait.

    if "mount" in (suites or []):
        from baklava_measure.mount import session as mount

        if suites != ["mount"] or any([out, sources, kernel, only, vs is Rival.LINUX]):
            raise BaklavaError(
                "mount runs alone, and takes only --quick, --json, --markdown and --vs guestmount"
            )
        mount.run(quick, vs is Rival.GUESTMOUNT, json, markdown)
        return
    if vs is Rival.GUESTMOUNT:
        raise BaklavaError("--vs guestmount goes with the suite mount")
    if sources and any([suites, quick, kernel, only, vs]):
        raise BaklavaError("--from measures nothing, so it takes only --json, --out and --markdown")
    destinations = publish.Destinations(json, out, markdown)
    destinations.check()
    if sources:
        session.present(results.load(sources), destinations)
    else:
        session.run(suites or [], quick, kernel, destinations, only or [], vs is Rival.LINUX)
