"""What a server's description makes of a stack file, and which descriptions are refused."""

import ast
import re
import struct

import pytest

from baklava.errors import BaklavaError
from baklava.stack import Choices, catalog, parse_stack
from baklava.stack.description import parse_description
from baklava.stack.options import flatten
from baklava.stack.picture import print_picture
from support import BIN, MIB, ROOT

ARCHIVE = """
on = "file"
exports = "tree"
read_only = true
routes = ["read"]
[keys]
level = { kind = "number", min = 1, max = 9, default = 6, shown = "level {}" }
window = { kind = "size", default = "2MiB", memory = true }
zone = { kind = "time_zone" }
"""


@pytest.fixture
def stack_on_disk(tmp_path):
    """With a program that has the given description, and is never started."""

    def make(description, choices=(), **keys):
        text = description.encode()
        note = struct.pack("<III8s", 8, len(text), 3, b"Baklava") + text
        program = tmp_path / f"own{len(list(tmp_path.iterdir()))}"
        program.write_bytes((BIN / "console").read_bytes() + note)
        servers = {
            "disk": {"type": "ramdisk", "size": "1MiB"},
            "own": {"type": str(program), "on": "disk", **keys},
        }
        apps = {"shell": {"program": "shell", "root": "own"}}
        return parse_stack({"server": servers, "app": apps}, choices=Choices(**dict(choices)))

    return make


def test_a_users_server_is_treated_as_a_built_in_one(stack_on_disk, capsys):
    stack = stack_on_disk(ARCHIVE, {"time_zone": "Etc/GMT-2", "read_only": True})
    own = stack.servers["own"]
    assert dict(flatten(own.options)) == {"level": "6", "window": str(2 * MIB), "zone": "7200"}
    assert own.memory == 2 * MIB
    print_picture(stack)
    drawn = capsys.readouterr().out
    assert ", read-only, level 6)" in drawn
    assert "\nread disk\nwrite refused by own, which is read-only\n" in drawn


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"level": 10}, "level: must be 9 or less, not 10"),
        ({"level": True}, "level: must be a whole number, not True"),
        ({"levle": 1}, "levle: unknown key; did you mean 'level'"),
        ({"on": ["disk"]}, "on: must be a string"),
    ],
)
def test_its_keys_are_checked(stack_on_disk, keys, message):
    with pytest.raises(BaklavaError, match=message):
        stack_on_disk(ARCHIVE, **keys)


def test_what_it_does_not_say_is_taken_the_safe_way(stack_on_disk):
    silent = 'on = "file"\nexports = "tree"'
    assert not stack_on_disk(silent).is_cacheable
    assert stack_on_disk(silent + "\ncacheable = true").is_cacheable
    with pytest.raises(BaklavaError, match=r"--read-only: \[server.own\] has no key `read_only`"):
        stack_on_disk(silent, {"read_only": True})


def test_only_the_stack_file_makes_a_driver(stack_on_disk):
    greedy = 'keys.image.kind = "attached_file"'
    with pytest.raises(BaklavaError, match="driver: must be true for a program that drives"):
        stack_on_disk(greedy)
    assert list(stack_on_disk(greedy, driver=True).disks) == ["own"]


def test_the_host_names_no_type_of_server():
    types = {path.parent.name for path in ROOT.glob("servers/*/server.toml")}
    assert types > set(catalog.types())
    # These are also words for what an option or a machine has, and may stand in names and prose.
    usual = {"access", "cache", "disk", "partition", "power", "ramdisk", "store", "union", "view"}
    unusual = types - usual
    word = re.compile(rf"(?<![\w./-])({'|'.join(unusual)})(?![\w/-])")
    # A key of a guest's report, a channel of the proxy, an option, and the examples in the help.
    allowed = {("inquiry.py", "partition"), ("start.py", "disk"), ("options.py", "qcow2")}
    # A word of the IDL, and the server that `conform --cuts` puts in.
    allowed |= {("syntax.py", "union"), ("stacks.py", "power")}
    allowed |= {("model.py", "usb"), ("disks.py", "usb-storage")}  # A bus, and a device of QEMU.
    allowed |= {("create.py", name) for name in ("partition", "fat", "exfat", "qcow2")}
    for path in (ROOT / "host/baklava").rglob("*.py"):
        text = path.read_text(encoding="utf-8")
        strings = {node.value for node in ast.walk(ast.parse(text)) if type(node) is ast.Constant}
        named = {*word.findall(text), *(strings & types)}
        assert {(path.name, name) for name in named} <= allowed


FORMAT = 'on = "file"\nexports = "tree"\n[[formats]]\ntitle = "X"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("on = ", "not a description in TOML"),
        ("version = 2", "version: must be 1, not 2"),
        ('export = "tree"', "export: unknown key; did you mean 'exports'?"),
        ("keys = 1", "keys: must be a table of keys"),
        ('keys.a.kind = "int"', "keys.a.kind: must be 'flag', 'number'"),
        ('keys.a = { kind = "number", min = 2, default = 1 }', "a.default: must be 2 or more"),
        ('keys.a = { kind = "secret", default = "/etc/key" }', "only a stack file may name"),
        ('keys.a = { kind = "loaded_file", array = true }', "cannot be in an array or a table"),
        ('keys.a = { kind = "text", memory = true }', "is only for a single size"),
        ('keys.a = { kind = "flag", excludes = "b" }', "there is no key 'b'"),
        ('keys.a.kind = "table"', "a table needs them"),
        ('keys.on.kind = "text"', "is a key of every server"),
        ('keys.read_only.kind = "text"', "must be 'flag' for a key of this name"),
        ('keys.a.kind = "secret"\nkeys.b.kind = "secret"', "has one 'secret' at most"),
        (FORMAT, "formats[0].match: needs some bytes"),
        (FORMAT + "match = [{ at = 0 }]", "match[0]: give text or hex"),
        (FORMAT + 'match = [{ at = 0, hex = "0" }]', "two hexadecimal digits"),
        (FORMAT + 'match = [{ at = 0, text = ["a", "bc"] }]', "must have the same"),
    ],
)
def test_a_bad_description_is_refused(text, message):
    with pytest.raises(BaklavaError) as refusal:
        parse_description(text.encode(), "server.toml")
    assert message in str(refusal.value)
