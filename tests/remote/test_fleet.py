"""Three hosts fork, change, race and converge, and are cut off along the way."""

import random
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mount.served import tree
from remote.seaweed import BUCKET, Seaweed
from support import ENVIRONMENT, MIB, Baklava

TCG = ("--accel", "tcg")


def begin(*arguments):
    command = [*Baklava.COMMAND, *arguments]
    return subprocess.Popen(
        command, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def await_progress(process, measure, amount):
    goal = measure() + amount
    while measure() < goal:
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)


def run_fleet(baklava, mount, url, count_objects, cut_off, size):
    """`cut_off` ends a command that is under way."""
    chance, folder = random.Random(1), baklava.folder
    (folder / "project").mkdir()
    (folder / "project/plan").write_text("first")
    baklava("create", *TCG, "a.store", "--format", "store", "--size", "1G", "--from", "project")
    baklava("push", *TCG, "a.store", url)
    baklava("pull", *TCG, "b.store", url)
    baklava("pull", *TCG, "c.store", url)
    images = [folder / f"{name}.store" for name in "abc"]
    hosts = a, b, c = [mount(image, "--branch", "*") for image in images]

    for name, host in zip("abc", hosts, strict=True):
        baklava("branch", host, "fork", "main", f"Trial {name}é")
        (host.path / f"Trial {name}é/own").write_text(name)
        (host.path / "main/plan").write_text(name)
    baklava("branch", a, "fork", "main", "cache", "--volatile")
    (a.path / "cache/secret").write_text("never travels")
    (a.path / "main/key").write_text("never travels")
    baklava("branch", a, "unversioned", "/key")
    (a.path / "Trial aé/large").write_bytes(large := chance.randbytes(size))

    with begin("push", images[0], url, "--branch", "Trial aé") as push:
        await_progress(push, count_objects, 4)
        cut_off(push)
    with ThreadPoolExecutor() as pool:  # One host even races with itself.
        told = [x.stderr for x in pool.map(lambda x: baklava("push", x, url), [a, a, b, c])]
    assert sum("conflict: " in each for each in told) >= 2

    with begin("pull", images[1], url) as pull:
        await_progress(pull, lambda: images[1].stat().st_blocks * 512, size // 3)
        cut_off(pull)
    assert not (b.path / "Trial aé").exists()
    for host in hosts:
        baklava("pull", host, url)

    # Now the conflict is found by a pull.
    for name, host in ("b", b), ("c", c):
        (host.path / "Trial aé/own").write_text(f"{name} again")
    assert "KiB" in baklava("push", b, url).text
    assert "yours is now Trial aé.conflict-" in baklava("pull", c, url).stderr
    baklava("push", c, url)
    for host in a, b:
        baklava("pull", host, url)
    for command in "push", "pull":
        assert baklava(command, c, url).text == ""

    ours, *others = (tree(host.path) for host in hosts)
    assert ours.pop("main/key") == ours["cache/secret"] == b"never travels"
    shared = {path: data for path, data in ours.items() if not path.startswith("cache")}
    assert all(each == shared for each in others)

    def values(prefix, name):
        return sorted(
            x for path, x in shared.items() if path.startswith(prefix) and path.endswith(name)
        )

    assert values("main", "/plan") == [b"a", b"b", b"c"]
    assert values("Trial", "/own") == [b"b", b"b again", b"c", b"c again"]
    assert values("Trial a", "/large") == [large, large]
    for host in hosts:
        baklava("scrub", host)
        host.unmount()


def test_through_a_folder(baklava, mount, tmp_path):
    remote = tmp_path / "the remöte"

    def cut_off(process):
        process.kill()
        assert process.wait() == -9

    def objects():
        return list(remote.glob("objects/*/*"))

    run_fleet(baklava, mount, remote.as_uri(), lambda: len(objects()), cut_off, 16 * MIB)
    assert not any(b"never travels" in each.read_bytes() for each in objects())
    assert sum(each.stat().st_size for each in objects()) < 17 * MIB


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("weed"), reason="needs SeaweedFS's `weed` on the PATH")
def test_through_a_server_that_is_killed(baklava, mount, aim_at, tmp_path):
    server = Seaweed(tmp_path / "seaweed")
    aim_at(server.port)
    url = f"s3://{BUCKET}/our störe"

    def cut_off(process):
        server.kill()
        errors = process.communicate(timeout=120)[1].decode()
        assert process.returncode == 1 and errors.splitlines()[-1].startswith(f"baklava: {url}: ")
        server.start()

    def count_objects():
        return len(server.store.list("our störe/objects").collect())

    try:
        server.start()
        run_fleet(baklava, mount, url, count_objects, cut_off, 128 * MIB)

        listed = server.store.list("our störe/objects").collect()
        victim = max(listed, key=lambda each: each["size"])
        server.store.put(victim["path"], bytes(victim["size"]))
        assert " is damaged in " in baklava("pull", *TCG, "d.store", url, status=1).stderr
        assert ": repaired, 1 MiB" in baklava("push", *TCG, "b.store", url, "--repair").text
        baklava("pull", *TCG, "d.store", url)
        assert "404" in baklava("pull", *TCG, "e.store", "s3://none", status=1).stderr
    finally:
        server.kill()
