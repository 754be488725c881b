"""./baklava on a machine that lacks packages, with a stand-in for apt."""

import shutil
import subprocess

from support import ROOT


def test_command_is_printed_where_packages_cannot_be_installed(tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("bash", "dirname", "env", "flock", "mkdir", "readlink"):
        (tools / name).symlink_to(shutil.which(name))
    for name in ("apt-get", "sudo"):
        (tools / name).write_text("#!/bin/sh\nexit 100\n")
        (tools / name).chmod(0o755)
    checkout = tmp_path / "my checkout"
    (checkout / "host/baklava").mkdir(parents=True)
    shutil.copy(ROOT / "host/baklava/debian-packages.txt", checkout / "host/baklava")
    launcher = shutil.copy(ROOT / "baklava", checkout)

    run = subprocess.run([launcher, "run"], env={"PATH": tools}, capture_output=True, text=True)

    assert (run.returncode, run.stdout) == (2, "")
    command = run.stderr.splitlines()[-1].split()
    assert "install" in command
    assert {"qemu-system-x86", "mtools", "python3-venv"} <= set(command)
