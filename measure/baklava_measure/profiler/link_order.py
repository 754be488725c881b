"""Writes libl4/libc/hot_code.ld, which puts functions that run together side by side."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from baklava import debian, locations

from ..programs import run
from .recording import Profile
from .symbols import Program

# The instructions that a function must run in a case to count as hot there.
HOT = 1000

# A longer name ends in template arguments, which change often.
LONGEST_NAME = 80

HEADER = """\
/* Functions that requests run, those of the same requests side by side, so that a request touches
   few pages of code. A name that is missing or out of date costs only time. To write this anew:
   ./baklava bench jobs store-jobs --profile --link-order libl4/libc/hot_code.ld */
"""


def _library_symbols() -> set[str]:
    archives = (locations.KIT / "lib/baklava").glob("*.a")
    return set(run(f"{debian.COMPILER_PREFIX}nm", "-j", "--defined-only", *archives).split())


def _hot_symbols(
    profile: Profile, app: Program, servers: Sequence[Program], libraries: set[str]
) -> set[str]:
    """Not the benchmark's own."""
    counts: Counter[str] = Counter()
    for block in profile.blocks:
        if program := next((each for each in (app, *servers) if each.holds(block)), None):
            symbol = program.symbol_at(block.address)
            if program is not app or symbol in libraries:
                counts[symbol] += block.cost.instructions
    return {symbol for symbol, count in counts.items() if count >= HOT}


def script(runs: Sequence[tuple[Sequence[Profile], Sequence[Program]]]) -> str:
    """Each run has its cases' profiles, and its app and servers. Sorted as a Gray code, the
    functions of the case with most crossings form one stretch, those of the next case two, and so
    on. The runs' cases are joined, since no program has the functions of another's format."""
    libraries = _library_symbols()
    hot: dict[int, set[str]] = defaultdict(set)
    crossings: Counter[int] = Counter()
    for profiles, (app, *servers) in runs:
        for number, profile in enumerate(profiles):
            hot[number] |= _hot_symbols(profile, app, servers, libraries)
            crossings[number] += sum(block.cost.switches for block in profile.blocks)
    cases = [hot[number] for number, _ in crossings.most_common()]

    def place(symbol: str) -> tuple[list[int], str]:
        uses = [symbol in case for case in cases]
        return [sum(uses[: count + 1]) % 2 for count in range(len(uses))], symbol

    patterns = (
        symbol[:LONGEST_NAME] + "*" if len(symbol) > LONGEST_NAME else symbol
        for symbol in sorted(set().union(*cases), key=place)
    )
    return HEADER + "".join(f"*(.text.{pattern})\n" for pattern in dict.fromkeys(patterns))
