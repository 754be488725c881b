"""view -> access -> fat -> cache -> crypt -> partition -> disk, from a stack file alone."""

import pytest

from luks_volumes import decrypt_luks2, encrypt_luks2
from support import MIB, tool

STACK = """
server.disk = {{ type = "disk", image = "disk.img" }}
server.partition = {{ type = "partition", on = "disk", number = 1 }}
server.crypt = {{ type = "crypt", on = "partition", key_file = "key" }}
server.cache = {{ type = "cache", on = "crypt" }}
server.fat = {{ type = "fat", on = "cache" }}
app.shell = {{ program = "shell", root = "view" }}
app.other = {{ program = "test-puppet", root = "view", daemon = true }}

[server.guard]
type = "access"
on = "fat"
rules = [
  {{ app = "{guest}", path = "/private/**", allow = [] }},
  {{ app = "{guest}", path = "/drop/**", allow = ["read", "write"] }},
  {{ app = "{guest}", path = "/docs/**", allow = ["read"] }},
  {{ app = "{owner}", path = "/**", allow = ["read", "write"] }},
]

[server.view]
type = "view"
mounts."/home" = "guard:/private"
mounts."/docs" = "guard:/docs"
mounts."/drop" = "guard:/drop"
mounts."/archive" = {{ on = "guard:/drop", read_only = true }}
"""

KINDS = ("read", "write")
ROUTES = {
    "owner": {"/home": "rw", "/docs": "rw", "/drop": "rw", "/archive": "r"},
    "guest": {"/home": "", "/docs": "r", "/drop": "rw", "/archive": "r"},
}


def drawn_routes(picture):
    """The shell's part of `check`'s output: the three lines for each mount, as `route` has them."""
    lines = next(part for part in picture.split("\n\n") if part.startswith("shell ")).splitlines()
    return {
        line.removeprefix("under "): [
            f"{each.split()[0]} -" if "refused" in each else each for each in lines[at + 1 : at + 4]
        ]
        for at, line in enumerate(lines)
        if line.startswith("under ")
    }


# Only the app named "shell" takes commands, so it plays each part in turn.
@pytest.mark.parametrize(("part", "other"), [("owner", "guest"), ("guest", "owner")])
def test_check_draws_the_routes_that_route_reports(baklava, make_image, part, other):
    key, volume, disk = (baklava.folder / name for name in ("key", "volume", "disk.img"))
    key.write_bytes(b"open sesame")
    plain = make_image({f"{name}/file": bytes(9000) for name in ("private", "docs", "drop")})
    encrypt_luks2(plain, volume, key)
    disk.write_bytes(bytes(MIB) + volume.read_bytes())
    tool("sfdisk", disk, input=b"label: dos\n1MiB,,L\n")
    names = {part: "shell", other: "other"}
    stack = baklava.stack(STACK.format(**names))

    drawn = drawn_routes(baklava("check", stack).text)
    assert drawn == {
        point: [
            "base guard",
            *(f"{kind} {'cache' if kind[0] in rights else '-'}" for kind in KINDS),
        ]
        for point, rights in ROUTES[part].items()
    }

    steps = [f"route {point}/file" for point, rights in ROUTES[part].items() if rights]
    refusals = {"route /home/file": "Permission denied"} if part == "guest" else {}
    run = baklava.script(stack, steps=steps, refusals=refusals, after=["echo new > /drop/new"])
    reported = [line for line in run.lines if not line.startswith("extent ")]
    assert reported == [line for point in drawn if ROUTES[part][point] for line in drawn[point]]

    volume.write_bytes(disk.read_bytes()[MIB:])
    written = decrypt_luks2(volume, key)
    assert written.read("drop/new") == b"new\n"
    written.fsck()
