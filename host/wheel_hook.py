"""Builds the product, and tells Hatchling what a wheel carries beyond the Python package."""

import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))

from baklava import debian, locations
from baklava.errors import BaklavaError

DOCUMENTATION = Path("/usr/share/doc")
COMMON_LICENCES = Path("/usr/share/common-licenses")
SOURCES = """\
baklava-proxy contains libfuse and the GNU C Library, which are under the GNU Lesser General Public
License, version 2.1 (common-licenses/LGPL-2.1). The ext server contains libext2fs, which is under
the GNU Library General Public License, version 2 (common-licenses/LGPL-2). You may change them, and
link those programs with your versions: install those, and build a wheel from Baklava's source.
Whoever passes this wheel on must offer Baklava's source and theirs with it.

It was built on {release}, where these commands fetch the source of all that is linked in:

"""


def _build() -> None:
    if sys.platform != "linux":
        raise BaklavaError("needs Linux")
    debian.search_system_folders()
    debian.require("build")
    debian.compiler("g++")
    scons = [sys.executable, "-m", "SCons", "-Q", "product"]
    if subprocess.run(scons, cwd=locations.ROOT).returncode != 0:
        raise BaklavaError("the build failed")


def _product() -> Iterator[Path]:
    yield from (path for path in locations.PROGRAMS.iterdir() if not path.name.startswith("test-"))
    yield from (locations.DEMO_VOLUME, locations.BOOT_PROFILES, locations.KIT, locations.PROXY)
    yield from (locations.PROFILER, locations.STACK_PARTS, *locations.idl_files())


def _names() -> Iterator[tuple[Path, Path]]:
    """For backtraces, each program's function names, and where they go. Its lines would be many
    times the size of all the rest."""
    folder = locations.ROOT / "build/names"
    folder.mkdir(exist_ok=True)
    objcopy = f"{debian.COMPILER_PREFIX}objcopy"
    for program in _product():
        if (symbols := locations.SYMBOLS / program.name).exists():
            names = folder / program.name
            options = ["--only-keep-debug", "--remove-section=.debug_*"]
            subprocess.run([objcopy, *options, symbols, names], check=True)
            yield names, symbols


def _compiler_packages() -> Iterator[str]:
    """Those of libgcc, libstdc++ and glibc, whose names vary with the compiler and the host."""
    for library in "libgcc.a", "libstdc++.a", "libc.a":
        query = [f"{debian.COMPILER_PREFIX}g++", f"-print-file-name={library}"]
        path = Path(subprocess.check_output(query, text=True).strip()).resolve()
        owner = subprocess.run(["dpkg-query", "-S", path], capture_output=True, text=True)
        if owner.returncode != 0:
            raise BaklavaError(f"{path} is from no Debian package, so its licence is unknown")
        yield owner.stdout.partition(":")[0]


def _linked_packages() -> list[str]:
    return [*(need.package for need in debian.needs("linked")), *_compiler_packages()]


def _write_sources() -> Path:
    """Names the exact source of what is linked in, which the LGPL lets a wheel's holder ask for."""
    line = "    apt-get source ${source:Package}=${source:Version}\n"
    query = ["dpkg-query", "--show", f"--showformat={line}", *_linked_packages()]
    lines = subprocess.check_output(query, text=True).splitlines(keepends=True)
    release = platform.freedesktop_os_release()["PRETTY_NAME"]
    path = locations.ROOT / "build/SOURCES"
    path.write_text(SOURCES.format(release=release) + "".join(sorted(set(lines))), "utf-8")
    return path


def _notices() -> Iterator[tuple[Path, str]]:
    """The copyright files of what is linked in, and the licence texts that they refer to."""
    yield _write_sources(), "SOURCES"
    for package in _linked_packages():
        notice = DOCUMENTATION / package / "copyright"
        if not notice.is_file():
            raise BaklavaError(f"{notice} is missing; sudo apt-get install --reinstall {package}")
        yield notice, f"{package}.copyright"
        for name in re.findall(rf"{COMMON_LICENCES}/([\w.-]*\w)", notice.read_text("utf-8")):
            yield COMMON_LICENCES / name, f"common-licenses/{name}"


class Hook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        try:
            _build()
            if version != "editable":
                build_data["force_include"] |= {str(path): name for path, name in self._files()}
        except BaklavaError as error:
            sys.exit(f"baklava: {error}")
        # The command needs Linux, and a wheel may hold programs for the host's processor, but
        # nothing depends on Python's ABI.
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-linux_{platform.machine()}"

    def _files(self) -> Iterator[tuple[Path, str]]:
        for path, place in [*((path, path) for path in _product()), *_names()]:
            yield path, f"baklava/{locations.CARRIED.name}/{place.relative_to(locations.ROOT)}"
        for path, name in _notices():
            yield path, f"baklava_fs-{self.metadata.version}.dist-info/licenses/{name}"
