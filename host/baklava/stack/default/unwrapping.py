"""The servers that show the host's files as one raw disk: image, backing files and overlays.

A file is *wrapped* if it has the format of overlays, and else is raw.
"""

from collections.abc import Sequence
from pathlib import Path

from baklava.stack import backing, overlays, parts
from baklava.stack.default import foreign
from baklava.stack.default.findings import (
    BEHIND,
    IMAGE,
    Way,
    whether_wrapped,
    which_backing,
    whole_of,
)
from baklava.stack.default.plan import Plan, refusal
from baklava.stack.keys import Kind
from baklava.stack.recognisers import openers, signatures


def _looks_wrapped(file: Path) -> bool:
    wrapper = openers().get(parts.table()["overlay"])
    return bool(wrapper and file.suffix.lower() in wrapper.suffixes)


def add_image(plan: Plan, disk: str) -> str:
    """Gives the top one. That is `disk` for a file that is probably raw."""
    choices, found, base = plan.choices, plan.found, disk
    # Without an overlay, the server that looks for a table sees if the image is wrapped. An overlay
    # that is there already may say it, and its word counts, whatever the image starts with.
    will_be_said = not choices.covers or overlays.is_unchecked(choices, found.is_overlay_checked)
    if IMAGE in found.wrapped or _looks_wrapped(plan.image) or not will_be_said:
        base = _add_unwrapping(plan, disk, IMAGE, [plan.image], found.wrapped.get(IMAGE))
    if not choices.covers:
        return base
    return overlays.cover(plan.stack, disk, base, choices, found.is_overlay_checked)


def _add_unwrapping(
    plan: Plan, disk: str, way: Way, chain: Sequence[Path], is_wrapped: bool | None
) -> str:
    """For the host file at the end of `chain`."""
    prefix, wrapper = "" if way == IMAGE else f"{disk}.", parts.table()["overlay"]
    if is_wrapped is None:
        is_wrapped = _looks_wrapped(chain[-1])
        formats = signatures({name: each for name, each in openers().items() if name == wrapper})
        probe = parts.server(parts.table()["table"], disk).telling(whole=True, formats=formats)
        name = plan.add(f"{prefix}probe", probe)  # Beside the path that the bytes take.
        plan.ask(name, whether_wrapped, way, expect=wrapper * is_wrapped, insist=is_wrapped)
    if is_wrapped:
        return add_wrapper(plan, prefix + wrapper, disk, way, chain)
    whole = whole_of(plan.found.volumes.get(way, ()))
    if whole and whole.is_packed and not (plan.surveys and way == IMAGE):
        raise refusal(f"{chain[-1]} is {foreign.describe(whole, chain[-1])}")
    return disk


def add_wrapper(plan: Plan, name: str, below: str, way: Way, chain: Sequence[Path]) -> str:
    """For a wrapped file, which is the last of `chain` or lies within it."""
    on = [below]
    if said := plan.found.backings.get(way):
        file = backing.find(chain, said, plan.choices)
        declared = backing.is_wrapped(chain[-1], said)
        bottom, behind = plan.stack.servers[parts.bottom_name()], (*way, BEHIND)
        if bottom.ramdisk:
            disk = plan.add("backing", bottom.with_keys({Kind.LOADED_FILE: file}))
        else:
            disk = plan.add("backing", parts.beside(plan.stack, bottom, file, read_only=True))
        is_wrapped = plan.found.wrapped.get(behind, declared)
        on.append(_add_unwrapping(plan, disk, behind, [*chain, file], is_wrapped))
    name = plan.add(name, parts.server(parts.table()["overlay"], *on, read_only=BEHIND in way))
    if way not in plan.found.backings:
        plan.ask(name, which_backing, way, may_ask_backing=True)
    return name
