"""A hostile app beside a working one, on every kind of server: see docs/testing/running.md."""

import json
import os
import re

import pytest

from luks_volumes import decrypt_luks2, encrypt_luks2
from support import BIN, KERNEL, MIB, ROOT, Image, tool

PROGRAM = BIN / "test-clients"
ROUNDS = int(os.environ.get("BAKLAVA_TEST_RECLAIM_ROUNDS", "20"))
SECONDS = int(os.environ.get("BAKLAVA_TEST_MESSAGE_SECONDS", "0"))
SEED = int(os.environ.get("BAKLAVA_TEST_MESSAGE_SEED", "1"))
MESSAGES_OF_A_SEED = 20_000

pytestmark = pytest.mark.skipif(bool(KERNEL), reason="Pistachio doesn't contain hostile apps")

SERVERS = """
server.disk = { type = "ramdisk", image = "ram.img" }
server.fat = { type = "fat", on = "disk" }
server.guard = { type = "access", on = "fat", rules = [{path = "/**", allow = ["read", "write"]}] }
server.layer = { type = "scramble", on = "fat:/layered" }
server.parted = { type = "ramdisk", image = "parted.img" }
server.first = { type = "partition", on = "parted", number = 1 }
server.second = { type = "partition", on = "parted", number = 2 }
server.cache = { type = "cache", on = "first", size = "4MiB" }
server.cached = { type = "fat", on = "cache" }
server.sealed = { type = "ramdisk", image = "sealed.img" }
server.crypt = { type = "crypt", on = "sealed", key_file = "key" }
server.locked = { type = "fat", on = "crypt" }
server.virtio = { type = "disk", image = "real.img" }
server.real = { type = "fat", on = "virtio" }
"""
PLACES = {
    "ram": "guard",
    "cached": "cached",
    "locked": "locked",
    "real": "real",
    "layered": "layer",
}
LENDERS = {
    "on-fat": "fat:/rogue",
    "on-guard": "guard:/rogue",
    "on-layer": "layer:/rogue",
    "on-partition": "second",
}


def view(owner):
    mounts = ", ".join(f'"/{place}" = "{server}:/{owner}"' for place, server in PLACES.items())
    return f'server.{owner}s = {{ type = "view", mounts = {{ {mounts} }} }}\n'


def app(name, root, *arguments, operator=False):
    keys = {"program": str(PROGRAM), "root": root, "args": arguments, "operator": operator}
    keys["daemon"] = name != "shell"
    return f"[app.{name}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items())


@pytest.fixture
def rogue(baklava, tmp_path):
    """Runs a role of the program. Every volume must stay sound."""
    folders = {"rogue": None, "worker": None}
    programs = {f"{folder}/program": PROGRAM.read_bytes() for folder in folders}
    layered = {f"layered/{folder}": None for folder in folders}
    Image.create(tmp_path / "ram.img", programs | layered, 8 * MIB)
    real = Image.create(tmp_path / "real.img", folders, 2 * MIB)
    (tmp_path / "key").write_text("key")
    encrypt_luks2(real, tmp_path / "sealed.img", tmp_path / "key")
    (tmp_path / "parted.img").write_bytes(bytes(MIB) + real.path.read_bytes() + bytes(MIB))
    tool("sfdisk", tmp_path / "parted.img", input=b"1MiB,2MiB,c\n3MiB,1MiB,L\n")

    def run(role, *arguments, operator=False, timeout=100):
        apps = [app(name, root, "worker") for name, root in LENDERS.items()]
        apps += [app("worker", "workers", "worker")]
        apps += [app("shell", "rogues", role, *map(str, arguments), operator=operator)]
        stack = baklava.stack(SERVERS + view("rogue") + view("worker") + "".join(apps))
        saves = [f"--save={name}={name}.out" for name in ("disk", "parted", "sealed")]
        done = baklava("run", stack, *saves, timeout=timeout)

        sources = "".join(path.read_text() for path in (ROOT / "tests/clients/guest").iterdir())
        parts = re.findall(rf'^ROLE\("{role}", (\w+)\)', sources, re.MULTILINE)
        assert [line[4:] for line in done.lines if line.startswith("ran ")] == parts != []
        assert "FAILED" not in done.text, done.text
        (tmp_path / "first.out").write_bytes((tmp_path / "parted.out").read_bytes()[MIB : 3 * MIB])
        locked = decrypt_luks2(tmp_path / "sealed.out", tmp_path / "key")
        for volume in (real, locked, Image(tmp_path / "disk.out"), Image(tmp_path / "first.out")):
            volume.fsck()
        return done

    return run


def test_an_app_that_breaks_the_rules_harms_nobody(rogue):
    assert rogue("mischief").stderr == ""


def test_an_app_that_takes_all_it_can_starves_nobody(rogue):
    assert "crashed" not in rogue("greed", operator=True).stderr


def test_all_that_dead_tasks_held_comes_back(rogue):
    run = rogue("reclaim", ROUNDS, operator=True, timeout=100 + ROUNDS // 2)
    print(run.text)
    readings = re.findall(r"^(.+): (\d+) (\d+)$", run.text, re.MULTILINE)
    before = {name: int(value) for name, value, _ in readings}
    for name, _, after in readings:
        # malloc adds a remainder that is too small to keep. A leak is 32 bytes or more a round.
        assert abs(int(after) - before[name]) <= (64 if name.endswith("heap") else 0), name
    assert all(1000 < value < 16 * MIB for name, value in before.items() if "heap" in name)
    assert all(before[name] for name in ("disk shares", "free memory", "kernel pages"))


def test_random_messages_harm_nobody(rogue):
    run = rogue("messages", SEED, MESSAGES_OF_A_SEED, SECONDS, timeout=100 + 2 * SECONDS)
    print(run.text)
    assert run.stderr == ""
