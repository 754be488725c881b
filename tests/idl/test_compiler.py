"""The IDL compiler on the host: what it refuses, and where it puts parameters."""

import subprocess
import sys
from pathlib import Path

import pytest

from baklava.idl.analysis import analyse
from baklava.idl.cpp import render
from baklava.idl.model import IdlError
from baklava.idl.wire import lay_out

ROOT = Path(__file__).parents[2]


def operations(*lines):
    return "[uuid(1)] interface I {\n" + "\n".join(lines) + "\n};"


def guarded(name, text):
    return f"#ifndef {name}_IDL\n#define {name}_IDL\n{text}\n#endif\n"


def load(folder, text):
    path = folder / "a file é.idl"
    path.write_bytes(text.encode())
    return analyse([path], [ROOT / "idl"])[0]


def relayed(*lines):
    return '#include "calls.idl"\n[uuid(900)] interface I {\n' + "\n".join(lines) + "\n};"


READS = "/*[effect(reads_bytes), otherwise(NotSupported)]*/"

MISTAKES = [
    (relayed(f"{READS} void a(in word capability);", "void b(in word capability);"), 2, "it lacks"),
    (relayed(f"{READS} void a();"), 2, "takes no 'capability'"),
    (relayed(f"{READS} void a(in word capability, in Path new_path);"), 2, "come together"),
    (relayed(f"{READS} word a(in word capability, in word token);"), 2, "when it is repeated"),
    (relayed(f"{READS} void a(in word capability, out FileId f);"), 2, "behind the layers"),
    (relayed("/*[effect(Path), otherwise(Busy)]*/ void a();"), 3, "'Path' is not a constant"),
    ("const word a = 1\nconst word b = 2;", 2, "but found 'const'"),
    ("struct S {\nword a;", 2, "found the end of the file"),
    ("\nconst word a = 1 $ 2;", 2, "unexpected character '$'"),
    ("#define size 4", 1, "the only directives are"),
    ('\n#include "absent.idl"', 2, 'can\'t find "absent.idl"'),
    ('#include "a file é.idl"', 1, "including itself"),
    ("\nenum Colour { red };", 2, "'enum' is not supported"),
    ("struct S {\ndouble a; };", 2, "'double' is not supported"),
    ("struct S {\nThing a; };", 2, "'Thing' is not declared"),
    ("const word a = 1;\ntypedef a b;", 2, "'a' is not a type"),
    ("typedef word a;\nconst word b = a;", 2, "'a' is not a constant"),
    ("const word a = 1;\nconst word a = 2;", 2, "already declared at"),
    ("module m {};\nmodule m {};", 2, "already declared at"),
    ("const word a = -1;", 1, "-1 does not fit"),
    ("const word class = 1;", 1, "'class' is reserved"),
    ("struct S {};", 1, "no members"),
    ("struct S { word a;\nword a; };", 2, "'a' is already declared"),
    ("struct S { char a;\nword b; };", 2, "7 bytes of padding before 'b'"),
    ("struct S { word a; int b; };", 1, "4 bytes of padding at the end"),
    ("struct S { boolean a; };", 1, "hold only"),
    ("struct S { word a[0]; };", 1, "the size 0"),
    ("typedef string S;", 1, "needs a bound"),
    ("typedef string<8> S;", 1, "string /*<N>*/"),
    ("typedef sequence<octet> S;", 1, "needs a bound"),
    ("exception E { word why; };", 1, "never travel"),
    ('#include "errors.idl"\nexception E {};', 2, "numbered in one list"),
    ("interface I {};", 1, "needs a [uuid(N)]"),
    ("[uuid(1024)] interface I {};", 1, "outside 1 to 1023"),
    ("[uuid(1)] interface I {};\n[uuid(1)] interface J {};", 2, "already belongs to 'I'"),
    (operations("[uuid(64)] void f();"), 2, "outside 0 to 63"),
    (operations("void f();", "[uuid(0)] void g();"), 3, "same number as 'f'"),
    (operations("void f();", "void f();"), 3, "'f' is already declared"),
    (operations(*(f"void f{n}();" for n in range(65))), 66, "at most 64 operations"),
    (operations("void f(word a);"), 2, "'in' or 'inout' or 'out'"),
    (operations("void f(inout word a);"), 2, "'inout' is not supported"),
    (operations("void f(in word a,", "out word a);"), 3, "'a' is already declared"),
    (operations("void f([scatter] in word a);"), 2, "'scatter' is not supported"),
    (operations("void f() raises(Oops);"), 2, "'Oops' is not declared"),
    (operations("oneway void f(out word a);"), 2, "no reply"),
    (operations("void f(in fpage a, in fpage b);"), 2, "one receive window"),
    ("struct S { word a[50]; };" + operations("void f(in S a);"), 2, "over 399 bytes"),
    ("struct S { word a[32]; };" + operations("void f(out S a, out S b);"), 2, "takes 64 words"),
    ("/*[channel]*/" + operations("void f(in boolean a);"), 1, "'f' can't be on a channel"),
    # IDL4 refuses or misreads each of these.
    ("const word a = 0x7fffffffffffffff;", 1, "9223372036854775807 is beyond the 32 bits"),
    ("const word a = 0x80000000;", 1, "2147483648 is beyond the 32 bits"),
    ("const word a = 65536 * 65536 - 1;", 1, "4294967296 is beyond the 32 bits"),
    ("const word a = 0 << 32;", 1, "a shift by 32"),
    ("const word a = 1;\nconst word b = a | 4;", 2, "can't compute with 'a'"),
    ("const word a = 1;\nconst long b = -a;", 2, "can't compute with 'a'"),
    ("const word a = 5 -2;", 1, "put a space after '-'"),
    ("const word a = 5+2;", 1, "put a space after '+'"),
    ("const word a = --2;", 1, "takes '--' for one operator"),
    (operations("void Word();"), 2, "'Word' is already declared"),
    ("struct S { word a[2 * 2]; };", 1, "but found '*'"),
    ("typedef sequence<octet, 2 * 2> S;", 1, "but found '*'"),
    ("[uuid(2 * 2)] interface I {};", 1, "but found '*'"),
    ("const word a = 1;\nconst word A = 2;", 2, "'A' is already declared at"),
    ("module m { const word a = 1; };\nconst word m_a = 2;", 2, "'m_a' is already declared at"),
    ("struct S { word a;\nword A; };", 2, "'A' is already declared"),
    (operations("void f();", "void F();"), 3, "'F' is already declared"),
    (operations("void f(in word b,", "in word B);"), 3, "'B' is already declared"),
    ("struct S { word a; };" + operations("void s();", "void f(in S a);"), 3, "take 'S' for 's'"),
    ("const word a = 1;\nmodule m { const word A = 2; const word b = a; };", 2, "take 'a' for 'A'"),
    ("const word a = 1;\nconst word b = protocol::a;", 2, "'protocol::a' is not declared"),
    ("module protocol {};", 1, "what is outside any module"),
    (operations("void f(in word context);"), 2, "'context' is reserved by IDL4"),
    ("const word linux = 1;", 1, "'linux' is reserved by IDL4"),
    (operations("void f(in sequence<octet, 4> a);"), 2, "give it a name with typedef"),
    (operations("void f([prealloc] in word a);"), 2, "only for an out parameter"),
    ("#ifndef A_IDL\n#define A_IDL\nconst word a = 1;", 1, "an include guard is"),
    ("const word a = 1;\n#endif", 2, "an include guard is"),
    ("#ifndef ERRORS_IDL\n#define OTHER_IDL\n#endif", 1, "an include guard is"),
    (guarded("BAKLAVA_ERRORS", '#include "errors.idl"'), 1, "already guards"),
    ('const word a = 1; #include "errors.idl"', 1, "a line of its own"),
    ("\n// a path such as C:\\\nconst word a = 1;", 2, "ends in a backslash"),
]


@pytest.mark.parametrize(("text", "line", "cause"), MISTAKES, ids=[case[2] for case in MISTAKES])
def test_a_mistake_is_reported_with_file_line_and_cause(tmp_path, text, line, cause):
    with pytest.raises(IdlError) as caught:
        load(tmp_path, text)
    assert str(caught.value).startswith(f"{tmp_path}/a file é.idl:{line}: error: ")
    assert cause in str(caught.value)


def test_a_file_that_is_included_needs_a_guard(tmp_path):
    (tmp_path / "b.idl").write_text("const word b = 1;")
    with pytest.raises(IdlError, match="has no include guard"):
        load(tmp_path, '#include "b.idl"')


def test_the_command_prints_one_line_and_writes_nothing(tmp_path):
    (tmp_path / "bad.idl").write_text("\nconst thing a = 1;")
    command = [sys.executable, "-m", "baklava.idl", "-o", tmp_path / "out", tmp_path / "bad.idl"]
    run = subprocess.run(command, cwd=ROOT / "host", capture_output=True, text=True)
    assert run.returncode == 1
    assert run.stderr == f"{tmp_path}/bad.idl:2: error: 'thing' is not declared\n"
    assert not (tmp_path / "out").exists()


def test_crlf_and_a_byte_order_mark_change_nothing(tmp_path):
    text = (ROOT / "idl/directory.idl").read_text()
    assert render(load(tmp_path, "\ufeff" + text.replace("\n", "\r\n"))) == render(
        load(tmp_path, text)
    )


def test_constants_are_evaluated_as_in_c(tmp_path):
    unit = load(tmp_path, "const long a = -(010 + 0x10 * 2 << 1 | 1); const long b = a;")
    assert unit.visible["protocol::b"].value == -81


def test_parameters_lie_where_idl4_puts_them(tmp_path):
    unit = load(
        tmp_path,
        """
        struct Ints { int a[3]; }; struct Words { word a[2]; };
        struct Three { char a[3]; }; struct Chars { char a[24]; };
        typedef sequence<octet, 9> Bytes;
        [uuid(9)] interface I {
            [uuid(5)] short f(in fpage page, in Bytes bytes, in char c, in short s, in word w,
                in Ints ints, in Three three, in Words words, in Chars chars, in boolean b,
                in int i, in threadid t, out short o, out Words p, out word q);
        };""",
    )
    (operation,) = unit.visible["protocol::I"].operations
    request, reply = lay_out(operation.inputs), lay_out(operation.outputs)
    assert operation.label == 581
    assert " ".join(f"{field.name}@{field.offset}" for field in request.fields) == (
        "w@0 words@8 t@24 ints@32 chars@44 i@68 three@72 s@76 c@78 b@79"
    )
    assert (request.buffers[0].register, request.mappings[0].register) == (11, 13)
    assert [(field.name, field.offset) for field in reply.fields] == [
        ("p", 0),
        ("q", 16),
        ("o", 24),
        ("result", 26),
    ]
