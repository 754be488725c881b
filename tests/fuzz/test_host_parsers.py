"""Whatever a stack file or a disk holds, the host accepts or refuses it, without a traceback."""

import copy
import json
import os
import struct
import tomllib

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from baklava.errors import BaklavaError
from baklava.machine.bundle import Bundle
from baklava.stack import catalog, load_stack, luks
from baklava.stack.picture import print_picture
from baklava.stack.tables import APP_KEYS
from support import MIB, ROOT

LONG = int(os.environ.get("FUZZ_EXAMPLES", "0"))
rounds = settings(
    max_examples=LONG or 60,
    derandomize=not LONG,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

TEXTS = [path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("stacks/*.toml"))]
TYPES = catalog.types()
KEYS = sorted({"type", "on", *APP_KEYS, *(key for each in TYPES.values() for key in each.keys)})
WORDS = [*TYPES, "guard", "shell", "fat:/a", "/", "/a/**", "./a", "64MiB", "+02:00", "read"]
WORDS += ["", "\0", "[/x]", "n" * 5000, "9" * 400, "9" * 5000]

words = st.sampled_from(WORDS) | st.text("aZ09 ./\\:*=~-_'\"\n\x1bßİ名😀", max_size=5)
keys = st.sampled_from(KEYS) | words
values = st.recursive(
    words | st.integers() | st.booleans() | st.floats() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=4,
)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)


def tables_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for each in value if isinstance(value, list) else []:
        yield from tables_in(each)


@st.composite
def edited(draw, document):
    document = copy.deepcopy(document)
    for _ in range(draw(st.integers(1, 2))):
        tables = list(tables_in(document))
        table = tables[draw(st.integers(0, len(tables) - 1))]
        table[draw(st.sampled_from([*table, "on"]) | keys)] = draw(values)
    return document


@st.composite
def stack_files(draw):
    text = draw(st.sampled_from(TEXTS))
    if draw(st.integers(0, 4)) == 0:
        at = draw(st.integers(0, len(text)))
        return text[:at].encode() + draw(st.binary(max_size=4)) + text[at + 1 :].encode()
    document = draw(edited(tomllib.loads(text)))
    return "".join(f"{toml(key)} = {toml(each)}\n" for key, each in document.items()).encode()


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("inputs") / "input"


@rounds
@given(stack_files())
@example(b"a = " + b"[" * 5000)
@example(b"[server.a]\ntype = './a'\n" + b"a." * 1500 + b"a = 1")
@example(b"[server.a]\ntype = 'ramdisk'\nsize = 0x" + b"f" * 5000)
@example(b"[server.a]\ntype = 'ramdisk'\nsize = '" + b"9" * 400 + b"'")
@example(b"[app.a]\nprogram = '" + b"n" * 5000 + b"'")
@example(b"[server.a]\non = []\ntype = './" + b"n" * 5000 + b"/build/a'")
def test_a_stack_file_is_drawn_or_refused(scratch, text):
    scratch.write_bytes(text)
    try:
        stack = load_stack(scratch)
        print_picture(stack)
        bundle = Bundle()
        bundle.add_servers(stack, {})
        bundle.add_apps(stack, None, terminal=False)
    except BaklavaError as refusal:
        assert str(refusal).strip()


EXTREMES = [struct.pack("<Q", n) for n in (0, 1, 5, 0xEE, 64, 2**32 - 1, 2**63, 2**64 - 1)]
FIELDS = [11, 450, 454, 458, 466, 470, 474, 584, 592, 596, 1024, 1056, 32768 + 8, 32768 + 256]
DISK_SIZE = 65536
METADATA = {"keyslots": {"0": {"kdf": {"memory": 65536}}}}


@rounds
@given(
    st.sampled_from([0x83, 0xEE, 0x05]),
    st.lists(st.tuples(st.sampled_from(FIELDS), st.sampled_from(EXTREMES), st.integers(1, 8))),
    st.just(METADATA) | edited(METADATA),
    st.just(DISK_SIZE) | st.integers(0, 40000),
)
def test_the_first_look_at_a_disk_asks_for_sane_memory(scratch, kind, pokes, metadata, size):
    disk = bytearray(DISK_SIZE)
    struct.pack_into("<4xB3xII48xH", disk, 446, kind, 64, 1024, 0xAA55)
    struct.pack_into("<8s64xQII", disk, 512, b"EFI PART", 2, 4, 128)
    struct.pack_into("<B31xQ", disk, 1024, 1, 64)
    text = json.dumps(metadata, default=str).encode()
    struct.pack_into(">6sHQ4080x12288s", disk, 32768, b"LUKS\xba\xbe", 2, 16384, text)
    for offset, number, width in pokes:
        disk[offset : offset + width] = number[:width]
    scratch.write_bytes(disk[:size])

    needs = [volume.argon2_memory for volume in luks.volumes_on(scratch).values()]

    assert all(0 <= need <= luks.MAX_ARGON2_MEMORY for need in needs)
    if kind != 0x05 and not pokes and metadata == METADATA and size == DISK_SIZE:
        assert needs == [64 * MIB]
