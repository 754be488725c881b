"""When a zone's clocks change in FAT's years, in the form of libfs/volume/dos/calendar.h."""

import bisect
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_FIRST = int(datetime(1979, 12, 1, tzinfo=UTC).timestamp())
_LAST = int(datetime(2108, 2, 1, tzinfo=UTC).timestamp())
# No zone has changed its clocks twice within this time.
_STEP = 6 * 86400


def check_time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ValueError(
            f'{name!r} is not a time zone of tzdata, such as "Europe/Berlin"'
        ) from error
    return name


def _changes(offset_at: Callable[[int], int]) -> list[int]:
    numbers = [offset_at(_FIRST)]
    for start in range(_FIRST, _LAST, _STEP):
        if offset_at(start + _STEP) != numbers[-1]:
            seconds = range(start, start + _STEP + 1)
            place = bisect.bisect(seconds, False, key=lambda at: offset_at(at) != numbers[-1])
            numbers += [seconds[place], offset_at(seconds[place])]
    return numbers


@cache
def changes_of(name: str | None) -> str:
    """None is the host's zone, as `TZ` or else /etc/localtime gives it."""
    if name is None:
        numbers = _changes(lambda at: time.localtime(at).tm_gmtoff)
    else:
        zone = ZoneInfo(name)
        numbers = _changes(
            lambda at: (
                (datetime.fromtimestamp(at, zone).utcoffset() or timedelta())
                // timedelta(seconds=1)
            )
        )
    return " ".join(map(str, numbers))
