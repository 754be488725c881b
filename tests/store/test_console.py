"""A store through the command, the shell and stack files. tests/mount has the mounted ones."""

import json
import os
import re

import pytest

from baklava.errors import BaklavaError
from baklava.stack import Choices, load_stack
from baklava.stack.values import Place
from luks_volumes import encrypt_luks2
from mount.served import tree
from support import ENVIRONMENT, ROOT

TCG = ("--accel", "tcg")
[EXAMPLE] = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/using/branches.md").read_text(), re.S)
DISK = 'server.disk = { type = "ramdisk", size = "16MiB" }\n'


@pytest.fixture
def image(baklava, tmp_path):
    """Its name says nothing of its format."""
    (tmp_path / "project/src").mkdir(parents=True)
    (tmp_path / "project/src/main.c").write_text("old")
    options = ("--format", "store", "--size", "16M", "--label", "Café", "--from", "project")
    baklava("create", *TCG, "my wörk.img", *options)
    return tmp_path / "my wörk.img"


def test_an_image_is_forked_changed_compared_and_restored(baklava, image, tmp_path):
    def branch(*words, **expectations):
        return baklava("branch", *TCG, image, *words, **expectations)

    assert branch("fork", "main", "trial").text == ""
    (tmp_path / "main.c").write_text("newer")
    (tmp_path / "two\nlines").touch()
    baklava("put", *TCG, image, "main.c", "two\nlines", "/src", "--branch", "trial")

    before = image.read_bytes()
    assert branch("diff", "main", "trial").lines == ["M /src/main.c", r"A /src/two\012lines"]
    baklava("scrub", *TCG, image)
    [volume] = json.loads(baklava("info", *TCG, image, "--json").text)
    assert (volume["format"], volume["label"]) == ("store", "Café")
    assert "No such option" in baklava("info", image, "--branch", "none", status=2).stderr
    branch("fork", "main", "lost", "--volatile", "--transient")
    assert '"none"' in baklava("get", *TCG, image, "/", "no", "--branch", "none", status=1).stderr
    assert image.read_bytes() == before

    branch("restore", "main", "src/main.c", "--branch", "trial")
    assert "can't name a version" in branch("create", "-x", status=2).stderr
    branch("delete", "main")
    assert branch("list").lines == ["trial"]
    baklava("get", *TCG, image, "/src/.", "out", "--branch", "trial", "--salvage")
    assert tree(tmp_path / "out") == {"main.c": b"old", "two\nlines": b""}


@pytest.mark.parametrize("words", ["branch restore old /", "push remote", "pull remote"])
def test_an_empty_name_is_not_the_usual_branch_nor_all(baklava, words):
    command, *rest = words.split()
    assert "--branch: " in baklava(command, ".", *rest, "--branch", "", status=2).stderr


def test_other_formats_have_no_branches(baklava, make_image):
    card = make_image()
    before = card.path.read_bytes()
    run = baklava("branch", *TCG, card, "fork", "main", "trial", status=2)
    assert "is FAT, which has no branches; only a store has" in run.stderr
    assert "can't be the name" in baklava("get", card, "/", "o", "--branch", "a/b", status=2).stderr
    assert "neither an image nor" in baklava("branch", ".", "list", status=2).stderr
    assert card.path.read_bytes() == before


@pytest.mark.long
def test_a_store_is_found_in_containers(baklava, image, tmp_path):
    (key := tmp_path / "key").write_text("secret")
    locked = encrypt_luks2(image, tmp_path / "locked.img", key)
    baklava("branch", *TCG, locked, "snapshot", "main", "then", input=b"secret\n")
    assert baklava("branch", *TCG, locked, "list", "--key-file", key).lines == ["main", "then"]

    baklava("create", *TCG, "vm.qcow2", "--format", "store", "--size", "1G", "--table", "gpt")
    baklava("branch", *TCG, "vm.qcow2", "create", "empty", "--overlay", "top.qcow2")
    assert baklava("branch", *TCG, "vm.qcow2", "list").lines == ["main"]
    run = baklava("branch", *TCG, "top.qcow2", "list", "--backing", "vm.qcow2")
    assert run.lines == ["empty", "main"]


@pytest.mark.long
def test_a_new_store_has_the_same_bytes_each_time(baklava, image, tmp_path, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "SOURCE_DATE_EPOCH", "1000000000")
    (tmp_path / "project/large").write_bytes(os.urandom(3_000_000))
    for name in "a", "b":
        baklava("create", *TCG, name, "--format", "store", "--size", "16M", "--from", "project")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_the_shell_finds_the_store_that_it_is_in(baklava):
    text = EXAMPLE.replace('{ "/" =', '{ "/tmp" = "memory", "/" =')
    run = baklava.script(
        baklava.stack(f'{text}\n[server.memory]\ntype = "scratch"'),
        steps=[
            "echo old > a; branch snapshot main monday; echo new > a",
            "cat a /versions/monday/a",
            "mkdir -p d/e; cd d; echo deep > e/f; branch snapshot main tuesday; rm -r e",
            "branch diff monday main",
            "branch restore tuesday e/f; cat e/f; branch restore monday ../a; cat /a",
            "branch unversioned e/f; branch unversioned",
            "ls /versions; scrub > /dev/null",
        ],
        refusals={
            "branch snapshot main monday": "exists already",
            "branch restore monday e": 'no "/d/e"',
            "branch restore monday /tmp/a": "not beneath the top of a volume that has branches",
            "cd /versions; branch delete monday": "Read-only",
            "cd /tmp; branch list": "not beneath the top of a volume that has branches",
        },
    )
    assert run.lines == [
        *("new", "old", "M /a", "A /d", "deep", "old", "/d/e/f"),
        *("main", "monday", "tuesday"),
    ]


def test_apps_on_two_branches_of_one_image(baklava, image):
    baklava.shell("branch fork main trial", "branch fork main base", options=["--disk", image])
    stack = baklava.stack("""
        server.disk = { type = "disk" }
        server.one = { type = "store", on = "disk" }
        server.two = { type = "store", on = "disk", branch = "trial" }
        server.base = { type = "store", on = "disk", branch = "base", read_only = true }
        server.view = { type = "view", mounts = { "/" = "one", "/t" = "two:/src", "/b" = "base" } }
        app.shell = { program = "shell", root = "view" }
        app.guest = { program = "shell", root = "two", operator = false, args = ["-c", "true"] }
    """)
    run = baklava.script(
        *(stack, "--disk", image),
        steps=[
            "as guest sh -c 'echo guest > /src/main.c; branch list'",
            "cat /t/main.c; branch diff main trial; branch rights trial guest=read",
        ],
        refusals={
            "touch /b/new": "Read-only",
            "branch delete trial": "in use",
            "as guest touch /new": "Permission denied",
            "as guest branch delete base": '"base"',
        },
    )
    assert run.lines == ["trial", "guest", "M /src/main.c"]


def test_tables_on_one_file_become_one_server(baklava):
    stack = load_stack(baklava.stack(EXAMPLE))
    assert list(stack.servers) == ["disk", "store", "view"]
    assert stack.servers["view"].below == [Place("store", "/main"), Place("store")]
    assert stack.servers["store"].options.items() >= {"branch": "*", "format": True}.items()


@pytest.mark.parametrize(
    ("keys", "choices", "words"),
    [
        ('branch = "b", bypass = false', {}, "[server.two] bypass: must be as for 'one'"),
        ("read_only = true", {}, "[server.two] read_only: 'one' writes there"),
        ('branch = "*", read_only = true', {}, "[server.two] read_only: 'one' writes there"),
        ('branch = "../b"', {}, "can't be the name of a branch"),
        ('branch = "b"', {"branch": "c"}, "--branch: the stack has several stores"),
    ],
)
def test_tables_that_contradict_each_other_are_refused(baklava, keys, choices, words):
    tables = f"""
        server.one = {{ type = "store", on = "disk" }}
        server.two = {{ type = "store", on = "disk", {keys} }}
    """
    with pytest.raises(BaklavaError, match=re.escape(words)):
        load_stack(baklava.stack(DISK + tables), Choices(**choices))
