"""Unchanged programs from Debian's source packages give the host's results in the guest."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest

from baklava_measure import sources
from support import ENVIRONMENT, MIB, Baklava, Image, tool

pytestmark = pytest.mark.long

CC = " ".join([*Baklava.COMMAND, "cc"])
WORDS = [f"{number:x} " for number in range(3000)]
TEXT = "".join(random.Random(16).choices(WORDS, k=MIB // 3)).encode()


def build_both(package, folder, script):
    """The trees for Linux and for the guest, in which `script` has run with each one's CC."""
    trees = folder / "linux", folder / "guest"
    for tree, compiler in zip(trees, ("gcc", CC), strict=True):
        shutil.copytree(sources.fetch(package), tree, symlinks=True)
        environment = ENVIRONMENT | {"CC": compiler}
        subprocess.run(["sh", "-ec", script], cwd=tree, env=environment, check=True, timeout=900)
    return trees


@pytest.fixture
def compare(baklava, make_image, tmp_path):
    """Runs the commands on both sides. They must print the same, and leave the same files."""

    def run(trees, programs, files, *commands):
        def contents(tree):
            return files | {name: (tree / name).read_bytes() for name in programs}

        folder = tmp_path / "work"
        folder.mkdir()
        for name, data in contents(trees[0]).items():
            (folder / name).write_bytes(data)
            (folder / name).chmod(0o755)
        printed = tool("sh", "-ec", "\n".join(commands), cwd=folder)
        expected = {path.name: path.read_bytes() for path in folder.iterdir()}

        card, out = make_image(contents(trees[1]), size=32 * MIB), Image(tmp_path / "out.img")
        guest = baklava.shell(*commands, options=["--image", card, "--save", out], timeout=600)

        assert guest.lines == printed.decode().splitlines()
        out.fsck()
        left = out.tree()
        assert left.keys() == expected.keys()
        assert {name for name in left if left[name] != expected[name]} == {*programs}
        return guest.text, left

    return run


def test_zlib_through_its_configure_and_make(compare, tmp_path):
    trees = build_both("zlib", tmp_path, "./configure && make example minigzip")
    # Where configure finds something missing, it defines a macro and goes on.
    for tree in trees:
        flags = next(
            line for line in (tree / "Makefile").read_text().splitlines() if "CFLAGS=" in line
        )
        assert "-DNO_" not in flags and "_void" not in flags

    text, left = compare(
        trees,
        ["example", "minigzip"],
        {"text": TEXT},
        "./example",
        "./minigzip -9 text",
        "./minigzip -d < text.gz > again",
    )

    assert "inflate with dictionary: hello, hello!" in text
    assert left["again"] == TEXT


def test_bzip2(compare, tmp_path):
    # Debian's makefile would link the program with a shared library.
    trees = build_both("bzip2", tmp_path, 'make CC="$CC" -o libbz2.so libbz2.a bzip2')
    samples = {path.name: path.read_bytes() for path in trees[0].glob("sample?.bz2")}

    _, left = compare(
        trees,
        ["bzip2"],
        {"text": TEXT, **samples},
        "./bzip2 -d sample1.bz2 sample2.bz2 sample3.bz2",
        "./bzip2 -9 text",
        "./bzip2 -t text.bz2",
        "./bzip2 -ds < text.bz2 > again",
        "./bzip2 -d < again 2> complaint || echo refused",
    )

    assert left["again"] == TEXT
    assert left["sample2"] == (trees[0] / "sample2.ref").read_bytes()


def test_lua(compare, tmp_path):
    # Debian's makefile needs libtool, and its packaging writes that header.
    script = """
        echo '#define DEB_HOST_MULTIARCH "none"' > lua5.4-deb-multiarch.h
        $CC -std=gnu99 -O2 -I. -DLUA_USE_LINUX -o lua $(ls src/*.c | grep -v luac.c) -Wl,-E -lm -ldl
    """
    trees = build_both("lua5.4", tmp_path, script)
    program = Path(__file__).with_name("real_programs.lua").read_bytes()

    text, _ = compare(trees, ["lua"], {"test.lua": program}, "./lua -v test.lua")

    assert text.endswith("true\tC\tnil\tnil\n")
