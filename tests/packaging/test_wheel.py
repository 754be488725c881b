"""The wheel, built from the existing build and installed outside the checkout."""

import os
import platform
import re
import shutil
import subprocess
import sys
import warnings
import zipfile

from baklava import backtraces
from support import ENVIRONMENT, MACHINE, ROOT, tool

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-index", "--no-cache-dir")
BUILD = (*PIP, "wheel", *OFFLINE, "--no-build-isolation", ROOT, "--wheel-dir")

NOTICES = {
    "newlib": "Red Hat",
    "bearssl": "Thomas Pornin",
    "argon2": "Khovratovich",
    "zlib": "Mark Adler",
    "zstd": "Yann Collet",
    "xxhash": "Yann Collet",
    "libext2fs": "Theodore Ts'o",
    "libgcc": "RUNTIME LIBRARY EXCEPTION",
    "libstdc++": "RUNTIME LIBRARY EXCEPTION",
    "libfuse": "Miklos Szeredi",
    "libc6": "GNU C Library",
    "SOURCES": "apt-get source fuse3=",
    "common-licenses/LGPL-2.1": "Version 2.1",
    "common-licenses/GPL-3": "Version 3",
}


class Installed:
    """Sees the tests' Python packages, but nothing of the checkout."""

    def __init__(self, wheel, folder):
        self.folder = folder
        self.site = folder / "site päckages"
        tool(*PIP, "install", *OFFLINE, "--no-compile", "--target", self.site, wheel)

    def __call__(self, *arguments, status=0, path="/usr/bin:/bin"):
        own = {"PYTHONPATH": str(self.site), "XDG_CACHE_HOME": str(self.folder / "cache")}
        run = subprocess.run(
            [self.site / "bin/baklava", *arguments],
            cwd=self.folder,
            env=ENVIRONMENT | own | {"PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert run.returncode == status, run.stdout + run.stderr
        return run.stdout if status == 0 else run.stderr


def check_contents(wheel):
    assert wheel.name.endswith(f"-py3-none-linux_{platform.machine()}.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        package, metadata, measure = sorted({name.split("/")[0] for name in names})
        assert (package, measure) == ("baklava", "baklava_measure")
        assert metadata.endswith(".dist-info")
        assert not [name for name in names if "/bin/test-" in name or name.endswith(".pyc")]
        templates = (ROOT / "measure/baklava_measure/report/templates").iterdir()
        assert {f"{measure}/report/templates/{path.name}" for path in templates} <= set(names)
        notices = [name for name in names if name.startswith(f"{metadata}/licenses/")]
        for part, words in NOTICES.items():
            (notice,) = (name for name in notices if part in name)
            assert words in archive.read(notice).decode()


def check_commands(baklava):
    baklava("new-layer", "mine")
    baklava("build", "mine")
    assert "mine" in baklava("check", "mine/stack.toml")
    baklava("conform", *MACHINE, "mine/stack.toml")

    text = baklava("run", *MACHINE[:2], "--trace", "run.trace", "-c", "cat /README.txt")
    assert text == (ROOT / "stacks/demo/README.txt").read_text()
    assert "Directory.open" in baklava("trace", "run.trace")

    assert "fstat" in baklava("bench", "files", "--only", "fstat", "--quick")

    baklava("iso", "-o", "demo.iso")
    assert b"BAKLAVA" in (baklava.folder / "demo.iso").read_bytes()[0x8000:0x8800]


def check_backtraces(baklava):
    """No built-in server can be made to crash, so this says what the root task would."""
    fat = baklava.site / "baklava/product/build/bin/fat"
    build_id = re.search(rb"Build ID: (\w+)", tool("readelf", "--notes", fat))[1].decode()
    main = re.search(rb"(\w+) T main\n", tool("nm", ROOT / "build/symbols/fat"))[1].decode()
    log = f"root:   #0 0x{main}\nroot:   build ID {build_id}\n"
    environment = ENVIRONMENT | {"PYTHONPATH": str(baklava.site)}
    told = subprocess.check_output([*backtraces.command([fat]), log], env=environment, text=True)
    assert told == f"root:   #0 0x{main} in main\n"


def check_compiler(baklava):
    source = '#include <stdio.h>\nint main() { try { throw "caught"; } catch (const char* text) {'
    (baklava.folder / "throws.cc").write_text(source + " puts(text); } }")
    baklava("c++", "throws.cc")
    (baklava.folder / "throws.toml").write_text('app.shell.program = "./a.out"')
    assert baklava("run", *MACHINE, "throws.toml") == "caught\n"
    assert list((baklava.folder / "cache/baklava").rglob("*.a"))


def check_mount(baklava):
    # No shared library has the same name and a fitting version on every release.
    proxy = baklava.site / "baklava/product/build/host/baklava-proxy"
    assert b"NEEDED" not in tool("readelf", "--dynamic", proxy)
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        warnings.warn("no usable /dev/fuse, so the wheel's mount is not tested", stacklevel=1)
        return
    shutil.copy(ROOT / "build/demo.img", baklava.folder)
    (baklava.folder / "card").mkdir()
    baklava("mount", *MACHINE[:2], "demo.img", "card")
    try:
        text = (baklava.folder / "card/README.txt").read_text()
    finally:
        baklava("unmount", "card")
    assert text == (ROOT / "stacks/demo/README.txt").read_text()


def check_refusals(baklava):
    for arguments, advice in [
        (["run", "-c", "ls"], "apt-get install qemu-system-x86"),
        (["iso", "-o", "none.iso"], "apt-get install mtools grub-common xorriso"),
        (["unmount", "card"], "apt-get install fuse3"),
        (["build", "mine"], "apt-get install g++"),
    ]:
        assert advice in baklava(*arguments, status=2, path=str(baklava.folder))
    assert "only in a checkout" in baklava("bench", "--vs", "linux", status=2)


def test_the_installed_wheel_works(tmp_path):
    """One test, so that parallel workers don't each build a wheel."""
    tool(*BUILD, tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    check_contents(wheel)
    baklava = Installed(wheel, tmp_path)
    assert baklava("--version") == f"baklava {wheel.name.split('-')[1]}\n"
    check_commands(baklava)
    check_backtraces(baklava)
    check_compiler(baklava)
    check_mount(baklava)
    check_refusals(baklava)


def test_the_build_names_missing_packages(tmp_path):
    hook = "import hatchling.build, sys; hatchling.build.build_wheel(sys.argv[1])"
    run = subprocess.run(
        [sys.executable, "-c", hook, tmp_path],
        cwd=ROOT,
        env={"PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1
    assert run.stderr.endswith("sudo apt-get install g++-x86-64-linux-gnu g++ xz-utils mtools\n")
