"""Where the product's own files are: in the checkout, or at the same paths inside the package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
CARRIED = PACKAGE / "product"
INSTALLED = CARRIED.is_dir()
ROOT = CARRIED if INSTALLED else PACKAGE.parents[1]

PROGRAMS = ROOT / "build/bin"
SYMBOLS = ROOT / "build/symbols"
DEMO_VOLUME = ROOT / "build/demo.img"
BOOT_PROFILES = ROOT / "kernel-config"
STACK_PARTS = ROOT / "stacks/parts"
PROXY = ROOT / "build/host/baklava-proxy"
PROFILER = ROOT / "build/host/profiler.so"
KIT = ROOT / "build/kit"


def idl_files() -> list[Path]:
    patterns = "idl/*.idl", "servers/*/*.idl", "apps/*/*.idl"
    return [file for pattern in patterns for file in sorted(ROOT.glob(pattern))]
