"""The trash can and the union on a mount, where Linux keeps names and inodes of its own."""

import os

import pytest

from mount.mock.rig import outcome
from support import tool

CARD = """
    server.disk = { type = "disk" }
    server.fat = { type = "fat", on = "disk" }
"""


def test_the_trash_keeps_what_is_removed_or_replaced(baklava, mount, make_image):
    card = make_image({"/a": b"1", "/held": b"held"})
    stack = baklava.stack(CARD + 'server.trash = { type = "trash", on = "fat" }')
    mounted = mount(card, "--stack", stack)
    top = mounted.path
    assert not (top / ".trash").exists()
    (top / "b").write_bytes(b"2" * 70_000)
    (top / "b").replace(top / "a")
    assert (top / ".trash/1/a").read_bytes() == b"1"
    (top / "a").unlink()
    assert (top / ".trash/2/a").read_bytes() == b"2" * 70_000
    (top / "brief").write_bytes(b"brief")
    (top / "brief").unlink()
    with (top / "held").open("ab", buffering=0) as held:
        (top / "held").unlink()
        held.write(b" on")
    assert (top / ".trash/2/held").read_bytes() == b"held on"
    assert outcome(os.open, top / ".trash/2/held", os.O_WRONLY) == "EROFS"
    (top / ".trash/2/brief").rename(top / "back")
    tool("rm", "-r", top / ".trash")
    assert {each.name: each.read_bytes() for each in top.iterdir()} == {"back": b"brief"}
    mounted.unmount()
    card.fsck()


@pytest.mark.parametrize("upper", ["scratch", "fat"])
def test_a_union_changes_only_its_upper_tree(baklava, mount, make_image, upper):
    card = make_image({f"/{name}": name.encode() for name in ("edit", "gone", "cut", "d/e/f")})
    before = card.path.read_bytes()
    on = ', on = "memory", format = true' if upper == "fat" else ""
    memory = 'server.memory = { type = "ramdisk", size = "8MiB" }' if on else ""
    stack = baklava.stack(f"""{CARD}{memory}
        server.upper = {{ type = "{upper}"{on} }}
        server.union = {{ type = "union", on = ["upper", "fat"] }}
    """)
    mounted = mount(card, "--stack", stack)
    top = mounted.path
    with (top / "edit").open("rb", buffering=0) as reader:
        assert reader.read() == b"edit"
        with (top / "edit").open("ab") as writer:
            writer.write(b"ed")
        assert reader.read() == b"ed"
    os.truncate(top / "cut", 2)
    os.utime(top / "d/e/f", (1e9, 1e9))
    (top / "gone").unlink()
    tool("mv", top / "d", top / "moved")
    found = {str(x.relative_to(top)): x.read_bytes() for x in top.rglob("*") if x.is_file()}
    assert found == {"edit": b"edited", "cut": b"cu", "moved/e/f": b"d/e/f"}
    assert (top / "moved/e/f").stat().st_mtime == 1e9
    mounted.unmount()
    assert card.path.read_bytes() == before
