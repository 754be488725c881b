"""The `baklava` command: its subcommands."""

import gc
import importlib
import os
import sys
from collections.abc import Callable
from typing import Annotated, cast

import typer

from baklava import debian, ending

# Each is the function of that name in the module of that name in commands/.
COMMANDS = (
    *("run", "mount", "unmount", "get", "put"),
    *("check", "conform", "iso", "new-layer", "build", "test"),
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from baklava import project  # Here, so that others don't wait.

        print(f"baklava {project.version()}")
        raise typer.Exit


def _own_options(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def _own_command(name: str) -> Callable[..., None]:
    function = name.replace("-", "_")
    module = importlib.import_module(f"baklava.commands.{function}")
    return cast(Callable[..., None], getattr(module, function))


def _commands(wanted: str | None) -> dict[str, Callable[..., None]]:
    """The wanted one, or all if there is none of that name."""
    if wanted in COMMANDS:
        return {wanted: _own_command(wanted)}
    from baklava import project  # Here, so that the others don't wait.

    added = project.declared("baklava.commands")
    if wanted in added:
        return {wanted: added[wanted].load()}
    own = {name: _own_command(name) for name in COMMANDS}
    return own | {name: point.load() for name, point in added.items()}


def application(wanted: str | None = None) -> typer.Typer:
    app = typer.Typer(
        help="A stackable file system of isolated servers on an L4 microkernel.",
        callback=_own_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, function in _commands(wanted).items():
        app.command(name, context_settings={"ignore_unknown_options": name == "test"})(function)
    return app


def _load() -> typer.Typer:
    """Imports take longer than a boot, so only the named subcommand is loaded. They make no
    garbage worth looking for."""
    gc.disable()
    app = application(next(iter(sys.argv[1:]), None))
    gc.freeze()
    gc.enable()
    return app


def _fill_closed_streams() -> None:
    """Else the guest's memory could be opened as descriptor 0, 1 or 2, and be taken for one.
    Writing to a closed stdout still fails, as its bytes would be lost."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            access = os.O_WRONLY if name == "stderr" else os.O_RDONLY
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))


def main() -> None:
    _fill_closed_streams()
    debian.search_system_folders()
    ending.run(lambda: _load()(prog_name="baklava"))
