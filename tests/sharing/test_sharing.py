"""Several apps use one volume, and each call is compared with a model: docs/testing/running.md."""

import os

import pytest

from support import BIN, LONG, Image

FIRST_SEED = int(os.environ.get("BAKLAVA_TEST_SEED", "1"))
SEEDS, SCENES, RACE_MILLISECONDS = (2, 1000, 5000) if LONG else (1, 72, 200)

APPS = "ann", "bob", "cy"

# Each covers a subtree, and all else is allowed. ann may go everywhere but /secret, and cy there.
RULES = [
    ("ann", "/secret", []),
    ("bob", "/secret", []),
    ("bob", "/shelf", ["read"]),
    ("bob", "/drop", ["write"]),
    ("bob", "/mixed/*.key", []),
    ("bob", "/mixed/Long folder", ["read"]),
    ("cy", "/mine", []),
    ("cy", "/shelf", ["read"]),
    ("cy", "/mixed/Long folder", []),
]
GUARD = f"""
    server.guard = {{ type = "access", on = "volume", rules = [
        {"".join(f'{{ app = "{a}", path = "{p}/**", allow = {r} }}, ' for a, p, r in RULES)}
        {{ path = "/**", allow = ["read", "write"] }},
    ] }}
"""
FAT = """
    server.disk = { type = "ramdisk", size = "4MiB" }
    server.volume = { type = "fat", on = "disk", format = true }
"""
CACHED_FAT = """
    server.disk = { type = "disk", image = "card.img" }
    server.cache = { type = "cache", on = "disk", size = "1MiB" }
    server.volume = { type = "fat", on = "cache" }
"""
SCRATCH = 'server.volume = { type = "scratch", size = "4MiB" }'
AUDIT = """
    server.view = { type = "view", mounts = { "/" = "guard", "/side" = "side" } }
    server.audit = { type = "audit", on = "view", log = "/side/audit.log" }
"""
# The servers, and the one that the apps are on.
STACKS = {
    "fat": (FAT, "volume"),
    "access-fat": (FAT + GUARD, "guard"),
    "access-fat-cache": (CACHED_FAT + GUARD, "guard"),
    "access-scratch": (SCRATCH + GUARD, "guard"),
    "audit-view-access-fat": (FAT + GUARD + AUDIT, "audit"),
}


@pytest.mark.parametrize("round", range(SEEDS))
@pytest.mark.parametrize("name", STACKS)
def test_apps_agree_with_the_model(baklava, make_image, tmp_path, name, round):
    servers, top = STACKS[name]
    seed = FIRST_SEED + round * len(STACKS) + list(STACKS).index(name)
    is_fat = SCRATCH not in servers
    card = Image.create(tmp_path / "card.img", size=4 << 20, mkfs=("-s", "8"))
    side = make_image({"/program": (BIN / "test-sharing").read_bytes()}, size=4 << 20)
    arguments = ["fat" if is_fat else "scratch", str(seed), str(SCENES), str(RACE_MILLISECONDS)]
    if GUARD in servers:
        arguments += [word for app, path, rights in RULES for word in (app, path, str(rights))]
    program = 'program = "test-sharing", operator = true'
    actors = (f'app.{app} = {{ {program}, root = "{top}", daemon = true }}\n' for app in APPS)
    stack = baklava.stack(f"""
        {servers}
        server.side_disk = {{ type = "ramdisk", image = "{side}" }}
        server.side = {{ type = "fat", on = "side_disk" }}
        app.shell = {{ {program}, root = "side", args = {arguments} }}
        {"".join(actors)}
    """)
    saving = ["--save", f"disk={card}"] if FAT in servers else []

    run = baklava("run", stack, *saving, timeout=120 + SCENES)

    print(run.text)
    counts = {call: (int(done), int(refused)) for call, done, refused in map(str.split, run.lines)}
    never_done = {call for call, (done, _) in counts.items() if done == 0}
    assert never_done == ({"link", "symlink", "readlink"} if is_fat else set())
    assert all(counts[call][1] > 0 for call in ("stat", "open", "write", "rename", "unlink"))
    assert run.stderr == ""
    if is_fat:
        card.fsck()
