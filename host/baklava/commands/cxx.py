import sys

from baklava.commands.cc import Parser
from baklava.kit import driver

__all__ = ["Parser", "cxx"]


def cxx() -> None:
    """Compile and link C++ for the guest, as in: make CXX="baklava c++"."""
    driver.become("c++", sys.argv[2:])
