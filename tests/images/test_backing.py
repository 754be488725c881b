"""Which host file an image's word on its backing file leads to."""

import os
import shlex
from pathlib import Path

import pytest

from baklava.errors import BaklavaError
from baklava.stack import Choices, backing
from baklava.stack.reports import Backing

TOP = Path("vm/top.qcow2")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in TOP, "vm/base.img", "old/base.img", "a=b.img", "secret":
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("bytes")
    Path("link").symlink_to("vm")


def find(name, *allowed, chain=(TOP,)):
    return str(backing.find(chain, Backing(name), Choices(backing=allowed)))


def refusal(*arguments, **more) -> str:
    with pytest.raises(BaklavaError) as refused:
        find(*arguments, **more)
    return str(refused.value)


def test_a_name_picks_one_of_the_users_paths(tmp_path):
    assert find("base.img", "old/base.img", "vm/base.img") == "vm/base.img"
    assert find("../old/base.img", "old/base.img", "vm/base.img") == "old/base.img"
    assert find(f"{tmp_path}/vm/base.img", "link/base.img") == "link/base.img"
    assert find(f"{tmp_path}/link/base.img", "link/base.img") == "link/base.img"
    assert find("./base.img", "vm/base.img", chain=[Path("link/top.qcow2")]) == "vm/base.img"
    assert find("../a=b.img", "a=b.img") == "a=b.img"
    assert find("nbd://x/?a=b", "nbd://x/?a=b=a=b.img") == "a=b.img"


@pytest.mark.parametrize("name", ["../secret", "/moved/it's/base.img", "base.img"])
def test_a_refusal_says_what_to_type(name):
    option, value = shlex.split(refusal(name, "old/base.img").rpartition(" --")[2])
    assert option == "backing"
    assert Path(find(name, value)).samefile("secret" if "secret" in name else "old/base.img")


def test_the_name_reaches_no_system_call_and_no_terminal(monkeypatch):
    def watched(call):
        def watch(path, *others, **named):
            assert "secret" not in str(path)
            return call(path, *others, **named)

        return watch

    with monkeypatch.context() as patch:
        for call in "stat", "lstat", "readlink", "access", "open":
            patch.setattr(os, call, watched(getattr(os, call)))
        for name in "../secret", "../secret\x1b[2J\n\udcff\0", "json:{secret}":
            assert refusal(name, "vm/base.img").isprintable()


def test_a_chain_neither_loops_nor_goes_on_for_ever():
    assert "loops" in refusal("top.qcow2")
    assert "loops" in refusal("gone", f"gone={TOP}", chain=[TOP, Path("vm/base.img")])
    assert "more than 16" in refusal("base.img", "vm/base.img", chain=[TOP] * 17)
