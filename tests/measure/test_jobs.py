"""The whole jobs, their profile and their verdicts. Measured figures are not judged."""

import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from baklava.stack.choices import Choices
from baklava.stack.default import default_stack
from baklava_measure import stacks, suites
from baklava_measure.jobs import boots
from baklava_measure.jobs.suite import CORE, NEEDS, TITLES
from baklava_measure.report.publish import Destinations
from baklava_measure.report.targets import targets
from baklava_measure.results import Results
from baklava_measure.rows import Row
from baklava_measure.workloads import parse_output
from support import ROOT

PROGRAM = ROOT / "build/linux/jobs"


def test_every_job_runs_on_the_host_and_leaves_nothing(tmp_path):
    output = subprocess.check_output([PROGRAM, "twice", tmp_path, *TITLES], text=True)
    assert all(ticks > 0 for ticks in parse_output(list(TITLES), output))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("job", TITLES)
def test_a_job_needs_only_those_that_it_is_said_to(tmp_path, job):
    jobs = [job]
    while jobs[0] in NEEDS:
        jobs.insert(0, NEEDS[jobs[0]])
    output = subprocess.check_output([PROGRAM, "digits", "check", tmp_path / "a/b", *jobs])
    assert output.decode().split()[2::2] == jobs


# Spoils a byte of each write that has the size SPOILT.
SPOILER = """
#include <stdlib.h>
#include <string.h>
long __real_write(int file, const char* bytes, size_t count);
long __wrap_write(int file, const char* bytes, size_t count) {
    static char copy[1 << 17];
    memcpy(copy, bytes, count);
    copy[count / 2] ^= count == atol(getenv("SPOILT"));
    return __real_write(file, copy, count);
}
"""


def test_wrong_bytes_are_found_even_in_a_file_that_a_later_job_removes(tmp_path):
    sources = [*ROOT.glob("apps/bench/jobs/*.c"), *ROOT.glob("apps/bench/portable/*.c")]
    command = ["gcc", "-w", f"-I{ROOT}", "-Wl,--wrap=write", "-o", tmp_path / "jobs", *sources]
    subprocess.run([*command, "-xc", "-"], input=SPOILER, text=True, check=True)
    for size, passes, place in (
        ("64", "once", "what the jobs left"),
        ("700", "twice", "create_tree"),
    ):
        (tmp_path / size).mkdir()
        command = [tmp_path / "jobs", passes, tmp_path / size, "remove_tree"]
        run = subprocess.run(command, env={"SPOILT": size}, capture_output=True, text=True)
        assert (run.returncode, run.stdout) == (1, "")
        assert f"{place}: a read gave wrong bytes" in run.stderr


@pytest.mark.parametrize(
    ("passes", "job", "cause"),
    [("once", "nap", "nap: no such job"), ("thrice", "save", "once|twice|only|check FOLDER")],
)
def test_bad_usage_of_the_program_is_refused(tmp_path, passes, job, cause):
    run = subprocess.run([PROGRAM, passes, tmp_path, job], capture_output=True, text=True)
    assert run.returncode == 1
    assert cause in run.stderr


def test_a_profile_accounts_for_what_the_clock_counted(baklava, tmp_path):
    only = "--only", "list_tree"
    baklava("bench", "jobs", "--counts", *only, "--json", "rows.json", timeout=300)
    (row,) = json.loads((tmp_path / "rows.json").read_text())
    assert (row["suite"], row["op"], row["depth"], row["ns"]) == ("jobs", "list_tree", 3, None)

    options = "--profile", "--least", "0", "--link-order", "order.ld"
    text = baklava("bench", "jobs", *options, *only, timeout=300).text
    lines = re.findall(r"^ *([\d,]+) .*  (\S.*)$", text, re.MULTILINE)
    counts = {name: int(count.replace(",", "")) for count, name in lines}
    assert counts["in all"] == pytest.approx(row["instructions"], rel=0.02)
    assert counts["kernel"] > 0
    assert counts["fat"] == sum(n for name, n in counts.items() if name.startswith("fat: "))
    assert counts["jobs: list"] > 620 * 10
    assert "?" not in counts
    order = (tmp_path / "order.ld").read_text().splitlines()
    assert "*(.text.lstat)" in order
    assert "*(.text.list)" not in order


def test_a_job_runs_on_a_virtio_disk(baklava, tmp_path):
    options = "--counts", "--only", "create_tree", "--json", "rows.json"
    baklava("bench", "jobs-virtio", *options, timeout=300)
    (row,) = json.loads((tmp_path / "rows.json").read_text())
    assert row["instructions"] > 600 * 100


def test_a_disk_has_the_servers_that_users_get():
    theirs = default_stack(Choices(disks=[str(Path(__file__))])).servers.values()
    assert [each["type"] for each in stacks.guarded(virtio=True).values()] == [
        server.type for server in theirs
    ]


def test_systems_take_turns_and_a_time_is_the_median():
    (workload,) = suites.plan(["jobs"], quick=False, only=["save"])
    log = []

    def system(name, *ticks):
        figures = iter(ticks)

        def boot(passes, qemu_arguments):
            log.append((name, passes, bool(qemu_arguments)))
            return f"ticks_per_ms 1000\nsave {next(figures)}\n"

        return lambda each: lambda arguments: boot(each.options[0], arguments)

    systems = {"a": system("a", 7, 9, 1, 2), "b": system("b", 8, 5, 6, 4)}
    rows = boots.measure(workload, systems, 3, print)
    assert [(x.system, x.instructions, x.ns_q1, x.ns, x.ns_q3, x.samples) for x in rows] == [
        ("a", 7, 1000, 2000, 9000, 3),
        ("b", 8, 4000, 5000, 6000, 3),
    ]
    rounds = [("once", True), ("twice", False), ("once", False), ("once", False)]
    assert log == [(name, *each) for each in rounds for name in "ab"]


def made_up_rows():
    """vfat has fewer instructions, ext4 is quicker, and the first job is our worst."""
    costs = {"baklava": (100, 50), "linux-vfat": (1000, 200), "linux-ext4": (2000, 100)}
    rows = [
        Row(system, "jobs", job, None, None, None, None, *cost)
        for system, cost in (costs | {"linux-tmpfs": (800, 1)}).items()
        for job in TITLES
    ]
    return [replace(rows[0], instructions=800, ns=110), *rows[1:]]


def verdicts(rows):
    found = targets(Results(rows))
    return [
        (each.instructions.found, each.time and each.time.found, each.verdict) for each in found
    ]


def test_the_core_jobs_are_judged_against_the_better_peer():
    assert verdicts(made_up_rows()) == [
        (pytest.approx(0.1 * 8 ** (1 / 13)), pytest.approx(0.5 * 2.2 ** (1 / 13)), "met"),
        (0.8, pytest.approx(1.1), "missed"),
        (1, None, "met"),
    ]


@pytest.mark.parametrize("absent", [("baklava", "save"), ("linux-ext4", "save")])
def test_no_verdict_rests_on_some_of_the_rows(absent):
    rows = [row for row in made_up_rows() if (row.system, row.op) != absent]
    assert verdicts(rows)[:2] == [(None, None, "not measured")] * 2


def test_counts_alone_meet_no_target_of_time():
    rows = [replace(row, ns=None) if row.system == "baklava" else row for row in made_up_rows()]
    assert verdicts(rows)[0][1:] == (None, "not measured")


def test_each_lookup_is_judged_against_the_one_before():
    costs = {"100 files": 100, "1000 files": 150, "10000 files": 226}
    rows = [
        Row("baklava", "lookups", "random_stat", None, None, None, None, cost, 1, scale=scale)
        for scale, cost in costs.items()
    ]
    assert verdicts(rows) == [(1.5, None, "met"), (226 / 150, None, "missed")]


def test_the_report_has_each_job_and_its_shares(tmp_path):
    Destinations(markdown=tmp_path / "figures.md").write(made_up_rows())
    page = (tmp_path / "figures.md").read_text()
    assert "| 13 core, on a ramdisk | 0.12 | 0.80 | 0.53 | 1.10 | 1.00 |" in page
    assert re.search(rf"\| {CORE['create_tree']} \|.*\| 0.80 \| 1.10 \|", page)
    assert CORE["save"] in (tmp_path / "figures/jobs.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ipc", "--profile"], "--profile: name any of jobs"),
        (["jobs", "--profile", "--json", "rows.json"], "--profile gives no rows"),
        (["jobs", "--only", "nap"], "no operation 'nap' here; choose from create_tree"),
    ],
)
def test_bad_usage_is_refused(baklava, arguments, cause):
    assert cause in baklava("bench", *arguments, status=2).stderr
