"""The suite `queues`, on Baklava alone."""

from dataclasses import replace

import pytest

from baklava.errors import BaklavaError
from baklava_measure import runner, suites
from baklava_measure.queues import report
from baklava_measure.results import Results
from baklava_measure.workloads import Volume

WORKLOAD = suites.plan(["queues"], quick=True)[0]


def test_the_program_runs_each_case_and_checks_what_it_reads():
    output = runner.booting(WORKLOAD)(())
    rows = runner.workload_rows("baklava", WORKLOAD, output, output)
    assert [row.op for row in rows if row.ns] == [case.op for case in WORKLOAD.cases]
    with pytest.raises(BaklavaError, match="a read gave wrong bytes"):
        runner.booting(replace(WORKLOAD, volume=Volume()))(())


def test_a_row_is_for_one_request_and_meets_the_target_or_not():
    (workload, *_) = suites.plan(["queues"], quick=False, only=["deep_read"])
    rows = [
        row
        for system, each in (("baklava", 800), ("linux", 1000))
        for row in runner.workload_rows(
            system, workload, f"ticks_per_ms 0\nread,4096,32,4096 {each * 4096}\n", None
        )
    ]
    (section,) = report.sections(Results(rows))
    assert section.tables[0].lines == [["NVMe", "Read 4 KiB, depth 32", "800", "1,000", "0.80", ""]]
    (target,) = report.targets(Results(rows))
    assert target.cells[-1] == "missed"
