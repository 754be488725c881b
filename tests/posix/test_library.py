"""The C library beyond files, as `baklava cc` links it."""

import re
import subprocess
from pathlib import Path

from baklava.machine import Accelerator, Settings, Streams, run_stack
from baklava.stack import Choices, default_stack
from support import ENVIRONMENT, ROOT, Image, tool

HERE = Path(__file__).parent
HARDENED = ("-O1", "-D_FORTIFY_SOURCE=2", "-fstack-protector-all")


def test_the_library_answers_as_linux_does(baklava, tmp_path):
    source = HERE / "portable_library.c"
    (tmp_path / "linux").mkdir()
    tool("gcc", "-o", tmp_path / "linux/test", source, "-lm")
    linux = subprocess.run("./test", cwd=tmp_path / "linux", env=ENVIRONMENT, capture_output=True)
    baklava("cc", *HARDENED, "-o", "guest", source)
    stack = baklava.stack("""
        server.tree = { type = "scratch" }
        app.test = { program = "./guest", root = "tree" }
    """)

    run = baklava("run", stack)

    assert run.lines == linux.stdout.decode().splitlines()
    assert run.stderr == linux.stderr.decode()
    assert run.stderr.endswith("test: done\n")


def test_users_limits_temporary_files_and_entropy(baklava, make_image, tmp_path):
    baklava("cc", "-o", "probe", HERE / "unlike_linux.c")
    card = make_image({"/probe": (tmp_path / "probe").read_bytes()})
    out = Image(tmp_path / "out.img")

    first = baklava.shell("/probe", "/probe", options=["--image", card, "--save", out])
    second = baklava.shell("/probe", options=["--image", card])
    old_processor = Settings(accelerator=Accelerator.TCG, cpu="max,-rdrand", timeout=120)
    without = Streams()
    stack = default_stack(Choices(images=[str(card)]))
    outcome = run_stack(stack, old_processor, without, ["/probe"])

    assert first.lines[:7] == [
        "Baklava on x86_64, as root in /",
        "setuid(0) = 0",
        "setuid(1000): Operation not permitted",
        'execlp("ls", "ls", NULL): Function not implemented',
        "setrlimit(RLIMIT_NOFILE, &limit) = 0",
        "setrlimit(RLIMIT_NOFILE, &limit): Function not implemented",
        "tmpfile holds 42, and adds 0 names",
    ]
    out.fsck()
    assert len(set(re.findall(r"\b[0-9a-f]{16}\b", first.text + second.text))) == 3 * 5
    assert outcome.status != 0
    assert without.stdout.getvalue().decode().splitlines()[7:] == [
        f"{source}: Function not implemented"
        for source in ("getrandom", "getentropy", "urandom", "random")
    ]


def declared_functions(baklava, folder):
    """But for the library's private ones, and the mathematics of long double."""
    places = [ROOT / "build/kit" / name for name in ("glue", "posix", "newlib")]
    headers = {str(path.relative_to(place)) for place in places for path in place.rglob("*.h")}
    public = sorted(name for name in headers if not re.match(r"bits|machine|ssp|.*\b_|fast", name))
    (folder / "all.c").write_text("".join(f"#include <{name}>\n" for name in public))
    baklava("cc", "-D_GNU_SOURCE", "-fsyntax-only", "-aux-info", "declared", "all.c")
    lines = (folder / "declared").read_text().splitlines()
    text = "\n".join(
        line for line in lines if not re.search(r"(math|complex)\.h.*long double", line)
    )
    return {*re.findall(r"\*/ extern [^(]*\b([a-z]\w*) \(", text)}


def test_a_declared_function_links_or_is_listed_as_absent(baklava, tmp_path):
    names = declared_functions(baklava, tmp_path)
    assert len(names) > 1000
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    wanted = [f"-Wl,--require-defined={name}" for name in sorted(names)]

    errors = baklava("cc", "main.c", *wanted, status=1).stderr

    assert "multiple definition" not in errors
    absent = {*re.findall(r"(?:required symbol|in function) `(\w+)'", errors)} & names
    page = (ROOT / "docs/extending/posix.md").read_text()
    listed = {*re.findall(r"`(\w+)`", page.split("### Declared, but absent")[1])}
    assert sorted(absent - listed) == []
    # towctrans lacks only what towctrans_l lacks, and the linker names the latter.
    assert listed & names - absent <= {"towctrans"}
