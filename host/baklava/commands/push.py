from contextlib import closing
from typing import Annotated

from typer import Option

from baklava.appliance.start import PATIENCE, Manner
from baklava.commands.copy_options import Memory, StackFile, Timeout, settings_of
from baklava.commands.exchange_options import Url, chosen_branch, exchanging
from baklava.commands.options import Acceleration, Verbose, opens_image
from baklava.commands.own_commands import ImageOrMount
from baklava.errors import BaklavaError
from baklava.machine import Accelerator
from baklava.remote.places import place_of
from baklava.remote.pushing import Push
from baklava.remote.repository import Repository
from baklava.stack.choices import NO_CHOICES, Choices


@opens_image("read_only", "salvage")
def push(
    image: ImageOrMount,
    url: Url,
    delete: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only delete this version there, for all hosts. Repeatable."),
    ] = None,
    repair: Annotated[
        bool, Option("--repair", help="Read every object back, and replace the damaged ones.")
    ] = False,
    plaintext: Annotated[
        bool, Option("--plaintext", help="Let an encrypted store's files out, unencrypted.")
    ] = False,
    choices: Choices = NO_CHOICES,
    stack_file: StackFile = None,
    timeout: Timeout = PATIENCE,
    memory: Memory = None,
    accel: Acceleration = Accelerator.AUTO,
    verbose: Verbose = False,
) -> None:
    """Send a store's branches and snapshots to a folder or a bucket; with --branch, only one."""
    place, only = place_of(url), chosen_branch(choices)
    if delete and (repair or only):
        raise BaklavaError("--delete goes with neither --repair nor --branch")
    manner = Manner(image, verbose=verbose, patience=timeout)
    with exchanging(choices, stack_file, settings_of(accel, memory), manner) as operator:
        if operator.is_encrypted and not plaintext and not delete:
            raise BaklavaError(
                f"{image} is encrypted, and what is pushed is not; --plaintext allows that"
            )
        with closing(Repository(place, makes=not delete, distrusts=repair)) as repository:
            if delete:
                Push(operator, repository, None).delete(delete)
            else:
                Push(operator, repository, only).run(repair)
