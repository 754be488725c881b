"""The server in a running stack."""

import hashlib

from support import outlives_a_task, tool
from tar.archives import END, make_source, member

STACK = """
[server.disk]
type = "ramdisk"
image = "a.tar"
[server.archive]
type = "tar"
on = "disk"
[server.tmp]
type = "scratch"
[server.view]
type = "view"
mounts = { "/" = "archive", "/tmp" = "tmp" }
[app.shell]
program = "shell"
root = "view"
"""


@outlives_a_task
def test_an_archive_is_recognised_and_read_by_routes_through_a_restart(baklava, tmp_path):
    source = make_source(tmp_path / "source", "pax")
    tool("tar", "--label=x", "--sparse", "-cf", tmp_path / "image", "-C", source, ".")
    names = ["size 70000", "third", "many runs", "ends in data", "all hole"]
    sums = "sha256sum " + " ".join(f"'{name}'" for name in names)
    run = baklava.script(
        *("--image", "image"),
        steps=[sums, "route third", "kill tar", sums],
        refusals={"rm third": "Read-only", "echo x > new": "Read-only"},
    )
    for name in names:
        assert (
            run.lines.count(f"{hashlib.sha256((source / name).read_bytes()).hexdigest()}  {name}")
            == 2
        )
    assert "read disk" in run.lines


def test_no_listing_or_copy_of_a_cut_archive_passes_for_whole(baklava, tmp_path):
    whole = (
        member("in/good", b"sound\n") + member("\x1b[2J/../evil") + member("in/cut", bytes(9000))
    )
    (tmp_path / "a.tar").write_bytes((whole + END)[:-5000])
    stack = baklava.stack(STACK)
    commands = ["ls /in", "cp /in/cut /tmp", "cp -r /in /tmp", "cat /in/missing"]
    steps = [f"{command} || echo failed" for command in commands]
    run = baklava.shell(*steps, "cat /in/good", options=[stack])
    assert run.lines == ["cut", "good", *["failed"] * len(commands), "sound"]
    assert "ends early" in run.stderr
    assert "'?[2J/../evil' is left out" in run.stderr
