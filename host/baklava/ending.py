"""How the command ends, whatever it was doing: its last message and its exit status."""

import sys
from collections.abc import Callable
from typing import NoReturn

from baklava import messages, signals
from baklava.errors import BaklavaError, Status
from baklava.messages import say


def _status_of(action: Callable[[], object]) -> str | int | None:
    try:
        try:
            action()
        finally:
            sys.stdout.flush()
    except SystemExit as ending:
        return ending.code
    except BaklavaError as error:
        say(str(error))
        return error.status
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror))
        messages.discard_writes(sys.stdout.fileno())
        return Status.FAILURE
    return Status.SUCCESS


def run(action: Callable[[], object]) -> NoReturn:
    signals.install()
    sys.exit(_status_of(action) or (Status.FAILURE if messages.any_lost else Status.SUCCESS))
