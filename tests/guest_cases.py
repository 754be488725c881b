"""Runs a program built on tests/libfs/guest/harness.h, beside puppet apps that it can direct."""

import json
import re

from support import AFTER_KILLS, BIN, ROOT, Image


def expect_all_ok(run, source):
    cases = re.findall(r"^CASE\((\w+)\)", (ROOT / source).read_text(), re.MULTILINE)
    assert cases
    assert run.lines == [f"ok {case}" for case in cases], run.lines


def run_cases(baklava, source, image, layers, top, puppets=("puppet",), arguments=()) -> Image:
    """Boots `layers` on fat, expects every CASE in `source` to pass, and gives the volume."""
    programs = {"shell": f"test-{source.stem}", **dict.fromkeys(puppets, "test-puppet")}
    apps = "".join(
        f'[app.{name}]\nprogram = {json.dumps(str(BIN / program))}\nroot = "{top}"\n'
        f"args = {json.dumps(list(arguments))}\noperator = true\n"
        f"daemon = {json.dumps(name != 'shell')}\n"
        for name, program in programs.items()
    )
    stack = baklava.stack(f'[server.disk]\ntype = "ramdisk"\nimage = "{image}"\n{layers}\n{apps}')
    saved = Image(baklava.folder / "saved.img")
    run = baklava("run", stack, "--save", saved, status=AFTER_KILLS, timeout=40)
    expect_all_ok(run, source)
    saved.fsck()
    return saved


def fat_and_guards(*bypasses, fat_bypass=True, restart=True):
    """fat, and an access layer that allows everything for each of `bypasses`; and the top one."""
    text = f'[server.fat]\ntype = "fat"\non = "disk"\nbypass = {json.dumps(fat_bypass)}\n'
    text += f"restart = {json.dumps(restart)}\n"
    top = "fat"
    for number, bypass in enumerate(bypasses):
        text += f"""
            [server.guard{number}]
            type = "access"
            on = "{top}"
            bypass = {json.dumps(bypass)}
            restart = {json.dumps(restart)}
            rules = [{{ app = "*", path = "/**", allow = ["read", "write"] }}]
        """
        top = f"guard{number}"
    return text, top
