"""`cc` and `c++`: what make and configure ask of a compiler."""

import subprocess
import sys
from pathlib import Path

import support

MAIN = """#include <stdio.h>
int twice(int);
int main(void) { return printf("%d\\n", twice(N)) < 0; }
"""
USUAL = "-lm -lc -lpthread -ldl -lrt -lgcc -pthread -fPIC -pie -rdynamic -Wl,-E -static"


def test_a_makefiles_steps_give_a_program(baklava, tmp_path):
    (tmp_path / "main.c").write_text(MAIN)
    (tmp_path / "flags").write_text("-DN=21 -std=c89 -pedantic -Wall -Werror")
    twice = b"int twice(int n) { int unused; return 2 * n; }"
    assert baklava("cc", "-fPIC", "-xc", "-c", "-", "-o", "twice.o", input=twice).stderr == ""
    subprocess.run(["ar", "rcs", "libtwice.a", "twice.o"], cwd=tmp_path, check=True)
    baklava("cc", "@flags", "-c", "-MMD", "main.c")
    assert (tmp_path / "main.d").read_text() == "main.o: main.c\n"
    baklava("cc", "main.o", "-L.", "-ltwice", *USUAL.split())
    assert baklava("run", baklava.stack('app.shell.program = "./a.out"')).text == "42\n"
    assert b"\0twice\0" in (tmp_path / "a.out").read_bytes()


def test_nothing_is_forced_on_a_source(baklava):
    macros = baklava("cc", "-dM", "-E", "-", input=b"").text.split()
    assert "__baklava__" in macros
    assert {"__linux__", "__OPTIMIZE__", "_DEFAULT_SOURCE"}.isdisjoint(macros)


def test_nothing_of_glibc_gets_in(baklava, tmp_path, monkeypatch):
    for name in "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH":
        monkeypatch.setitem(support.ENVIRONMENT, name, "/usr/include")
    monkeypatch.setitem(support.ENVIRONMENT, "LIBRARY_PATH", "/usr/lib/x86_64-linux-gnu")
    (tmp_path / "header.c").write_text("#include <gnu-versions.h>\n")
    (tmp_path / "call.c").write_text("char inotify_init(); int main() { return inotify_init(); }")
    (tmp_path / "empty.c").write_text("int main(void) { return 0; }")
    for arguments, status, complaint in [
        ("cc -E header.c", 1, "gnu-versions.h: No such file"),
        ("c++ -E header.c", 1, "gnu-versions.h: No such file"),
        ("cc -E -I /usr/include header.c", 2, "/usr/include has the headers of glibc"),
        ("cc call.c -lc", 1, "undefined reference to `inotify_init'"),
        ("cc empty.c -lresolv", 1, "cannot find -lresolv"),
        ("cc -shared empty.c", 1, "the guest has no shared libraries"),
    ]:
        assert complaint in baklava(*arguments.split(), status=status).stderr


def test_it_starts_without_the_rest_of_the_command():
    command = [sys.executable, "-P", "-Ximporttime", "-m", "baklava", "cc", "--version"]
    ended = subprocess.run(command, env=support.ENVIRONMENT, capture_output=True, text=True)
    assert "Free Software Foundation" in ended.stdout
    assert "baklava.kit.driver" in ended.stderr
    assert {"typer", "pydantic"}.isdisjoint(ended.stderr.split())


def test_ordinary_cxx_does_as_on_linux(baklava, tmp_path):
    source = Path(__file__).with_name("hosted.cc")
    threads = "-UTHREADS" if support.KERNEL else "-DTHREADS"
    support.tool("g++", threads, "-o", tmp_path / "linux", source)
    linux = support.tool("./linux", cwd=tmp_path)
    baklava("c++", threads, "-o", "guest", source)
    stack = baklava.stack("""
        server.tree = { type = "scratch" }
        app.test = { program = "./guest", root = "tree" }
    """)
    run = baklava("run", stack)
    assert (run.lines, run.stderr) == (linux.decode().splitlines(), "errors\n")
