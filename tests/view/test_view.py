"""Views, as the shell and a second app meet them."""

from pathlib import Path

import pytest

from baklava.errors import BaklavaError
from baklava.stack.load import load_stack
from guest_cases import fat_and_guards, run_cases
from support import MIB, Image, outlives_a_task

BUSY = "Device or resource busy"
READ_ONLY = "Read-only file system"
MISSING = "No such file or directory"


def two_volumes(baklava, main, other, mounts):
    return baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{main}" }}
        server.card = {{ type = "ramdisk", image = "{other}" }}
        server.fat = {{ type = "fat", on = "disk" }}
        server.efi = {{ type = "fat", on = "card" }}
        app.shell = {{ program = "shell", root = "view" }}
        [server.view]
        type = "view"
        [server.view.mounts]
        {mounts}
    """)


@outlives_a_task
def test_handing_over(baklava, make_image):
    layers, _ = fat_and_guards(True)
    layers += """
        [server.view]
        type = "view"
        mounts."/" = "guard0"
        mounts."/ro" = { on = "fat:/shared", read_only = true }
        mounts."/made/up" = "fat:/shared"
    """
    image = make_image({"shared": None, "RO": b"hidden"})
    run_cases(baklava, Path("tests/view/handing.cc"), image, layers, "view")


def test_mount_points_stay_put_under_every_spelling(baklava, make_image):
    files = {"Program Files/Boot Files/hidden": b"", "Program Files/own": b"own\n", "dir": None}
    main = make_image(files)
    other = make_image({"EFI/a": b"a\n", "EFI/sub/b": b"b\n", "outside": b""})
    mounts = """
        "/" = "fat"
        "/program files/BOOTFI~1" = "efi:/EFI"
        "/né/x=y/" = { on = "efi:/EFI", read_only = true }
    """
    saved = [Image(baklava.folder / name) for name in ("main.out", "other.out")]
    steps = {
        "ls / /né /PROGRA~1": (
            "/:\ndir\nné\nprogram files\n\n/PROGRA~1:\nBoot Files\nown\n\n/né:\nx=y\n"
        ),
        "cat /PROGRA~1/BOOTFI~1/a '/PROGRAM FILES./boot files /a' /NÉ./X=Y/a": "a\na\na\n",
        "cd /progra~1/bootfi~1/sub; pwd; cat ../../own; cd /": (
            "/program files/Boot Files/sub\nown\n"
        ),
        "mkdir -p /né/x=y/sub": "",
    }
    refusals = {
        "cat /PROGRA~1/BOOTFI~1/hidden": MISSING,
        "cat /né/x=y/../outside": MISSING,
        "rmdir /PROGRA~1/BOOTFI~1": BUSY,
        "rmdir /né": BUSY,
        "mv /PROGRA~1 /moved": BUSY,
        "mv -T /dir /PROGRA~1/BOOTFI~1": BUSY,
        "mkdir /Né.": "File exists",
        "echo > /né.": "Is a directory",
        "mkdir /né/new": READ_ONLY,
        "echo > /né/new": READ_ONLY,
        "echo >> /né/x=y/a": READ_ONLY,
        "touch /né/x=y/a": READ_ONLY,
        "truncate -s 0 /né/x=y/a": READ_ONLY,
        "mkdir /né/x=y/sub/new": READ_ONLY,
        "rm /né/x=y/a": READ_ONLY,
        "mv /né/x=y/a /a": READ_ONLY,
        "cp /né/x=y/a /PROGRA~1/BOOTFI~1/a": "are the same file",
    }
    stack = two_volumes(baklava, main, other, mounts)
    saving = ("--save", f"disk={saved[0]}", "--save", f"card={saved[1]}")
    run = baklava.script(stack, *saving, steps=steps, refusals=refusals)
    assert run.text == "".join(steps.values())
    assert [each.tree() for each in saved] == [main.tree(), other.tree()]


def test_mv_between_servers(baklava, make_image):
    tree = {"tree/a": b"a" * 5000, "tree/deep/b": b"b", "tree/empty": None}
    big = {"big/small": b"s", "big/large": bytes(3 * MIB)}
    main = make_image({"same": b"main", **tree, **big, "loop/inner/x": b"x"})
    other = make_image({"same": b"other", "full/x": b"x"}, 2 * MIB)
    saved = [Image(baklava.folder / name) for name in ("main.out", "other.out")]
    mounts = '"/a" = "fat"\n"/b" = "efi"\n"/c" = "fat:/loop/inner"'
    steps = ["ls /", "stat -c %d / /a /b /c /a/same", "df", "df /b/full", "mv /a/same /b"]
    refusals = {
        "mv /a/big /b": "No space left on device",
        "mv /a/big/large /b/same": "No space left on device",
        "mv -T /a/tree /b/full": "Directory not empty",
        "cp -r /a/loop /c/copy": "into itself",
        "mkdir /new": READ_ONLY,
    }
    stack = two_volumes(baklava, main, other, mounts)
    saving = ("--save", f"disk={saved[0]}", "--save", f"card={saved[1]}")
    after = ["rm -r /c/copy", "mv /a/tree /b/moved"]
    lines = baklava.script(stack, *saving, steps=steps, refusals=refusals, after=after).lines

    assert lines[:3] == ["a", "b", "c"]
    view, first, second, third, file = lines[3:8]
    assert len({view, first, second}) == 3
    assert first == third == file
    rows = [(row[0], row[-1]) for row in map(str.split, lines[8:]) if row[0] != "Filesystem"]
    assert rows == [("view", "/"), ("fat", "/a"), ("efi", "/b"), ("fat", "/c"), ("efi", "/b")]
    files = [{path: data for path, data in each.tree().items() if data} for each in saved]
    assert files == [
        {**big, "loop/inner/x": b"x"},
        {"same": b"main", "full/x": b"x", "moved/a": tree["tree/a"], "moved/deep/b": b"b"},
    ]
    assert set(saved[1].tree()) - set(files[1]) == {"full", "moved", "moved/deep", "moved/empty"}
    for each in saved:
        each.fsck()


def test_mv_keeps_a_file_that_two_servers_show(baklava, make_image):
    main, other = make_image({"note": b"kept\n", "dir/x": b"x\n"}), make_image({})
    stack = two_volumes(baklava, main, other, '"/a" = "fat"\n"/b" = "layer"')
    stack.write_text('server.layer = { type = "scramble", on = "fat" }\n' + stack.read_text())
    moves = ["mv /a/note /b/note", "mv /a/note /b/NOTE", "mv /a/note /b", "mv /a/dir /b/DIR"]
    refusals = dict.fromkeys(moves, "are the same file") | {"mv /a/dir /b/dir/sub": "itself"}
    run = baklava.script(stack, steps=[], refusals=refusals, after=["find /a", "cat /a/note"])
    assert sorted(run.lines) == ["/a", "/a/dir", "/a/dir/x", "/a/note", "kept"]


def test_sync_reaches_every_mount(baklava, make_image):
    main, other = make_image({}), make_image({})
    stack = two_volumes(baklava, main, other, '"/" = "fat"\n"/x/y" = "efi"')
    text = stack.read_text().replace('type = "ramdisk"', 'type = "disk"')
    text = text.replace('type = "fat"', 'type = "fat", restart = false')
    stack.write_text(text.replace(f'"{other}"', f'"{other}", index = 1'))
    commands = ["echo 1 > /one", "echo 2 > /x/y/two", "sync", "kill fat", "kill efi"]
    baklava.shell(*commands, options=[stack], status=None)
    assert (main.read("one"), other.read("two")) == (b"1\n", b"2\n")


def test_a_missing_subtree_is_named(baklava, make_image):
    image = make_image({})
    stack = two_volumes(baklava, image, image, '"/boot" = "efi:/EFI"')
    run = baklava.shell("ls", options=[stack], status=1)
    assert "cannot mount efi:/EFI at /boot: there is no such directory" in run.stderr


@pytest.mark.parametrize(
    ("mounts", "message"),
    [
        ("", "mounts: must be a table such as"),
        ('"boot" = "fat"', "mounts: 'boot' must start with '/'"),
        ('"/a/.." = "fat"', "must not contain '.' or '..'"),
        ('"/a" = "fat"\n"/A/" = "efi"', "'/a' and '/A/' are the same mount point"),
        ('"/" = "fta"', "mounts: there is no server 'fta'"),
        ('"/" = "disk"', "mounts: needs a directory tree"),
        ('"/" = "view"', "mounts: makes a cycle"),
        ('"/" = { on = "fat", readonly = true }', "did you mean 'read_only'?"),
        (
            '"/m" = "fat"\n[server.one]\ntype = "fat"\non = "view:/m/a.img"\n'
            '[server.two]\ntype = "fat"\non = "fat:/A.IMG"',
            "to share it, both must be read_only",
        ),
    ],
)
def test_bad_mounts_are_refused(tmp_path, baklava, mounts, message):
    (tmp_path / "image").write_bytes(bytes(512))
    stack = two_volumes(baklava, tmp_path / "image", tmp_path / "image", mounts)
    with pytest.raises(BaklavaError) as refusal:
        load_stack(stack)
    assert message in str(refusal.value)
