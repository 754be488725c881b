"""`new-layer` and `build`: odd folders, and what they refuse."""

import os
import re
import tomllib

import support

MISTAKES = """
#include "libfs/layer/layer.h"
struct File {};
void by_value() { layer::serve([](layer::Open open) { return open.pass(); }); }
void wrong_result() { layer::serve([](layer::Read&) { return 0; }); }
void no_result() { layer::serve([](layer::Flush&) {}); }
void no_file_there() { layer::serve<File>([](layer::Remove& call, File&) { return call.pass(); }); }
void twice() {
    const auto handler = [](layer::Flush& flush) { return flush.pass(); };
    layer::serve(handler, handler);
}
void forged() { layer::serve([](layer::Open&) { return layer::Open::Result(layer::Opened()); }); }
void misspelt() { layer::serve([](layer::Raed& read) { return read.pass(); }); }
"""


def test_a_wrong_handler_does_not_compile(baklava, tmp_path):
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/layer.cc").write_text(MISTAKES)
    errors = baklava("build", "bad", status=1).stderr
    assert errors.count("failed: a handler must take a reference to one operation") >= 2
    assert errors.count("failed: a handler must return its operation's Result") >= 2
    assert "two handlers take the same operation" in errors
    assert "Opened()’ is private" in errors
    assert "Raed" in errors
    assert errors.endswith("layer.cc did not compile\n")
    assert not (tmp_path / "bad/build/bad").exists()


def test_an_app_builds_from_files_as_users_save_them(baklava, tmp_path):
    folder = tmp_path / "@mon café"
    (folder / "sub dir").mkdir(parents=True)
    (folder / "main.cpp").write_bytes(
        b'\xef\xbb\xbfextern "C" double half(double);\r\n#include <cstdio>\r\n'
        b'int main(int argc, char**) { std::printf("%.1f\\n", half(argc)); }\r\n'
    )
    (folder / "sub dir/main.c").write_text("double half(double x) { return x / 2; }\n")
    (folder / "._main.cpp").write_bytes(b"\0\5\26\7")
    baklava("build", folder.name)
    stack = baklava.stack('[app.shell]\nprogram = "./@mon café/build/@mon café"\n')
    assert baklava("run", stack).text == "0.5\n"

    program = (folder / "build" / folder.name).read_bytes()
    (folder / "main.cpp").unlink()
    assert "did not link" in baklava("build", folder.name, status=1).stderr
    assert (folder / "build" / folder.name).read_bytes() == program


def test_a_program_carries_the_description_in_its_folder(baklava, tmp_path):
    folder = tmp_path / 'a, "b"'
    folder.mkdir()
    (folder / "main.c").write_text("int main(void) { return 0; }\n")
    (folder / "server.toml").write_text('on = "nothin"')
    assert "server.toml: on: must be 'nothing'" in baklava("build", folder, status=2).stderr
    described = 'on = "nothing"\nkeys.n = { kind = "number", default = 7, shown = "n is {}" }\n'
    (folder / "server.toml").write_text(described, encoding="utf-8-sig", newline="\r\n")
    baklava("build", folder)
    stack = baklava.stack(f"server.mine.type = '{folder}/build/{folder.name}'")
    assert ", n is 7)" in baklava("check", stack).text


def test_new_layer_quotes_its_name_and_overwrites_nothing(baklava, tmp_path):
    folder = tmp_path / 'a "b" \\ $é'
    baklava("new-layer", folder)
    stack = tomllib.loads((folder / "stack.toml").read_text())
    assert stack["server"]["layer"]["type"] == f"./build/{folder.name}"
    assert "make it with: baklava build" in baklava("check", folder / "stack.toml", status=2).stderr
    (folder / "layer.cc").unlink()
    assert "stack.toml exists already" in baklava("new-layer", folder, status=2).stderr
    assert not (folder / "layer.cc").exists()


def test_build_names_what_is_missing(baklava, tmp_path, monkeypatch):
    assert "nowhere: No such folder" in baklava("build", "nowhere", status=2).stderr
    assert "has no source files" in baklava("build", ".", status=2).stderr
    (tmp_path / "main.c").touch()
    monkeypatch.setitem(support.ENVIRONMENT, "CROSS_COMPILE", "absent-")
    assert "absent-g++ is missing; on Debian" in baklava("build", ".", status=2).stderr


def test_build_takes_flags_and_compiles_only_what_changed(baklava, tmp_path):
    folder = tmp_path / "a $b #c"
    folder.mkdir()
    (tmp_path / "outside").mkdir()
    header = tmp_path / "outside/word.h"
    header.write_text('#define WORD "one"\n')
    (folder / "quiet.c").write_text('#pragma message "saw quiet"\nstatic int unused;\n')
    (folder / "main.c").write_text(
        '#pragma message "saw main"\n#include <stdio.h>\n#include "word.h"\n'
        'int main(void) { printf("%s %d", WORD, NUMBER); }\n'
    )

    def compiled(*flags, status=0):
        errors = baklava("build", "-I", "outside", folder, *flags, status=status).stderr
        assert "warning" not in errors
        return set(re.findall(r"message: saw (\w+)", errors))

    assert compiled("-DNUMBER=1") == {"main", "quiet"}
    assert compiled("-DNUMBER=1", "-l", "m") == set()
    assert compiled("-DNUMBER=1", "-lnowhere", status=1) == set()
    assert compiled("-D", "NUMBER=2") == {"main", "quiet"}
    before = header.stat()
    header.write_text('#define WORD "two"\n')
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert compiled("-D", "NUMBER=2") == {"main"}
    stack = baklava.stack(f"app.shell.program = '{folder}/build/{folder.name}'")
    assert baklava("run", stack).text == "two 2"
    (folder / "word.h").write_text(header.read_text())  # It hides the other.
    assert "main" in compiled("-D", "NUMBER=2")
    assert "use baklava cc" in baklava("build", folder, "-o", "x", status=2).stderr
