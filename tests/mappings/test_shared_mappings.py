"""Two apps that map one file, on stacks whose routes can't give them the same pages."""

import pytest

from support import BIN, MIB, Image, outlives_a_task, tool

RULES = 'rules = [{ path = "/secret/**", allow = [] }, { path = "/**", allow = ["read", "write"] }]'
FAT = 'server.volume = { type = "fat", on = "disk" }'
ABOVE = {
    "access": f'server.top = {{ type = "access", on = "volume", {RULES} }}',
    "scramble": 'server.top = { type = "scramble", on = "volume" }',
}


def stack_of(baklava, image, servers, **roots):
    apps = "".join(
        f'app.{name} = {{ program = "{BIN / program}", root = "{root}", args = {arguments},'
        " operator = true }\n"
        for name, (program, root, arguments) in roots.items()
    )
    disk = f'server.disk = {{ type = "ramdisk", image = "{image}" }}'
    return baklava.stack("\n".join([disk, *servers, apps]))


def share(baklava, image, *servers):
    apps = {name: ("test-sharers", "top", [name]) for name in ("first", "second")}
    saved = Image(baklava.folder / "saved.img")
    run = baklava("run", stack_of(baklava, image, servers, **apps), "--save", saved, timeout=60)
    assert run.lines == ["agreed", "agreed"]
    return saved


@pytest.mark.parametrize("reserved", ["-R8", "-R9"], ids=["aligned", "unaligned"])
def test_on_fat(baklava, make_image, reserved):
    card = make_image(size=32 * MIB, mkfs=["-a", "-s8", reserved, "-f1"])
    saved = share(baklava, card, FAT, ABOVE["access"])
    saved.fsck()
    assert saved.read("/shared")[4096:4104] == b"leftover"


def test_in_the_holes_of_ext4(baklava, tmp_path):
    tool("mkfs.ext4", "-q", "-b", "4096", tmp_path / "ext.img", "32M")
    saved = share(baklava, tmp_path / "ext.img", FAT.replace("fat", "ext"), ABOVE["access"])
    tool("e2fsck", "-fn", saved)
    assert tool("debugfs", "-R", "cat /shared", saved)[4096:4104] == b"leftover"


def test_stores_that_find_no_room_are_not_lost_silently(baklava, tmp_path):
    tool("mkfs.ext4", "-q", "-b", "4096", "-O", "^has_journal", image := tmp_path / "ext.img", "1M")
    app = ("test-sharers", "volume", ["full"])
    run = baklava("run", stack_of(baklava, image, [FAT.replace("fat", "ext")], shell=app), status=1)
    assert run.lines == ["told"]
    assert "changes to a mapped file could not be stored" in run.stderr


def test_behind_a_layer_that_handles_bytes(baklava, make_image):
    stored = share(baklava, make_image(), FAT, ABOVE["scramble"]).read("/shared")
    assert bytes(stored[at] ^ at % 255 + 1 for at in range(4096, 4104)) == b"leftover"


def test_nobody_maps_a_file_beneath_a_layer_that_holds_its_pages(baklava, make_image):
    apps = {
        "first": ("test-sharers", "top", ["first", "rival"]),
        "second": ("test-sharers", "volume", ["second", "rival"]),
    }
    stack = stack_of(baklava, make_image(), [FAT, ABOVE["scramble"]], **apps)
    assert baklava("run", stack, timeout=60).lines == ["refused"]


@outlives_a_task
def test_nobody_goes_on_under_a_lock_that_a_restart_has_ended(baklava, make_image):
    card = make_image({"/held": b"held", "/journal": b"journal", "/mapped": b"mapped"})
    servers = [FAT, ABOVE["access"], f'server.upper = {{ type = "access", on = "top", {RULES} }}']
    victims = ["volume", "top", "upper"]
    stack = stack_of(baklava, card, servers, shell=("test-lost-lock", "upper", victims))
    assert baklava("run", stack, timeout=60).lines == victims
