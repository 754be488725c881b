"""An image has one writer or any number of readers, whether they are Baklava or QEMU's programs."""

import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from baklava import host_files
from baklava.errors import BaklavaError
from baklava.machine.disks import open_locked
from baklava.machine.saving import save
from support import ENVIRONMENT, MACHINE, Baklava


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(host_files, "RELEASE_SECONDS", 0)


@contextmanager
def holding(command, words):
    """A program that has opened its image once it answers `words`, and ends with its input."""
    with subprocess.Popen(
        command, env=ENVIRONMENT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as program:
        program.stdin.write(words)
        assert program.stdout.readline()
        yield
        program.communicate(timeout=60)


def qemu_holding(image, read_only=False):
    return holding(["qemu-io", "-f", "raw", *["-r"] * read_only, image], b"length\n")


def qemu_opens(image, read_only) -> bool:
    command = ["qemu-io", "-f", "raw", *["-r"] * read_only, "-c", "length", image]
    done = subprocess.run(command, capture_output=True, timeout=60)
    assert done.returncode == 0 or b"lock" in done.stderr
    return done.returncode == 0


def we_open(image, read_only) -> bool:
    try:
        with ExitStack() as files:
            open_locked(image, read_only, files)
    except BaklavaError as error:
        assert "is in use" in str(error)
        return False
    return True


@pytest.mark.parametrize("first_reads", [False, True])
@pytest.mark.parametrize("second_reads", [False, True])
def test_only_readers_share_an_image_with_qemu(make_image, first_reads, second_reads):
    card = make_image().path
    with qemu_holding(card, first_reads):
        assert we_open(card, second_reads) == (first_reads and second_reads)
    with ExitStack() as files:
        open_locked(card, first_reads, files)
        assert qemu_opens(card, second_reads) == (first_reads and second_reads)


@pytest.mark.parametrize("option", ["--disk", "--save"])
def test_a_run_holds_what_it_will_write(make_image, option):
    card = make_image().path
    with holding([*Baklava.COMMAND, "run", *MACHINE, option, card], b"echo up\n"):
        assert not qemu_opens(card, read_only=False)
        assert not we_open(card, read_only=False)


@pytest.mark.parametrize("option", ["--image", "--save"])
def test_an_image_that_is_being_written_is_refused_before_boot(baklava, make_image, option):
    card = make_image().path
    with qemu_holding(card):
        run = baklava.shell("echo booted", options=[option, card], status=2)
    assert run.stdout == b""
    assert f"{card} is in use" in run.stderr


def test_a_file_that_was_locked_meanwhile_is_not_replaced(make_image):
    card = make_image().path
    before = card.stat()
    with qemu_holding(card), pytest.raises(BaklavaError, match="is in use"):
        save(card, lambda descriptor: None)
    assert card.stat().st_ino == before.st_ino
