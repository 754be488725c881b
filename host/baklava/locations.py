"""Where the product's own files are."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "build/bin"
SYMBOLS = ROOT / "build/symbols"
KIT = ROOT / "build/kit"
DEMO_VOLUME = ROOT / "build/demo.img"
BOOT_PROFILES = ROOT / "kernel-config"
