import json
import os
import re
import shutil
import tomllib

import pytest

from baklava.stack import catalog
from support import BIN, MACHINE, MIB, ROOT, tool

EXAMPLES = sorted(ROOT.glob("stacks/*.toml"))
FAT = """
    server.disk = { type = "ramdisk", size = "16MiB" }
    server.fat = { type = "fat", on = "disk", format = true }
"""
READS = "every mode reads the same bytes"
WRITES = "every mode writes exactly its bytes"
NAMES = "rename moves and replaces"
LINKS = "links and special files that are there are not opened"
FROZEN = "a read only directory refuses every change"
PROTECTED = "a protected file cannot be changed in any way"


def conform(baklava, *arguments, status=0):
    """For each server, each case's verdict with its reason or its details."""
    report = {}
    run = baklava("conform", *MACHINE, *arguments, status=None)
    text = run.text
    assert run.status == status, re.findall(r"^(?:==|FAILED|  ).*", text, re.M) or run.stderr
    for server, lines, passed in re.findall(r"^== (.+)\n((?s:.*?))^\1: (\d+) passed", text, re.M):
        cases = re.findall(r"^(ok|skipped|FAILED) +([^:\n]+)(.*(?:\n +.*)*)", lines, re.M)
        report[server] = {name: verdict + rest for verdict, name, rest in cases}
        assert list(report[server].values()).count("ok") == int(passed)
    return report


def cases_that(verdict, cases):
    return {case for case, text in cases.items() if text.startswith(verdict)}


def servers_of(stack):
    return tomllib.loads(stack.read_text())["server"]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_every_server_of_an_example_conforms_and_routes_as_drawn(baklava, tmp_path, example):
    folder = tmp_path / "my stacks, café"
    shutil.copytree(ROOT / "stacks", folder, ignore=shutil.ignore_patterns("images"))
    if "make-images" in example.read_text():
        tool(folder / "make-images")
    images = {path: path.read_bytes() for path in folder.glob("images/*")}
    stack = folder / example.name

    report = conform(baklava, stack, "--all")
    assert report.keys() == servers_of(stack).keys()
    assert all(cases[READS] == cases[WRITES] == "ok" for cases in report.values())
    assert next(iter(report.values()))[NAMES] == "ok"
    assert all(path.read_bytes() == contents for path, contents in images.items())

    lines = baklava.shell("echo hello > /a", "route /a", options=[stack]).lines
    routes = [line for line in lines if re.fullmatch(r"(base|read|write) \w+", line)]
    assert len(routes) == 3
    assert "\n".join(routes) in baklava("check", stack).text


def test_the_examples_use_every_type_that_passes_bytes_on():
    used = {server["type"] for stack in EXAMPLES for server in servers_of(stack).values()}
    assert used >= {name for name, each in catalog.types().items() if each.layer or each.per_app}


def test_all_of_posix_passes_the_layers_that_can_carry_it(baklava, tmp_path):
    top = tmp_path / "top"
    (top / "inner").mkdir(parents=True)
    (top / "link").symlink_to("inner")
    os.mkfifo(top / "fifo")
    with (top / "sparse").open("wb") as file:
        file.seek(MIB)
        file.write(b"data" * 2000)
        file.seek(2 * MIB)
        file.write(b"more" * 2000)
        file.truncate(3 * MIB)
    os.link(top / "sparse", top / "inner/second")
    tool("tar", "-cSf", tmp_path / "top.tar", "-C", top, ".")
    stack = baklava.stack("""
        server.disk = { type = "ramdisk", image = "top.tar" }
        server.tar = { type = "tar", on = "disk" }
        server.tree = { type = "scratch" }
        server.log = { type = "audit", on = "tree" }
        server.guard = { type = "access", on = "log", rules = [
            { path = "/secret/**", allow = [] },
            { path = "/**", allow = ["read", "write"] },
        ] }
        server.view = { type = "view", mounts = { "/" = "guard", "/tar" = "tar" } }
        server.scramble = { type = "scramble", on = "tree" }
    """)

    report = conform(baklava, stack, *(f"--server={name}" for name in ("view", "scramble", "tar")))

    elsewhere = {"a pin ends once", "a single file grows or says that it cannot"}
    assert cases_that("skipped", report["view"]) - elsewhere == {
        "revoke of a directory ends what was opened through it"
    }
    assert cases_that("skipped", report["scramble"]) - elsewhere == {
        "allocate gives storage and changes no byte",
        "punch takes its range from every route",
        LINKS,
        FROZEN,
        PROTECTED,
    }
    assert cases_that("ok", report["tar"]) >= {
        FROZEN,
        PROTECTED,
        LINKS,
    }


def faulty(*faults):
    program = json.dumps(str(BIN / "test-faulty-layer"))
    layers = (f'server.{f} = {{ type = {program}, on = "fat", fault = "{f}" }}\n' for f in faults)
    return FAT + "".join(layers)


def test_faulty_layers_fail_with_what_was_expected_and_what_came(baklava):
    expected = {
        "bypassed": (READS, r"string mode by its route\): expected \d+ as byte 0, got \d+"),
        "one_mode": (READS, r"window mode at the server\): expected \d+ as byte 0, got \d+"),
        "not_exclusive": ("open obeys its flags", "expected AlreadyExists, got success"),
        "wrong_error": ("directories are made and removed", "expected NotEmpty, got InputOutput"),
        "agreeable": ("a hard link is the same file", "expected NotPermitted, got success"),
    }
    report = conform(baklava, baklava.stack(faulty(*expected, "sound")), status=1)
    for server, (case, details) in expected.items():
        assert re.match(f"FAILED.*{details}", report[server][case], re.S), server
    assert not any(verdict.startswith("FAILED") for verdict in report["sound"].values())


def test_a_read_only_format_must_refuse_changes_and_tell_its_files_apart(baklava):
    program = json.dumps(str(BIN / "test-faulty-format"))
    expected = {
        "sound": [],
        "remove": [FROZEN, PROTECTED],
        "set_times": [FROZEN],
        "one_identity": ["no two files share an identity"],
    }
    formats = (
        f'server.{f} = {{ type = {program}, on = "fat", fault = "{f}" }}\n' for f in expected
    )
    report = conform(baklava, baklava.stack(FAT + "".join(formats)), status=1)
    assert {server: sorted(cases_that("FAILED", report[server])) for server in report} == {
        server: sorted(cases) for server, cases in expected.items()
    }


def test_a_layer_that_crashes_gives_status_3(baklava):
    run = baklava("conform", *MACHINE, baklava.stack(faulty("crash")), status=3)
    assert "crash" in run.stderr


def test_it_adapts_to_what_the_app_may_do(baklava, make_image):
    files = {"/docs/a.txt": bytes(range(256)) * 40, "/deep/inbox": None, "/secret/b": bytes(99)}
    card = make_image(files, size=4 * MIB)
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{card}" }}
        server.fat = {{ type = "fat", on = "disk" }}
        server.guard = {{ type = "access", on = "fat", rules = [
            {{ app = "clerk", path = "/secret/**", allow = [] }},
            {{ app = "clerk", path = "/deep/inbox/**", allow = ["read", "write"] }},
            {{ app = "clerk", path = "/**", allow = ["read"] }},
        ] }}
        server.shut = {{ type = "access", on = "fat", rules = [] }}
        server.view = {{ type = "view", mounts = {{ "/x/y" = {{ on = "fat", read_only = true }} }}}}
        server.locked = {{ type = "disk", image = "{card}", read_only = true }}
        app.shell = {{ program = "shell", root = "guard" }}
        app.clerk = {{ program = "shell", root = "guard" }}
    """)
    servers = ["guard", "shut", "view", "locked", "fat:/docs/a.txt"]
    options = ["--app", "clerk", *(f"--server={name}" for name in servers)]
    report = conform(baklava, stack, *options, status=1)
    failures = [
        (server, case)
        for server, cases in report.items()
        for case, verdict in cases.items()
        if verdict.startswith("FAILED")
    ]
    assert failures == [("shut", "there is a file to test")]
    verdicts = {
        server: [cases[case].partition(":")[0] for case in (READS, WRITES, NAMES, PROTECTED)]
        for server, cases in report.items()
    }
    assert verdicts == {
        "guard": ["ok", "ok", "ok", "ok"],
        "shut": ["skipped", "skipped", "skipped", "skipped"],
        "view": ["ok", "skipped", "skipped", "ok"],
        "locked": ["ok", "skipped", "skipped", "ok"],
        "fat:/docs/a.txt": ["ok", "ok", "skipped", "skipped"],
    }
    assert report["shut"][NAMES] == "skipped: found no directory to create files in (AccessDenied)"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--server=fta", "--server: there is no server 'fta'"),
        ("--server=disk:/a", "--server: 'disk' is one file"),
        ("--app=nobody", "--app: there is no app 'nobody'"),
    ],
)
def test_bad_usage_is_named(baklava, option, message):
    assert message in baklava("conform", baklava.stack(FAT), option, status=2).stderr
