"""Whatever a stack file holds or a guest reports, the host takes it or refuses it cleanly."""

import copy
import json
import os
import tomllib

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from baklava.errors import BaklavaError
from baklava.machine.bundle import Bundle
from baklava.stack import catalog, default_stack, load_stack
from baklava.stack.inquiry import Inquiry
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


FACTS = [{"partition": 1, "offset": 0, "size": 9, "type": "crypt", "chosen": True}, {"bytes": 9}]


@rounds
@given(
    st.lists(st.sampled_from(FACTS) | edited(FACTS[0]) | edited(FACTS[1]), min_size=1, max_size=2)
)
@example(FACTS[:1])
@example([{"bytes": 1 << 40}])
@example([FACTS[0] | {"type": "disk"}])
def test_a_lying_guest_gets_few_boots_of_sane_stacks(facts):
    stack = default_stack()
    for _ in range(40):
        inquiry = Inquiry(stack)
        asked = [
            name for name, each in inquiry.stack.servers.items() if each != stack.servers[name]
        ]
        for name in asked[-1:]:
            for fact in facts:
                kind = "memory" if "bytes" in fact else "volume"
                inquiry.hear(f"{name}: report {kind} {json.dumps(fact, default=str)}\n".encode())
            inquiry.hear(f"{name}: report stop\n".encode())
        try:
            if not (stack := inquiry.next_stack()):
                return
        except BaklavaError:
            return
        assert max(stack.boot_memory.values(), default=0) <= 4096 * MIB
        assert not stack.disks
        assert list(stack.ramdisks) == ["disk"]
    pytest.fail("it is still booting")
