"""`run` as a process: on a terminal, under signals, and when its QEMU dies."""

import os
import pty
import select
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from support import ENVIRONMENT, MACHINE, Baklava, Image

PATIENCE = 60


class Interactive:
    """An interactive run whose controlling terminal the test holds."""

    def __init__(self, folder):
        self.keyboard, self.terminal = pty.openpty()
        self.original_mode = termios.tcgetattr(self.terminal)
        self.process = subprocess.Popen(
            [*Baklava.COMMAND, "run", *MACHINE, "--timeout", "120", "--save", "out.img"],
            cwd=folder,
            env=ENVIRONMENT,
            preexec_fn=self._take_terminal,
        )

    def _take_terminal(self):
        os.login_tty(self.terminal)
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)

    def type(self, keys):
        os.write(self.keyboard, keys)

    def expect(self, wanted):
        screen = b""
        while wanted not in screen:
            assert select.select([self.keyboard], [], [], PATIENCE)[0], screen
            screen += os.read(self.keyboard, 4096)

    def qemu(self):
        """A descriptor for the QEMU process, which turns readable when that ends."""
        pid = self.process.pid
        return os.pidfd_open(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()))

    def restored(self):
        return termios.tcgetattr(self.terminal) == self.original_mode


@pytest.fixture
def shell(tmp_path):
    run = Interactive(tmp_path)
    try:
        run.expect(b"$ ")
        yield run
    finally:
        run.process.kill()
        run.process.wait()
        os.close(run.keyboard)
        os.close(run.terminal)


def test_keys_reach_the_shell_and_the_terminal_is_restored(shell, tmp_path):
    assert not shell.restored()
    shell.type(b"dropped\x03echo 'a'bx\x7fc\r")
    shell.expect(b"\nabc\r\n")
    shell.type(b"\x04")
    assert shell.process.wait(PATIENCE) == 0
    assert shell.restored()
    assert (tmp_path / "out.img").exists()


def test_quit_key_aborts(shell, tmp_path):
    shell.type(b"\x1c")
    assert shell.process.wait(PATIENCE) == 128 + signal.SIGQUIT
    assert shell.restored()
    assert list(tmp_path.iterdir()) == []


def test_hang_up_saves(shell, tmp_path):
    shell.type(b"echo kept > /a; echo 'do'ne; cat > /b\r")
    shell.expect(b"done")
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), shell.keyboard)
    assert shell.process.wait(PATIENCE) == 128 + signal.SIGHUP
    assert Image(tmp_path / "out.img").read("/a") == b"kept\n"


def test_no_qemu_outlives_the_command(shell, tmp_path):
    qemu = shell.qemu()
    shell.process.kill()
    assert select.select([qemu], [], [], PATIENCE)[0]
    assert list(tmp_path.iterdir()) == []


def test_death_of_qemu_is_a_crash(shell, tmp_path):
    signal.pidfd_send_signal(shell.qemu(), signal.SIGKILL)
    shell.expect(b"QEMU was ended by signal 9")
    assert shell.process.wait(PATIENCE) == 3
    assert list(tmp_path.iterdir()) == []
