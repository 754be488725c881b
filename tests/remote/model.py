"""A store and a remote in memory, for thousands of pushes and pulls without a boot.

A version is a set of words. The store keeps to docs/internals/store-transfer.md.
"""

import errno
import hashlib
import os
import struct
from contextlib import closing
from dataclasses import dataclass

from obstore.store import MemoryStore

from baklava.appliance.operator import Outcome, Refused
from baklava.remote.places import Place
from baklava.remote.pulling import Pull
from baklava.remote.pushing import Push
from baklava.remote.repository import Repository


def digest(data):
    return hashlib.sha256(data).digest()


def data_of(word):
    return struct.pack("<I", 0) + word.encode()


def frame(letter, data=b""):
    return struct.pack("<cI", letter, len(data)) + data


def id_of(words):
    links = b"".join(digest(data_of(word)) for word in sorted(words))
    return digest(struct.pack("<I", len(words)) + links + b"version").hex()


class Memory(Place):
    threads = 1

    def __init__(self):
        super().__init__("memory")
        self._store = MemoryStore()
        self.before_marker = None

    def open(self, makes):
        pass

    def write(self, name, data):
        if name.startswith("heads/") and (hook := self.before_marker):
            self.before_marker = None
            hook()
        super().write(name, data)


@dataclass
class Branch:
    words: frozenset = frozenset()
    base: frozenset | None = None
    mark: bytes = b""

    @property
    def state(self):
        if self.base is None:
            return b"new" if self.words else b"blank"
        return b"same" if self.base == self.words else b"changed"


class CutError(Exception):
    pass


class Store:
    """It is its own operator. `calls_left` changes succeed, and then it is cut off."""

    def __init__(self):
        self.branches, self.departed = {"main": Branch()}, {}
        self.in_use, self.calls_left = set(), None

    @property
    def shown(self):
        return {name: set(each.words) for name, each in self.branches.items() if each.words}

    def write(self, name, word):
        self.branches[name].words |= {word}

    def fork(self, old, name):
        self.branches[name] = Branch(self.branches[old].words, mark=self.departed.pop(name, b""))

    def delete(self, name):
        if mark := self.branches.pop(name).mark:
            self.departed[name] = mark

    def push(self, place, only=None, delete=()):
        with closing(Repository(place, makes=True)) as repository:
            push = Push(self, repository, only)
            return push.delete(delete) if delete else push.run()

    def pull(self, place, only=None):
        with closing(Repository(place, makes=True)) as repository:
            Pull(self, repository, only).run()

    def ask(self, words):
        if words[1] == "size":
            return b"4096"
        if words[1] == "nearest":
            return b"".join(os.fsencode(name) + b"\0" for name in self.branches)
        rows = [(name, each.state, each.mark) for name, each in self.branches.items()]
        rows += [(name, b"departed", mark) for name, mark in self.departed.items()]
        return b"".join(b"%s\0branch\0%s\0%s\0" % (os.fsencode(x), *rest) for x, *rest in rows)

    def pages(self, words):
        yield Outcome.DONE, next(self._talk)

    def carry_out(self, words, data=b"", changes_files=False):
        if self.calls_left is not None:
            self.calls_left -= 1
            if self.calls_left < 0:
                raise CutError
        self._given = data[4:]
        getattr(self, f"_{words[1]}")(*words[2:])

    def _base(self, name=None, version=None):
        assert not name or id_of(self.branches[name].base) == version
        return self.branches[name].base if name else frozenset()

    def _give(self):
        pass

    def _send(self, name, *base):
        def talk():
            if base:
                yield frame(b"W", bytes.fromhex(base[1]))
            new = sorted(words - old)
            links = (
                new.index(x).to_bytes(8, "little").rjust(32, b"\0")
                if x in new
                else digest(data_of(x))
                for x in sorted(words)
            )
            version = struct.pack("<I", len(words)) + b"".join(links) + b"version"
            yield b"".join(frame(b"O", x) for x in (*map(data_of, new), version)) + frame(b"D")

        words, old = self.branches[name].words, self._base(*base)
        self._words, self._talk = words, talk()

    def _receive(self, name, version, *base):
        def talk():
            yield frame(b"W", bytes.fromhex(version))
            links, words = self._given[4:].removesuffix(b"version"), set()
            for link in (links[at : at + 32] for at in range(0, len(links), 32)):
                if link not in known:
                    yield frame(b"W", link)
                words.add(known.get(link) or self._given[4:].decode())
            self._words = frozenset(words)
            yield frame(b"D")

        known = {digest(data_of(word)): word for word in self._base(*base)}
        self._talk = talk()

    def _sent(self, name, mark):
        self.branches[name].base, self.branches[name].mark = self._words, mark

    def _check_idle(self, name):
        if name in self.in_use:
            raise Refused(b"it is in use", number=errno.EBUSY)

    def _accept(self, name, mark, aside=None):
        self._check_idle(name)
        if aside:
            assert aside not in self.branches
            self.fork(name, aside)
        else:
            assert self.branches.get(name, Branch()).state in (b"same", b"blank")
        self.departed.pop(name, None)
        self.branches[name] = Branch(self._words, self._words, mark)

    def _note(self, name, mark):
        if mark:
            self.branches[name].mark = mark
        else:
            del self.departed[name]

    def _withdraw(self, name):
        self._check_idle(name)
        assert self.branches.pop(name).state == b"same"
