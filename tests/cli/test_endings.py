"""However `run` is ended, it keeps the work that was finished, and its status isn't 0."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

import pytest

import luks_volumes as luks
from baklava import signals
from support import BIN, ENVIRONMENT, MACHINE, MIB, Baklava, outlives_a_task

PATIENCE = 60
BUSY = "cat /dev/zero > /dev/null"
FLOOD = "cat /dev/zero"


def default_signals():
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def started(*arguments, command=Baklava.COMMAND, **streams):
    with subprocess.Popen(
        [*command, "run", *MACHINE, *arguments],
        env=ENVIRONMENT,
        bufsize=0,
        start_new_session=True,
        preexec_fn=default_signals,
        **{"stdin": PIPE, "stdout": PIPE, "stderr": PIPE} | streams,
    ) as run:
        try:
            yield run
        finally:
            run.kill()


def around(command):
    return "-c", "mkdir /made", "-c", "echo up", "-c", command, "-c", "mkdir /late"


def read_until(stream, words):
    while words not in (line := stream.readline()):
        assert line


def qemu_of(run) -> int:
    return int(Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text())


@pytest.fixture
def card(make_image):
    return make_image({"/program": (BIN / "test-system").read_bytes()}, size=4 * MIB)


def assert_kept(card):
    card.fsck()
    assert card.tree().keys() == {"program", "made"}


@pytest.mark.parametrize("saves", [False, True], ids=["disk", "save"])
def test_closed_pipe(card, saves):
    options = ["--image", card, "--save", card] if saves else ["--disk", card]
    with started(*options, *around(FLOOD)) as run:
        read_until(run.stdout, b"up")
        run.stdout.close()
        assert (run.wait(PATIENCE), run.stderr.read()) == (128 + signal.SIGPIPE, b"")
    assert_kept(card)


@pytest.mark.parametrize(
    ("redirection", "command", "said"),
    [
        ("> /dev/full", FLOOD, b"baklava: standard output: No space left on device\n"),
        (">&-", FLOOD, b"baklava: standard output: Bad file descriptor\n"),
        ("2> /dev/full", f"{FLOOD} >&2", b""),
        ("0> /dev/null", "cat", b"baklava: standard input: Bad file descriptor\n"),
    ],
)
def test_stream_that_fails(card, redirection, command, said):
    redirected = ["sh", "-c", f'exec "$@" {redirection}', "sh", *Baklava.COMMAND]
    with started("--disk", card, *around(command), command=redirected) as run:
        assert (run.wait(PATIENCE), run.stderr.read()) == (1, said)
    assert_kept(card)


@pytest.mark.parametrize(
    ("number", "command"),
    [
        (signal.SIGINT, BUSY),
        (signal.SIGQUIT, "cat"),
        pytest.param(signal.SIGHUP, "/program echo", marks=outlives_a_task),
    ],
)
def test_signal_to_the_group(card, number, command):
    with started("--disk", card, *around(command)) as run:
        read_until(run.stdout, b"up")
        os.killpg(run.pid, number)
        assert run.wait(PATIENCE) == 128 + number
    assert_kept(card)


def test_logout_which_signals_every_process_twice(card):
    with started("--image", card, "--save", card, *around(BUSY)) as run:
        read_until(run.stdout, b"up")
        qemu = qemu_of(run)
        os.kill(qemu, signal.SIGTERM)
        os.kill(qemu, signal.SIGHUP)
        run.terminate()
        read_until(run.stderr, b"stopping")
        run.send_signal(signal.SIGHUP)
        assert run.wait(PATIENCE) in (128 + signal.SIGTERM, -signal.SIGHUP)  # It may be exiting.
    assert_kept(card)


def test_signal_while_nothing_reads_the_output(card):
    with started("--disk", card, *around(FLOOD), stderr=STDOUT, pipesize=4096) as run:
        read_until(run.stdout, b"up")
        run.stdout.read(1)
        time.sleep(0.5)  # For the pipe to fill. On a slow machine this only tests less.
        run.terminate()
        assert run.wait(PATIENCE) == 128 + signal.SIGTERM
    assert_kept(card)


def test_signal_behind_input_that_an_app_of_another_name_never_reads(baklava, card):
    stack = baklava.stack(f"""
        server.disk = {{ type = "disk", image = "{card}" }}
        server.fat = {{ type = "fat", on = "disk" }}
        app.worker = {{ program = "shell", root = "fat" }}
    """)
    script = baklava.folder / "input"
    script.write_text(f"mkdir /made; echo up; {BUSY}\n" + "mkdir /late\n" * 50_000)
    with script.open() as commands, started(stack, stdin=commands) as run:
        read_until(run.stdout, b"up")
        run.terminate()
        assert run.wait(PATIENCE) == 128 + signal.SIGTERM
    assert_kept(card)


def test_second_signal_abandons_a_stuck_guest(card):
    with started("--disk", card, *around("cat")) as run:
        read_until(run.stdout, b"up")
        os.kill(qemu_of(run), signal.SIGSTOP)
        run.terminate()
        read_until(run.stderr, b"a second signal abandons")
        time.sleep(signals.ECHO_SECONDS)
        run.send_signal(signal.SIGINT)
        assert run.wait(PATIENCE) == 128 + signal.SIGINT
        assert b"not yet flushed or saved are lost" in run.stderr.read()


def test_signal_during_a_key_derivation(tmp_path):
    (tmp_path / "key").write_text("key")
    options = ("--type", "luks1", *luks.PBKDF2, "--key-size", "256", "--offset", "4096")
    disk = luks.format_luks(tmp_path / "disk.img", tmp_path / "key", *options)
    with disk.open("r+b") as file:
        file.seek(212)  # The first keyslot's iterations.
        file.write((1 << 28).to_bytes(4))
    with started("--disk", disk, "--key-file", tmp_path / "key", "-v", *around("ls")) as run:
        read_until(run.stderr, b"deriving the key")
        run.terminate()
        assert (run.wait(PATIENCE), run.stdout.read()) == (128 + signal.SIGTERM, b"")
        assert b"root: halted" in run.stderr.read()


def signalled_before(function):
    """The command, which gets a SIGTERM just before it calls that."""
    program = f"""if True:
        import signal
        from baklava import cli
        from baklava.machine import memory, session
        real = {function}
        {function} = lambda *arguments: signal.raise_signal(signal.SIGTERM) or real(*arguments)
        cli.main()
    """
    return sys.executable, "-c", program


def test_signal_while_saving(card):
    command = signalled_before("memory.Memory.dump")
    with started("--image", card, "--save", card, "-c", "mkdir /made", command=command) as run:
        assert run.wait(PATIENCE) == 128 + signal.SIGTERM
    assert_kept(card)


def test_signal_before_the_console_listens_saves_nothing(card):
    before, command = card.path.read_bytes(), signalled_before("session.Session.run")
    with started("--save", card, "-c", "cat", command=command) as run:
        assert run.wait(PATIENCE) == 128 + signal.SIGTERM
        assert b"was not written" in run.stderr.read()
    assert card.path.read_bytes() == before


def test_time_out(card):
    """The clock jumps once the work is done, since no real time-out is sure to come after it."""
    program = """if True:
        import signal, time
        from baklava import cli
        real, jump = time.monotonic, []
        signal.signal(signal.SIGUSR1, lambda *_: jump.append(start + 1001 - real()))
        from baklava.machine.session import Session
        run = Session.run
        def timed(*arguments):
            global start
            start = real()
            return run(*arguments)
        Session.run, time.monotonic = timed, lambda: real() + sum(jump)
        cli.main()
    """
    options = ["--disk", card, "--timeout", "1000", *around("cat")]
    with started(*options, command=[sys.executable, "-c", program]) as run:
        read_until(run.stdout, b"up")
        run.send_signal(signal.SIGUSR1)
        assert run.wait(PATIENCE) == 3
        assert b"timed out" in run.stderr.read()
    assert_kept(card)


@outlives_a_task
def test_save_that_is_not_written_is_a_failure(baklava):
    stack = baklava.stack("""
        server.disk = { type = "ramdisk", size = "1MiB" }
        server.fat = { type = "fat", on = "disk", format = true, restart = false }
        app.shell = { program = "shell", root = "fat" }
    """)
    run = baklava.shell("sync", "kill fat", options=[stack, "--save", "out.img"], status=1)
    assert "out.img was not written" in run.stderr


@pytest.mark.parametrize(
    "options",
    ["--disk {} --bus virtio", "--disk {} --bus ahci", "--disk {} --bus nvme", "--save {}"],
)
def test_full_host_disk_is_named_once(tmp_path, options):
    if subprocess.run(["unshare", "-rm", "true"], stderr=DEVNULL).returncode:
        pytest.skip("needs a mount namespace, for a small file system")
    image = tmp_path / "card.img"
    prepare = 'mount -t tmpfs -o size=512k small "${0%/*}" && mkfs.fat -C "$0" 8192 && exec "$@"'
    command = ["unshare", "-rm", "sh", "-c", prepare, image, *Baklava.COMMAND]
    words = [word.format(image) for word in options.split()]
    with started(*words, "-c", "dd if=/dev/zero of=/big bs=1M count=3", command=command) as run:
        assert run.wait(PATIENCE) == 1
        said = run.stderr.read().decode()
    assert said.count(f"{image}: No space left on device") == 1, said
    assert said.count("a write of sectors") <= 1, said


@outlives_a_task
def test_a_kill_that_loses_changes_fails_the_run(baklava, make_image):
    options = ["--disk", make_image(size=MIB)]
    run = baklava.shell("echo a > /x; kill cache", options=options, status=1)
    assert "has lost the changes" in run.stderr
    baklava.shell("echo a > /x; sync; kill cache", options=options)
