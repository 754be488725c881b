"""Fixtures for every test folder. support.py has the classes behind them.

def test_copy(baklava, make_image, tmp_path):
    card = make_image({"/DCIM/a.jpg": b"..."})
    out = Image(tmp_path / "out.img")                   # from support import Image
    baklava.shell("cp -r /DCIM /copy", options=["--image", card, "--save", out])
    out.fsck()
    assert out.tree("/copy") == card.tree("/DCIM")
"""

import itertools

import pytest

pytest.register_assert_rewrite("support")
from support import Baklava, Image  # noqa: E402


@pytest.fixture
def baklava(tmp_path):
    """The `baklava` command, run in the test's temporary folder."""
    return Baklava(tmp_path)


@pytest.fixture
def make_image(tmp_path):
    """Makes FAT images with mkfs.fat and mtools; takes the arguments of Image.create."""
    numbers = itertools.count()
    return lambda *arguments, **options: Image.create(
        tmp_path / f"card{next(numbers)}.img", *arguments, **options
    )
