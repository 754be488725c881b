"""What follows a crash's first line: docs/using/crashes.md."""

import random
import re
import struct

import pytest

from baklava.backtraces import Backtraces
from support import BIN, KERNEL, Baklava, tool

# A user's program. Its argument is how to crash.
SOURCE = """
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static int* volatile nowhere;
static void (*volatile nothing)(void);
static volatile int forever = 1;

APART static int recurse(int depth) {
    volatile int kept = depth;
    return forever ? recurse(depth + 1) + kept : 0;
}

APART static void smash(void) {
    volatile uintptr_t* frame = __builtin_frame_address(0);
    for (int word = 0; word < 8; ++word) {
        frame[word] = 0x4141414141414141;
    }
    *nowhere = 1;
}

APART static void inner(const char* how, size_t room) {
    volatile char varying[room]; // so that the frame is found from rbp
    varying[0] = 0;
    if (strcmp(how, "fault") == 0) {
        *nowhere = 1; // line of fault
    } else if (strcmp(how, "illegal") == 0) {
        __builtin_trap();
    } else if (strcmp(how, "null") == 0) {
        nothing();
    } else if (strcmp(how, "library") == 0) {
        forever = atoi((const char*)nowhere + 0x1234);
    } else if (strcmp(how, "stack") == 0) {
        forever = recurse(0);
    } else if (strcmp(how, "smash") == 0) {
        smash();
    } else if (strcmp(how, "abort") == 0) {
        abort();
    }
    assert(strcmp(how, "assert") != 0);
    forever = varying[0];
}

APART static void outer(const char* how) {
    inner(how, strlen(how));
    forever = 0;
}

int main(int argc, char** argv) {
    outer(argv[argc - 1]);
    return forever;
}
"""
CALLERS = ["inner", "outer", "main"]
FAULT_LINE = 1 + SOURCE.partition("// line of fault")[0].count("\n")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    baklava = Baklava(tmp_path_factory.mktemp("crashing"))
    (baklava.folder / "crashing.c").write_text(SOURCE)
    for level in "O0", "O2":
        baklava("cc", f"-{level}", "-g", "crashing.c", "-o", level)
    return baklava.folder


def backtraces(stderr):
    """For each crash, its first line and then the others."""
    crashes = re.findall(r"^root: \S+ crashed: .*\n(?:root:   .*\n)*", stderr, re.M)
    return [crash.splitlines() for crash in crashes]


def functions(lines):
    """None for a call that has no name."""
    calls = (re.match(r"root:   #\d+ 0x[0-9a-f]+(?: in ([^ .]+))?", line) for line in lines)
    return [call[1] for call in calls if call]


def section(program, name):
    headers = tool("readelf", "--sections", "--wide", program).decode()
    fields = re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", headers)
    return slice(int(fields[1], 16), int(fields[1], 16) + int(fields[2], 16))


def test_programs_from_a_volume_get_names(baklava, make_image, programs):
    expected = {
        "fault": CALLERS,
        "null": [None, *CALLERS],
        "abort": CALLERS,
        "assert": ["__assert_func", *CALLERS],
        "stack": ["recurse", "recurse"],
        "smash": ["smash"],
        **({} if KERNEL else {"illegal": CALLERS}),
    }
    image = make_image({level: (programs / level).read_bytes() for level in ("O0", "O2")})
    ways = [*expected, "library"]
    script = "".join(f"./{level} {how}\n" for level in ("O0", "O2") for how in ways)
    run = baklava("run", "--image", image, input=script.encode(), status=3)
    for how, lines in zip(ways * 2, backtraces(run.stderr), strict=True):
        if how == "library":
            assert "strtol" in functions(lines)[0]
            assert functions(lines)[-3:] == CALLERS
        else:
            assert functions(lines) == expected[how], lines
        if how == "stack":
            assert lines[-2].endswith(" (127 times)")
            assert lines[-1] == "root:   and more calls"


def test_a_program_that_the_host_has_gets_lines_too(baklava, programs):
    stack = baklava.stack(f"""
        server.tree = {{ type = "scratch" }}
        app.shell = {{ program = "shell", root = "tree" }}
        app.mine = {{ program = "{programs}/O2", root = "tree", args = ["fault"] }}
    """)
    puts = ["--put", programs / "crashing.c", "--put", programs / "O0"]
    run = baklava("run", stack, *puts, "-c", "./O0 fault", status=3)
    assert len(backtraces(run.stderr)) == 2
    for lines in backtraces(run.stderr):
        assert functions(lines) == CALLERS
        assert lines[1].endswith(f"crashing.c:{FAULT_LINE}")


def test_a_crafted_program_gets_a_short_backtrace(baklava, make_image, programs):
    sound, chance = (programs / "O2").read_bytes(), random.Random(1)
    crafted = [sound.replace(b"\0inner", b"\0\x1b[2J\n")]
    for name in ".eh_frame_hdr", ".eh_frame", ".symtab", ".strtab":
        part = section(programs / "O2", name)
        for share in 0.03, 0.5:
            data = bytearray(sound)
            for place in range(part.start + 4, part.stop):
                data[place] = chance.randrange(256) if chance.random() < share else data[place]
            crafted.append(data)
    crafted.append(sound[:0x28] + struct.pack("<Q", 2**64 - 8) + sound[0x30:])  # e_shoff
    image = make_image({str(number): data for number, data in enumerate(crafted)})
    script = "".join(f"./{number} fault\n" for number in range(len(crafted))) + "echo alive\n"
    run = baklava("run", "--image", image, input=script.encode(), status=3)
    assert run.lines == ["alive"]
    assert [2 <= len(lines) <= 34 for lines in backtraces(run.stderr)] == [True] * len(crafted)
    assert " in ??2J?" in run.stderr
    assert run.stderr.replace("\n", "").isprintable()


@pytest.mark.skipif(bool(KERNEL), reason="an invalid opcode stops Pistachio")
def test_a_layer_gets_demangled_names_and_lines(baklava):
    stack = baklava.stack(f"""
        server.tree = {{ type = "scratch" }}
        server.mine = {{ type = "{BIN}/test-faulty-layer", on = "tree", fault = "crash" }}
        app.shell = {{ program = "shell", root = "mine" }}
    """)
    run = baklava("run", stack, "-c", "touch a; mv a b", status=1)
    lines = backtraces(run.stderr)[0]
    assert re.search(r"Faulty::rename.* at \S*tests/conform/faulty_layer.cc:\d+$", lines[1])
    assert any("fs::DirectoryHandler::rename" in line for line in lines)


def test_the_host_takes_only_plain_lines_from_the_log():
    explainer = Backtraces(list)
    log = (
        b"root:   #0 0x10 in _ZN2fs6Handle4readEv\n"
        b"root:   #1 0x20 in \x1b[2J\n"
        b"root:   #2 0x30 in @/etc/passwd\n"
        b"root:   #3 0x40 (9 times)\n"
        b"root:   build ID none\n"
    )
    text = b"".join(explainer.hear(bytes([byte])) for byte in log)
    assert text == b"root:   #0 0x10 in _ZN2fs6Handle4readEv\nroot:   #3 0x40 (9 times)\n"
    flood = b"root:   #0 0x10\n" * 10_000 + b"root:   build ID 00\n"
    assert explainer.hear(flood).count(b"\n") == 40
