"""Each mistake in a stack file is refused on the host, with its table and key."""

import os

import pytest

from baklava.errors import BaklavaError, Status
from baklava.stack import Choices, load_stack

DISK = '[server.disk]\ntype = "ramdisk"\nsize = "1MiB"\n'
FAT = DISK + '[server.fat]\ntype = "fat"\non = "disk"\n'
GUARD = FAT + '[server.guard]\ntype = "access"\non = "fat"\n'
APP = FAT + '[app.shell]\nprogram = "shell"\nroot = "fat"\n'


def server(name, kind, keys=""):
    return f'[server.{name}]\ntype = "{kind}"\n{keys}\n'


def rule(keys):
    return GUARD + f"rules = [{{ {keys} }}]"


# fmt: off
REFUSALS = [
    ("", "is empty"),
    ("# only a comment\n", "is empty"),
    ("[server.disk\n", "not a TOML stack file: Expected ']' at the end of a table declaration"),
    (DISK + DISK, "Cannot declare ('server', 'disk') twice (at line 4"),
    ("version = 2\n" + APP, "version: is 2; this Baklava reads 1"),
    ("[servers.disk]\n", "servers: unknown key; did you mean 'server'?"),
    ("server = 1\n", "server: must be tables with names"),
    ('[[server]]\ntype = "fat"\n', "server: must be tables with names"),
    ('[server]\ntype = "fat"\n', "[server] type: belongs in a table with a name"),
    ('[server."my disk"]\n', "[server.my disk]: a name has"),
    (f"[server.{'x' * 256}]\n", "a name has up to 255 bytes"),
    ("[server.disk]\n", "[server.disk] type: is missing; choose from access, audit"),
    ("[server.disk]\ntype = 3\n", "[server.disk] type: unknown type 3"),
    (server("a", "ramdsk"), "[server.a] type: unknown type 'ramdsk'; did you mean 'ramdisk'?"),
    (server("a", "btrfs"), "[server.a] type: unknown type 'btrfs'; choose from access, audit"),
    (server("a", "ramdisk"), "[server.a] image: is missing; a ramdisk needs image or size"),
    (server("a", "ramdisk", 'image = "no.img"'), "[server.a] image: no.img: No such file"),
    (server("a", "ramdisk", 'image = "folder"'), "[server.a] image: folder: Is a directory"),
    (server("a", "ramdisk", 'image = "pipe"'), "[server.a] image: pipe: Not a plain file"),
    (server("a", "ramdisk", 'image = ""'), "[server.a] image: is empty"),
    (server("a", "ramdisk", "image = 1"), "[server.a] image: must be a string"),
    (server("a", "ramdisk", r'image = "a\u0000"'), "[server.a] image: contains a NUL"),
    (DISK + 'image = "text"', "[server.disk] size: give image or size, not both"),
    (DISK + 'on = "disk"', "[server.disk] on: unknown key; choose from image, "),
    (server("a", "ramdisk", 'size = "big"'), "[server.a] size: 'big' is not a size"),
    (server("a", "ramdisk", "size = -1"), "[server.a] size: -1 is not a size"),
    (server("a", "ramdisk", "size = true"), "[server.a] size: True is not a size"),
    (server("a", "ramdisk", "size = 0"), "[server.a] size: must be more than zero"),
    (server("a", "fat"), "[server.a] on: is missing"),
    (server("a", "fat", "on = 1"), "[server.a] on: must be a string"),
    (DISK + server("a", "fat", 'on = "dsk"'), "on: there is no server 'dsk'; did you mean 'disk'?"),
    (server("a", "fat", 'on = "a:/x"'), "[server.a] on: makes a cycle: a -> a"),
    (server("a", "fat", 'on = "b:/x"') + server("b", "fat", 'on = "c:/x"')
     + server("c", "fat", 'on = "a:/x"'), "[server.a] on: makes a cycle: a -> b -> c -> a"),
    (FAT + server("a", "fat", 'on = "fat"'), "[server.a] on: needs one file, but 'fat' is a dir"),
    (DISK + server("a", "fat", 'on = "disk:/x"'), "[server.a] on: 'disk' is one file"),
    (FAT + server("a", "fat", 'on = "fat:x"'), "[server.a] on: 'x' must start with '/'"),
    (FAT + server("a", "fat", 'on = "disk"'), "[server.a] on: 'fat' is on 'disk' too"),
    (FAT + "readonly = true", "[server.fat] readonly: unknown key; did you mean 'read_only'?"),
    (FAT + 'bypass = "false"', "[server.fat] bypass: must be true or false, not 'false'"),
    (FAT + "codepage = 37", "[server.fat] codepage: 37 is not a code page; use 437, "),
    (FAT + 'time_zone = "Berlin"', "[server.fat] time_zone: 'Berlin' is not a time zone"),
    (FAT + 'time_zone = "../x"', "[server.fat] time_zone: '../x' is not a time zone"),
    (FAT + 'time_zone = "UTC"\nutc_offset = "+01:00"', "give time_zone or utc_offset, not"),
    (FAT + "utc_offset = 120", "[server.fat] utc_offset: 120 is not an offset from UTC"),
    (FAT + 'utc_offset = "+25:00"', "[server.fat] utc_offset: '+25:00' is not an offset"),
    (FAT + "format = true\nread_only = true", "[server.fat] format: cannot be true together"),
    (DISK + server("a", "access", 'on = "disk"\nrules = []'), "[server.a] on: needs a directory"),
    (GUARD, "[server.guard] rules: is missing"),
    (GUARD + 'rules = "all"', "[server.guard] rules: must be an array"),
    (GUARD + 'rules = ["all"]', "[server.guard] rules[0]: must be a table"),
    (rule('path = "/x/", allow = []'), "must not end with '/'; '/x/**' covers all"),
    (rule('path = "/x/**.jpg", allow = []'), "'/x/**.jpg' has '**' inside a name"),
    (rule("allow = []"), "[server.guard] rules[0].path: is missing"),
    (rule('path = "/"'), "[server.guard] rules[0].allow: is missing"),
    (rule('path = "docs/**", allow = []'), "rules[0].path: 'docs/**' must start with '/'"),
    (rule('path = "/a/../b", allow = []'), "rules[0].path: '/a/../b' must not contain"),
    (rule(r"path = '/a\b', allow = []"), "rules[0].path: '/a\\b' has a backslash"),
    (rule('path = "/", allow = "read"'), "rules[0].allow: must be an array"),
    (rule('path = "/", allow = ["rw"]'), "rules[0].allow[0]: must be 'read' or 'write', not 'rw'"),
    (rule('path = "/", allow = [], exlusive = true'), "rules[0].exlusive: unknown key; did you"),
    (DISK + server("a", "./none", 'on = "disk"'), "[server.a] type: none: No such file"),
    (DISK + server("a", "./text", 'on = "disk"'), "[server.a] type: text is not an ELF file"),
    (server("a", "./text"), "[server.a] on: is missing"),
    (server("a", "./text", 'on = []\n"x=y" = 1'), "[server.a] x=y: a key cannot contain '='"),
    (FAT + '[app.a]\nroot = "fat"', "[app.a] program: is missing"),
    (FAT + '[app.a]\nprogram = "shell"', "[app.a] root: is missing"),
    (FAT + '[app.a]\nprogram = "shell"\nroot = "x"', "[app.a] root: there is no server 'x'"),
    (FAT + '[app.a]\nprogram = "shell"\nroot = "disk"', "[app.a] root: needs a directory tree"),
    ('[app.a]\nprogram = "bash"', "[app.a] program: 'bash' is neither a built-in program"),
    ('[app.a]\nprogram = "/bin/sh"', "[app.a] program: /bin/sh is not a statically linked"),
    (APP + 'args = "-v"', "[app.shell] args: must be an array"),
    (server("d", "disk", 'bus = ""'), "[server.d] bus: must be 'virtio', 'ahci', 'nvme'"),
    (server("d", "disk", 'bus = "ide"'), "[server.d] bus: must be 'virtio', 'ahci', 'nvme'"),
    (server("d", "disk", 'image = "no.img"'), "[server.d] image: no.img: No such file"),
    (server("d", "disk") + server("e", "disk"), "[server.e] index: 'd' is virtio disk 0 already"),
    (server("d", "disk", 'bus = "ahci"\nsector_size = 4096'), "[server.d] sector_size: QEMU"),
    (DISK + server("c", "cache", 'on = "disk"\nsize = 1'), "[server.c] size: must be at least"),
    (DISK + server("p", "partition", 'on = "disk"\nnumber = 0'), "[server.p] number: must be"),
    (FAT + server("c", "cache", 'on = "disk"') + server("b", "fat", 'on = "c"'), "on 'disk' too"),
    (APP + "args = [1]", "[app.shell] args[0]: must be a string"),
    (APP + 'transfer = "fast"', "[app.shell] transfer: must be 'auto', 'string'"),
    ("".join(server(f"s{n}", "ramdisk", "size = 1") for n in range(129)), "the limit is 128"),
]
# fmt: on


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    (tmp_path / "text").write_text("plain text")
    os.mkfifo(tmp_path / "pipe")

    def refuse(contents: bytes, images=()):
        (tmp_path / "stack.toml").write_bytes(contents)
        with pytest.raises(BaklavaError) as caught:
            load_stack((tmp_path / "stack.toml").relative_to(tmp_path), Choices(images))
        assert caught.value.status == Status.USAGE
        return str(caught.value)

    return refuse


@pytest.mark.parametrize(("text", "expected"), REFUSALS, ids=[each[1] for each in REFUSALS])
def test_mistake_is_named(refusal, text, expected):
    message = refusal(text.encode())
    assert message.startswith("stack.toml: ")
    assert expected in message


def test_all_mistakes_are_named_at_once(refusal):
    message = refusal((FAT + "codepage = 1\ncolour = 2\n" + server("b", "zfs")).encode())
    assert [line.split(": ")[1] for line in message.splitlines()] == [
        "[server.fat] codepage",
        "[server.fat] colour",
        "[server.b] type",
    ]


def test_a_mistake_is_named_once(refusal):
    assert refusal(server("a", "fat", "on = []").encode()).endswith("on: must be a string")


def test_other_encodings_are_named(refusal):
    assert "line 1 is not UTF-8" in refusal(APP.encode("utf-16"))
    assert "line 4 is not UTF-8" in refusal((DISK + "# café").encode("latin-1"))


TWO_DISKS = DISK + server("other", "ramdisk", "size = 1")


@pytest.mark.parametrize(
    ("text", "images", "expected"),
    [
        (DISK, ["no.img"], "--image: no.img: No such file"),
        (DISK, ["disk="], "names no file"),
        (DISK, ["text", "disk=text"], "given twice for 'disk'"),
        (FAT, ["fat=text"], "there is no ramdisk 'fat'; choose from disk"),
        (TWO_DISKS, ["text"], "several ramdisks; write disk=text or other=text"),
    ],
)
def test_bad_image_option(refusal, text, images, expected):
    assert expected in refusal(text.encode(), images)


@pytest.mark.parametrize("command", ["check", "run"])
def test_command_exits_with_2(baklava, command):
    run = baklava(command, baklava.stack(server("a", "fat")).name, status=2)
    assert (run.stdout, run.stderr) == (b"", "baklava: stack.toml: [server.a] on: is missing\n")
