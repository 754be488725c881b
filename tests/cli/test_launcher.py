"""./baklava on other machines, made of stand-ins for their programs."""

import re
import shutil
import subprocess
import sys

import pytest

from support import BIN, ENVIRONMENT, ROOT

# Knows the packages in $OFFERED, as NAME=VERSION, and notes what it is asked to install.
APT_GET = """
case " $* " in
*" --simulate "*) [[ " $OFFERED " == *" ${!#}="* ]] ;;
*" install "*) echo "$*" >installed; exit 100 ;;
esac
"""
APT_CACHE = '[[ " $OFFERED " =~ " ${!#}="([^ ]*) ]] && echo "  Candidate: ${BASH_REMATCH[1]}"'
SUDO = '[[ $1 == -n ]] && shift; exec "$@"'
OLD_PYTHON = "[[ $1 == --version ]] && echo Python 3.10.12"
APT = {"apt-get": APT_GET, "apt-cache": APT_CACHE, "sudo": SUDO}
DEBIAN_13 = "python3=3.13.5-1 g++=4:14.2.0-1 newlib-source=4.5.0.20241231-1 cargo=1.85.1"


@pytest.fixture
def launch(tmp_path):
    """Gives the last line of the refusal, and what apt-get was asked to install."""

    def run(programs, command="run", offered=DEBIAN_13):
        tools = tmp_path / "bin"
        tools.mkdir()
        for name in (
            "bash",
            "dirname",
            "env",
            "flock",
            "mkdir",
            "readlink",
            "sed",
            "sort",
            "uname",
        ):
            if name not in programs:
                (tools / name).symlink_to(shutil.which(name))
        for name, script in programs.items():
            (tools / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
            (tools / name).chmod(0o755)
        checkout = tmp_path / "my checkout"
        (checkout / "host/baklava").mkdir(parents=True)
        shutil.copy(ROOT / "host/baklava/debian-packages.txt", checkout / "host/baklava")
        launcher = shutil.copy(ROOT / "baklava", checkout)
        run = subprocess.run(
            [launcher, command],
            cwd=tmp_path,
            env={"PATH": tools, "OFFERED": offered},
            capture_output=True,
            text=True,
        )
        assert (run.returncode, run.stdout) == (2, "")
        assert not (checkout / ".venv").exists()
        installed = tmp_path / "installed"
        return run.stderr.splitlines()[-1], installed.read_text() if installed.exists() else ""

    return run


def test_command_is_printed_where_packages_cannot_be_installed(launch):
    command, _ = launch(APT | {"apt-get": "exit 100"})
    assert {"install", "qemu-system-x86", "mtools", "python3-venv"} <= set(command.split())


@pytest.mark.parametrize("cargo", ["cargo", "cargo-web"])
def test_a_package_is_installed_by_the_name_that_the_release_has(launch, cargo):
    _, installed = launch(APT, "test", offered=f"{DEBIAN_13} {cargo}=1.85")
    assert [name for name in installed.split() if "cargo" in name] == [cargo]


@pytest.mark.parametrize(
    ("programs", "offered", "reason"),
    [
        (APT | {"python3": OLD_PYTHON}, DEBIAN_13, "Python 3.11 or later, not 3.10.12"),
        (APT, "python3=3.9.2-3", "Python 3.11 or later, not 3.9.2"),
        (APT | {"x86_64-linux-gnu-g++": "echo 11"}, DEBIAN_13, "GCC 12 or later, not 11"),
        (APT, "python3=3.11.0 g++=4:11.2.0-1ubuntu1", "GCC 12 or later, not 11.2.0"),
        (APT | {"uname": "echo Darwin arm64"}, DEBIAN_13, "Linux on x86-64, not Darwin arm64"),
        ({}, "", "no apt-get to install"),
    ],
)
def test_an_unsupported_host_is_told_before_anything_is_installed(
    launch, programs, offered, reason
):
    message, installed = launch(programs, offered=offered)
    assert reason in message
    assert installed == ""


@pytest.mark.parametrize(
    ("arguments", "target"),
    [
        ("run", "demo"),
        ("run --accel tcg -c ls -c pwd", "demo"),
        ("run -c", "product"),
        ("run -c ls --image card.img", "product"),
        ("run my.toml", "product"),
        ("mount", "product"),
    ],
)
def test_a_first_run_builds_only_what_it_needs(tmp_path, arguments, target):
    (function,) = re.findall(r"^target_for\(\).*?^}", (ROOT / "baklava").read_text(), re.M | re.S)
    script = f'set -euo pipefail; root=$PWD\n{function}\ntarget_for "$@"'
    command = ["bash", "-c", script, "baklava", *arguments.split()]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == f"{target}\n"
    (tmp_path / "build/kit").mkdir(parents=True)
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "product\n"


def test_the_demo_boots_with_only_its_own_programs(tmp_path):
    shutil.copytree(ROOT / "host/baklava", tmp_path / "host/baklava")
    (tmp_path / "build/bin").mkdir(parents=True)
    for path in "stacks", "kernel-config", "build/demo.img":
        (tmp_path / path).symlink_to(ROOT / path)
    (programs,) = re.findall(r'DEMO_PROGRAMS = "(.*)"', (ROOT / "stacks/SConscript").read_text())
    for name in programs.split():
        shutil.copy(BIN / name, tmp_path / "build/bin")
    options = "--accel", "tcg", "--timeout", "60", "-c", "cat /README.txt"
    shown = subprocess.check_output(
        [sys.executable, "-P", "-m", "baklava", "run", *options],
        env=ENVIRONMENT | {"PYTHONPATH": str(tmp_path / "host")},
        stdin=subprocess.DEVNULL,
    )
    assert shown == (ROOT / "stacks/demo/README.txt").read_bytes()
