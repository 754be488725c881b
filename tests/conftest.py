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
from support import LONG, Baklava, Image  # noqa: E402

# Each takes as long as dozens of others.
LONGEST = "test_host_program[fat]", "a_quick_run_gives", "the_installed_wheel"


def pytest_collection_modifyitems(items):
    """The longest start first, so that no worker is left with one while the others are idle."""
    for item in items:
        if item.get_closest_marker("long") and not LONG:
            item.add_marker(pytest.mark.skip(reason="set BAKLAVA_TEST_LONG=1"))
    items.sort(key=lambda item: not any(words in item.name for words in LONGEST))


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
