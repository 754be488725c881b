"""What a FAT volume doesn't record of itself: the zone of its times, and its code page."""

import random
import struct
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from support import ENVIRONMENT, MIB


def stamp(time):
    return struct.pack(
        "<HH",
        time.hour << 11 | time.minute << 5 | time.second // 2,
        time.year - 1980 << 9 | time.month << 5 | time.day,
    )


@pytest.mark.parametrize(
    ("zone", "host", "options"),
    [
        ("Europe/Berlin", "Europe/Berlin", []),
        ("Australia/Lord_Howe", "Europe/Berlin", ["--time-zone", "Australia/Lord_Howe"]),
        ("Etc/GMT+3", "Europe/Berlin", ["--utc-offset", "-03:00"]),
    ],
)
def test_times_are_local_with_daylight_saving(
    baklava, make_image, monkeypatch, zone, host, options
):
    rng = random.Random(1)
    times = [datetime(1980, 1, 1) + timedelta(minutes=rng.randrange(60 << 20)) for _ in range(60)]
    # Around Berlin's changes, with the hour that it skips and the one that it repeats.
    times += [datetime(2024, *day, hour, 30) for day in ((3, 31), (10, 27)) for hour in (1, 2, 3)]
    card = make_image({f"/T{n:03}": b"" for n in range(len(times))}, size=MIB)
    for n, time in enumerate(times):
        card.poke(card.find(f"T{n:03}".encode()) + 22, stamp(time))
    monkeypatch.setitem(ENVIRONMENT, "TZ", host)

    run = baklava.shell("stat -c %Y /T*", "touch /NOW", options=["--disk", card, *options])

    assert run.lines == [
        str(int(time.replace(tzinfo=ZoneInfo(zone)).timestamp())) for time in times
    ]
    now = datetime.now(UTC).astimezone(ZoneInfo(zone))
    recent = {stamp(now - timedelta(seconds=ago)) for ago in range(-10, 300)}
    assert card.path.read_bytes()[card.find(b"NOW        ") + 22 :][:4] in recent


@pytest.mark.parametrize(
    ("number", "names"),
    [
        # Second bytes that look like a backslash, and like one letter in its two cases.
        (932, ["表紙.TXT", "ヂ.TXT", "ア.TXT", "ｶﾅ.TXT", "藹.TXT"]),
        (936, ["文件夹.TXT"]),
        (949, ["사진.TXT"]),
        (950, ["許功蓋.TXT"]),
        (852, ["ŁÓDŹ.TXT"]),
        (866, ["ФОТО.TXT"]),
        (1252, ["ŒUVRE.TXT"]),
    ],
)
def test_short_names_in_a_code_page(baklava, make_image, number, names):
    card = make_image({f"/F{n}.TXT": name.encode() for n, name in enumerate(names)}, size=MIB)
    for n, name in enumerate(names):
        base = name.removesuffix(".TXT").encode(f"cp{number}").ljust(8)
        card.poke(card.find(f"F{n}      TXT".encode()), base.replace(b"\xe5", b"\x05", 1))
    commands = ["ls /", *(f"cat /{name}" for name in names)]
    run = baklava.shell(*commands, options=["--image", card, "--codepage", str(number)])
    assert run.lines == [*sorted(names), "".join(names)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--codepage", "65001"], "--codepage: 65001 is not a code page"),
        (["--time-zone", "Europe"], "--time-zone: 'Europe' is not a time zone"),
        (["--time-zone", "UTC", "--utc-offset", "+01:00"], "not both"),
    ],
)
def test_refusals(baklava, options, words):
    assert words in baklava.shell("ls", options=options, status=2).stderr
