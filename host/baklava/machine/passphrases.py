"""Gets each crypt server's passphrase. They stay in memory from here to the guest."""

import getpass
import os
from collections.abc import Mapping
from pathlib import Path

from baklava.errors import BaklavaError
from baklava.sizes import MIB, format_size
from baklava.stack.model import Crypt, Stack

MAX_SIZE = 8 * MIB  # As in cryptsetup.

Passphrases = Mapping[str, bytes]


def _read_key_file(path: Path) -> bytes:
    """It may be a pipe, as from `<(pass show card)`."""
    try:
        with path.open("rb") as file:
            key = file.read(MAX_SIZE + 1)
    except OSError as error:
        raise BaklavaError(f"key file {path}: {error.strerror}") from error
    if not 0 < len(key) <= MAX_SIZE:
        flaw = f"larger than {format_size(MAX_SIZE)}" if key else "empty"
        raise BaklavaError(f"key file {path} is {flaw}")
    return key


def _ask(name: str, stdin: int | None) -> bytes:
    line = bytearray()
    if stdin is not None and os.isatty(stdin):
        try:
            line += os.fsencode(getpass.getpass(f"Passphrase for {name}: "))
        except EOFError:
            line.clear()
    elif stdin is not None:
        # A byte at a time, since the rest of the input is the guest's.
        while len(line) < MAX_SIZE and (byte := os.read(stdin, 1)) not in (b"", b"\n"):
            line += byte
    if not line:
        raise BaklavaError(f"'{name}' needs a LUKS passphrase; type it, or give --key-file FILE")
    return bytes(line)


def gather(stack: Stack, stdin: int | None) -> Passphrases:
    """In the order in which the servers start."""
    crypts = stack.of_type(Crypt)
    paths = dict.fromkeys(crypt.key_file for crypt in crypts.values())
    keys = {path: _read_key_file(path) for path in paths if path}
    return {
        name: keys[crypt.key_file] if crypt.key_file else _ask(name, stdin)
        for name, crypt in crypts.items()
    }


def for_console(passphrases: Passphrases) -> bytes:
    """As servers/crypt/passphrase.h receives them."""
    return "".join(f"{len(each):08x}{each.hex()}" for each in passphrases.values()).encode()
