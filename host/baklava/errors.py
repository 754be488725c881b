"""The command's exit statuses, and the error that carries one."""

from enum import IntEnum


class Status(IntEnum):
    SUCCESS = 0
    FAILURE = 1  # A command failed, or a volume would not mount.
    USAGE = 2  # Bad usage, or a bad stack file.
    CRASH = 3  # The guest crashed or timed out.


class BaklavaError(Exception):
    """A refusal or failure whose message, one problem a line, is all that the user needs."""

    def __init__(self, message: str, status: int = Status.USAGE) -> None:
        super().__init__(message)
        self.status = status
