"""Debian's source packages, unpacked under build/. The host's apt configuration stays as it is."""

import fcntl
from pathlib import Path
from tempfile import TemporaryDirectory

from baklava import debian
from baklava.errors import BaklavaError, Status
from baklava.locations import ROOT
from baklava.messages import say

from .programs import run

CACHE = ROOT / "build/sources"


def fetch(package: str, cache: Path = CACHE) -> Path:
    """The package's tree, with Debian's patches. Others share it, so build somewhere else."""
    folder = cache / package
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.is_dir():
            debian.require("sources")
            say(f"fetching the source of {package}")
            apt = _apt_with_sources(cache.resolve() / "apt")
            with TemporaryDirectory(dir=cache) as work:
                run("env", "-C", work, *apt, "source", "--download-only", "--only-source", package)
                (description,) = Path(work).glob("*.dsc")
                run("dpkg-source", "--no-copy", "--extract", description, Path(work, "tree"))
                Path(work, "tree").rename(folder)
    return folder


def _apt_with_sources(state: Path) -> list[str]:
    """An apt-get that keeps its lists in `state`: those of the sources in the host's release. Its
    updates, such as bookworm-security, are left out, since their files come and go."""
    line = "$(ORIGIN) deb-src $(REPO_URI) $(RELEASE) main"
    known = run("apt-get", "indextargets", "--format", line, "Component: main")
    rows = (row.partition(" ") for row in known.splitlines() if "-" not in row.split()[-2])
    archives = sorted({archive for origin, _, archive in rows if origin in ("Debian", "Ubuntu")})
    if not archives:
        raise BaklavaError(
            "Debian's package lists are missing: sudo apt-get update", Status.FAILURE
        )
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    (state / "sources.list").write_text("\n".join(archives) + "\n", "utf-8")
    apt = [
        "apt-get",
        f"-oDir::Etc::SourceList={state}/sources.list",
        "-oDir::Etc::SourceParts=/dev/null",
        f"-oDir::State::Lists={state}/lists",
        f"-oDir::Cache={state}",
    ]
    run(*apt, "update", "--error-on=any")
    return apt
