"""Short seeded rounds of each libFuzzer target, or long ones: see docs/testing/fuzzing.md."""

import os
import re
import subprocess

import pytest

from fuzz.seeds import TARGETS
from support import ROOT

SECONDS = int(os.environ.get("FUZZ_SECONDS", "0"))
BUILD = ROOT / "build/fuzz"
SHORT_RUNS = {
    "fat": 150,
    "exfat": 150,
    "ext": 150,
    "store": 40,
    "tar": 300,
    "partition": 400,
    "qcow2": 200,
    "acpi": 2000,
    "dmar": 1000,
    "luks": 400,
    "configuration": 600,
    "usb": 3000,
}


@pytest.mark.parametrize("target", TARGETS)
def test_fuzzer_finds_nothing(target, tmp_path):
    seeds = tmp_path / "seeds"
    seeds.mkdir()
    for number, seed in enumerate(TARGETS[target](tmp_path)):
        (seeds / str(number)).write_bytes(seed)
    if SECONDS:
        corpus = BUILD / "corpus" / target
        corpus.mkdir(parents=True, exist_ok=True)
        command = [BUILD / "fast", f"-max_total_time={SECONDS}", corpus]
    else:
        command = [BUILD / "quick", "-seed=1", f"-runs={SHORT_RUNS[target]}"]
    limits = ["-max_len=8192", "-timeout=20", "-malloc_limit_mb=64", "-print_funcs=0"]

    run = subprocess.run(
        [*command, seeds, *limits, f"--target={target}", f"-artifact_prefix={BUILD}/{target}-"],
        capture_output=True,
        errors="replace",
        timeout=SECONDS + 200,
    )

    assert run.returncode == 0, run.stderr[-8000:]
    print(target, *re.findall(r"#\d+\sDONE.*", run.stderr))
    first, *_, last = map(int, re.findall(r" cov: (\d+)", run.stderr))
    assert SECONDS or last > first, "the mutations reached no new code"
