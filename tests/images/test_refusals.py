"""What Baklava doesn't open is named, with a command that converts it where there is one."""

import gzip

import pytest

from support import MIB, tool

PACKERS = {
    "gzip": lambda raw, path: path.write_bytes(gzip.compress(raw.read_bytes())),
    "VMDK": lambda raw, path: tool("qemu-img", "convert", "-O", "vmdk", raw, path),
}


@pytest.mark.parametrize(("title", "name"), [("gzip", "-it's $(a) card.img"), ("VMDK", "a:\nb")])
def test_the_command_in_a_refusal_can_be_pasted(baklava, make_image, tmp_path, title, name):
    card = make_image({"name": b"inside"}, MIB).path
    PACKERS[title](card, tmp_path / name)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    said = baklava.shell("ls", options=[f"--image={name}"], status=1).stderr
    tool("bash", "-c", said.partition(" it: ")[2], cwd=tmp_path)

    assert title in said
    [made] = set(tmp_path.iterdir()) - before.keys()
    assert made.read_bytes() == card.read_bytes()
    assert all(path.read_bytes() == data for path, data in before.items())
