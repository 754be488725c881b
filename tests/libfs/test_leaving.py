"""The ways on which an app leaves the layers, and the format, out of a call."""

from pathlib import Path

import pytest

from guest_cases import run_cases

LAYERS = """
    [server.fat]
    type = "fat"
    on = "disk"

    [server.guard]
    type = "access"
    on = "fat"
    rules = [
      { app = "puppet", path = "/**", allow = ["read", "write"] },
      { path = "/secret/**", allow = [] },
      { path = "/secretive/**", allow = [] },
      { path = "/Hidden file.txt", allow = [] },
      { path = "/shelf/**", allow = ["read"] },
      { path = "/drop/**", allow = ["write"] },
      { path = "/keys/*.key", allow = [] },
      { path = "/**", allow = ["read", "write"] },
    ]
"""
FILES = "/secret/plan", "/spare/plan", "/Hidden file.txt", "/shelf/book", "/drop/a", "/keys/a.key"


@pytest.mark.parametrize("name", ["subtrees", "desks"])
def test_cases(baklava, make_image, name):
    image = make_image(dict.fromkeys(FILES, b"text"))

    run_cases(baklava, Path(f"tests/libfs/guest/{name}.cc"), image, LAYERS, "guard")
