"""Whole-stack copies and overwrites, judged by fsck.fat and mtools."""

import random

import pytest

from support import MIB, Image

MODES = ["string", "registers", "fpage", "window", "ring"]
PATCH_BLOCK, PATCH_BLOCKS, PATCH_SEEK = 5000, 9, 3

STACK = """
[server.disk]
type = "ramdisk"

[server.fat]
type = "fat"
on = "disk"
bypass = {bypass}

[server.guard]
type = "access"
on = "fat"
rules = [{{ path = "/**", allow = ["read", "write"] }}]
bypass = {bypass}

[app.shell]
program = "shell"
root = "guard"
transfer = "{mode}"
"""


def write_stack(baklava, mode="auto", bypass=True):
    return baklava.stack(STACK.format(mode=mode, bypass=str(bypass).lower()))


def photos(largest):
    """Sizes on both sides of a register message, a page and a cluster."""
    source = random.Random(1)
    sizes = [0, 1, 383, 385, 2048, 4095, 4096, 4097, 70_001, largest]
    files = {f"100CANON/IMG_{size}.JPG": source.randbytes(size) for size in sizes}
    files["Été à Zürich/a long name, with spaces.jpeg"] = source.randbytes(9000)
    return files | {"100CANON": None, "Été à Zürich": None, "empty": None}


def start_allocating_at(card, cluster):
    """Sets FAT32's next-free hint, so that files lie at the far end of a mostly empty volume."""
    with card.path.open("r+b") as file:
        file.seek(512 + 492)
        file.write(cluster.to_bytes(4, "little"))


def sections(run):
    """The output's lines as lists of words, split where the commands echoed `--`."""
    return [[line.split() for line in part.splitlines()] for part in run.text.split("--\n")]


def carried(before, after, server):
    """The bytes that `server` moved between two `stats -m`, by mode."""
    start, end = (
        {mode: int(size) for name, mode, _, size in rows if name == server}
        for rows in (before, after)
    )
    return {mode: size - start.get(mode, 0) for mode, size in end.items()}


def copy_and_overwrite(baklava, make_image, mode, bypass, size, largest):
    """Gives `stats -m` before, between and after the two, and the size of each."""
    files = photos(largest)
    patch = random.Random(2).randbytes(PATCH_BLOCK * PATCH_BLOCKS)
    card = make_image(size=size)
    if size >= 512 * MIB:
        start_allocating_at(card, (size - 2 * largest) // 4096)
    card.add({f"/DCIM/{name}": data for name, data in files.items()} | {"/patch": patch})
    out = Image(baklava.folder / "out.img")
    target = f"100CANON/IMG_{largest}.JPG"

    run = baklava.shell(
        *("stats -m", "echo --", "cp -r /DCIM /copy", "stats -m", "echo --"),
        f"dd if=/patch of=/DCIM/{target} bs={PATCH_BLOCK} seek={PATCH_SEEK} conv=notrunc",
        "stats -m",
        options=[write_stack(baklava, mode, bypass), "--image", card, "--save", out],
    )

    out.fsck()
    assert out.path.stat().st_size == size
    assert out.tree("/copy") == files
    patched = bytearray(files[target])
    patched[PATCH_BLOCK * PATCH_SEEK : PATCH_BLOCK * PATCH_SEEK + len(patch)] = patch
    assert out.tree("/DCIM") == files | {target: patched}
    return sections(run), sum(len(data or b"") for data in files.values()), len(patch)


@pytest.mark.parametrize("bypass", [True, False], ids=["direct", "proxied"])
@pytest.mark.parametrize("mode", [*MODES, "auto"])
def test_copy_and_overwrite(baklava, make_image, mode, bypass):
    stats, copied, patched = copy_and_overwrite(
        baklava, make_image, mode, bypass, 16 * MIB, 300_000
    )
    start, after_copy, after_overwrite = stats

    # A copy's reads and all of an overwrite go to the route's server. Growth goes to the base.
    route = "disk" if bypass else "guard"
    for before, after, least in (
        (start, after_copy, copied),
        (after_copy, after_overwrite, 2 * patched),
    ):
        moved = carried(before, after, route)
        in_trays = carried(before, after, "fat")["window"] if bypass else 0
        assert (sum(moved.values()) + in_trays if mode == "auto" else moved[mode]) >= least
        if mode != "auto":
            assert {name for name, size in carried(before, after, "guard").items() if size} <= {
                mode
            }
    through_guard = sum(carried(after_copy, after_overwrite, "guard").values())
    assert through_guard <= PATCH_BLOCK if bypass else through_guard == 2 * patched


@pytest.mark.parametrize("bypass", [True, False], ids=["direct", "proxied"])
def test_512_mib_image(baklava, make_image, bypass):
    copy_and_overwrite(baklava, make_image, "auto", bypass, 512 * MIB, 24 * MIB)


def fragmented_card(make_image, contents, fragments):
    """mtools puts the file into the gaps that deleting every other file has left."""
    piece = bytes(len(contents) // fragments)
    card = make_image({f"/{n:03}.{end}": piece for n in range(fragments) for end in ("A", "B")})
    card.mtools("mdel", "::/*.A")
    card.add({"/scattered": contents})
    assert card.mtools("mshowfat", "::/scattered").count(b"<") == fragments
    return card


def test_file_in_100_fragments_bypasses_the_upper_servers(baklava, make_image):
    old, new = (random.Random(seed).randbytes(100 * 4096) for seed in (3, 4))
    card = fragmented_card(make_image, old, 100)
    card.add({"/new": new})
    out = Image(baklava.folder / "out.img")
    # Blocks of 1600 bytes straddle the fragments, and 256 of them are the whole file.
    steps = [
        f"dd {files} bs=1600 count={count} conv=notrunc"
        for files in ("if=/scattered of=/read", "if=/new of=/scattered")
        for count in (1, 256)
    ]
    card.add({"/read": bytes(len(old))})
    measured = [command for step in steps for command in (step, "echo --", "stats")]
    run = baklava.shell(
        *("transfer string", "route /scattered", steps[0], "echo --", "stats", *measured),
        options=["--image", card, "--save", out],
    )

    route, *reports = sections(run)
    assert route[:3] == [["base", "guard"], ["read", "disk"], ["write", "disk"]]
    assert len([line for line in route[3:] if line[0] == "extent"]) == 100
    totals = [{name: (int(calls), int(size)) for name, calls, size in rows} for rows in reports]

    def cost(step, server):
        (calls_before, bytes_before), (calls, size) = totals[step][server], totals[step + 1][server]
        return calls - calls_before, size - bytes_before

    # 256 reads and writes cost the upper servers what one does: the opens, routes and closes.
    for one, whole in (0, 1), (2, 3):
        for server in ("guard", "fat"):
            assert cost(whole, server) == cost(one, server)
            assert cost(whole, server)[1] == 0
        assert cost(whole, "disk")[1] >= 2 * len(old)
    out.fsck()
    assert (out.read("/read"), out.read("/scattered")) == (old, new)
