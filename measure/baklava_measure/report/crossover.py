"""The size from which it costs less to map the pages of a transfer than to copy its bytes."""

from dataclasses import dataclass
from itertools import pairwise

from baklava.sizes import KIB

from ..results import Measure, Results
from ..rows import size_name


@dataclass(frozen=True)
class Race:
    """The same transfers, made in two ways."""

    title: str
    copying: Results
    mapping: Results

    def _leads(self, measure: Measure) -> list[tuple[int, float]]:
        """What mapping saves, by size."""
        pairs = (
            (size, self.copying.one(bytes=size), self.mapping.one(bytes=size))
            for size in self.copying.numbers("bytes")
        )
        return [
            (size, measure.of(copy) - measure.of(mapped))
            for size, copy, mapped in pairs
            if copy and mapped and measure.ratio(copy, mapped)
        ]

    def has(self, measure: Measure) -> bool:
        return len(self._leads(measure)) > 1

    def crossover(self, measure: Measure) -> float | None:
        """From there on mapping stays ahead. Between two sizes each cost is a straight line."""
        leads = self._leads(measure)
        for (size, lead), (larger, next_lead) in reversed(list(pairwise(leads))):
            if next_lead <= 0:
                break
            if lead <= 0:
                return size + (larger - size) * lead / (lead - next_lead)
        return None

    def verdict(self, measure: Measure) -> str:
        if not self.has(measure):
            return ""
        if size := self.crossover(measure):
            unit = 1 if size < KIB else KIB if size < KIB * KIB else KIB * KIB
            rounded = float(f"{size / unit:.2g}") * unit
            return f"mapping wins from about {size_name(round(rounded))}"
        leads = self._leads(measure)
        largest, lead = leads[-1]
        if lead > 0:
            return "mapping wins at every size"
        if all(lead <= 0 for _, lead in leads):
            return "copying wins at every size"
        return f"no lasting crossover up to {size_name(largest)}"


def races(results: Results) -> dict[str, list[Race]]:
    """Of one stack on one system: for `read`, `write` and `ipc`."""
    transfers, ipc = results.where(suite="transfer"), results.where(suite="ipc")
    found = {
        op: [
            Race(
                f"{path.capitalize()} {op}",
                *(transfers.where(op=op, path=path, mode=mode) for mode in ("string", "fpage")),
            )
            for path in transfers.names("path")
        ]
        for op in ("write", "read")
    }
    found["ipc"] = [Race("Bare IPC", ipc.where(op="string"), ipc.where(op="map_unmap"))]
    return found
