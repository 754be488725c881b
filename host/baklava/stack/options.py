"""How a table's keys reach a server: flat, and as text."""

from collections.abc import Iterator


def flatten(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Gives ("rules.0.allow.1", "write") and the like; an empty array or table gives nothing."""
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, item in value.items():
            yield from flatten(item, f"{key}.{name}" if key else str(name))
    elif isinstance(value, bool):
        yield key, "true" if value else "false"
    else:
        yield key, str(value)
