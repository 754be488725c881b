"""Runs `baklava` as a fork of a process that has imported it already.

Python's imports take about as long as a short boot, and the tests boot hundreds of times. Each
command is still a process of its own, with its own folder and pipes.
"""

import contextlib
import functools
import gc
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor


@functools.cache
def _parent(thread, env) -> tuple[socket.socket, subprocess.Popen]:
    """One for each thread and environment. It ends when the connection does."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        return ours, subprocess.Popen([sys.executable, "-P", __file__], env=dict(env), stdin=theirs)


def _feed(descriptor, data):
    with contextlib.suppress(BrokenPipeError), os.fdopen(descriptor, "wb") as pipe:
        pipe.write(data)


def _drain(descriptor) -> bytes:
    with os.fdopen(descriptor, "rb") as pipe:
        return pipe.read()


def run(arguments, cwd, env, input, timeout) -> subprocess.CompletedProcess:
    """As subprocess.run with capture_output."""
    connection, _ = _parent(threading.get_ident(), frozenset(env.items()))
    (stdin, feed), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
    request = json.dumps([arguments, cwd], default=os.fspath)
    socket.send_fds(connection, [request.encode()], [stdin, stdout, stderr])
    for descriptor in stdin, stdout, stderr:
        os.close(descriptor)
    child = int(connection.recv(32))
    with ThreadPoolExecutor() as pool:
        pool.submit(_feed, feed, input)
        outputs = pool.map(_drain, [out, err])
        ending = pool.submit(connection.recv, 32)
        try:
            status = int(ending.result(timeout))
        finally:
            if not ending.done():
                os.kill(child, signal.SIGKILL)
        return subprocess.CompletedProcess(arguments, status, *outputs)


def _serve():
    from baklava import cli

    cli.application()
    gc.freeze()  # Else each child would copy all these pages, only to look at them.
    connection = socket.socket(fileno=os.dup(0))
    while True:
        request, streams, _, _ = socket.recv_fds(connection, 1 << 20, 3)
        if not request:
            return
        child = os.fork()
        for number, descriptor in enumerate(streams):
            if child == 0:
                os.dup2(descriptor, number)
            os.close(descriptor)
        if child == 0:
            break
        connection.send(b"%d" % child)
        connection.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

    connection.close()
    sys.argv[1:], cwd = json.loads(request)
    os.chdir(cwd)
    sys.stdout = os.fdopen(1, "w", closefd=False)  # The parent's may be a file, which can seek.
    cli.main()


if __name__ == "__main__":
    _serve()
