"""What a mock guest can be given in place of its tree. The guest imports this too."""

import itertools
from dataclasses import dataclass, field

from mount.mock import wire
from mount.mock.tree import Item
from mount.mock.wire import idl

_identities = itertools.count(1000)
_ALL = idl.field_mode | idl.field_owner | idl.field_group | idl.field_links | idl.field_device


@dataclass(eq=False)
class Inode(Item):
    told: dict = field(default_factory=dict)

    @property
    def attributes(self):
        usual = {"known": _ALL, "mode": 0o755, "links": 1, "allocated": self.size}
        own = {"kind": self.kind, "identity": self.identity, "size": self.size}
        return wire.Attributes(**usual | own | self.told)


class Shifty(Item):
    """It seems to be another each time."""

    @property
    def attributes(self):
        return wire.Attributes(kind=self.kind, identity=next(_identities) + 10**6)


def inode(kind=wire.FILE, size=0, **told) -> Inode:
    return Inode(kind, next(_identities), size, told=told)


def directory(names: dict, **told) -> Inode:
    names = {name.encode(): item for name, item in names.items()}
    return Inode(wire.DIRECTORY, next(_identities), names=names, told=told)


def link(target, **told) -> Inode:
    return Inode(idl.kind_symbolic_link, next(_identities), target=bytes(target), told=told)
