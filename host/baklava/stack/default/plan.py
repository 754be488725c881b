"""A default stack while it is built, from the bottom up.

Servers start in the order in which they are added, so the one that checks a guess always comes
before those that rely on it.
"""

from dataclasses import dataclass, field
from pathlib import Path

from baklava.errors import BaklavaError, Status
from baklava.stack.choices import Choices
from baklava.stack.default.findings import Findings, Question, Way
from baklava.stack.model import Server, Stack


@dataclass
class Plan:
    choices: Choices
    image: Path
    found: Findings
    surveys: bool  # The stack only asks what each volume is, and has no app.
    stack: Stack = field(default_factory=lambda: Stack({}, {}))
    asked: dict[str, tuple[Question, Way]] = field(default_factory=dict)
    owners: dict[str, Way] = field(default_factory=dict)  # The volume that a spare server is for.
    remarks: list[str] = field(default_factory=list)

    def add(self, name: str, server: Server) -> str:
        """Gives its name, which has a number if another has taken the wanted one."""
        stem, count = name + "-" * name[-1].isdigit(), 1
        while name in self.stack.servers:
            count += 1
            name = f"{stem}{count}"
        self.stack.servers[name] = server
        return name

    def ask(self, name: str, question: Question, way: Way, **arguments: object) -> None:
        self.stack.guesses[name] = arguments
        self.asked[name] = question, way


def refusal(message: str) -> BaklavaError:
    return BaklavaError(message, Status.FAILURE)
