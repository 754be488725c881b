"""Who gets which name, and that nothing is lost, with the model's stores and remotes."""

import itertools
import random
from contextlib import suppress
from functools import partial

import pytest

from baklava.errors import BaklavaError
from baklava.remote.history import History, Marker, conflict_names, seed_of
from remote.model import CutError, Memory, Store
from support import LONG


@pytest.fixture
def remote():
    return Memory()


@pytest.fixture
def hosts(remote):
    """Three that agree on a `main`."""
    stores = Store(), Store(), Store()
    stores[0].write("main", "first")
    converge(stores, remote)
    return stores


def converge(stores, remote):
    for command in Store.push, Store.pull:
        for store in stores:
            command(store, remote)
    assert all(store.shown == stores[0].shown for store in stores)
    return stores[0].shown


def copies(shown):
    """The words of what conflicts have made."""
    return sorted(sorted(words) for name, words in shown.items() if ".conflict-" in name)


def cut():
    raise CutError


def test_the_later_push_gives_way(hosts, remote, capsys):
    a, b, _ = hosts
    a.write("main", "a"), b.write("main", "b")
    a.push(remote), b.push(remote)
    assert "yours is there as main.conflict-" in capsys.readouterr().err
    shown = converge(hosts, remote)
    assert (shown["main"], copies(shown)) == ({"first", "a"}, [["b", "first"]])


def test_a_pull_keeps_local_changes_aside_and_writes_nothing(hosts, remote, capsys):
    a, b, _ = hosts
    a.write("main", "a"), b.write("main", "b")
    a.push(remote)
    before = remote.names("")
    b.pull(remote)
    assert "yours is now main.conflict-" in capsys.readouterr().err
    assert (b.shown["main"], copies(b.shown)) == ({"first", "a"}, [["b", "first"]])
    assert remote.names("") == before


@pytest.mark.parametrize("word", "bcdef")
def test_a_race_is_told_and_ends_alike_for_all(hosts, remote, capsys, word):
    a, b, _ = hosts
    a.write("main", "a"), b.write("main", word)
    remote.before_marker = lambda: b.push(remote)
    a.push(remote)
    assert "conflict" in capsys.readouterr().err
    assert sorted(map(sorted, converge(hosts, remote).values())) == [
        ["a", "first"],
        [word, "first"],
    ]


def test_a_host_that_cannot_give_way_keeps_to_one_copy(hosts, remote):
    a, b, _ = hosts
    a.write("main", "a"), a.push(remote)
    b.in_use = {"main"}
    for word in "xyz":
        b.write("main", word), b.push(remote)
        with pytest.raises(BaklavaError, match="not pulled: main"):
            b.pull(remote)
    b.in_use = set()
    assert copies(converge(hosts, remote)) == [["first", "x", "y", "z"]]


@pytest.mark.parametrize("changes_again", [False, True])
@pytest.mark.parametrize("calls", [1, 2, None], ids=["sending", "at the mark", "at the marker"])
def test_an_interrupted_push_is_no_conflict(hosts, remote, calls, changes_again):
    a = hosts[0]
    a.write("main", "a")
    a.calls_left, remote.before_marker = calls, None if calls else cut
    with pytest.raises(CutError):
        a.push(remote)
    a.calls_left = None
    if changes_again:
        a.write("main", "b")
    wanted = a.shown
    assert converge(hosts, remote) == wanted


def test_copies_of_one_image_are_no_conflict(remote):
    stores = Store(), Store(), Store()
    for store in stores:
        store.write("main", "first")
    stores[0].push(remote), stores[1].pull(remote)
    assert converge(stores, remote) == {"main": {"first"}}


def test_a_deletion_travels_only_when_asked(hosts, remote):
    a, b, c = hosts
    a.fork("main", "x"), converge(hosts, remote)
    a.delete("x"), a.push(remote), a.pull(remote), b.pull(remote)
    assert ("x" in a.shown, "x" in b.shown) == (False, True)
    a.pull(remote, "x")
    with pytest.raises(BaklavaError, match="still here"):
        a.push(remote, delete=["x"])
    a.delete("x"), a.push(remote, delete=["x"])
    c.write("x", "c"), b.pull(remote), c.pull(remote)
    assert ("x" in b.shown, "x" in c.shown) == (False, True)
    assert converge(hosts, remote) == {"main": {"first"}, "x": {"first", "c"}}


def test_what_was_not_seen_is_not_deleted(hosts, remote):
    a, b, _ = hosts
    a.fork("main", "x"), converge(hosts, remote)
    a.delete("x"), b.write("x", "b")
    remote.before_marker = lambda: b.push(remote)
    for _ in "racing", "afterwards":
        with pytest.raises(BaklavaError, match="not deleted: x"):
            a.push(remote, delete=["x"])
    assert converge(hosts, remote)["x"] == {"first", "b"}


def test_a_rollback_keeps_the_name_and_the_remote_keeps_the_rest(hosts, remote):
    a = hosts[0]
    a.fork("main", "old"), a.write("main", "mistake"), converge(hosts, remote)
    a.delete("main"), a.fork("old", "main"), a.pull(remote)
    shown = converge(hosts, remote)
    assert (shown["main"], copies(shown)) == ({"first"}, [["first", "mistake"]])


def test_two_remotes_make_no_conflict(hosts, remote):
    a, b, c = hosts
    other = Memory()
    a.push(other)
    for count in range(30):  # More than a mark remembers.
        a.write("main", f"a{count}"), a.push(remote)
    a.push(other), b.pull(remote)
    b.write("main", "b1"), b.push(remote), b.write("main", "b2"), b.push(other)
    c.pull(remote), c.pull(other), c.pull(remote)
    assert c.shown == b.shown
    assert copies(converge(hosts, other)) == copies(converge(hosts, remote)) == []


def test_a_backup_follows_a_lost_conflict_and_keeps_what_it_had(hosts, remote):
    a, b, _ = hosts
    backup, newcomer = Memory(), Store()
    a.write("main", "a"), a.push(remote)
    b.write("main", "b"), b.push(backup), b.pull(remote)
    b.delete(next(name for name in b.shown if name != "main"))
    b.push(backup), newcomer.pull(backup)
    assert (newcomer.shown["main"], copies(newcomer.shown)) == ({"first", "a"}, [["b", "first"]])


def test_names_follow_from_the_markers_in_any_order():
    name = "Fünf " + "é" * 37
    first = Marker(name, seed_of(name), "0" * 64)
    rivals = [Marker(name, first.id, digit * 64) for digit in "12"]
    orphan = Marker(name, "f" * 32, "3" * 64)
    outcomes = set()
    for order in itertools.permutations([first, *rivals, orphan]):
        history = History()
        for marker in order:
            history.add([Marker.at(marker.path)])
        outcomes.add(frozenset((x, line.head) for x, line in history.lines.items()))
    [outcome] = outcomes
    winner, loser = sorted(rivals, key=lambda each: each.id)
    assert dict(outcome) == {name: winner} | {
        next(conflict_names(name, each.id)): each for each in (loser, orphan)
    }
    assert max(len(name.encode()) for name, _ in outcome) <= 80


@pytest.mark.parametrize("seed", range(400 if LONG else 6))
def test_nothing_is_lost_and_all_converge(seed):
    chance, stores = random.Random(seed), [Store(), Store(), Store()]
    remotes = [Memory() for _ in range(1 + seed % 2)]
    pushed = {remote: set() for remote in remotes}

    def held(*stores):
        return {word for store in stores for words in store.shown.values() for word in words}

    def exchange(store, remote):
        before = held(store)
        store.in_use = {"main"} if chance.random() < 0.2 else set()
        store.calls_left = chance.randrange(8) if chance.random() < 0.2 else None
        only = chance.choice(sorted(store.branches)) if chance.random() < 0.2 else None
        with suppress(CutError, BaklavaError):
            if chance.random() < 0.5:
                store.pull(remote, only)
            else:
                store.push(remote, only)
                pushed[remote] |= store.branches[only].words if only else before
        store.in_use, store.calls_left, remote.before_marker = set(), None, None
        assert held(store) >= before

    for step in range(80):
        store, rival = chance.sample(stores, 2)
        remote, roll = chance.choice(remotes), chance.random()
        name, fork = chance.choice(sorted(store.branches)), chance.choice(["main", "x", "y"])
        if roll < 0.35:
            store.write(name, f"w{step}")
        elif roll < 0.42 and fork != name:
            if fork in store.branches:
                store.delete(fork)
            store.fork(name, fork)
        else:
            remote.before_marker = chance.choice([None, cut, partial(rival.push, remote)])
            exchange(store, remote)
    pushed[remotes[0]] |= held(*stores)
    converge(stores, remotes[0])
    for remote in remotes:
        (newcomer := Store()).pull(remote)
        assert held(newcomer) >= pushed[remote]
    markers = remotes[0].names("heads")
    assert held(stores[0]) >= pushed[remotes[0]]
    converge(stores, remotes[0])
    assert remotes[0].names("heads") == markers


def test_a_push_sends_an_unchanged_version_again_if_the_remote_has_lost_it(remote):
    here, there = Store(), Store()
    here.write("main", "word")
    here.push(remote)
    remote._store.delete(remote.names("objects"))
    here.push(remote)
    there.pull(remote)
    assert there.shown == here.shown
