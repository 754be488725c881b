"""`push` and `pull` with damage, secrets and bad input."""

import http.server
import random
import stat
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from baklava.errors import BaklavaError
from baklava.remote import places
from luks_volumes import encrypt_luks2
from mount.served import tree
from remote.conftest import KEY, SECRET, TOKEN
from remote.model import Store

TCG = ("--accel", "tcg")
EMPTY = '{"format": 1, "id": "0123456789abcdef"}'


@pytest.fixture
def image(baklava, tmp_path):
    baklava("create", *TCG, "a.store", "--format", "store", "--size", "16M")
    return tmp_path / "a.store"


def test_damage_is_named_and_repaired_and_the_rest_arrives(baklava, mount, image, tmp_path):
    here, data = mount(image, "--branch", "*"), random.Random(1).randbytes(50_000)
    (here.path / "main/a").write_text("sound")
    baklava("branch", here, "fork", "main", "x")
    (here.path / "x/b").write_bytes(data)
    baklava("push", image, "remote")
    [victim] = [x for x in tmp_path.glob("remote/objects/*/*") if data in x.read_bytes()]
    victim.write_bytes(victim.read_bytes()[:-1] + b"?")
    (tmp_path / "remote/heads/main/.DS_Store").touch()

    run = baklava("pull", *TCG, "b.store", "remote", status=1)
    assert f"x: objects/{victim.parent.name}/{victim.name} is damaged" in run.stderr
    for private in "remote", "b.store":
        assert not (tmp_path / private).stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    assert (tmp_path / "b.store").stat().st_size == image.stat().st_size
    there = mount("b.store")
    assert tree(there.path) == {"a": b"sound"}

    (here.path / "main/a").write_text("newer")
    assert baklava("push", image, "remote", "--repair").lines[0].startswith("x: repaired, 48.")
    run = baklava("pull", there, "remote", status=1)
    assert '"main" is in use; pull again' in run.stderr
    assert baklava("branch", there, "diff", "main", "x").lines == ["A /b"]

    baklava("branch", here, "delete", "x")
    baklava("push", here, "remote", "--delete", "x")
    assert baklava("pull", there, "remote", "--branch", "x").lines == ["x: deleted"]
    assert baklava("branch", there, "list").lines == ["main"]


def test_a_damaged_store_pushes_its_sound_versions(baklava, image, tmp_path):
    files = " ".join(map(str, range(200)))  # So many that the next run is not merged with theirs.
    baklava.shell(f"touch {files}", "branch fork main x", options=["--disk", image])
    baklava.shell("touch only-in-x", options=["--disk", image, "--branch", "x"])
    image.write_bytes(damaged := image.read_bytes().replace(b"only-in-x", b"?" * 9))
    run = baklava("push", *TCG, image, "remote", status=1)
    assert run.text.startswith("main: pushed") and "not pushed: x\n" in run.stderr
    assert [each.name for each in tmp_path.glob("remote/heads/*")] == ["main"]
    assert image.read_bytes() == damaged


def test_an_encrypted_store_is_pushed_only_if_asked(baklava, mount, image, tmp_path):
    (key := tmp_path / "key").write_text("secret")
    locked = encrypt_luks2(image, tmp_path / "locked.img", key)
    refusal = "is encrypted, and what is pushed is not"
    assert refusal in baklava("push", *TCG, locked, "remote", "--key-file", key, status=2).stderr
    here = mount(locked, "--key-file", key)
    (here.path / "a").write_text("private")
    assert refusal in baklava("push", here, "remote", status=2).stderr
    assert not (tmp_path / "remote").exists()
    assert baklava("push", locked, "remote", "--plaintext").text.startswith("main: pushed")


@pytest.mark.parametrize(
    ("url", "label", "status", "words"),
    [
        ("gone", None, 1, "gone: No such file or directory"),
        (".", None, 1, "nothing has been pushed there"),
        (".", '{"format": 2, "other": []}', 1, "it has format 2, and this Baklava knows only 1"),
        (".", '{"form', 1, "baklava.json is damaged"),
        (".", EMPTY, 1, "has no branch or snapshot"),
        (". --branch typo", EMPTY, 2, "has no 'typo'"),
        ("file://relative/path", None, 2, "URL must be"),
        ("ftp://me:hunter2@127.0.0.1/x", None, 2, "URL must be"),
    ],
)
def test_no_image_is_made_for_a_bad_remote(baklava, tmp_path, url, label, status, words):
    if label:
        (tmp_path / "baklava.json").write_text(label)
    run = baklava("pull", *TCG, "new.store", *url.split(), status=status)
    assert words in run.stderr and "hunter2" not in run.stderr
    assert not (tmp_path / "new.store").exists()


def test_s3_needs_whole_credentials_and_sound_settings():
    """Only the check itself is called, so that nothing can ask a metadata service."""
    keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
    places.check_settings(keys)
    for settings, words in (
        ({}, "needs AWS_ACCESS_KEY_ID"),
        ({"AWS_ROLE_ARN": "role", "AWS_SKIP_SIGNATURE": "false"}, "needs AWS_ACCESS_KEY_ID"),
        (keys | {"AWS_ENDPOINT_URL": "127.0.0.1:1"}, "AWS_ENDPOINT_URL must start"),
        (keys | {"AWS_SESSION_TOKEN": "“quoted”"}, "AWS_SESSION_TOKEN has"),
    ):
        with pytest.raises(BaklavaError, match=words):
            places.check_settings(settings)


def environments_serving(image):
    """Of its proxy, and of that one's children."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if b"image_path=" + bytes(image) in (process / "cmdline").read_bytes():
                children = (x.read_text().split() for x in process.glob("task/*/children"))
                for each in process.name, *(x for some in children for x in some):
                    yield Path(f"/proc/{each}/environ").read_bytes()


def test_credentials_reach_no_log_and_no_vm(baklava, image, aim_at):
    environments, requests = [], []

    class Refuser(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            environments.extend(environments_serving(image))
            requests.append(str(self.headers))
            body = f"{self.headers}<Error><Code>AccessDenied</Code>{self.headers}</Error>".encode()
            self.send_response(403)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Refuser) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            aim_at(server.server_port, AWS_SESSION_TOKEN=f"{TOKEN}\r")
            run = baklava("push", *TCG, "-v", image, "s3://bucket/x", status=1)
        finally:
            server.shutdown()
    assert KEY in requests[0] and TOKEN in requests[0]
    assert "403 Forbidden (AccessDenied)" in run.stderr
    assert "dummy" not in run.text + run.stderr and "Signature" not in run.stderr
    assert len(environments) >= 2 and not any(b"dummy" in each for each in environments)


def test_a_folder_is_synced_before_anything_relies_on_it(tmp_path, monkeypatch):
    """A file is durable if it was synced before it got its name, and its folders afterwards."""
    synced, durable, sync = set(), {}, places.os.fsync
    remote = tmp_path / "new/remote"

    def files():
        return [x for x in remote.rglob("*") if x.is_file() and x.parent.name != "drafts"]

    def check():
        linked = {x for each in durable.values() for x in each}
        safe = {x for x in files() if linked >= {x, *x.parents} - {tmp_path, *tmp_path.parents}}
        assert all(x.stat().st_ino in synced for x in files())
        return safe

    def fsync(descriptor):
        path = Path(f"/proc/self/fd/{descriptor}").readlink()
        if path.is_dir():
            durable[path] = list(path.iterdir())
        elif (data := path.read_bytes()).endswith(b"version") or b'"past"' in data:
            assert check() == set(files())
        synced.add(path.stat().st_ino)
        sync(descriptor)

    monkeypatch.setattr(places.os, "fsync", fsync)
    store = Store()
    for word in "abcdef":
        store.write("main", word)
    store.push(places.place_of(str(remote)))
    assert len(check()) == len(files()) == 9


@pytest.mark.long
def test_the_benchmark_runs(baklava, fuse):
    rows = [line.split(" | ") for line in baklava("bench", "push", "--quick").lines]
    assert ["| 4 KiB", "8 MiB", "8 MiB"] in [row[:3] for row in rows]
