"""--overlay and --transient: the servers that take the changes, above an image that is only read.

machine/drafts.py makes their files.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

from baklava import host_files
from baklava.errors import BaklavaError, Status
from baklava.stack import backing, base_stamp, parts
from baklava.stack.choices import Choices, image_server
from baklava.stack.keys import Kind
from baklava.stack.model import Draft, Server, Stack
from baklava.stack.reports import Backing, Report, disbelief
from baklava.stack.values import Place

OVERLAY, TRANSIENT = "overlay", "transient"


def image_of(bottom: Server) -> Path | None:
    image: Path | None = bottom.value_of(Kind.ATTACHED_FILE) or bottom.value_of(Kind.LOADED_FILE)
    return image


def _is_missing(overlay: Path) -> bool:
    """An empty file counts as missing."""
    return not overlay.exists() or (overlay.is_file() and not overlay.stat().st_size)


def is_unchecked(choices: Choices, is_checked: bool) -> bool:
    """Whether there is an overlay that has yet to say what it is on."""
    return bool(choices.overlay and not is_checked and not _is_missing(choices.overlay))


def _draft_of(choices: Choices, overlay: Path, image: Path) -> Draft | None:
    """None if the overlay is there."""
    if overlay.exists() and overlay.samefile(image):
        raise BaklavaError(f"--overlay: {overlay} is the image itself; name another file")
    if not _is_missing(overlay):
        try:
            host_files.check_disk(overlay)
        except ValueError as error:
            raise BaklavaError(f"--overlay: {error}") from error
        base_stamp.check(overlay, image)
        return None
    if choices.read_only or choices.transient:
        raise BaklavaError(f"--overlay: {overlay} has not been made, and now it would only be read")
    return Draft(overlay, was_empty=overlay.exists(), image=image)


def _add(stack: Stack, name: str, file: Server, backed_by: str, keys: dict[str, object]) -> None:
    stack.servers[f"{name}.file"] = file
    server = parts.server(parts.table()["overlay"], f"{name}.file", backed_by)
    stack.servers[name] = server.with_keys(keys)


def cover(stack: Stack, disk: str, base: str, choices: Choices, is_checked: bool) -> str:
    """Adds to a stack that ends at `base`, which is the image's `disk` or unwraps it, and gives the
    new top. Until `is_checked`, an overlay that is there already stops the boot, unless it names
    the image just as a new one would."""
    stack.servers = {name: x.with_keys({"read_only": True}) for name, x in stack.servers.items()}
    bottom, top = stack.servers[disk], base
    if overlay := choices.overlay:
        if not (image := image_of(bottom)):
            raise BaklavaError(f"--overlay: [server.{disk}] has no image to be the backing file")
        draft = _draft_of(choices, overlay, image)
        only_reads = choices.read_only or choices.transient
        keys: dict[str, object] = {
            "backing_name": backing.name_for(overlay, image),
            "backing_format": backing.RAW if base == disk else stack.servers[base].type,
            "format": bool(draft),
            "read_only": only_reads,
        }
        _add(stack, OVERLAY, parts.beside(stack, bottom, overlay, only_reads), base, keys)
        if draft:
            stack.drafts[f"{OVERLAY}.file"] = draft
        elif not is_checked:
            stack.guesses[OVERLAY] = {"may_ask_backing": True}
        top = OVERLAY
    if choices.transient and not choices.read_only:
        file = parts.beside(stack, bottom, Path(TRANSIENT), read_only=False)
        _add(stack, TRANSIENT, file, top, {"format": True})
        stack.drafts[f"{TRANSIENT}.file"] = Draft(None)
        top = TRANSIENT
    return top


def check(report: Report, choices: Choices, image: Path) -> Backing | None:
    """What the overlay has said of the image, if that stopped the boot."""
    if not choices.overlay or report.stopped_by != OVERLAY:
        return None
    if not (said := report.answers[OVERLAY].backing):
        raise disbelief(f"{OVERLAY} made a bad report")
    backing.check_overlay(choices.overlay, said, image, choices)
    return said


def _base_of(stack: Stack) -> tuple[str, str]:
    disk = image_server(stack, "--overlay or --transient", "the image")
    for name, server in stack.servers.items():
        if server.type == parts.table()["overlay"] and server.on[0] == Place(disk):
            return disk, name
    return disk, disk


def _revise(stack: Stack, choices: Choices, report: Report) -> Stack:
    disk, base = _base_of(stack)
    image = image_of(stack.servers[disk])
    assert image
    assert choices.overlay
    said = check(report, choices, image)
    if said and backing.is_wrapped(choices.overlay, said) is (base == disk):
        why = f"takes {image} for a {said.format} image, and the stack file doesn't"
        raise BaklavaError(f"--overlay: {choices.overlay} {why}", Status.FAILURE)
    return cover_stack_file(stack, choices, is_checked=OVERLAY in report.answers)


def cover_stack_file(stack: Stack, choices: Choices, is_checked: bool = False) -> Stack:
    disk, base = _base_of(stack)
    for name in stack.servers:
        if name.partition(".")[0] in (OVERLAY, TRANSIENT):
            raise BaklavaError(f"--overlay and --transient need the name of [server.{name}]")
    lower = stack.beneath(base)
    servers = {name: each for name, each in stack.servers.items() if name in lower}
    new = Stack(servers, {}, stack.warnings)
    top = cover(new, disk, base, choices, is_checked)

    def moved(place: Place) -> Place:
        return Place(top) if place.server == base else place

    for name, server in stack.servers.items():
        if name not in lower:
            new.servers[name] = replace(server, on=[*map(moved, server.on)])
    for name, app in stack.apps.items():
        new.apps[name] = replace(app, root=app.root and moved(app.root))
    new.revise = partial(_revise, stack, choices) if new.guesses else None
    return new
