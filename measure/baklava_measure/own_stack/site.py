"""Where on a user's stack the benchmarks work, as apps/bench/survey.cc finds it."""

from dataclasses import dataclass

from baklava.errors import BaklavaError, Status
from baklava.sizes import MIB

from .guest import Guest
from .variants import Variant

FILE_SIZE = 4 * MIB


@dataclass(frozen=True)
class Site:
    start: str  # Where the search began.
    path: str = ""
    size: int = 0
    data: str = ""
    refusal: str = ""

    @property
    def is_one_file(self) -> bool:
        return self.path == self.start

    @property
    def has_digits(self) -> bool:
        return self.data == "digits"


def survey(guest: Guest, variant: Variant, folder: str) -> Site:
    ending = guest.run(variant, ["bench", "survey", folder, FILE_SIZE])
    if ending.problem:
        status = Status.CRASH if ending.has_crashed else Status.FAILURE
        raise BaklavaError(f"the stack failed before any measuring: {ending.problem}", status)
    said = {key: value for key, _, value in (line.partition(" ") for line in ending.lines)}
    size = int(said.pop("size", 0))
    return Site(folder, size=size, **said)
