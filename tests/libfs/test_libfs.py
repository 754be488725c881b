from pathlib import Path

import pytest

from guest_cases import expect_all_ok, fat_and_guards, run_cases
from support import AFTER_KILLS, BIN, outlives_a_task

GUEST = Path("tests/libfs/guest")


@outlives_a_task
def test_capabilities(baklava, make_image):
    layers = fat_and_guards(True, True, True)
    run_cases(baklava, GUEST / "capabilities.cc", make_image(), *layers, ("puppet", "mortal"))


@pytest.mark.parametrize("layer", ["fat", "guard0", "guard1", "guard2"])
def test_a_route_ends_with_any_layer_above_the_disk(baklava, make_image, layer):
    layers, top = fat_and_guards(True, True, True, restart=False)
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{make_image()}" }}
        {layers}
        [app.shell]
        program = "{BIN / "test-layer-death"}"
        root = "{top}"
        args = ["{layer}"]
        operator = true
    """)
    assert baklava("run", stack, status=AFTER_KILLS, timeout=40).lines == [
        "ok a_route_ends_with_any_layer_that_it_came_through"
    ]


@pytest.mark.parametrize("top", ["patchwork", "log"])
def test_routes_with_holes_and_to_several_servers(baklava, top):
    stack = baklava.stack(f"""
        server.first = {{ type = "ramdisk", size = "1MiB" }}
        server.second = {{ type = "ramdisk", size = "1MiB" }}
        server.patchwork = {{ type = "{BIN / "test-patchwork"}", on = ["first", "second"] }}
        server.shifted = {{ type = "{BIN / "test-patchwork"}", on = "patchwork" }}
        server.log = {{ type = "audit", on = "shifted" }}
        app.shell = {{ program = "{BIN / "test-routes"}", root = "{top}", operator = true }}
    """)
    expect_all_ok(baklava("run", stack, timeout=60), GUEST / "routes.cc")
