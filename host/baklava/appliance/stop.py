"""Unmounts, and waits until the proxy has let go of the image.

host/proxy/watchers.h has what the proxy says on its socket.
"""

import errno
import os
import select
import signal
import socket
import struct
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from baklava import debian
from baklava.appliance import mounts
from baklava.errors import BaklavaError, Status
from baklava.messages import say

_CREDENTIALS = struct.Struct("iII")  # pid, uid and gid
_SILENT_SECONDS = 2


@contextmanager
def _proxy_of(mount: mounts.Mount) -> Iterator[socket.socket | None]:
    """None if it is gone. Anyone can take an abstract socket's name, so the peer is checked."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        connection.setblocking(False)
        answers = connection.connect_ex(mounts.control_address(mount.directory, mount.owner)) == 0
        connection.setblocking(True)
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        yield connection if answers and _CREDENTIALS.unpack(peer)[1] == mount.owner else None


def _sender(connection: socket.socket) -> int:
    """Its id in our PID namespace, which need not be its own; 0 if it has none."""
    with suppress(ConnectionResetError):
        _, notes, _, _ = connection.recvmsg(
            1, socket.CMSG_SPACE(_CREDENTIALS.size), socket.MSG_PEEK
        )
        for _, _, credentials in notes:
            return int(_CREDENTIALS.unpack(credentials)[0])
    return 0


def _read_line(proxy: IO[bytes] | None) -> bytes:
    with suppress(ConnectionResetError):
        return proxy.readline() if proxy else b""
    return b""


def _fusermount(directory: Path, *options: str) -> bool:
    """False if the mount is busy."""
    command = ["fusermount3", "-u", *options, "--", str(directory)]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"LC_ALL": "C"})
    complaint = os.fsdecode(done.stderr).strip()
    if done.returncode == 0 or not mounts.mount_at(directory):
        return True
    if complaint.endswith(os.strerror(errno.EBUSY)):
        return False
    raise BaklavaError(complaint, Status.FAILURE)


def detach(directory: Path) -> None:
    """The proxy serves the files that are open, and flushes after the last one's close."""
    _fusermount(directory, "-z")


def _is_dead(directory: Path) -> bool:
    """The proxy fails a call that the VM does not answer in time.

    Not an fsync: a working stack fails one to report a loss, which a program has yet to hear of.
    """
    try:
        os.statvfs(directory)
    except OSError as error:
        return error.errno in (errno.EIO, errno.ENOTCONN, errno.ECONNABORTED)
    return False


def unmount(directory: str, force: bool) -> None:
    debian.require("mount")
    mount = mounts.find(directory)
    if not mount or not mount.is_ours:
        raise BaklavaError(f"{directory} is not {'a Baklava mount' if mount else 'mounted'}")
    os.chdir("/")
    with _proxy_of(mount) as connection, ExitStack() as at_last:
        proxy = at_last.enter_context(connection.makefile("rb")) if connection else None
        if proxy and not select.select([proxy], [], [], _SILENT_SECONDS)[0]:
            say(f"waiting for the proxy of {directory}; if Ctrl-Z has stopped it, use `fg`")
        process = _sender(connection) if connection else 0
        state = _read_line(proxy).strip()
        if not _fusermount(mount.directory):
            if not (force or state == b"failed" or _is_dead(mount.directory)):
                raise BaklavaError(
                    f"{directory} is busy: a program has a file open or its working directory"
                    " there; end it, or give --force",
                    Status.FAILURE,
                )
            if state and not process:
                raise BaklavaError(
                    f"{directory} is busy, and its proxy is in another PID namespace",
                    Status.FAILURE,
                )
            # The proxy needs the mount's path to collect the pages of mappings, so this comes last.
            at_last.callback(detach, mount.directory)
            if process:
                with suppress(ProcessLookupError):
                    os.kill(process, signal.SIGTERM)
        ending, _, state = _read_line(proxy).strip().partition(b" ")
        news = proxy.read().decode(errors="replace") if proxy and ending else ""
    say("\n".join(line.removeprefix("baklava: ") for line in news.splitlines()))
    _conclude(directory, mount, Status(int(ending)) if ending else None, state == b"failed")


def _conclude(directory: str, mount: mounts.Mount, status: Status | None, vm_failed: bool) -> None:
    """`status` is the proxy's, if it gave one."""
    part = "proxy" if status is None else "VM" if vm_failed else None
    if status is Status.SUCCESS or mount.is_read_only:
        if part:
            say(f"warning: {directory} is unmounted; its {part} had failed, but nothing is lost")
    elif part:
        raise BaklavaError(
            f"{directory} is unmounted, but its {part} had failed; changes since the last sync"
            " may be lost",
            Status.CRASH,
        )
    else:
        raise BaklavaError(f"{directory} is unmounted, but changes may be lost", Status.FAILURE)
