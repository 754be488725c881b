"""The limits of a stack, from docs/using/limits.md. Those of a running app are in guest/."""

from pathlib import Path

import pytest

from baklava.errors import BaklavaError
from baklava.stack.load import load_stack
from support import MIB

BASE = """
server.disk = { type = "ramdisk", size = "1MiB" }
server.fat = { type = "fat", on = "disk", format = true }
app.shell = { program = "shell", root = "fat" }
"""


def repeated(text, count, between="\n"):
    return between.join(text.replace("#", str(number)) for number in range(count))


def mounts(count):
    points = repeated('"/#" = "fat"', count, ", ")
    return f'server.view = {{ type = "view", mounts = {{ {points} }} }}'


def layers(count):
    below = ["fat", *(f"s{number}" for number in range(count - 3))]
    return "\n".join(
        f'server.s{n} = {{ type = "audit", on = "{on}" }}' for n, on in enumerate(below)
    )


@pytest.mark.parametrize(
    ("limit", "words", "text"),
    [
        (MIB, "the limit is 1 MiB", lambda size: "#" * (size - len(BASE))),
        (128, "the limit is 128", layers),
        (64, "the limit is 64", lambda n: repeated('app.a#={program="shell",root="fat"}', n - 1)),
        (64, "the limit is 64", mounts),
        (255, "up to 255 bytes", lambda n: f'server.{"n" * n} = {{type="ramdisk", size=1}}'),
    ],
)
def test_a_stack_at_a_limit_is_taken_and_one_past_it_is_refused(baklava, limit, words, text):
    load_stack(baklava.stack(BASE + text(limit)))
    with pytest.raises(BaklavaError, match=words):
        load_stack(baklava.stack(BASE + text(limit + 1)))


@pytest.mark.parametrize("text", ["a = " + "[" * 5000 + "]" * 5000, "a." * 40 + "a = 1"], ids=len)
def test_endless_nesting_is_refused(baklava, text):
    with pytest.raises(BaklavaError, match="nested more than 32 deep"):
        load_stack(baklava.stack(text))


def test_an_endless_file_is_refused():
    with pytest.raises(BaklavaError, match="too large"):
        load_stack(Path("/dev/zero"))


def test_two_servers_cannot_write_one_image_by_two_names(baklava, make_image):
    """The host can't tell what an 8.3 alias stands for."""
    inner = make_image(size=MIB).path.read_bytes()
    outer = make_image({"long name.img": inner}, 4 * MIB)
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{outer}" }}
        server.outer = {{ type = "fat", on = "disk" }}
        server.one = {{ type = "fat", on = "outer:/long name.img" }}
        server.cache = {{ type = "cache", on = "outer:/LONGNA~1.IMG", size = "1MiB" }}
        server.two = {{ type = "fat", on = "cache" }}
        app.shell = {{ program = "shell", root = "two" }}
    """)
    run = baklava("run", stack, "-c", "ls", status=1, timeout=40)
    assert "another server has mounted this volume" in run.stderr
