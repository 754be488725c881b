"""What `push` and `pull` share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument

from baklava.appliance.operating import operating
from baklava.appliance.operator import Operator
from baklava.appliance.start import Manner
from baklava.machine import Settings
from baklava.remote.places import credentials_hidden
from baklava.stack.choices import Choices
from baklava.stack.values import ALL_BRANCHES

Url = Annotated[
    str, Argument(metavar="URL", help="A folder, file:///FOLDER or s3://BUCKET/PREFIX.")
]


def chosen_branch(choices: Choices) -> str | None:
    return None if choices.branch == ALL_BRANCHES else choices.branch


@contextmanager
def exchanging(
    choices: Choices, stack_file: Path | None, settings: Settings, manner: Manner
) -> Iterator[Operator]:
    """A proxy serves one operator at a time, which keeps two transfers apart."""
    with ExitStack() as held:
        with credentials_hidden():
            operator = held.enter_context(
                operating(manner.source, choices, stack_file, settings, manner)
            )
        operator.ask(["transfer", "size"])  # Nothing is made for what is no store.
        yield operator
