"""The command's own words, which go to stderr so that stdout is the guest's alone."""

import sys


def say(message: str) -> None:
    for line in message.splitlines():
        print(f"baklava: {line}", file=sys.stderr, flush=True)
