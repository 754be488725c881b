"""The trash can, on a volume with hard links and on one without."""

import pytest

from support import outlives_a_task

VOLUMES = {
    "fat": """
        server.disk = { type = "ramdisk", size = "4MiB" }
        server.tree = { type = "fat", on = "disk", format = true }""",
    "scratch": 'server.tree = { type = "scratch" }',
}


@outlives_a_task
@pytest.mark.parametrize("volume", VOLUMES)
def test_every_version_is_kept_and_can_be_restored_or_dropped(baklava, volume):
    stack = baklava.stack(f"""{VOLUMES[volume]}
        server.trash = {{ type = "trash", on = "tree" }}
        app.shell = {{ program = "shell", root = "trash" }}
    """)
    steps = [
        "echo 1 > /a; rm /a; echo 2 > /a; echo 3 > /b; mv /b /a",
        "sync; kill trash; rm /a",
        "mkdir -p /a/empty /full; echo 4 > /a/inner; rm -r /a; echo 5 > /full/f",
        "cat /.trash/1/a /.trash/2/a /.trash/3/a",
        "mv /.trash/4/a /a; ls /a; cat /a/inner",
    ]
    refusals = {
        "rmdir /full": "not empty",
        "rmdir /full/f": "Not a directory",
        "rm /full": "Is a directory",
        "echo x > /.trash/1/a": "Read-only",
        "mv /full/f /.trash/1/a": "Read-only",
        "mkdir /.trash/9": "Read-only",
    }
    after = [
        "cat /full/f /.trash/1/a",
        "rm -r /.trash; ls -A /",
        "rm /full/f; cat /.trash/*/full/f",
    ]
    run = baklava.script(stack, steps=steps, refusals=refusals, after=after)
    assert " ".join(run.lines) == "1 2 3 empty inner 4 5 1 a full 5"


def test_an_app_sees_no_bin_but_its_own(baklava, make_image):
    card = make_image({"/.trash/other/1/theirs": b"", "/.trash/%83hell/1/theirs": b"", "/a": b""})
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{card}" }}
        server.fat = {{ type = "fat", on = "disk" }}
        server.trash = {{ type = "trash", on = "fat" }}
        app.shell = {{ program = "shell", root = "trash" }}
    """)
    paths = "/.trash", "/.TRASH/other", "/TRASH~1/other", "/.trash./other"
    refusals = {f"ls {path}": "No such file" for path in paths} | {"mkdir /.TRASH": "Read-only"}
    run = baklava.script(stack, steps=[], refusals=refusals, after=["rm /a; find /"])
    assert run.lines == ["/", "/.trash", "/.trash/1", "/.trash/1/a"]


@pytest.mark.parametrize("order", [("trash", "guard"), ("guard", "trash")], ids="-on-".join)
def test_what_an_app_may_not_read_does_not_come_to_its_trash(baklava, make_image, order):
    top, middle = order
    on = {top: middle, middle: "fat"}
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{make_image({"/drop/secret": b"s"})}" }}
        server.fat = {{ type = "fat", on = "disk" }}
        server.trash = {{ type = "trash", on = "{on["trash"]}" }}
        server.guard = {{ type = "access", on = "{on["guard"]}", rules = [
            {{ path = "/drop/*", allow = ["write"] }},
            {{ path = "/**", allow = ["read", "write"] }},
        ] }}
        app.shell = {{ program = "shell", root = "{top}" }}
    """)
    refusals = dict.fromkeys(("rm /drop/secret", "mv /a /drop/secret"), "Permission denied")
    after = ["rm /a; find / -type f"]
    run = baklava.script(stack, steps=["echo > /a"], refusals=refusals, after=after)
    assert sorted(run.lines) == ["/.trash/1/a", "/drop/secret"]
