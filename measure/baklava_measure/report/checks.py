"""A figure beside its limit, and a target that has one or two."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    found: float | None  # None if a row that it needs is missing
    limit: float
    unit: str = ""

    @property
    def met(self) -> bool:
        return self.found is not None and self.found <= self.limit

    def __str__(self) -> str:
        if self.found is None:
            return ""
        # With enough digits that a near miss doesn't look equal to its limit.
        for digits in range(3, 16):
            if (shown := float(f"{self.found:.{digits}g}")) != self.limit:
                break
        text = f"{shown:,.15g} {'≤' if self.met else '>'} {self.limit:.3g}"
        return f"{text} {self.unit}".strip()


@dataclass(frozen=True)
class Target:
    name: str
    against: str
    instructions: Check  # Or another count, which its unit names.
    time: Check | None = None

    @property
    def verdict(self) -> str:
        checks = [check for check in (self.instructions, self.time) if check]
        if any(check.found is not None and not check.met for check in checks):
            return "missed"
        return "met" if all(check.met for check in checks) else "not measured"

    @property
    def cells(self) -> list[str]:
        return [self.name, self.against, str(self.instructions), str(self.time or ""), self.verdict]
