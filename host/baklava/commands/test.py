import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from baklava import locations, signals
from baklava.errors import BaklavaError, Status
from baklava.messages import say

MOST_WORKERS = 4


def _python(module: str, *arguments: str, folder: Path | None = locations.ROOT) -> bool:
    return subprocess.run([sys.executable, "-m", module, *arguments], cwd=folder).returncode == 0


def _step(name: str, action: Callable[[], bool]) -> bool:
    say(f"{name} ...")
    start = time.monotonic()
    passed = action()
    say(f"{name} {'passed' if passed else 'FAILED'} in {time.monotonic() - start:.0f} s")
    return passed


def _failures(steps: dict[str, Callable[[], bool]]) -> list[str]:
    return [name for name, action in steps.items() if signals.received() or not _step(name, action)]


def _yield_to_others() -> None:
    """On Linux this holds for the calling thread alone, and for what it starts."""
    os.nice(19)


def test(
    arguments: Annotated[
        list[str] | None,
        Argument(help="Run only pytest, with these arguments; with --lint, the files to check."),
    ] = None,
    lint: Annotated[bool, Option("--lint", help="Run only the linters and mypy.")] = False,
) -> None:
    """In a checkout: build everything, then run all checks and tests."""
    from baklava import linters

    if locations.INSTALLED:
        raise BaklavaError("`test` works only in a checkout")
    arguments = arguments or []
    checks = linters.steps(list(map(Path, arguments))) if lint or not arguments else {}
    # A test waits for about a third of its time, so there is one more worker than processors.
    count = min(len(os.sched_getaffinity(0)) + 1, MOST_WORKERS)
    workers = [] if arguments else [f"--numprocesses={count}", "--dist=worksteal"]
    folder = None if arguments else locations.ROOT
    pytest = partial(_python, "pytest", "-q", *workers, *arguments, folder=folder)

    # clang-tidy needs only the generated headers and the list of commands.
    targets = ["lint-inputs"] if lint else []
    if not _step("build", lambda: _python("SCons", "-Q", *targets)):
        raise typer.Exit(Status.FAILURE)
    # The tests often wait, and the checks use that time without slowing them.
    with ThreadPoolExecutor(1, initializer=None if lint else _yield_to_others) as background:
        checking = background.submit(_failures, checks)
        failed = _failures({} if lint else {"pytest": pytest}) + checking.result()
    if failed:
        raise BaklavaError(f"failed: {', '.join(failed)}", Status.FAILURE)
