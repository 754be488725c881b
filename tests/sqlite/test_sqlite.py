"""Debian's SQLite, unchanged and with its default settings."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from baklava_measure.sqlite.building import BAKLAVA, LINUX, amalgamation
from support import AFTER_KILLS, MIB, Image, outlives_a_task, tool

pytestmark = pytest.mark.long

HERE = Path(__file__).parent
KILLS = int(os.environ.get("RESTART_KILLS", "16"))
SEED = os.environ.get("RESTART_SEED", "1")
RULES = 'rules = [{ path = "/secret/**", allow = [] }, { path = "/**", allow = ["read", "write"] }]'


def test_the_shell_gives_the_hosts_results(baklava, make_image, tmp_path):
    shells = [
        system.link(tmp_path / name, [system.compile(amalgamation() / "shell.c")])
        for name, system in (("guest-shell", BAKLAVA), ("host-shell", LINUX))
    ]
    script = (HERE / "session.sql").read_bytes()
    (host := tmp_path / "host").mkdir()
    wanted = subprocess.run(
        [shells[1], "-bail", "my data.db"], input=script, cwd=host, capture_output=True, check=True
    )
    card = make_image({"/sqlite3": shells[0].read_bytes(), "/session.sql": script})
    saved = Image(tmp_path / "saved.img")
    command = "/sqlite3 -bail 'my data.db' < session.sql"
    run = baklava.shell(command, options=["--image", card, "--save", saved])
    assert (run.text, run.stderr) == (wanted.stdout.decode(), "")
    assert run.lines[-1] == "ok"
    assert saved.read("/my data.db") == (host / "my data.db").read_bytes()


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    amalgamation()
    compiled = BAKLAVA.compile(HERE / "bank.cc", "-std=c++23")
    return BAKLAVA.link(tmp_path_factory.mktemp("bank") / "bank", [compiled], tool="c++")


# The disk's type, the volume, and the servers above the disk.
STACKS = {
    "aligned-fat": ("ramdisk", "-R8", ["fat", "access"]),
    "unaligned-fat": ("ramdisk", "-R9", ["fat", "access"]),
    "ext4": ("ramdisk", None, ["ext", "access", "view"]),
    "virtio": ("disk", "-R8", ["cache", "fat", "access"]),
    "scrambled": ("ramdisk", "-R8", ["fat", "scramble", "access"]),
}


def servers_of(disk, image, layers):
    keys = {"access": RULES, "view": 'mounts = { "/" = "access" }'}
    bus = ', bus = "virtio"' if disk == "disk" else ""
    lines = [f'server.disk = {{ type = "{disk}", image = "{image}"{bus} }}']
    for below, name in zip(["disk", *layers], layers, strict=False):
        own = [f'type = "{name}"', "" if name == "view" else f'on = "{below}"', keys.get(name, "")]
        lines.append(f"server.{name} = {{ {', '.join(filter(None, own))} }}")
    return "\n".join(lines)


@outlives_a_task
@pytest.mark.parametrize("mode", ["delete", "wal"])
@pytest.mark.parametrize("kind", STACKS)
def test_two_apps_share_a_database_through_kills(baklava, make_image, tmp_path, bank, kind, mode):
    disk, reserved, layers = STACKS[kind]
    if reserved:
        image = make_image(size=32 * MIB, mkfs=["-a", "-s8", reserved, "-f1"])
    else:
        tool("mkfs.ext4", "-q", "-b", "4096", image := tmp_path / "ext.img", "32M")
    app = f'program = "{bank}", root = "{layers[-1]}"'
    killing = ["kill", SEED, str(KILLS), "disk", *layers]
    stack = baklava.stack(f"""{servers_of(disk, image, layers)}
        app.a = {{ {app}, args = ["teller", "a", "{mode}"] }}
        app.b = {{ {app}, args = ["teller", "b", "{mode}"] }}
        app.killer = {{ {app}, args = {killing}, operator = true }}
    """)
    saved = Image(tmp_path / "saved.img") if disk == "ramdisk" else image
    saving = ["--save", saved] if disk == "ramdisk" else []
    run = baklava("run", stack, *saving, status=AFTER_KILLS, timeout=120 + 2 * KILLS)
    assert not re.search("bank:|crashed|stuck|given up", run.stderr), run.stderr
    counts = {name: (int(one), int(other)) for name, one, other in map(str.split, run.lines)}
    print(f"\ncommits and connections: {counts}; {run.stderr.count('has lost')} lossy kills")
    assert sorted(counts) == ["a", "b"]
    assert all(commits >= KILLS // 2 for commits, _ in counts.values())

    if reserved:
        saved.fsck()
        files = saved.tree()
    else:
        tool("e2fsck", "-fn", saved)
        names = ["bank.db", "bank.db-wal"]
        files = {name: tool("debugfs", "-R", f"cat /{name}", saved) for name in names}
    for name, data in files.items():
        if "bank.db" in name and data:
            if "scramble" in layers:
                data = bytes(byte ^ at % 255 + 1 for at, byte in enumerate(data))
            (tmp_path / Path(name).name).write_bytes(data)
    questions = (
        "PRAGMA integrity_check; SELECT sum(money) FROM account;"
        "SELECT count(*) FROM ledger GROUP BY teller HAVING count(*) = max(number)"
    )
    verdict, money, *entries = tool("sqlite3", tmp_path / "bank.db", questions).split()
    assert (verdict, money) == (b"ok", b"4000")
    for (commits, _), found in zip(map(counts.get, "ab"), entries, strict=True):
        assert int(found) >= commits
