"""A proxy in a process of its own, for a command that has more to do afterwards."""

import multiprocessing
import os
import select
from collections.abc import Callable
from typing import NoReturn

from baklava import ending, signals


class Child:
    def __init__(self, become: Callable[[], NoReturn]) -> None:
        self.process = multiprocessing.get_context("fork").Process(target=ending.run, args=[become])
        self.process.start()

    def outlasts(self, *descriptors: int, seconds: float | None = None) -> bool:
        """Waits until it ends, one of those can be read, or the time is over."""
        assert self.process.pid
        if self.process.exitcode is not None:
            return False
        end = os.pidfd_open(self.process.pid)
        try:
            return end not in select.select([end, *descriptors], [], [], seconds)[0]
        finally:
            os.close(end)

    def wait(self) -> int:
        """Gives its status. If this process has to end meanwhile, the child is killed."""
        try:
            self.process.join()
        finally:
            self.process.kill()
            self.process.join()
        status = self.process.exitcode or 0
        return status if status >= 0 else signals.status_of(-status)
