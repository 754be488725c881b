"""Pipelines, jobs, the environment and other apps: above all, what becomes of a failure."""

import re

import pytest

from support import BIN, MIB, Image, outlives_a_task

STUBBORN = ["--put", BIN / "test-stubborn"]


def each(*commands):
    return "\n".join(f"{command} && echo ok || echo failed" for command in commands)


def test_a_pipeline_fails_if_it_has_lost_something(baklava, make_image, tmp_path):
    files = {f"many/{'long name ' * 20}{number}": b"x" for number in range(200)}
    out = Image(tmp_path / "out.img")
    succeeding = (
        "cat /dev/zero | head -c 1 | wc -c",
        "/test-stubborn flood | head -1",
        "echo a | grep b | wc -l",
        "cp -rv many copy | head -c 0",
    )
    failing = (
        "cat missing | cat",
        "grep a missing | cat",
        "grep a < missing | cat",
        "echo a | grep b",
        "echo a | cat > /dev/full | cat",
        "echo a | nonsense | cat",
    )

    run = baklava.shell(
        each(*succeeding, *failing),
        options=["--image", make_image(files), "--save", out, *STUBBORN],
    )

    assert run.lines == ["1", "ok", "y", "ok", "0", "ok", "ok", *["failed"] * len(failing)]
    assert out.tree("/copy") == out.tree("/many")
    assert run.stderr.splitlines() == [
        "cat: missing: No such file or directory",
        "grep: missing: No such file or directory",
        "shell: missing: No such file or directory",
        "cat: write error: No space left on device",
        "shell: nonsense: command not found",
    ]


@outlives_a_task
def test_wait_kill_time_and_export(baklava):
    script = [
        "sleep 99 & /test-stubborn spin > /dev/null | cat & jobs; kill %1; kill -9 %2; wait",
        "cat missing &",
        each("wait", "kill %1", "wait %7"),
        "sleep 99 && echo no & kill %%; wait %1 || echo killed",
        "cat & wait",
        "export A='$b c' PATH=/none:/; test-stubborn A; A=d test-stubborn A; export | grep ' A='",
        "unset A; test-stubborn A | cat; echo $A; unset PATH",
        each("test-stubborn A", "time sleep 0.2 | cat"),
        "sleep 0.1 && echo late &",
    ]

    run = baklava.shell(*script, options=STUBBORN, input=b"for nobody\n")

    assert run.lines == [
        *("[1] Running  sleep 99", "[2] Running  /test-stubborn spin > /dev/null | cat"),
        *("failed", "failed", "failed", "killed"),
        *("$b c", "d", "export A='$b c'", "unset", "$A", "failed", "ok", "late"),
    ]
    assert "shell: [1] Exit 1  cat missing\n" in run.stderr
    assert float(re.search(r"\nreal\t0m(\d+\.\d{3})s\n", run.stderr)[1]) >= 0.2


def test_what_was_written_for_sh_runs_as_there_or_not_at_all(baklava, tmp_path):
    (tmp_path / "tool").write_bytes(b"#!/bin/sh\r\ncd docs\r\nfalse || /test-stubborn PWD\r\n")
    (tmp_path / "careful").write_text("if false\nthen\n echo no\nfi\n")
    script = each(
        "./tool unused",
        "echo $A | cat",
        "sh -c 'echo $A'",
        "sh careful",
        "sh missing",
        "sh test-stubborn",
    )

    run = baklava.shell(script, options=["--put", "tool", "--put", "careful", *STUBBORN])

    assert run.lines == ["/docs", "ok", "$A", "ok", *["failed"] * 4]
    assert [line.split(";")[0] for line in run.stderr.splitlines()] == [
        "shell: syntax error: nothing is expanded",
        "shell: syntax error: this shell has no 'if'",
        "sh: missing: No such file or directory",
        "sh: test-stubborn: Exec format error",
    ]


@pytest.mark.parametrize(
    ("script", "report"),
    [
        ("sleep 0.1 && echo a > /dev/full & echo end", "[1] Exit 1  sleep 0.1 && echo"),
        ("sleep 99 & cat missing; kill %1", "[1] Cut off  sleep 99"),
        ("sleep 99 & poweroff", "[1] Cut off  sleep 99"),
    ],
)
def test_a_job_that_fails_or_is_cut_off_fails_the_run(baklava, script, report):
    assert report in baklava.shell(script, status=1).stderr


def test_a_stopped_mv_loses_nothing(baklava):
    """It prints more names than a pipe holds, and so stands half way once the reader has some."""
    stack = baklava.stack("""
        server.one = { type = "scratch" }
        server.two = { type = "scratch" }
        server.view = { type = "view", mounts = { "/" = "one", "/two" = "two" } }
        app.shell = { program = "shell", root = "view" }
    """)
    (baklava.folder / "tree").mkdir()
    for number in range(400):
        (baklava.folder / f"tree/{number:0>200}").write_bytes(b"x" * 1000)
    script = [
        "mv -v tree two | sh -c 'head -c 1 > started; sleep 99' &",
        " || ".join(["sh -c 'sleep 0.1; grep -qs . started'"] * 300),
        "ls -A two; kill %1; wait; ls -A two; cat tree/* | wc -c",
    ]

    run = baklava.shell(*script, options=[stack, "--put", "tree"])

    assert run.lines == [".mv-partial", "400000"]


def test_as_tries_the_rules_of_another_app(baklava, make_image):
    stack = baklava.stack("""
        server.disk = { type = "ramdisk" }
        server.fat = { type = "fat", on = "disk" }
        app.shell = { program = "shell", root = "guard" }
        app.guest = { program = "shell", root = "guard", operator = false, args = ["-c", ""] }
        [server.guard]
        type = "access"
        on = "fat"
        rules = [
            { app = "shell", path = "/**", allow = ["read", "write"] },
            { app = "guest", path = "/open/**", allow = ["read"] },
        ]
    """)
    card = make_image({"open/a b": b"text\n", "secret": bytes(MIB)})
    script = each(
        "as guest cat open/* | cat",
        "as guest /test-stubborn A",
        "as guest cat secret",
        "as guest sh -c 'echo > open/new'",
        "as guest as shell cat secret",
        "as nobody ls",
    )

    run = baklava.shell(script, options=[stack, "--image", card, *STUBBORN])

    assert run.lines == ["text", "ok", "unset", "ok", *["failed"] * 4]
    assert run.stderr.splitlines() == [
        "cat: secret: Permission denied",
        "shell: open/new: Permission denied",
        "shell: only an operator can run a command as 'shell'",
        "shell: the stack has no app named 'nobody'",
    ]
