"""What clients and servers keep in shared pages. Each program ends by killing a server."""

import os
import re

import pytest

from guest_cases import fat_and_guards
from support import AFTER_KILLS, BIN, ROOT

KERNEL = "other" if os.environ.get("BAKLAVA_TEST_KERNEL") else "native"


@pytest.mark.parametrize("path", ["direct", "proxied"])
@pytest.mark.parametrize("program", ["attributes", "rings"])
def test_cases(baklava, make_image, program, path):
    layers, top = fat_and_guards(path == "direct", fat_bypass=path == "direct", restart=False)
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{make_image()}", restart = false }}
        {layers}
        [app.puppet]
        daemon = true
        program = "{BIN / "test-puppet"}"
        root = "{top}"
        [app.shell]
        program = "{BIN / f"test-{program}"}"
        root = "{top}"
        args = ["{path}", "{KERNEL}"]
        operator = true
    """)
    source = (ROOT / f"tests/libfs/guest/{program}.cc").read_text()
    cases = re.findall(r"^CASE\((\w+)\)", source, re.MULTILINE)
    assert cases
    assert baklava("run", stack, status=AFTER_KILLS, timeout=40).lines == [
        f"ok {case}" for case in cases
    ]
