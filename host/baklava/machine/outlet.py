"""Writing to a stream whose reader may vanish or stall, without ever holding up a shutdown."""

import errno
import io
import os
import select
from collections.abc import Callable
from typing import IO

from baklava.messages import discard_writes

PATIENCE_SECONDS = 1.0


def write(stream: IO[bytes], data: bytes, is_ending: Callable[[], bool]) -> None:
    """Waits for the reader, but only briefly once `is_ending`. After an OSError the stream takes
    all further bytes, and drops them."""
    try:
        descriptor = stream.fileno()
    except io.UnsupportedOperation:
        stream.write(data)
        return
    try:
        while data:
            # O_NONBLOCK would be set for the user's shell too. But this much never waits.
            if select.select([], [descriptor], [], PATIENCE_SECONDS)[1]:
                data = data[os.write(descriptor, data[: select.PIPE_BUF]) :]
            elif is_ending():
                raise OSError(errno.ETIMEDOUT, "Nothing is reading it")
    except OSError as error:
        if error.errno == errno.ETIMEDOUT and os.path.sameopenfile(descriptor, 2):
            discard_writes(2)  # As in `2>&1 | less`, where the last messages would wait too.
        discard_writes(descriptor)
        raise
