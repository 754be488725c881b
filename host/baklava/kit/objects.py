"""Object files that are kept, and made again only when their command or an input changes."""

import contextlib
import hashlib
import json
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from baklava.kit import driver

_NAME_IN_RULE = re.compile(r"(?:\\[ #]|\S)+")


def _state(name: str) -> list[int]:
    """The change time also tells of a file that was put back with an older date."""
    status = Path(name).stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _files_in(rule: Path) -> list[str]:
    words = _NAME_IN_RULE.findall(os.fsdecode(rule.read_bytes()).replace("\\\n", " "))[1:]
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


class Object:
    def __init__(self, store: Path, source: Path, command: Sequence[str], context: object) -> None:
        """`context` is whatever else could change the result."""
        self.source = source
        self._command = [*command, str(source)]
        identity = repr([self._command, context, driver.identify(command[0]), Path.cwd()])
        self.path = store / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.o"
        self._record = self.path.with_suffix(".json")

    def is_current(self) -> bool:
        with contextlib.suppress(OSError, ValueError):
            states = json.loads(self._record.read_bytes())
            return all(_state(name) == state for name, state in states.items())
        return False

    def make(self) -> bool:
        """Whether it compiled."""
        self._record.write_text("")
        started = self._record.stat().st_ctime_ns
        rule = self.path.with_suffix(".d")
        command = [*self._command, "-o", str(self.path), "-MD", "-MT", "object", "-MF", str(rule)]
        if subprocess.run(command, stdin=subprocess.DEVNULL, env=driver.environment()).returncode:
            return False
        with contextlib.suppress(OSError):
            states = {name: _state(name) for name in _files_in(rule)}
            # The compiler may have read the old text of a file that was saved meanwhile.
            if all(changed < started for _, _, changed in states.values()):
                self._record.write_text(
                    json.dumps(states | {str(self.path): _state(str(self.path))})
                )
        return True
