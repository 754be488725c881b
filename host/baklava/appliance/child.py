"""A proxy in a process of its own, for a command that has more to do afterwards."""

import multiprocessing
from collections.abc import Callable
from typing import NoReturn

from baklava import ending, signals


class Child:
    def __init__(self, become: Callable[[], NoReturn]) -> None:
        self.process = multiprocessing.get_context("fork").Process(target=ending.run, args=[become])
        self.process.start()

    def wait(self) -> int:
        """Gives its status. If this process has to end meanwhile, the child is killed."""
        try:
            self.process.join()
        finally:
            self.process.kill()
            self.process.join()
        status = self.process.exitcode or 0
        return status if status >= 0 else signals.status_of(-status)
