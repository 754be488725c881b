"""No link gets round a rule or out of a view, and no volume loses what it can't store."""

import pytest

from support import BIN, tool

DENIED, MISSING = "Permission denied", "No such file or directory"
REFUSED, UNSUPPORTED = "Operation not permitted", "Operation not supported"
FROZEN, LOOP = "Read-only file system", "Too many levels of symbolic links"

GUARD = """
    server.tree = { type = "scratch" }
    server.guard = { type = "access", on = "tree", rules = [
        { path = "/secret/**", allow = [] },
        { path = "/kept/**", allow = ["read"] },
        { path = "/**", allow = ["read", "write"] },
    ] }
"""


def test_a_link_does_not_get_round_a_rule(baklava):
    stack = baklava.stack(f"""{GUARD}
        server.view = {{ type = "view", mounts = {{ "/" = "guard", "/all" = "tree" }} }}
        app.shell = {{ program = "shell", root = "view" }}
    """)
    run = baklava.script(
        stack,
        steps=[
            "mkdir /all/secret /all/kept /open; cd /open; echo mine > mine",
            "echo secret > /all/secret/file; echo kept > /all/kept/file",
            "ln -s /secret/file absolute; ln -s ../secret relative; ln -s /secret/new dangling",
            "ln -s ../kept/file kept; ln -s loop loop; ln -s /open /all/kept/out",
            "ln -s /open/mine /all/secret/out",
        ],
        refusals={
            "cat absolute": DENIED,
            "cat relative/file": DENIED,
            "ls relative/": DENIED,
            "stat -L absolute": DENIED,
            "cat relative/inner/../../open/mine": DENIED,
            "echo x > dangling": DENIED,
            "mv mine relative/new": DENIED,
            "rm relative/file": DENIED,
            "cat /secret/out": DENIED,
            "readlink -v /secret/out": DENIED,
            "echo x > kept": DENIED,
            "chmod 600 kept": DENIED,
            "ln -L absolute hard": DENIED,
            "ln /secret/file hard": DENIED,
            "ln /kept/file hard": DENIED,
            "ln -s mine /kept/new": DENIED,
            "cat loop": LOOP,
        },
        after=["echo more >> /kept/out/mine", "cat kept mine /all/secret/file; ls /all/secret"],
    )
    assert run.lines == ["kept", "mine", "more", "secret", "file", "out"]


def test_a_link_does_not_lead_out_of_a_view(baklava, tmp_path):
    top, archive = tmp_path / "top", tmp_path / "top.tar"
    (top / "jail").mkdir(parents=True)
    (top / "outside").write_text("outside\n")
    (top / "jail/inside").write_text("inside\n")
    links = {
        "absolute": "/outside",
        "relative": "../outside",
        "far": "../../../outside",
        "up": "..",
    }
    for name, target in links.items():
        (top / "jail" / name).symlink_to(target)
    tool("tar", "-cf", archive, "-C", top, ".")
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{archive}" }}
        server.tar = {{ type = "tar", on = "disk" }}
        server.tree = {{ type = "scratch" }}
        server.view = {{ type = "view", mounts = {{ "/" = "tar:/jail", "/work" = "tree" }} }}
        app.shell = {{ program = "shell", root = "view" }}
    """)
    run = baklava.script(
        stack,
        steps=["ln -s ../inside /work/back"],
        refusals={
            "cat absolute": MISSING,
            "cat relative": MISSING,
            "cat far": MISSING,
            "cat up/up/outside": MISSING,
            "echo x > /work/back": FROZEN,
            "ln inside /work/hard": "failed to create hard link",
        },
        after=["cat /work/back up/inside; readlink -f up; echo new > up/work/new; ls work"],
    )
    assert run.lines == ["inside", "inside", "/", "back", "new"]


def test_a_link_that_another_app_swaps_leaks_nothing_and_its_locks_end_with_it(baklava):
    program = BIN / "test-two-apps"
    stack = baklava.stack(f"""{GUARD}
        app.swapper = {{ program = "{program}", root = "tree", args = ["swapper"] }}
        app.reader = {{ program = "{program}", root = "guard" }}
    """)
    assert baklava("run", stack).lines == [
        "0 leaks, 0 strange errors",
        "flock(lock, LOCK_SH | LOCK_NB): Resource temporarily unavailable",
        "lockf(lock, F_TLOCK, 0): Resource temporarily unavailable",
        "/secret/file holds S",
        "lockf(lock, F_LOCK, 0) = 0",
        "flock(lock, LOCK_EX) = 0",
    ]


@pytest.fixture
def both(baklava, make_image):
    """scratch at / and at /second, and FAT at /fat."""
    card = make_image({"/refusals": (BIN / "test-refusals").read_bytes()})
    return baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{card}" }}
        server.fat = {{ type = "fat", on = "disk" }}
        server.tree = {{ type = "scratch" }}
        server.second = {{ type = "scratch" }}
        server.view.type = "view"
        server.view.mounts = {{ "/" = "tree", "/second" = "second", "/fat" = "fat" }}
        app.shell = {{ program = "shell", root = "view" }}
    """)


def test_what_fat_cannot_store_fails_as_on_linux(baklava, both):
    expected = {  # on scratch, and on FAT as on Linux's vfat
        "symlink": (0, REFUSED),
        "symlink over a file": ("File exists", "File exists"),
        "link": (0, REFUSED),
        "mknod": (0, REFUSED),
        "chown": (0, REFUSED),
        "chown to root": (0, 0),
        "chmod": (0, REFUSED),
        "setxattr": (0, UNSUPPORTED),
        "getxattr": (65536, UNSUPPORTED),
        "listxattr": (11, 0),
        "fallocate": (0, 0),
        "punch": (0, UNSUPPORTED),
        "first hole": (0, 8192),
        "exchange": (0, "Invalid argument"),
        "flock": (0, 0),
        "owner and group": (300000, 0),
    }
    run = baklava.shell("/fat/refusals; cd /fat; ./refusals", options=[both])
    assert run.lines == [
        f"{step} = {got[side]}" if isinstance(got[side], int) else f"{step}: {got[side]}"
        for side in (0, 1)
        for step, got in expected.items()
    ]


def test_mv_between_volumes_keeps_all_or_says_what_it_could_not(baklava, both):
    describe = "stat -c '%N %A %h %u:%g %s %b %t,%T %Y' file hard link device; route file"
    run = baklava.script(
        both,
        steps=[
            "mkdir /a; cd /a; /fat/refusals > /dev/null",
            "dd if=/dev/zero of=file bs=4K seek=3 count=1 status=none; truncate -s 1M file",
            f"{describe}; cd /; echo @; mv /a /second; cd /second/a; {describe}; cd /; echo @",
            "mkdir /cases /linked; echo 1 > /cases/name; echo 2 > /cases/NAME",
            "ln -s x /linked/link; echo 3 > /private; chmod 400 /private",
            "echo 4 > /owned; chown 5 /owned; chown 0:0 /second/a/file; chmod 644 /second/a/file",
        ],
        refusals={
            "mv /cases /fat": "will not overwrite just-created '/fat/cases/",
            "mv /linked /fat": f"cannot create symbolic link '/fat/linked/link': {REFUSED}",
            "mv /second/a/file /fat": f"attribute 'user.large' for '/fat/file': {UNSUPPORTED}",
            "mv /private /fat": f"preserving permissions for '/fat/private': {REFUSED}",
            "mv /owned /fat": f"failed to preserve ownership for '/fat/owned': {REFUSED}",
        },
        after=["ls -A / /fat /cases /linked; stat -c %a /fat/private; cat /fat/owned"],
    )
    before, after, rest = run.text.split("@\n")
    assert before.replace("tree", "second") == after
    assert "'file' -rwsr-x--- 2 100000:200000 1048576 8 " in after
    assert "'device' brw-r----- 1 0:0 0 0 103,11170 " in after
    assert after.endswith("hole 0 12288\nhole 16384 1032192\n")
    assert rest.split() == [
        *("/:", "cases", "fat", "linked", "second", "/cases:", "NAME", "name"),
        *("/fat:", "owned", "private", "refusals", "/linked:", "link", "444", "4"),
    ]


def test_mv_links_a_second_name_to_its_own_file(baklava, both):
    # The first name starts like the temporary one under which each operand is copied.
    run = baklava.shell(
        "echo linked > .mv-partial2; ln .mv-partial2 b; echo a > a; echo other > /second/a2\n"
        "mv .mv-partial2 a b /second; stat -c %h /second/b; cat /second/b",
        options=[both],
    )

    assert run.lines == ["2", "linked"]


def test_merged_trees_link_no_name_to_another_files_bytes(baklava, both):
    run = baklava.shell(
        "mkdir -p x/d y/d out; echo mine > x/d/a; ln x/d/a z; echo other > y/d/a\n"
        "cp -a x/d y/d z out || cat out/z",
        options=[both],
    )

    assert run.lines == ["mine"]
    assert "will not overwrite just-created 'out/d/a'" in run.stderr


def test_a_walk_does_not_follow_a_link_by_accident(baklava, both):
    run = baklava.script(
        both,
        steps=[
            "mkdir -p /outside /tree/inner /copy/inner /source/inner; echo 1 > /outside/file",
            "ln -s /outside /link; echo 2 > /source/inner/file; ln -s /outside/file /copy/inner",
        ],
        refusals={
            "find /tree -print -name inner -exec rmdir {} ';' -exec ln -s /outside {} ';'": (
                "‘/tree/inner’: Not a directory"
            ),
            "rm -r /link/": "Not a directory",
            "cp -rT /source /copy": "not writing through symlink '/copy/inner/file'",
        },
        after=[
            "chown -R 7 /tree /link; rm -r /tree; stat -c '%u' /link /outside/file; cat /link/*"
        ],
    )
    assert run.lines == ["/tree", "/tree/inner", "7", "0", "1"]
