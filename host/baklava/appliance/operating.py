"""Finds the proxy that has an image mounted, or else starts one, for a format's own commands."""

import os
import secrets
import select
import socket
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from baklava import signals
from baklava.appliance import mounts, start
from baklava.appliance.child import Child
from baklava.appliance.greeting import Greeting
from baklava.appliance.operator import MAX_DATA, Operator
from baklava.errors import BaklavaError, Status
from baklava.machine import Settings
from baklava.messages import say
from baklava.stack.choices import Choices
from baklava.stack.values import ALL_BRANCHES

_CREDENTIALS = struct.Struct("iII")  # pid, uid and gid
_SILENT_SECONDS = 2


def _peer(connection: socket.socket) -> tuple[int, int]:
    """Its process and its user. Anyone can take, or call, an abstract socket's name."""
    packed = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    process, user, _ = _CREDENTIALS.unpack(packed)
    return process, user


def _join(mount: mounts.Mount, connection: socket.socket) -> Greeting | None:
    """None if the proxy is gone, or won't serve this user."""
    try:
        connection.connect(mounts.operators_address(mount.directory, mount.owner))
        if _peer(connection)[1] != mount.owner:
            return None
        if not select.select([connection], [], [], _SILENT_SECONDS)[0]:
            say(f"waiting for another command on {mount.directory}")
        told = connection.recv(MAX_DATA)
    except ConnectionError:
        return None
    return Greeting.parse(told) if told else None


def _socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)


@contextmanager
def _in_folder(folder: Path, choices: Choices) -> Iterator[Operator]:
    directory = mounts.resolve(str(folder))
    mount = mounts.around(directory)
    if not mount or not mount.is_ours:
        raise BaklavaError(f"{folder} is neither an image nor in a Baklava mount")
    if Greeting.of(choices) != Greeting():
        raise BaklavaError(f"{folder} is mounted, so it takes no option about its image")
    with _socket() as connection, ExitStack() as held:
        held.callback(os.close, os.open(directory, os.O_PATH))  # So the proxy keeps its node.
        if not (told := _join(mount, connection)):
            why = "has ended" if os.getuid() in (0, mount.owner) else "is another user's"
            raise BaklavaError(f"{folder}: its proxy {why}", Status.FAILURE)
        yield Operator(
            connection,
            str(folder),
            is_mounted=True,
            is_encrypted=told.is_encrypted,
            read_only=choices.read_only,
            directory=directory.relative_to(mount.directory).parts,
        )


def _await_call(listener: socket.socket, child: Child) -> tuple[socket.socket, Greeting] | None:
    """None if the child ends first."""
    while child.outlasts(listener.fileno()):
        connection, _ = listener.accept()
        if _peer(connection)[0] == child.process.pid and (told := connection.recv(MAX_DATA)):
            return connection, Greeting.parse(told)
        connection.close()
    return None


def _interrupt(child: Child, has_work_to_keep: bool) -> None:
    """The guest can't stop in the middle of a command."""
    if not has_work_to_keep:
        child.process.kill()
    child.process.terminate()
    if child.outlasts(seconds=_SILENT_SECONDS):
        say("waiting for the command to end; a second signal abandons it, as a power cut would")


@contextmanager
def _booted(
    choices: Choices, stack_file: Path | None, settings: Settings, manner: start.Manner
) -> Iterator[Operator]:
    """The proxy calls back, since it keeps no descriptor from one boot to the next."""
    choices = replace(choices, branch=ALL_BRANCHES, operates=True)
    caller = start.Caller(f"baklava-operator/{secrets.token_hex(16)}")
    with _socket() as listener:
        listener.bind(f"\0{caller.address}")
        listener.listen()
        child = Child(lambda: start.serve_image(caller, choices, stack_file, settings, manner))
        try:
            if not (call := _await_call(listener, child)):
                raise BaklavaError("", child.wait() or Status.FAILURE)  # It has said why.
            with call[0] as connection:
                yield Operator(
                    connection,
                    str(manner.source),
                    is_mounted=False,
                    is_encrypted=call[1].is_encrypted,
                    read_only=choices.read_only,
                )
        except BaklavaError as error:
            error.status = child.wait() or error.status
            raise
        except SystemExit:
            if signals.received():
                _interrupt(child, has_work_to_keep=not choices.read_only)
            raise
        finally:
            listener.close()
            status = child.wait()
    if status:
        raise BaklavaError("", status)


@contextmanager
def _on_image(
    image: Path, choices: Choices, stack_file: Path | None, settings: Settings, manner: start.Manner
) -> Iterator[Operator]:
    for mount in mounts.of_image(image):
        with _socket() as connection:
            if not (told := _join(mount, connection)) or not told.fits(choices):
                continue
            if told.has_other_volumes:
                why = "with other volumes that have branches; name the folder of one"
                raise BaklavaError(f"{image} is mounted at {mount.directory} {why}")
            yield Operator(
                connection,
                str(mount.directory),
                is_mounted=True,
                is_encrypted=told.is_encrypted,
                read_only=choices.read_only,
            )
            return
    with _booted(choices, stack_file, settings, replace(manner, source=image)) as operator:
        yield operator


def operating(
    place: Path, choices: Choices, stack_file: Path | None, settings: Settings, manner: start.Manner
) -> AbstractContextManager[Operator]:
    """`place` is an image, or a folder of a mount. It may fork, so it comes before any thread."""
    if place.is_dir():
        return _in_folder(place, choices)
    return _on_image(place, choices, stack_file, settings, manner)
