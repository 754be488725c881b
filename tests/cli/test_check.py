"""What good stack files mean, and how `check` draws them."""

import pytest

from baklava.sizes import parse_size
from baklava.stack import Choices, load_stack, parse_stack
from baklava.stack.options import flatten
from baklava.stack.picture import print_picture
from support import BIN, MIB, ROOT

GUARDED = ROOT / "stacks/guarded.toml"
EVERYTHING = [{"path": "/**", "allow": ["read", "write"]}]


def stack_with(fat=(), guard=(), root="guard", **servers):
    """Top first, the reverse of the order in which they start."""
    servers |= {
        "guard": {"type": "access", "on": "fat", "rules": EVERYTHING, **dict(guard)},
        "fat": {"type": "fat", "on": "disk", **dict(fat)},
        "disk": {"type": "ramdisk", "size": "1MiB"},
    }
    return parse_stack({"server": servers, "app": {"shell": {"program": "shell", "root": root}}})


def test_picture(baklava):
    assert baklava("check", GUARDED).lines == [
        "shell (app)",
        "└── guard (access, 3 rules)",
        "    └── fat (fat, formats a blank volume)",
        "        └── disk (ramdisk, 64 MiB, blank)",
        "base guard",
        "read disk",
        "write disk",
        "",
    ]


@pytest.mark.parametrize(
    ("keys", "read", "write"),
    [
        ({"fat": {"bypass": False}}, "fat", "fat"),
        ({"guard": {"bypass": False}}, "guard", "guard"),
        ({"fat": {"read_only": True}}, "disk", "refused by fat, which is read-only"),
        (
            {"root": "mine", "mine": {"type": str(BIN / "console"), "on": "guard"}},
            "disk, unless mine keeps the data path",
            "disk, unless mine keeps the data path",
        ),
    ],
)
def test_routes(capsys, keys, read, write):
    print_picture(stack_with(**keys))
    assert f"\nread {read}\nwrite {write}\n" in capsys.readouterr().out


def test_servers_are_sorted_lowest_first():
    assert list(stack_with().servers) == ["disk", "fat", "guard"]


def test_keys_reach_servers_flat_with_defaults():
    own = {"type": str(BIN / "console"), "on": [], "level": 3, "log": {"to": ["a", "b"]}}
    servers = stack_with(fat={"utc_offset": "-03:30"}, mine=own).servers
    told = "formats", "own_type"  # so that it can name what it refuses
    keys = {key: value for key, value in servers["fat"].options.items() if key not in told}
    assert dict(flatten(keys)) == {
        "bypass": "true",
        "characters": bytes(range(128, 256)).decode("cp437"),
        "zone": "-12600",
        "read_only": "false",
        "format": "false",
        "salvage": "false",
    }
    assert dict(flatten(servers["mine"].options)) == {
        "level": "3",
        "log.to.0": "a",
        "log.to.1": "b",
    }


def test_rule_for_an_absent_app_warns():
    stack = stack_with(guard={"rules": [{"app": "shel", "path": "/**", "allow": []}]})
    assert stack.warnings == [
        "[server.guard] rules[0].app: there is no app 'shel', so this rule never applies"
    ]


def test_file_saved_on_windows_means_the_same(tmp_path):
    path = tmp_path / "stack.toml"
    path.write_text(GUARDED.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_stack(path) == load_stack(GUARDED)


def test_host_paths_are_relative_to_the_file_and_stay_text(baklava, tmp_path):
    folder = tmp_path / "mes cartes [bold], été :smile:"
    folder.mkdir()
    (folder / "card.img").write_bytes(bytes(2048))
    (folder / "s.toml").write_text('[server.disk]\ntype = "ramdisk"\nimage = "card.img"')
    assert f"disk (ramdisk, 2 KiB, {folder}/card.img)" in baklava("check", folder / "s.toml").lines


def test_image_option_stands_in_for_a_missing_image(tmp_path):
    image = tmp_path / "a=b.img"
    image.write_bytes(bytes(512))
    document = {"server": {"disk": {"type": "ramdisk", "image": "absent.img"}}}
    for value in (str(image), f"disk={image}"):
        assert parse_stack(document, choices=Choices([value])).ramdisks["disk"].capacity == 512


@pytest.mark.parametrize(
    ("text", "size"),
    [(512, 512), ("64MiB", 64 * MIB), ("64 m", 64 * MIB), ("1.5GiB", 1536 * MIB), ("2kB", 2000)],
)
def test_sizes(text, size):
    assert parse_size(text) == size
