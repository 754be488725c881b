"""`check` never disagrees with the access server."""

import pytest

RW = '["read", "write"]'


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
# Here only the volume, or two servers together, could tell that nothing may be written.
UNDECIDED = {"dot in a wild name", "dot that would widen", "two guards"}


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
def test_check_says_what_the_running_stack_does(baklava, make_image, case):
    servers, root, file, rights = CASES[case]
    inner = make_image({"/f": b"text\n"}, size=1 << 20).path.read_bytes()
    card = make_image({"/f": b"text\n", "/Long Name/f": b"text\n", "/in.img": inner})
    path = baklava.stack(f"""
        app.shell = {{ program = "shell", root = "{root}" }}
        [server]
        disk = {{ type = "ramdisk", image = "{card}" }}
        fat = {{ type = "fat", on = "disk" }}
        {servers}""")

    check = baklava("check", path)
    drawn = check.text.split(f"under {file.removesuffix('/f') or '/'}\n")[-1].splitlines()
    lines = [line for line in drawn if line.startswith(("read ", "write "))][:2]
    script = f"cat {file} || cd /; echo > {file} && echo written || cd /"
    run = baklava.shell(script, options=[path], status=int(case == "root unread"))

    assert check.stderr == ""
    assert run.lines == ["text"] * ("r" in rights) + ["written"] * ("w" in rights)
    shown = "rw" if case in UNDECIDED else rights
    assert ["refused" not in line for line in lines] == ["r" in shown, "w" in shown]
