"""Reads, and overwrites of what no other version has, go round the store."""

from pathlib import Path

import pytest

from guest_cases import expect_all_ok
from support import BIN


@pytest.mark.parametrize("top", ["store", "guard"])
def test_routes(baklava, top):
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", size = "32MiB" }}
        server.store = {{ type = "store", on = "disk", format = true, branch = "*" }}
        server.guard = {{ type = "access", on = "store", rules = [
            {{ path = "/**", allow = ["read", "write"] }},
        ] }}
        app.shell = {{ program = "{BIN / "test-store-routes"}", root = "{top}", operator = true }}
    """)
    expect_all_ok(baklava("run", stack, timeout=120), Path("tests/store/guest/routes.cc"))
