"""What pyproject.toml says: the version, and what the packages above this one add to it."""

import tomllib
from importlib import metadata
from typing import Any

from baklava import locations

DISTRIBUTION = "baklava-fs"


def _project() -> Any:
    """A checkout isn't installed, so it has no metadata but this."""
    with (locations.ROOT / "pyproject.toml").open("rb") as file:
        return tomllib.load(file)["project"]


def version() -> str:
    return metadata.version(DISTRIBUTION) if locations.INSTALLED else str(_project()["version"])


def declared(group: str) -> dict[str, metadata.EntryPoint]:
    if locations.INSTALLED:
        points = metadata.distribution(DISTRIBUTION).entry_points.select(group=group)
        return {point.name: point for point in points}
    targets = _project()["entry-points"][group]
    return {name: metadata.EntryPoint(name, target, group) for name, target in targets.items()}
