"""The `baklava` command: its subcommands."""

import gc
import importlib
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from baklava import debian, ending, locations

# Each is the function of that name in the module of that name in commands/.
COMMANDS = (
    *("run", "mount", "unmount", "check", "conform", "iso"),
    *("new-layer", "build", "bench", "trace", "test"),
)


def _show_version(wanted: bool) -> None:
    if wanted:
        # Here, so that others don't wait.
        import tomllib
        from importlib import metadata

        if locations.INSTALLED:
            version = metadata.version("baklava-fs")
        else:
            with (locations.ROOT / "pyproject.toml").open("rb") as project:
                version = tomllib.load(project)["project"]["version"]
        print(f"baklava {version}")
        raise typer.Exit


def _own_options(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def application(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        help="A stackable file system of isolated servers on an L4 microkernel.",
        callback=_own_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        function = name.replace("-", "_")
        module = importlib.import_module(f"baklava.commands.{function}")
        settings = {"ignore_unknown_options": name == "test"}
        app.command(name, context_settings=settings)(getattr(module, function))
    return app


def _load() -> typer.Typer:
    """Imports take longer than a boot, so only the named subcommand is loaded. They make no
    garbage worth looking for."""
    gc.disable()
    app = application([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)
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
