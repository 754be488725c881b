"""The character sets of 8.3 names, in the form of servers/fat/layout/code_page.h."""

import codecs
import unicodedata
from functools import cache

# Those that DOS and Windows have used on disks.
CODE_PAGES = (
    *(437, 720, 737, 775, 850, 852, 855, 857, 858, 860, 861, 862, 863, 865, 866, 869, 874),
    *(932, 936, 949, 950, *range(1250, 1259)),
)
_STARTS_PAIR, _UNKNOWN = "\x01", "\ufffd"


def check_code_page(number: int) -> int:
    if number not in CODE_PAGES:
        raise ValueError(f"{number} is not a code page; use {', '.join(map(str, CODE_PAGES))}")
    return number


@cache
def characters_of(number: int) -> str:
    decoder = codecs.getincrementaldecoder(f"cp{number}")("replace")

    def character(*values: int) -> str:
        decoder.reset()
        text = decoder.decode(bytes(values), final=len(values) > 1)
        if not text:
            return _STARTS_PAIR
        return text if len(text) == 1 and unicodedata.category(text) != "Cc" else _UNKNOWN

    singles = {byte: character(byte) for byte in range(0x80, 0x100)}
    leads = [byte for byte, text in singles.items() if text == _STARTS_PAIR]
    pairs = [character(lead, trail) for lead in leads for trail in range(0x40, 0x100)]
    return "".join([*singles.values(), *pairs])
