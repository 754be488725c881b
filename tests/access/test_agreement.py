"""`check` never disagrees with the access server."""

import itertools
import random
import unicodedata

import pytest

from baklava.stack import load_stack, rules
from baklava.stack.picture import print_picture
from support import ROOT, tool

RW = '["read", "write"]'


def ask(questions):
    text = "".join("\t".join(fields) + "\n" for fields in questions)
    return tool(ROOT / "build/host/test-judge", input=text.encode()).decode().split("\n")[:-1]


def words(letters, most):
    return ["".join(w) for n in range(1, most + 1) for w in itertools.product(letters, repeat=n)]


def test_the_same_apps_match_a_rule():
    pairs = list(itertools.product(["", *words("aé*?[", 3), "[a]"], [*words("aAé", 2), "aaa"]))
    questions = []
    for pattern, label in pairs:
        questions += [["clear"], ["rule", pattern, "**", "1"], ["judge", label, "x"]]
    assert [str(int(rules.applies_to(*pair))) for pair in pairs] == ask(questions)


def test_the_same_letters_differ_only_in_case():
    # Python's Unicode may be newer than the server's, and an older one is common to both.
    known = unicodedata.ucd_3_2_0.category
    letters = [
        c for c in map(chr, range(0x10500)) if all(known(x)[0] != "C" for x in c + c.upper())
    ]
    assert list(rules.fold_case("".join(letters))) == list(*ask([["fold", "".join(letters)]]))


def test_a_right_is_called_refused_exactly_if_the_server_allows_no_path():
    seeded = random.Random(12)
    parts = ["**", "**", "*", "a", "a", "b", "é", "?", "a*", "*b", "?*", "??", "[a]", "a~"]
    names = ["a", "b", "é", "ab", "xx", "[a]"]
    beneath = [*names, *map("/".join, itertools.product(names, repeat=2)), "a/a/a", "x/x/x/x"]
    questions, claims = [], []
    for _ in range(400):
        place = seeded.choices(names, k=seeded.randrange(3))
        written = [
            ("/".join(seeded.choices(parts, k=seeded.randint(1, 3))), seeded.random() < 0.5)
            for _ in range(seeded.randint(1, 5))
        ]
        gate = rules.Gate(written, "/".join(place))
        example = rules.allowed_beneath([gate])
        tries = [example[1:]] if example else beneath
        questions += [["clear"], *(["rule", "*", p, str(int(allows))] for p, allows in written)]
        questions += [["judge", "app", "/".join([*place, path])] for path in tries]
        questions += [["judge", "app", gate.path]]
        claims += [(gate, bool(example))] * len(tries) + [(gate, rules.allows_place(gate))]

    assert 100 < sum(claim for _, claim in claims) < 600
    for (gate, claim), answer in zip(claims, ask(questions), strict=True):
        assert claim == (answer == "1"), gate


def test_rules_that_are_too_tangled_to_decide_are_not_called_refused():
    tangle = "*a" + "?" * 40
    assert rules.allowed_beneath([rules.Gate([(tangle, False), (tangle, True)], "")]) == ""


def rule(path, allow=RW, app="*"):
    return f'{{ app = "{app}", path = "{path}", allow = {allow} }}'


def guard(*written, on="fat", name="guard"):
    return f'{name} = {{ type = "access", on = "{on}", rules = [{", ".join(written)}] }}\n'


VIEW = 'view = { type = "view", mounts = { "/" = "fat", "/m" = "fat:/Long Name" } }\n'
INNER = 'inner = { type = "fat", on = "guard:/in.img" }\n'
READ = '["read"]'

# The servers, the shell's root, a file there, and whether it can be read and written.
CASES = {
    "app pattern": (guard(rule("/**", app="sh*")), "guard", "/f", "rw"),
    "app denial": (guard(rule("/**", "[]", "s?ell"), rule("/**")), "guard", "/f", ""),
    "trailing dot": (guard(rule("/long name./**")), "guard:/Long Name", "/f", "rw"),
    "dot after a wildcard": (
        guard(rule("/*/f. "), rule("/**", READ)),
        "guard:/Long Name",
        "/f",
        "rw",
    ),
    "dot in a wild name": (
        guard(rule("/L*e./**", READ), rule("/**")),
        "guard:/Long Name",
        "/f",
        "r",
    ),
    "dot that would widen": (
        guard(rule("/*./**"), rule("/**", READ)),
        "guard:/Long Name",
        "/f",
        "r",
    ),
    "alias in a rule": (guard(rule("/LONGNA~1/**")), "guard:/Long Name", "/f", "rw"),
    "alias in a root": (guard(rule("/*~1/**", "[]"), rule("/**")), "guard:/LONGNA~1", "/f", "rw"),
    "wild denial": (guard(rule("/L*/**", READ), rule("/**")), "guard:/long name", "/f", "r"),
    "wild miss": (guard(rule("/x*/**"), rule("/**", READ)), "guard:/Long Name", "/f", "r"),
    "root unread": (guard(rule("/Long Name/*")), "guard:/Long Name", "/f", ""),
    "on a view": (VIEW + guard(rule("/m/**", READ), rule("/**"), on="view"), "guard", "/m/f", "r"),
    "beside a mount": (
        VIEW + guard(rule("/m/**"), rule("/**", READ), on="view"),
        "guard",
        "/f",
        "r",
    ),
    "a server's label": (guard(rule("/in.img", READ, "inner")) + INNER, "inner", "/f", "r"),
    "two guards": (
        guard(rule("/*.a"), rule("/**", READ), on="fat")
        + guard(rule("/*.b"), rule("/**", READ), on="guard", name="top"),
        "top",
        "/f",
        "r",
    ),
}


def test_a_denial_with_trailing_dots_covers_what_is_made_later(baklava):
    denials = [rule(path, "[]") for path in ("/new/keys./**", "/*/secret*.")]
    path = baklava.stack(f"""
        app.shell = {{ program = "shell", root = "guard" }}
        [server]
        disk = {{ type = "ramdisk", size = "1MiB" }}
        fat = {{ type = "fat", on = "disk", format = true }}
        {guard(*denials, rule("/**"))}""")
    run = baklava.shell("mkdir /new /new/keys /new/secret1 /new/free", options=[path], status=1)
    assert run.stderr.count("Permission denied") == 2


@pytest.mark.parametrize("case", CASES)
def test_check_says_what_the_running_stack_does(baklava, make_image, capsys, case):
    servers, root, file, rights = CASES[case]
    inner = make_image({"/f": b"text\n"}, size=1 << 20).path.read_bytes()
    card = make_image({"/f": b"text\n", "/Long Name/f": b"text\n", "/in.img": inner})
    path = baklava.stack(f"""
        app.shell = {{ program = "shell", root = "{root}" }}
        [server]
        disk = {{ type = "ramdisk", image = "{card}" }}
        fat = {{ type = "fat", on = "disk" }}
        {servers}""")

    stack = load_stack(path)
    print_picture(stack)
    drawn = (
        capsys.readouterr().out.split(f"under {file.removesuffix('/f') or '/'}\n")[-1].splitlines()
    )
    lines = [line for line in drawn if line.startswith(("read ", "write "))][:2]
    script = f"cat {file} || cd /; echo > {file} && echo written || cd /"
    run = baklava.shell(script, options=[path], status=int(case == "root unread"))

    assert stack.warnings == []
    assert run.lines == ["text"] * ("r" in rights) + ["written"] * ("w" in rights)
    assert ["refused" not in line for line in lines] == ["r" in rights, "w" in rights]
