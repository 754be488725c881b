"""Whether the three findings of the thesis hold for a set of `transfer` rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from ..results import MEASURES, Measure, Results

REGISTER_BYTES = 200
PAGE_BYTES = 4096
NEARLY = 3  # percentage points


@dataclass(frozen=True)
class Finding:
    claim: str
    low: int
    high: int
    measure: Measure
    percents: dict[int, int]  # by size

    @property
    def typical(self) -> int:
        return round(median(self.percents.values()))

    @property
    def sizes_within(self) -> list[int]:
        return [size for size, found in self.percents.items() if self.low <= found <= self.high]

    @property
    def verdict(self) -> str:
        if self.low <= self.typical <= self.high:
            return "holds"
        if self.low - NEARLY <= self.typical <= self.high + NEARLY:
            return "nearly"
        return "no, more" if self.typical > self.high else "no, less"


def _loss_to_one_proxy(reads: Results, measure: Measure, smallest: int) -> dict[int, int]:
    """The thesis had one proxy. Here there may be more, and each adds an equal share."""
    losses = {}
    for proxied in reads.where(path="proxied").rows:
        size, proxies = proxied.bytes or 0, (proxied.depth or 0) - 1
        ratio = measure.ratio(proxied, reads.one(path="direct", bytes=size))
        if ratio and size >= smallest and proxies > 0:
            losses[size] = round(100 - 100 / (1 + (ratio - 1) / proxies))
    return losses


def _gain_of_registers(reads: Results, measure: Measure) -> dict[int, int]:
    small = reads.where(path="direct", bytes=REGISTER_BYTES)
    ratio = measure.ratio(small.one(mode="string"), small.one(mode="registers"))
    return {REGISTER_BYTES: round(100 * ratio - 100)} if ratio else {}


def _all(reads: Results, measure: Measure) -> Iterator[Finding]:
    strings = _loss_to_one_proxy(reads.where(mode="string"), measure, 1)
    yield Finding("Throughput lost to a proxy, with strings", 40, 50, measure, strings)
    mappings = _loss_to_one_proxy(reads.where(mode="fpage"), measure, PAGE_BYTES)
    yield Finding("Throughput lost to a proxy, with mappings", 5, 20, measure, mappings)
    registers = _gain_of_registers(reads, measure)
    yield Finding("Gain of registers over strings at 200 B", 12, 35, measure, registers)


def findings(results: Results, system: str) -> list[Finding]:
    reads = results.where(system=system, suite="transfer", op="read")
    by_claim = zip(*(_all(reads, measure) for measure in MEASURES), strict=True)
    return [finding for claim in by_claim for finding in claim if finding.percents]
