"""chmod sets and clears a file's read-only attribute, as far as the layers allow."""

from support import BIN, Image, tool

DENIED, REFUSED, FROZEN = "Permission denied", "Operation not permitted", "Read-only file system"
CHANGED = [f"ok, 444, {DENIED}", "ok, 644, ok", f"{REFUSED}, 644, ok", f"ok, 444, {DENIED}"]

STACK = """
[server]
disk = {{ type = "ramdisk", image = "{image}" }}
fat = {{ type = "fat", on = "disk" }}
log = {{ type = "audit", on = "fat" }}
veil = {{ type = "{veil}", on = "fat" }}

[server.guard]
type = "access"
on = "log"
rules = [{{ path = "/kept", allow = ["read"] }}, {{ path = "/**", allow = ["read", "write"] }}]

[server.view]
type = "view"
mounts = {{ "/" = "guard", "/veiled" = "veil" }}

[app.shell]
program = "shell"
root = "view"
"""


def files():
    return {"/modes": (BIN / "test-modes").read_bytes(), "/a": b"a", "/b": b"b", "/kept": b"k"}


def test_a_mode_changes_unless_a_layer_judges_otherwise(baklava, make_image, tmp_path):
    stack = baklava.stack(STACK.format(image=make_image(files()), veil=BIN / "test-veil"))
    out = Image(tmp_path / "out.img")

    run = baklava.shell("/modes /a /kept /veiled/b", options=[stack, "--save", out])

    assert run.lines[:4] == CHANGED
    assert run.lines[4:8] == [f"{got}, 644, {DENIED}" for got in (DENIED, "ok", DENIED, DENIED)]
    # That layer handles SetTimes, and doesn't know SetAttributes.
    assert run.lines[8:] == [f"{got}, 644, ok" for got in (REFUSED, "ok", REFUSED, REFUSED)]
    assert run.stderr.count("log: shell: set_attributes /a: ok") == 3
    out.fsck()
    listed = tool("mattrib", "-i", out.path, "::/a", "::/b", "::/kept").decode()
    assert ["R" in line.split() for line in listed.splitlines()] == [True, False, False]


def test_nothing_on_a_read_only_volume_is_called_writable(baklava, make_image):
    options = ["--image", make_image(files()), "--read-only"]

    run = baklava.shell("/modes /a /", options=options)

    assert run.lines[0] == f"{FROZEN}, 644, {FROZEN}"
    assert run.lines[4] == f"{REFUSED}, 755, {FROZEN}"
