"""SCons runs this first. The build shares some modules with the command."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "host"))
