"""What a proxy first tells each operator, so that no command ends up at the wrong volume."""

import json
from dataclasses import asdict, dataclass, replace

from baklava.stack.choices import Choices
from baklava.stack.keys import Kind
from baklava.stack.model import Stack


@dataclass(frozen=True)
class Greeting:
    # The user's choices.
    overlay: str | None = None
    transient: bool = False
    salvage: bool = False
    partition: int | str | None = None
    # What has come of them.
    is_encrypted: bool = False
    has_other_volumes: bool = False  # With branches, beside one on the image.

    @classmethod
    def of(cls, choices: Choices) -> "Greeting":
        overlay = str(choices.overlay.resolve()) if choices.overlay else None
        return cls(overlay, choices.transient, choices.salvage, choices.partition)

    @classmethod
    def parse(cls, text: bytes) -> "Greeting":
        return cls(**json.loads(text))

    def text_for(self, stack: Stack) -> str:
        on_image = [bool(stack.beneath(x) & set(stack.disks)) for x in stack.having(Kind.BRANCH)]
        has_others = len(on_image) > 1 or not all(on_image)
        told = replace(self, is_encrypted=bool(stack.key_files), has_other_volumes=has_others)
        return json.dumps(asdict(told))

    def fits(self, choices: Choices) -> bool:
        """A command that names the image must not end up in a mount's overlay, or the reverse."""
        asked = Greeting.of(replace(choices, partition=choices.partition or self.partition))
        return asked == replace(self, is_encrypted=False, has_other_volumes=False)
