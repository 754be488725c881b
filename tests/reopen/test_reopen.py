"""What libfs does for a program when a server below it restarts."""

from pathlib import Path

from guest_cases import run_cases
from support import BIN, MIB, outlives_a_task

pytestmark = outlives_a_task

HERE = Path("tests/reopen")
RULES = """rules = [
    { path = "/private/**", allow = ["read"] },
    { path = "/**", allow = ["read", "write"] },
]"""


def servers(**tables):
    return "".join(f"[server.{name}]\n{keys}\n" for name, keys in tables.items())


MORTAL = servers(
    fat='type = "fat"\non = "disk"',
    mortal=f'type = "{BIN / "test-mortal"}"\non = "fat"',
    guard=f'type = "access"\non = "mortal"\n{RULES}',
)


def test_requests_whose_answer_is_lost(baklava, make_image):
    run_cases(baklava, HERE / "once.cc", make_image(), MORTAL, "guard")


def test_handles_that_a_view_handed_over(baklava, make_image):
    layers = servers(
        cache='type = "cache"\non = "disk"',
        fat='type = "fat"\non = "cache"',
        guard=f'type = "access"\non = "fat"\n{RULES}',
        middle='type = "view"\nmounts = { "/" = "guard" }',
        view='type = "view"\nmounts = { "/" = "middle" }',
    )
    victims = ["fat", "disk", "cache", "guard", "middle", "view"]
    run_cases(baklava, HERE / "reopening.cc", make_image(), layers, "view", arguments=victims)


def test_handles_in_a_nested_volume(baklava, make_image):
    inner = make_image(size=2 * MIB).path.read_bytes()
    layers = servers(
        cache='type = "cache"\non = "disk"',
        outer='type = "fat"\non = "cache"',
        view='type = "view"\nmounts = { "/" = "outer" }',
        inner='type = "fat"\non = "view:/inner.img"',
    )
    image, victims = make_image({"inner.img": inner}), ["inner", "outer", "view", "cache"]
    run_cases(baklava, HERE / "reopening.cc", image, layers, "inner", arguments=victims)


def test_a_program_keeps_its_root_and_its_redirections(baklava, make_image):
    image = make_image(
        {"redirected": (BIN / "test-redirected").read_bytes(), "in put": b"one\ntwo\n"}
    )
    stack = baklava.stack(f"""
        [server.disk]
        type = "ramdisk"
        image = "{image}"
        {MORTAL}
        [app.shell]
        program = "shell"
        root = "guard"
        [app.puppet]
        daemon = true
        program = "{BIN / "test-puppet"}"
        root = "fat"
        operator = true
    """)
    commands = "./redirected /after.guard.x < 'in put' > out", "cat out"
    assert baklava.shell(*commands, options=[stack], timeout=40).lines == ["one", "two"]
