"""Boots the bare root task in guest/ once, and reports each of its cases as a test."""

import re
from pathlib import Path

import pytest

from support import BIN, KERNEL, Baklava

SOURCES = sorted((Path(__file__).parent / "guest").glob("*.cc"))
CASES = [name for path in SOURCES for name in re.findall(r"^TEST\((\w+)\)", path.read_text(), re.M)]

pytestmark = pytest.mark.skipif(bool(KERNEL), reason="several cases would stop Pistachio")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    baklava = Baklava(tmp_path_factory.mktemp("kernel"))
    return baklava("run", "--root-task", BIN / "test-kernel", status=None, timeout=60)


@pytest.mark.parametrize("case", CASES)
def test_case(run, case):
    assert f"ok {case}" in run.lines, run.text + run.stderr


def test_kernel_outlives_every_case(run):
    assert (run.status, run.lines[-1]) == (0, f"ran {len(CASES):#x} cases"), run.text + run.stderr


def test_thread_without_a_pager_is_reported_once(run):
    report = r"^kernel: thread \w+ has no pager for address 0x50000000 at "
    assert len(re.findall(report, run.text, re.M)) == 1
