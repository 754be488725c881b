import contextlib
import sys

from baklava.errors import BaklavaError


def main() -> None:
    """The compilers skip the rest of the command, which takes ten times as long to load. If they
    can't start, it tries again, and says why."""
    if sys.argv[1:2] in (["cc"], ["c++"]):
        from baklava.kit import driver

        with contextlib.suppress(BaklavaError, OSError):
            driver.become(sys.argv[1], sys.argv[2:])
    from baklava import cli

    cli.main()


if __name__ == "__main__":
    main()
