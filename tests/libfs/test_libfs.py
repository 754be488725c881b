from pathlib import Path

import pytest
from guest_cases import fat_and_guards, run_cases

GUEST = Path("tests/libfs/guest")


@pytest.mark.parametrize("guards", [0, 1, 3])
def test_capabilities(baklava, make_image, guards):
    layers = fat_and_guards(*[True] * guards)
    run_cases(baklava, GUEST / "capabilities.cc", make_image(), *layers, ("puppet", "mortal"))


@pytest.mark.parametrize("fat_bypass", [True, False])
@pytest.mark.parametrize("guard_bypass", [True, False])
def test_transfers(baklava, make_image, guard_bypass, fat_bypass):
    layers = fat_and_guards(guard_bypass, fat_bypass=fat_bypass)
    run_cases(baklava, GUEST / "transfers.cc", make_image(), *layers)
