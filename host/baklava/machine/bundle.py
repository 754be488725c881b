"""The boot module that the root task starts a stack from: see docs/internals/tasks.md."""

import io
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from baklava import locations
from baklava.errors import BaklavaError
from baklava.machine.passphrases import Passphrases
from baklava.stack import media
from baklava.stack.keys import Kind
from baklava.stack.model import PARCEL, SHELL, Doorbell, Server, Stack
from baklava.stack.options import flatten
from baklava.stack.values import Place

Record = list[tuple[str, object]]


def _utf8(text: str) -> bytes:
    """The guest's encoding, whatever the host's. An argument's undecodable bytes stay as given."""
    return text.encode(errors="surrogateescape")


def _places(places: Sequence[Place]) -> Iterator[tuple[str, str]]:
    for place in places:
        yield "on", place.server
        yield "path", place.path


def _doorbell(doorbell: Doorbell) -> Record:
    return [("driver", 1), ("port", doorbell.port), ("port_count", 8), ("line", doorbell.line)]


def _hardware(server: Server) -> Record:
    """The devices that the root task lets it have."""
    if server.doorbell:
        return _doorbell(server.doorbell)
    patterns = server.description.devices
    record: Record = []
    if (disk := server.disk) and not patterns and (patterns := disk.bus.devices):
        record.append(("device_shared", 1) if disk.bus.has_ports else ("device_index", disk.index))
    return [("driver", 1), *record, *(("device", each) for each in patterns)] if patterns else []


class Bundle:
    def __init__(self, framed: bool = True) -> None:
        self._framed = framed
        self._members: dict[str, bytes] = {}
        self._programs: dict[Path, str] = {}
        self._records: list[Record] = [
            [("console", self._program(locations.PROGRAMS / "console")), ("framed", int(framed))]
        ]

    def _program(self, path: Path) -> str:
        if path not in self._programs:
            if not path.exists():
                raise BaklavaError(f"{path} has not been built")
            self._programs[path] = f"program{len(self._programs)}"
            self._members[self._programs[path]] = path.read_bytes()
        return self._programs[path]

    def _passphrase(self, name: str, passphrases: Passphrases | None) -> Record:
        if passphrases is None:
            return [("argument", f"passphrase_from={'host' if self._framed else 'prompt'}")]
        if name not in passphrases:
            return [("argument", "passphrase_from=nobody")]
        member = f"passphrase{len(self._records)}"
        self._members[member] = passphrases[name]
        return [("argument", "passphrase_from=input"), ("input", member)]

    def _server(self, kind: str, name: str, server: Server) -> Record:
        record: Record = [("kind", kind), ("name", name), ("type", server.type)]
        record.append(("program", self._program(server.program)))
        return record + [("argument", f"{key}={value}") for key, value in flatten(server.options)]

    def _add_recipes(self, stack: Stack) -> None:
        """Their servers will come after those that are here already, and before the rest."""
        for name, recipe in stack.recipes.items():
            record = [*self._server("recipe", name, recipe), *_places(recipe.connections)]
            record += _hardware(recipe)
            self._records.append([*record, ("traits", " ".join(media.traits(recipe)))])
        self._records += [[("kind", "vacancy")]] * media.vacancies(stack)

    def add_servers(
        self, stack: Stack, memory: Mapping[str, Record], passphrases: Passphrases | None = None
    ) -> None:
        """`memory` has the keys that say where each ramdisk's bytes are. Only a bundle that
        stays in memory may be given `passphrases`."""
        showing = [name for name, each in stack.servers.items() if each.value_of(Kind.MEDIA)]
        for name, server in stack.servers.items():
            if [name] == showing[:1]:
                self._add_recipes(stack)
            record = [*self._server("server", name, server), *_places(server.connections)]
            record += [("shows_media", 1)] if name in showing else []
            for key, setting in (("patience", server.patience), ("restart", server.restart)):
                if setting is not None:
                    record.append((key, int(setting)))
            record += _hardware(server)
            if server.has(Kind.SECRET):
                record += self._passphrase(name, passphrases)
            record += memory.get(name, [])
            self._records.append(record)
            self._records += [self._server("alternative", *x) for x in server.alternatives.items()]

    def add_apps(
        self,
        stack: Stack,
        commands: Sequence[str] | None,
        terminal: bool,
        memory: Mapping[str, Record] | None = None,
    ) -> None:
        """With no apps and an empty list of commands, the servers only start and stop."""
        if not stack.apps and commands == []:
            return
        if not stack.apps:
            raise BaklavaError(
                'the stack has no app to run; add [app.shell] with program = "shell"'
            )
        if commands is not None and SHELL not in stack.apps:
            raise BaklavaError(f"commands go to the app named '{SHELL}', and the stack has none")
        # Any app may start the shell, as system() does.
        self._records[0].append(("shell", self._program(locations.PROGRAMS / "shell")))
        for name, app in stack.apps.items():
            record: Record = [("kind", "app"), ("name", name), ("type", "app")]
            record += [("program", self._program(app.program)), *_places(app.below)]
            record += [("argument", argument) for argument in app.args]
            if name == SHELL and commands is not None:
                self._members["commands"] = _utf8("\0".join(commands))
                record += [("argument", "--batch"), ("input", "commands")]
            elif app.is_shell and terminal:
                record.append(("argument", "--terminal"))
            if name == SHELL and stack.parcel and memory:
                record += [("argument", "--put"), *memory[PARCEL]]
            if not self._framed:  # A PC's console is a keyboard, whose input ends by Ctrl-D.
                record.append(("environment", "BAKLAVA_TERMINAL=1"))
            if app.label:
                record.append(("label", app.label))
            if app.transfer:
                record.append(("environment", f"BAKLAVA_TRANSFER={app.transfer}"))
            if app.daemon:
                record.append(("daemon", 1))
            if app.is_operator:
                record.append(("operator", 1))
            if app.doorbell and memory:
                record += [*_doorbell(app.doorbell), *memory[name]]
            self._records.append(record)

    def archive(self) -> bytes:
        strings = ["baklava-manifest 1"]
        for record in self._records:
            strings += [*(f"{key}={value}" for key, value in record), ""]
        manifest = _utf8("".join(f"{string}\0" for string in strings))
        result = io.BytesIO()
        with tarfile.open(fileobj=result, mode="w", format=tarfile.USTAR_FORMAT) as archive:
            for name, contents in {"manifest": manifest, **self._members}.items():
                member = tarfile.TarInfo(name)
                member.size = len(contents)
                archive.addfile(member, io.BytesIO(contents))
        return result.getvalue()
