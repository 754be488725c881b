"""`run`: its input, output and exit statuses."""

import shutil
import subprocess
import tomllib

import pytest

from baklava.machine import Accelerator, qemu
from support import BIN, ENVIRONMENT, MACHINE, MIB, ROOT, Baklava


def test_demo_volume(baklava):
    run = baklava.shell("cat /README.txt")
    assert (run.stdout, run.stderr) == ((ROOT / "stacks/demo/README.txt").read_bytes(), "")


def test_stdout_is_exact_even_with_boot_messages(baklava, make_image):
    contents = bytes(range(256)) * 300 + b"\x10x\x00\x01\r\nkernel panic: only text\n"
    card = make_image({"/all": contents})
    assert baklava.shell("cat /all", options=["--image", card, "-v"]).stdout == contents


def test_first_failure_stops_the_commands(baklava):
    run = baklava.shell("echo one", "cat /absent", "echo two", status=1)
    assert run.text == "one\n"
    assert "/absent: No such file or directory" in run.stderr


def test_script_saved_on_windows(baklava, tmp_path):
    script = tmp_path / "script.txt"
    script.write_text("# a comment\necho été\n\necho 'a  b'", "utf-8-sig", newline="\r\n")
    assert baklava("run", "--script", script).text == "été\na  b\n"


def test_script_in_an_ascii_locale(tmp_path):
    (tmp_path / "script").write_text("echo été 日本", "utf-8")
    done = subprocess.run(
        [*Baklava.COMMAND, "run", *MACHINE, "--timeout", "120", "--script", tmp_path / "script"],
        env=ENVIRONMENT | {"LC_ALL": "C", "PYTHONUTF8": "0"},
        capture_output=True,
    )
    assert (done.stdout.decode(), done.stderr) == ("été 日本\n", b"")


def test_script_of_the_largest_size_runs(baklava, tmp_path):
    (tmp_path / "script").write_bytes(b"\necho end".rjust(8 * MIB, b"#"))
    assert baklava("run", "--script", "script").text == "end\n"


def test_piped_commands(baklava):
    run = baklava("run", input=b"".join(b"echo line %d\n" % number for number in range(400)))
    assert run.lines == [f"line {number}" for number in range(400)]


def test_piped_data(baklava):
    data = bytes(range(256)) * 80 + b"\x10d\x10s" + b"\x10" * 9000 + b"\x04"
    assert baklava.shell("cat > /a", "cat", "cat /a", input=data).stdout == data


def test_version(baklava):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert baklava("--version").text == f"baklava {project['version']}\n"


def test_kernel_folder_with_an_awkward_name(baklava, tmp_path):
    folder = tmp_path / "my kernel, v2"
    folder.mkdir()
    for name in ("kickstart", "kernel", "sigma0"):
        shutil.copy(BIN / name, folder)
    assert baklava.shell("echo up", options=["--kernel", folder]).text == "up\n"

    (folder / "kickstart").write_text("not a loader" * 1000)
    assert "QEMU failed" in baklava.shell("ls", options=["--kernel", folder], status=3).stderr


def test_least_memory_that_is_accepted_is_enough(baklava):
    refusal = baklava.shell("ls", options=["--memory", "8MiB"], status=2).stderr
    least = refusal.split("at least ")[1].split(",")[0]
    assert baklava.shell("cp -r /docs /copy", "echo up", options=["--memory", least]).text == "up\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--memory", "lots"], "--memory: 'lots' is not a size"),
        (["--memory", "900TiB"], "this host has"),
        (["--timeout", "0"], "--timeout: must be"),
        (["--script", "absent"], "--script: absent: No such file"),
        (["--script", "/dev/zero"], "--script: /dev/zero: is too large; the limit is 8"),
        (["--script", "absent", "-c", "ls"], "not both"),
        (["--kernel", "."], "kickstart: No such file"),
        (["--root-task", "absent"], "--root-task: absent: No such file"),
        (["--root-task", "absent", "-c", "ls"], "--root-task takes no"),
        (["absent.toml"], "absent.toml: No such file"),
        (["--colour"], "No such option"),
    ],
)
def test_bad_usage(baklava, options, cause):
    assert cause in baklava("run", *options, status=2).stderr


def test_accelerator_probe_tells_a_running_machine_from_a_stuck_one():
    assert qemu.firmware_runs(Accelerator.TCG, 60)
    assert not qemu.firmware_runs(Accelerator.TCG, 0)
