"""Gets the passphrases of the servers that take one. They stay in memory from here to the guest."""

import getpass
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from baklava.errors import BaklavaError
from baklava.sizes import MIB, format_size
from baklava.stack.model import Stack

MAX_SIZE = 8 * MIB  # As in cryptsetup.
STANDARD_INPUT = Path("-")

Passphrases = Mapping[str, bytes]


def _read_key_file(path: Path, stdin: int | None) -> bytes:
    """It may be a pipe, as from `<(pass show card)`."""
    try:
        source = stdin if path == STANDARD_INPUT and stdin is not None else path
        with open(source, "rb", closefd=source is path) as file:
            key = file.read(MAX_SIZE + 1)
    except OSError as error:
        raise BaklavaError(f"key file {path}: {error.strerror}") from error
    if len(key) > MAX_SIZE:
        raise BaklavaError(f"key file {path} is larger than {format_size(MAX_SIZE)}")
    return key


def _ask(stack: Stack, name: str, stdin: int | None) -> bytes | None:
    """An empty line is an empty passphrase, but no line at all is none."""
    if stdin is not None and os.isatty(stdin):
        with suppress(EOFError):
            return os.fsencode(getpass.getpass(f"Passphrase for {name}: "))
    elif stdin is not None:
        # Unbuffered, since the rest of the input is the guest's.
        with open(stdin, "rb", buffering=0, closefd=False) as file:
            if line := file.readline(MAX_SIZE):
                return line.removesuffix(b"\n")
    if name in stack.spare:
        return None
    kind = "".join(f"{each.title} " for each in stack.servers[name].description.formats[:1])
    raise BaklavaError(f"'{name}' needs a {kind}passphrase; type it, or give --key-file FILE")


def gather(stack: Stack, stdin: int | None, known: Passphrases | None = None) -> Passphrases:
    """In the order in which the servers start. What is `known` is not asked for, or read, again.
    A spare server may be left without one."""
    known = known or {}
    missing = {name: path for name, path in stack.key_files.items() if name not in known}
    paths = dict.fromkeys(missing.values())
    if stdin is not None and os.isatty(stdin):  # It is asked for then, so that it isn't echoed.
        paths.pop(STANDARD_INPUT, None)
    keys = {path: _read_key_file(path, stdin) for path in paths if path}
    new = {
        name: keys[path] if path in keys else _ask(stack, name, stdin)
        for name, path in missing.items()
    }
    given = {name: new[name] if name in new else known[name] for name in stack.key_files}
    return {name: key for name, key in given.items() if key is not None}


def for_console(stack: Stack, passphrases: Passphrases) -> bytes:
    """As servers/crypt/passphrase.h receives them."""
    keys = [passphrases.get(name, b"") for name in stack.key_files]
    return "".join(f"{len(each):08x}{each.hex()}" for each in keys).encode()
