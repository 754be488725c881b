from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from baklava.commands.options import SERVER_FILE, Images, opens_image
from baklava.errors import BaklavaError, Status
from baklava.stack.choices import NO_CHOICES, Choices


class Rival(StrEnum):
    LINUX = "linux"
    GUESTMOUNT = "guestmount"
    FUSE2FS = "fuse2fs"
    MCOPY = "mcopy"


class MountedVolume(StrEnum):
    FAT = "fat"
    EXFAT = "exfat"
    EXT4 = "ext4"
    QCOW2 = "qcow2"
    HUGE = "1tib"


@opens_image("read_only", "salvage", "transient", "overlay", "backing")
def bench(
    suites: Annotated[
        list[str] | None,
        Argument(
            metavar="[SUITE]...",
            help="jobs, jobs-virtio, ipc, transfer, depth, layers, files, postmark, scaling,"
            " lookups, recovery, queues, sqlite, store-jobs, store-jobs-virtio, store-creates or"
            " store-branches; by default all, but sqlite only with --vs linux. Or mount or push,"
            " which run alone.",
        ),
    ] = None,
    quick: Annotated[
        bool,
        Option(
            "--quick",
            help="Fewer sizes, samples and boots; no jobs, lookups, queues or store unless named.",
        ),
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
        Option(
            metavar="NAME",
            help="Measure only this operation or job, such as stat or save, or the jobs of the"
            " group core or further; for mount also copy. Repeatable.",
        ),
    ] = None,
    volume: Annotated[
        list[MountedVolume] | None,
        Option(help="For mount: measure only on this kind of image. Repeatable."),
    ] = None,
    counts: Annotated[
        bool, Option("--counts", help="Count instructions, and measure no time: one boot.")
    ] = False,
    profile: Annotated[
        bool, Option("--profile", help="Show what each program and function costs.")
    ] = False,
    link_order: Annotated[
        Path | None, Option(metavar="FILE", help="Write the hot functions of --profile to FILE.")
    ] = None,
    least: Annotated[
        float,
        Option(metavar="PERCENT", min=0, max=100, help="The smallest share that --profile lists."),
    ] = 1.0,
    vs: Annotated[
        list[Rival] | None,
        Option(
            help="Also measure Debian's Linux kernel, which this fetches; or for mount,"
            " guestmount, fuse2fs or mcopy. Repeatable."
        ),
    ] = None,
    stack: Annotated[
        Path | None,
        Option(
            "--stack",
            metavar="STACK",
            help="Run jobs and transfer on this stack file's top, with and without your layers."
            " No image or disk is changed. The options below go with this one.",
        ),
    ] = None,
    without: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Leave this server out, in place of your own. Repeatable."),
    ] = None,
    app: Annotated[
        str | None,
        Option(metavar="NAME", help="Take this app's root and rights; by default shell."),
    ] = None,
    folder: Annotated[
        str | None,
        Option(metavar="/PATH", help="Work in or beneath this folder, which is made if missing."),
    ] = None,
    image: Images = None,
    disk: Annotated[
        list[str] | None, Option(metavar=SERVER_FILE, help="A disk's image or device.")
    ] = None,
    choices: Choices = NO_CHOICES,
) -> None:
    """Run benchmarks, in guest instructions and in emulated time."""
    # Here, so that others don't wait.
    from baklava_measure import results, session
    from baklava_measure.report import publish
    from baklava_measure.suites import plan, usual

    rivals = set(vs or [])
    choices = replace(choices, images=tuple(image or ()), disks=tuple(disk or ()))
    if stack and any([sources, vs, volume, profile, "mount" in (suites or [])]):
        raise BaklavaError("--stack goes with none of mount, --from, --vs, --volume and --profile")
    if not stack and any([without, app, folder, choices != NO_CHOICES]):
        raise BaklavaError("--without, --app, --folder and the options of an image need --stack")
    if "push" in (suites or []):
        from baklava_measure.mount import pushing

        given = [json, out, markdown, sources, kernel, only, volume, counts, profile, vs, stack]
        if suites != ["push"] or any(given):
            raise BaklavaError("push runs alone, and takes only --quick")
        pushing.measure(quick)
        return
    if "mount" in (suites or []):
        from baklava_measure.mount import session as mount

        if suites != ["mount"] or any(
            [out, sources, kernel, counts, profile, Rival.LINUX in rivals]
        ):
            raise BaklavaError(
                "mount runs alone, and takes only --quick, --only, --volume, --json, --markdown,"
                " and --vs guestmount, fuse2fs or mcopy"
            )
        mount.run(quick, rivals, only or [], volume or [], json, markdown)
        return
    if volume:
        raise BaklavaError("--volume goes with the suite mount")
    if others := rivals - {Rival.LINUX}:
        raise BaklavaError(f"--vs {min(others)} goes with the suite mount")
    if sources and any([suites, quick, kernel, only, vs, counts, profile]):
        raise BaklavaError("--from measures nothing, so it takes only --json, --out and --markdown")
    if link_order and not profile:
        raise BaklavaError("--link-order needs --profile")
    if profile and any([json, out, markdown, kernel, vs, counts]):
        raise BaklavaError("--profile gives no rows, so it takes only --quick, --only and --least")
    destinations = publish.Destinations(json, out, markdown)
    destinations.check()
    if sources:
        session.present(results.load(sources), destinations)
        return
    if stack:
        from baklava_measure.own_stack import session as own
        from baklava_measure.report import cost

        subject = own.Subject(stack, choices, app, without or [], folder, json)
        rows = own.measure(subject, suites or [], only or [], quick, kernel, timing=not counts)
        session.present(rows, destinations)
        if fault := cost.fault(results.Results(rows)):
            raise BaklavaError(fault, Status.FAILURE)
        return
    items = plan(suites or usual(quick, not kernel, may_fetch=bool(rivals)), quick, only or [])
    if profile:
        from baklava_measure.profiler import session as profiler

        profiler.run(items, least, link_order)
    else:
        rows = session.measure(items, quick, kernel, bool(rivals), timing=not counts)
        session.present(rows, destinations)
