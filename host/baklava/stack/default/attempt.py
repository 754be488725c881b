"""One stack for an image, and from its boot's report the next."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from baklava import locations
from baklava.errors import BaklavaError
from baklava.messages import say
from baklava.stack import backing, media, overlays, parts
from baklava.stack.choices import (
    ALL,
    Choices,
    apply_choices,
    branch_of,
    conventions,
    without_branches,
)
from baklava.stack.default import unwrapping
from baklava.stack.default.findings import IMAGE, Findings, Question, Way
from baklava.stack.default.plan import Plan
from baklava.stack.default.volumes import File, Volumes, locked_types, nothing_to_unlock
from baklava.stack.keys import Kind
from baklava.stack.load import parse_stack
from baklava.stack.model import SHELL, App, Server, Stack
from baklava.stack.reports import Report
from baklava.stack.values import ALL_BRANCHES, Place


def _key_files(plan: Plan) -> Iterator[str]:
    """NAME=FILE may be for a server that only a later stack has. A plain FILE is for all that have
    no other."""
    pattern = re.compile(rf"(p\d+(?:\.\w+)?|(?:{'|'.join(locked_types())})\d*)=(.*)", re.DOTALL)
    matches = {value: pattern.fullmatch(value) for value in plan.choices.key_files}
    plain = [value for value, match in matches.items() if not match]
    for name in plan.stack.key_files:
        own = [x[2] for x in matches.values() if x and x[1] in (name, name.partition(".")[0])]
        yield from (f"{name}={file}" for file in own or plain)


def _set_keys(plan: Plan) -> None:
    """A server that has no use for one ignores it."""
    choices, stack = plan.choices, plan.stack
    keys = {key: value for each in conventions(choices).values() for key, value in each.items()}
    cannot_write = all(each.description.read_only for each in stack.formats.values())
    if choices.read_only or (cannot_write and not choices.covers):
        keys["read_only"] = True
    if choices.salvage:
        keys["salvage"] = True
    if plan.surveys:  # No version need have the usual name.
        keys[Kind.BRANCH] = ALL_BRANCHES
    elif choices.branch and not (stack.guesses or stack.having(Kind.BRANCH)):
        raise without_branches(str(plan.image))
    keys |= branch_of(choices)
    stack.servers = {name: each.with_keys(keys) for name, each in stack.servers.items()}
    if stack.key_files:
        apply_choices(stack, Choices(key_files=list(_key_files(plan))))
    elif choices.key_files and not (stack.guesses or plan.surveys or plan.found.failed):
        raise nothing_to_unlock(str(plan.image))


def _build(plan: Plan, bottom: Server) -> None:
    disk = plan.add(parts.bottom_name(), bottom)
    top = unwrapping.add_image(plan, disk)
    wish = ALL if plan.surveys else plan.choices.partition
    is_raw = top != disk or IMAGE in plan.found.wrapped
    if root := Volumes(plan).add_contents(File(top, IMAGE, str(plan.image), wish, is_raw)):
        if not plan.choices.mounted:  # There it would cost each call a crossing, for nothing.
            guard = dict(parts.table()["guard"])
            root = plan.add("guard", parts.server(guard.pop("type"), root, **guard))
        if plan.choices.opens_media:
            joint, folder = parts.table()["joint"], parts.table()["media"]
            root = plan.add("media", parts.server(joint, mounts={"/": root}, media=folder))
        plan.stack.apps[SHELL] = App(locations.PROGRAMS / "shell", Place(root))
    plan.stack.spare = set(plan.owners)
    _set_keys(plan)
    media.provide(plan.stack, plan.choices)


@dataclass(frozen=True)
class Attempt:
    choices: Choices
    bottom: Server
    image: Path
    surveys: bool
    found: Findings
    remarks: frozenset[str] = frozenset()  # Those that the user has been told.
    # Of the stack that this revises, as in its Plan.
    asked: Mapping[str, tuple[Question, Way]] = field(default_factory=dict)
    owners: Mapping[str, Way] = field(default_factory=dict)

    def stack(self) -> Stack:
        plan = Plan(self.choices, self.image, self.found, self.surveys)
        try:
            _build(plan, self.bottom)
        finally:
            say("\n".join(each for each in plan.remarks if each not in self.remarks))
        remarks = self.remarks | set(plan.remarks)
        plan.stack.revise = replace(self, remarks=remarks, asked=plan.asked, owners=plan.owners)
        return plan.stack

    def __call__(self, report: Report) -> Stack:
        found = self.found
        for name, (question, way) in self.asked.items():
            if name in report.answers:
                found = question(found, way, report.answers[name])
        if (failed := report.failed) and failed in self.owners:
            found = replace(found, failed={**found.failed, self.owners[failed]: failed})
        if said := overlays.check(report, self.choices, self.image):
            assert self.choices.overlay
            is_wrapped = backing.is_wrapped(self.choices.overlay, said)
            declared = {} if is_wrapped is None else {IMAGE: is_wrapped}
            found = replace(found, is_overlay_checked=True, wrapped={**found.wrapped, **declared})
        return replace(self, found=found).stack()


def first_attempt(choices: Choices, surveys: bool = False) -> Attempt:
    """With `surveys`, the stacks only ask what each volume is."""
    if choices.disks and choices.images:
        raise BaklavaError("give --image or --disk, not both; or name a stack file with both kinds")
    if isinstance(choices.partition, int) and choices.partition < 1:
        raise BaklavaError("--partition: partitions are numbered from 1")
    conventions(choices)  # Bad ones are refused before any boot.
    branch_of(choices)
    backing.allowed_by(choices)
    part, name = parts.table(), parts.bottom_name()
    loaded = {"type": part["loaded"], "image": str(locations.DEMO_VOLUME)}
    own = Choices(choices.images, choices.disks, choices.bus, mounted=choices.mounted)
    table = {"type": part["attached"]} if choices.disks else loaded
    bottom = parse_stack({"server": {name: table}}, choices=own).servers[name]
    image = overlays.image_of(bottom)
    assert image
    is_called_raw = image.suffix.lower() == f".{backing.RAW}"
    found = Findings(wrapped={IMAGE: False} if is_called_raw else {})
    return Attempt(choices, bottom, image, surveys, found)
