"""The root task, the console and the task runtime, under servers that print their orders."""

import os
import random
import re
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from baklava.machine import Accelerator, Settings, Streams, run_stack
from baklava.stack import parse_stack
from support import BIN, KERNEL, MIB

PROGRAM = str(BIN / "test-system")
STOPS = ["high: stop", "low: stop"]

needs_restart = pytest.mark.skipif(bool(KERNEL), reason="restart needs the native kernel")


@dataclass
class Run:
    status: int
    clean: bool
    stdout: bytes
    stderr: str

    @property
    def lines(self):
        return self.stdout.decode().splitlines()


def app(*arguments, **keys):
    return {"program": PROGRAM, "args": list(arguments), "operator": True, **keys}


def boot(servers, apps, stdin=None, qemu_arguments=()):
    """The app named shell gets its own ELF file as its input."""
    kernel, memory = (Path(KERNEL), None) if KERNEL else (None, 64 * MIB)
    settings = Settings(kernel, Accelerator.TCG, memory, timeout=60, qemu_arguments=qemu_arguments)
    streams = Streams(stdin=stdin)
    program = [os.fsdecode(Path(PROGRAM).read_bytes())] if "shell" in apps else None
    outcome = run_stack(parse_stack({"server": servers, "app": apps}), settings, streams, program)
    stderr = streams.stderr.getvalue().decode()
    assert not outcome.problem, stderr
    return Run(outcome.status, outcome.clean, streams.stdout.getvalue(), stderr)


def layered(*arguments, low="plain", high="per-app", path="/some/file", **keys):
    servers = {
        "low": {"type": PROGRAM, "behaviour": low, "on": [], **keys},
        "high": {"type": PROGRAM, "behaviour": high, "on": f"low:{path}", **keys},
    }
    return boot(servers, {"shell": app(*arguments, root="high")})


def test_runtime_spawning_and_the_order_of_a_run():
    run = layered("checks")
    assert (run.stderr, run.status, run.clean) == ("", 0, True)
    assert run.lines == [
        "low: start with 0",
        "low: connect high to 'some/file'",
        "high: start with 1",
        "low: connect shell to 'some/file'",
        "high: connect shell to ''",
        "[test-system][words][two words][]",
        "[A=1][B= é]",
        "checked",
        *STOPS,
    ]


def test_a_crash_is_reported_before_its_parent_hears_of_it():
    causes = {
        "wild": "page fault writing 0x1234",
        "thread": "page fault writing 0x1234",
        "write-code": "page fault writing 0xe8[0-9a-f]{4}",
        "released": "page fault writing 0x1000000000",
        "stack": "stack overflow writing 0x63fff8",
        "divide": r"division error \(vector 0\)",
        "abort": "abort",
    }
    if not KERNEL:
        causes["run-data"] = "page fault executing 0x[0-9a-f]+"
        causes["port"] = r"protection fault \(vector 13\)"
    run = layered("crashes", *causes)
    pattern = "".join(
        f"root: child crashed: {cause}, ip 0x[0-9a-f]+\n(root:   .+\n)+shell: {how}\n"
        for how, cause in causes.items()
    )
    assert re.fullmatch(pattern, run.stderr), run.stderr
    in_thread = run.stderr.split("shell: ")[1].splitlines()
    assert re.search(r"poke\w* at tests/system/guest/crash.cc:\d+$", in_thread[2])
    assert "enter_thread" in in_thread[-1]
    assert (run.status, run.clean) == (3, True)


@pytest.mark.parametrize(
    ("arguments", "keys", "status", "clean", "stops", "message"),
    [
        (["exit", "2"], {}, 1, True, STOPS, ""),
        (["power-off"], {}, 0, True, STOPS, ""),
        (["crash", "wild"], {}, 3, True, STOPS, "root: shell crashed: page fault writing 0x1234"),
        (["steer", "kill", "high"], {"restart": False}, 0, False, ["low: stop"], ""),
        (["spin"], {"high": "refuse"}, 1, False, ["low: stop"], ""),
        (
            ["spin"],
            {"path": "/missing"},
            1,
            False,
            ["low: stop"],
            "open /missing: not found",
        ),
        (["spin"], {"high": "crash-at-start"}, 3, False, ["low: stop"], "root: high crashed"),
        (["steer", "crash", "high"], {"restart": False}, 3, False, ["low: stop"], "high crashed"),
        (["exit", "0"], {"high": "fail-at-stop"}, 1, False, STOPS, "root: high did not stop"),
        (["exit", "0"], {"low": "crash-at-stop"}, 3, False, STOPS, "root: low crashed"),
    ],
)
def test_how_a_run_ends(arguments, keys, status, clean, stops, message):
    run = layered(*arguments, **keys)
    assert (run.status, run.clean) == (status, clean)
    assert [line for line in run.lines if line.endswith("stop")] == stops
    assert message in run.stderr if message else run.stderr == ""


@needs_restart
def test_servers_restart_until_they_are_given_up():
    run = layered("restarts", patience=1)
    crash = "root: {} crashed: page fault writing 0x1234, ip IP"
    first_lines = re.sub("root:   .*\n", "", run.stderr)
    assert re.sub("ip 0x[0-9a-f]+", "ip IP", first_lines).splitlines() == [
        crash.format("low"),
        "root: restarting low",
        "root: low has lost the changes that were not yet synced",
        "root: low has not answered for 1 s",
        "root: restarting low",
        "root: high has not answered for 1 s",
        *["root: restarting high", crash.format("high")] * 4,
        "root: high is given up: it crashed or hung 5 times within a minute",
    ]
    assert (run.status, run.clean, run.lines[-1]) == (3, False, "low: stop")


@needs_restart
@pytest.mark.parametrize(
    ("steps", "keys", "status", "clean", "stops", "message"),
    [
        ("crash high", {}, 0, True, STOPS, "root: restarting high"),
        ("dirty high crash high", {}, 1, True, STOPS, "high has lost the changes"),
        ("slow low slow high kill high kill low", {"high": "plain"}, 0, True, STOPS, ""),
        ("hang low", {"patience": 1}, 3, False, ["high: stop"], "low has not answered for 1 s"),
        ("", {"high": "hang-at-stop", "patience": 1}, 3, False, STOPS, "high has not answered"),
        ("dirty low kill low", {"low": "refuse-restart"}, 3, False, [], "without low"),
    ],
)
def test_a_fault_just_before_the_end(steps, keys, status, clean, stops, message):
    test_how_a_run_ends(["steer", *steps.split()], keys, status, clean, stops, message)


def test_the_shell_ends_the_run_while_a_daemon_spins():
    run = boot({}, {"busy": app("spin", daemon=True), "shell": app("time")})
    assert (run.status, run.clean, run.stderr) == (0, True, "")
    assert abs(int(run.stdout) - time.time()) < 120


@pytest.mark.skipif(bool(KERNEL), reason="Pistachio ticks through the minute that this skips")
def test_the_run_waits_for_other_apps_and_names_them():
    apps = {
        "shell": app("exit", "0"),
        "slow": app("time-after-a-minute"),
        "quick": app("exit", "0"),
    }
    run = boot({}, apps, qemu_arguments=("-icount", "shift=0,sleep=off", "-rtc", "clock=vm"))
    assert (run.status, run.clean) == (0, True)
    assert int(run.stdout) > 0
    first, advice = run.stderr.splitlines()
    assert first == "root: shell has ended; waiting for slow"
    assert "daemon = true" in advice


@pytest.mark.parametrize(
    ("apps", "message"),
    [
        (
            {"shell": app("power-off"), "busy": app("spin"), "idle": app("spin", daemon=True)},
            "root: busy was cut off: the run was told to end\n",
        ),
        (
            {"shell": app("leave-child")},
            "root: child was cut off: shell ended without waiting for it\n",
        ),
    ],
    ids=["poweroff", "child"],
)
def test_work_that_is_cut_off_is_named_and_fails_the_run(apps, message):
    run = boot({}, apps)
    assert (run.status, run.clean, run.stderr) == (1, True, message)


@pytest.mark.skipif(bool(KERNEL), reason="Pistachio's tick needs the real-time clock to itself")
def test_the_time_of_day_follows_the_real_time_clock():
    # The kernel's clock then skips a sleep, and the real-time clock doesn't.
    skipping = ("-icount", "shift=0,sleep=off", "-rtc", "clock=host")
    began = time.time()
    run = boot({}, {"shell": app("time-after-a-minute")}, qemu_arguments=skipping)
    assert began - 4 < int(run.stdout) < time.time() + 4


def test_the_console_loses_no_byte_and_without_a_shell_all_apps_finish(tmp_path):
    data = random.Random(1).randbytes(30_000)
    (tmp_path / "input").write_bytes(data)
    with (tmp_path / "input").open("rb") as file:
        run = boot({}, {"quick": app("exit", "0"), "slow": app("echo")}, file.fileno())
    assert (run.status, run.stdout) == (0, data)
