import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from typing import Annotated

from typer import Option

from baklava.appliance.start import PATIENCE, Manner
from baklava.commands.copy_options import Memory, StackFile, Timeout, settings_of
from baklava.commands.create import create
from baklava.commands.exchange_options import Url, chosen_branch, exchanging
from baklava.commands.options import Acceleration, Verbose, opens_image
from baklava.commands.own_commands import ImageOrMount
from baklava.errors import BaklavaError
from baklava.machine import Accelerator
from baklava.remote.places import Place, credentials_hidden, place_of
from baklava.remote.pulling import Pull, check_on_offer
from baklava.remote.repository import Repository
from baklava.sizes import GIB
from baklava.stack import parts
from baklava.stack.choices import NO_CHOICES, Choices


def _largest_store(place: Place, only: str | None) -> int:
    with closing(Repository(place)) as repository:
        check_on_offer(repository, only)
        return repository.largest_store() or GIB


def _size_for(place: Place, only: str | None) -> int:
    """In another process, since this one has yet to fork, and so must have no threads."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as other:
        return other.submit(_largest_store, place, only).result()


@opens_image("read_only", "salvage")
def pull(
    image: ImageOrMount,
    url: Url,
    size: Annotated[
        str | None,
        Option("--size", metavar="SIZE", help="Of a new IMAGE; by default as the pushers' are."),
    ] = None,
    choices: Choices = NO_CHOICES,
    stack_file: StackFile = None,
    timeout: Timeout = PATIENCE,
    memory: Memory = None,
    accel: Acceleration = Accelerator.AUTO,
    verbose: Verbose = False,
) -> None:
    """Fetch the branches and snapshots of a folder or a bucket. IMAGE is made if it is missing."""
    place, only = place_of(url), chosen_branch(choices)
    if not os.path.lexists(image):
        if stack_file or choices.key_files or choices.partition or choices.covers:
            raise BaklavaError(f"{image} is missing, and `pull` makes only a plain store")
        largest = _size_for(place, only)
        umask = os.umask(0o077)  # Who may read the remote is not known.
        with credentials_hidden():
            create(
                image,
                format_name=parts.table()["pulled"],
                size=size or str(largest),
                timeout=timeout,
                memory=memory,
                accel=accel,
                verbose=verbose,
            )
        os.umask(umask)
    manner = Manner(image, verbose=verbose, patience=timeout)
    with (
        exchanging(choices, stack_file, settings_of(accel, memory), manner) as operator,
        closing(Repository(place)) as repository,
    ):
        Pull(operator, repository, only).run()
