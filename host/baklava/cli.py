"""The `baklava` command: its subcommands."""

import gc
import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import typer
from typer.core import TyperCommand

from baklava import debian, ending

# Each is the function of that name in the module of that name in commands/. The module's
# class `Parser`, if it has one, reads the arguments.
COMMANDS = (
    *("run", "mount", "unmount", "info", "get", "put", "create", "branch", "scrub"),
    *("push", "pull"),
    *("check", "conform", "iso", "new-layer", "build", "cc", "c++", "test"),
)
OTHER_NAMES = {"umount": "unmount"}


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


@dataclass(frozen=True)
class _Command:
    function: Callable[..., None]
    parser: type[TyperCommand] | None = None


def _own_command(name: str) -> _Command:
    function = OTHER_NAMES.get(name, name).replace("-", "_").replace("+", "x")
    module = importlib.import_module(f"baklava.commands.{function}")
    return _Command(getattr(module, function), getattr(module, "Parser", None))


def _commands(wanted: str | None) -> dict[str, _Command]:
    """The wanted one, or all if there is none of that name."""
    if wanted in COMMANDS or wanted in OTHER_NAMES:
        return {wanted: _own_command(wanted)}
    from baklava import project  # Here, so that the others don't wait.

    added = project.declared("baklava.commands")
    if wanted in added:
        return {wanted: _Command(added[wanted].load())}
    own = {name: _own_command(name) for name in (*COMMANDS, *OTHER_NAMES)}
    return own | {name: _Command(point.load()) for name, point in added.items()}


def application(wanted: str | None = None) -> typer.Typer:
    commands = _commands(wanted)
    app = typer.Typer(
        help="A stackable file system of isolated servers on an L4 microkernel.",
        callback=_own_options,
        no_args_is_help=True,
        add_completion=wanted not in commands,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, command in commands.items():
        app.command(
            name,
            cls=command.parser,
            help=f"Another name for {OTHER_NAMES[name]}." if name in OTHER_NAMES else None,
            context_settings={"ignore_unknown_options": name == "test"},
        )(command.function)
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
