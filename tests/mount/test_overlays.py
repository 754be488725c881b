"""Overlays under the proxy, which has the files open in the VM's place."""

from qcow2.images import packed, unpacked
from support import MIB


def test_changes_go_to_the_overlay_or_nowhere(mount, baklava, make_image, tmp_path):
    """The image's name misleads the first boot, whose overlay must not outlast it."""
    image = packed(make_image({"name": b"inside"}, MIB), "-c").rename(tmp_path / "cloud.img")
    before, overlay = image.read_bytes(), tmp_path / "changes.qcow2"

    mounted = mount(image, "--overlay", overlay)
    (mounted.path / "new").write_bytes(b"x" * 100_000)
    baklava("get", "--accel", "tcg", image.name, "/name", ".")  # Readers can share the image.
    mounted.unmount()
    mounted = mount(overlay, "--backing", image, "--transient")
    (mounted.path / "name").write_bytes((mounted.path / "new").read_bytes())
    mounted.unmount()

    assert image.read_bytes() == before
    assert unpacked(overlay).tree() == {"name": b"inside", "new": b"x" * 100_000}


def test_an_overlay_is_kept_only_for_an_image_that_opens(mount, tmp_path):
    (noise := tmp_path / "noise.img").write_bytes(b"x" * MIB)
    mount(noise, "--overlay", "new.qcow2", status=1)
    assert not (tmp_path / "new.qcow2").exists()
