"""What the kit promises a layer that redirects, or is on several servers: see detour.cc."""

import pytest

from support import BIN, Image, outlives_a_task

OPEN_TO_ALL = '{ path = "/**", allow = ["read", "write"] }'


@pytest.fixture
def stack(baklava, make_image):
    """detour.cc on a FAT volume and an empty one, with rules below the first and above."""

    def write(files, below="", above=""):
        return baklava.stack(f"""
            server.disk = {{ type = "ramdisk", image = "{make_image(files)}" }}
            server.fat = {{ type = "fat", on = "disk" }}
            server.below = {{ type = "access", on = "fat", rules = [{below} {OPEN_TO_ALL}] }}
            server.far-disk = {{ type = "ramdisk", size = "4MiB" }}
            server.far = {{ type = "fat", on = "far-disk", format = true }}
            server.layer = {{ type = "{BIN / "test-detour"}", on = ["below", "far"] }}
            server.above = {{ type = "access", on = "layer", rules = [{above} {OPEN_TO_ALL}] }}
            app.shell = {{ program = "shell", root = "above" }}
        """)

    return write


def test_names_are_redirected_added_and_hidden(baklava, stack):
    files = {"/v2/a": b"two\n", "/.homes/shell/mine": b"mine\n", "/.homes/other/theirs": b""}
    files |= {"/crossing/b": b"b\n", "/holds/.hidden": b"", "/plain/c": b"c\n", "/mixed": None}
    steps = [
        "ls -A /",
        "cat /LATEST/a /Home/mine /PROC/App /proc/299",
        "echo far > /mixed/d.far; mv /crossing/b /b.far; mv /plain /moved",
        "cat /mixed/D.FAR /b.far /moved/c",
        "route /b.far",
        "ls /proc",
    ]
    refusals = {
        "ls /.HOMES": "No such file",
        "ls /HOMES~1/other": "No such file",
        "echo x > /proc/app": "Permission denied",
        "echo x > /proc/a-new-one": "Read-only",
        "rm /proc/7": "Read-only",
        "mkdir /PROC": "File exists",
        "rmdir /mixed": "not empty",
        "mv /holds /shows": "Permission denied",
    }
    run = baklava.script(stack(files), steps=steps, refusals=refusals)
    lines = [line for line in run.lines if not line.startswith("extent")]
    assert " ".join(lines[:18]) == (
        "crossing holds home latest mixed plain proc v2 two mine shell /proc/299 far b c "
        "base above read far-disk write far-disk"
    )
    assert sorted(lines[18:]) == sorted([*map(str, range(300)), "app"])


def test_no_name_that_a_client_keeps_gets_round_a_redirect(baklava, stack):
    """A client asks for a directory route, and then for a change counter, once it has listed."""
    files = {"/v2/a": b"two", "/v2/.hidden": b"", "/v2/b.far": b"shadowed"}
    looks = ["ls -A /v2; stat -c %s /v2/a /latest/a"] * 2
    refusals = {f"stat /v2/{name}": "No such file" for name in (".hidden", "b.far")}
    after = ["echo >> /latest/a; stat -c %s /v2/a"]
    run = baklava.script(stack(files), steps=looks, refusals=refusals, after=after)
    assert " ".join(run.lines) == "a 3 3 a 3 3 4"


def test_a_redirect_gets_round_no_rule(baklava, stack):
    files = {f"/v2/{name}": b"x\n" for name in ("high", "low", "free")}
    file = stack(
        files,
        below='{ path = "/v2/low", allow = [] },',
        above='{ path = "/v2/high", allow = [] },',
    )
    commands = ["cat /latest/{}", "echo > /LATEST/{}", "mv /latest/{} /out", "rm /latest/{}"]
    refusals = {
        command.format(name): "Permission denied"
        for command in commands
        for name in ("high", "low")
    }
    assert baklava.script(file, steps=["cat /latest/free"], refusals=refusals).lines == ["x"]


def test_a_handlers_own_calls_are_judged_as_its_apps(baklava, stack, tmp_path):
    guarded = {"/whole/a.ro": b"a", "/kept/b.ro": b"b", "/peek/c": b"c"}
    moved = {"/whole/d": b"d", "/kept/e": b"e", "/forced/f.ro": b"f"}
    rules = """
        { app = "shell", path = "/**/*.ro", allow = ["read"] },
        { app = "shell", path = "/peek", allow = [] },"""
    file = stack({**guarded, **moved, "/moved": None}, below=rules)
    out = Image(tmp_path / "out.img")
    script = "".join(f"rm {path} || echo {path}\n" for path in guarded | moved)

    run = baklava.shell(script, options=[file, "--save", f"disk={out}"])

    assert run.lines == list(guarded)
    assert run.stderr.count("Permission denied") == len(guarded)
    assert out.tree("/moved") == {"d": b"d", "e": b"e", "f.ro": b"f"}
    assert all(out.read(path) == data for path, data in guarded.items())


@outlives_a_task
def test_a_removal_by_other_means_happens_once_and_each_server_is_flushed(baklava, stack):
    commands = ["rm /fatal && ls /moved", "echo safe > /a.far; sync; kill far; cat /a.far"]
    run = baklava.shell(*commands, options=[stack({"/fatal": b"", "/moved": None})])
    assert run.lines == ["fatal", "safe"]
    assert "layer crashed" in run.stderr or "layer exited" in run.stderr
