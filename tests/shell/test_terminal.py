"""A person's session, on a pseudo-terminal."""

import os
import pty
import select
import subprocess

from support import BIN, ENVIRONMENT, MACHINE, Baklava, Image

UP, LEFT = "\x1b[A", "\x1b[D"


class Terminal:
    def __init__(self, descriptor):
        self.descriptor = descriptor

    def type(self, keys, until="$ "):
        """Gives what appears after the line that was typed, up to the text `until`."""
        os.write(self.descriptor, keys.encode())
        seen = ""
        while not seen.partition("\n")[2].endswith(until):
            assert select.select([self.descriptor], [], [], 60)[0], seen
            seen += os.read(self.descriptor, 1).decode("latin-1").replace("\r", "")
        return seen.partition("\n")[2].encode("latin-1").decode()


def test_editing_history_completion_and_a_program_reading_lines(make_image, tmp_path):
    card = make_image({"my docs/café.txt": b"text\n", "heir": (BIN / "test-heir").read_bytes()})
    out = Image(tmp_path / "out.img")
    ours, theirs = pty.openpty()
    options = [*MACHINE, "--timeout", "120", "--image", card, "--save", out]
    process = subprocess.Popen(
        [*Baklava.COMMAND, "run", *options],
        env=ENVIRONMENT,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    )
    os.close(theirs)
    try:
        terminal = Terminal(ours)
        prompt = "baklava:/$ "
        assert terminal.type("").endswith(prompt)
        assert terminal.type(f"echo aé日\x7fc{LEFT}b\r") == f"aébc\n{prompt}"
        assert terminal.type(f"{UP} > note\r") == prompt
        assert terminal.type("rm note\x03") == prompt
        assert terminal.type("ls none\r").startswith("ls: cannot access 'none'")
        assert terminal.type("echo 'two\r", until="> ") == "> "
        assert terminal.type("lines'\r") == f"two\nlines\n{prompt}"
        assert terminal.type("cat m\t\t\r") == f"text\n{prompt}"
        assert terminal.type("/heir 0\r", until="typed\n").startswith("in / by auto")
        assert terminal.type("junk\x15okx\x7f\r\x04") == f"ok\ndone\n{prompt}"
        assert terminal.type("cd m\t\r") == "baklava:/my docs$ "
        os.write(ours, b"\x04")
        assert process.wait(60) == 0
    finally:
        process.terminate()
        process.wait()
        os.close(ours)
    assert out.read("/note") == "aébc\n".encode()
