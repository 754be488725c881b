"""A person's session, on a pseudo-terminal."""

import os
import pty
import select
import subprocess
from contextlib import contextmanager

from support import BIN, ENVIRONMENT, MACHINE, Baklava, Image

UP, LEFT = "\x1b[A", "\x1b[D"
PROMPT = "baklava:/$ "


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor = descriptor
        self.process = process

    def press(self, keys):
        assert os.write(self.descriptor, keys.encode()) == len(keys.encode())

    def type(self, keys, until="$ "):
        """Gives what appears after the line that was typed, up to the text `until`."""
        self.press(keys)
        seen = ""
        while not seen.partition("\n")[2].endswith(until):
            assert select.select([self.descriptor], [], [], 60)[0], seen
            seen += os.read(self.descriptor, 1).decode("latin-1").replace("\r", "")
        return seen.partition("\n")[2].encode("latin-1").decode()


@contextmanager
def session(*options):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*Baklava.COMMAND, "run", *MACHINE, "--timeout", "120", *options],
        env=ENVIRONMENT,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    )
    os.close(theirs)
    try:
        terminal = Terminal(ours, process)
        assert terminal.type("").endswith(PROMPT)
        yield terminal
    finally:
        process.terminate()
        process.wait()
        os.close(ours)


def test_editing_history_completion_and_a_program_reading_lines(make_image, tmp_path):
    card = make_image({"my docs/café.txt": b"text\n", "heir": (BIN / "test-heir").read_bytes()})
    out = Image(tmp_path / "out.img")
    with session("--image", card, "--save", out) as terminal:
        assert terminal.type(f"echo aé日\x7fc{LEFT}b\r") == f"aébc\n{PROMPT}"
        assert terminal.type(f"{UP} > note\r") == PROMPT
        assert terminal.type("rm note\x03") == PROMPT
        assert terminal.type("ls none\r").startswith("ls: cannot access 'none'")
        assert terminal.type("echo 'two\r", until="> ") == "> "
        assert terminal.type("lines'\r") == f"two\nlines\n{PROMPT}"
        assert terminal.type("cat m\t\t\r") == f"text\n{PROMPT}"
        assert terminal.type("/heir 0\r", until="typed\n").startswith("in / by auto")
        assert terminal.type("junk\x15okx\x7f\r\x04") == f"ok\ndone\n{PROMPT}"
        assert terminal.type("cd m\t\r") == "baklava:/my docs$ "
        terminal.press("\x04")
        assert terminal.process.wait(60) == 0
    assert out.read("/note") == "aébc\n".encode()


def test_ctrl_c_stops_the_command_and_keeps_the_run():
    stopped = f"^C\n{PROMPT}"
    with session("--put", BIN / "test-stubborn") as terminal:

        def start(command):
            assert terminal.type(f"{command}\r", until="ready\n") == "ready\n"

        def interrupt(ahead="", until="$ "):
            return "^C\n" + terminal.type(f"{ahead}\x03", until).removeprefix("^C\n")

        assert terminal.type("sleep 99 &\r").startswith("[1] ")
        for command in "/test-stubborn spin | cat", "/test-stubborn spin":
            start(f"{command}; echo no")
            assert interrupt(ahead="rm README.txt\r" * 2000) == stopped
        for command in "sleep 99", "wait", "sha256sum /dev/zero", "cat | cat", "sh -c 'sleep 99'":
            start(f"echo ready; {command}; echo no")
            assert interrupt() == stopped

        start("echo ready; cat")
        terminal.type("one\rhalf a line", until="half a line")
        assert interrupt() == stopped
        assert terminal.type("head -1\rnew\r") == f"new\nnew\n{PROMPT}"

        start("/test-stubborn catch; echo on")
        assert interrupt() == f"^C\ncaught\non\n{PROMPT}"
        start("/test-stubborn ignore; echo no")
        assert "one more Ctrl-C" in interrupt(ahead="\x03", until="force\n")
        assert interrupt() == stopped

        # It comes before the command has started, and what follows it is not lost.
        assert terminal.type("sleep 99\r\x03ls *.txt\r", until=f"README.txt\n{PROMPT}")
        assert terminal.type("stats\r").startswith("SERVER ")
        assert "[1] Running  sleep 99" in terminal.type("\x04", until="99\n")
        assert "[1] Cut off" in interrupt(until="99\n")
        assert terminal.process.wait(60) == 1
