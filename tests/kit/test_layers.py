"""What the kit promises a layer, judged by what lands on the volume below it."""

import pytest

from support import BIN, ROOT, Image

MODES = ("string", "registers", "fpage", "window", "mapped", "ring", "auto")


def scrambled(data, key=0):
    mask = bytes((index + key) % 255 + 1 for index in range(255)) * (len(data) // 255 + 1)
    return (int.from_bytes(data) ^ int.from_bytes(mask[: len(data)])).to_bytes(len(data))


def every_way_result():
    data = bytearray(b"a" * 3 * 4096 + bytes(3 * 4096))
    for letter, offset, count in (
        (b"b", 4096, 40),
        (b"c", 4 * 4096, 10),
        (b"d", 6 * 4096 - 10, 10),
        (b"e", 2 * 4096, 10),
        (b"f", 0, 10),
    ):
        data[offset : offset + count] = letter * count
    return bytes(data)


@pytest.fixture
def stack(baklava):
    """Stacks (name, type, keys) from the bottom up, on a ramdisk."""

    def write(image, *servers):
        text, below = f'[server.disk]\ntype = "ramdisk"\nimage = "{image}"\n', "disk"
        for name, kind, keys in servers:
            text += f'[server.{name}]\ntype = "{kind}"\non = "{below}"\n{keys}\n'
            below = name
        return baklava.stack(f'{text}[app.shell]\nprogram = "shell"\nroot = "{below}"\n')

    return write


FAT = ("fat", "fat", "")


def routes(lines):
    return [line for line in lines if line.startswith(("base ", "read ", "write "))]


def test_no_way_leads_round_a_transforming_layer(baklava, make_image, stack, tmp_path):
    card = make_image({"/every-way": scrambled((BIN / "test-every-way").read_bytes(), 7)})
    guard = ("guard", "access", 'rules = [{ path = "/**", allow = ["read", "write"] }]')
    file = stack(card, FAT, ("mask", "scramble", "key = 7"), guard)
    out = Image(tmp_path / "out.img")
    run = baklava.shell("/every-way", "route /auto", options=[file, "--save", out])
    out.fsck()
    for mode in MODES:
        assert scrambled(out.read(f"/{mode}"), 7) == every_way_result(), mode
    assert routes(run.lines) == ["base guard", "read mask", "write mask"]
    assert routes(baklava("check", file).lines) == routes(run.lines)


def test_layers_work_on_a_single_file(baklava, make_image, stack, tmp_path):
    card = make_image({"/a": b"old\n"}, size=1 << 20)
    card.path.write_bytes(scrambled(card.path.read_bytes()))
    file = stack(card, ("mask", "scramble", ""), ("log", "audit", ""), FAT)
    out = Image(tmp_path / "out.img")
    run = baklava.shell("echo new >> /a", "route /a", options=[file, "--save", out])
    out.path.write_bytes(scrambled(out.path.read_bytes()))
    out.fsck()
    assert out.read("/a") == b"old\nnew\n"
    assert "log: fat: write /: ok" in run.stderr
    assert routes(run.lines) == ["base fat", "read mask", "write mask"]
    assert routes(baklava("check", file).lines) == routes(run.lines)


def test_check_knows_a_layers_shape(baklava, make_image, stack):
    run = baklava("check", stack(make_image(), ("log", "audit", "")), status=2)
    assert "needs a directory tree, but 'log' is one file" in run.stderr


def test_audit_logs_stored_names_and_stays_off_the_data_path(baklava, make_image, stack, tmp_path):
    card = make_image({"/Long Name.txt": b"x" * 9000})
    file = stack(card, FAT, ("log", "audit", 'log = "/audit.log"'))
    out = Image(tmp_path / "out.img")
    commands = ["route /LONGNA~1.TXT", "mkdir /é", "mv /longna~1.txt /É/b", "rm /é/B"]
    run = baklava.shell(*commands, "cat '/a\nb'", options=[file, "--save", out], status=1)
    assert routes(run.lines) == ["base log", "read disk", "write disk"]
    assert routes(baklava("check", file).lines) == routes(run.lines)
    log = out.read("/audit.log").decode().splitlines()
    assert [line for line in log if ": read " not in line] == [
        "shell: write /Long Name.txt: ok",
        "shell: mkdir /é: ok",
        "shell: rename /Long Name.txt -> /é/b: ok",
        "shell: remove /é/b: ok",
    ]
    assert log[-1].startswith("shell: read /a?b: ")


def test_names_attributes_and_sizes_meet_their_handlers(baklava, make_image, stack):
    # More hidden names in a row than one listing holds.
    files = {f"/d/{index}.hidden": b"" for index in range(300)}
    files |= {"/d/shown": b"text", "/every-way": (BIN / "test-every-way").read_bytes()}
    file = stack(make_image(files), FAT, ("veil", BIN / "test-veil", ""))
    commands = ["ls -l /d", "df", "echo > /d/SHOWN", "truncate -s 5 /d/shown", "touch /d/shown"]
    commands += ["/every-way /d/shown", "stat /d/7.HIDDEN"]
    run = baklava.shell(*commands, options=[file], status=1)
    assert run.lines[1].endswith(" 4 Jan  1  1971 shown")
    assert "hidden" not in run.text
    assert run.lines[3].split()[3] == "0"
    assert run.lines[4:] == [str(365 * 24 * 3600)] * 5
    reports = [line for line in run.stderr.splitlines() if line != "veil: flush /"]
    assert reports == [
        "veil: 0 /d/shown",
        "veil: 5 /d/shown",
        "veil: times /d/shown",
        "veil: flush /moved",
        "stat: cannot statx '/d/7.HIDDEN': No such file or directory",
    ]


def test_no_route_passes_a_layer_without_bypass(baklava, make_image, stack):
    file = stack(make_image({"/a": b"x" * 9000}), FAT, ("log", "audit", "bypass = false"))
    run = baklava.shell("route /a", options=[file])
    assert routes(run.lines) == ["base log", "read log", "write log"]
    assert routes(baklava("check", file).lines) == routes(run.lines)


@pytest.mark.parametrize("example", ["audit", "scramble"])
def test_examples_are_short(example):
    assert (ROOT / "servers" / example / "main.cc").read_text().count("\n") < 80


def test_a_view_hands_over_the_layers_file_and_not_the_one_below(baklava, make_image, stack):
    card = make_image({"/a": scrambled(b"plain\n" * 1000)})
    file = stack(card, FAT, ("mask", "scramble", ""))
    view = '[server.view]\ntype = "view"\nmounts = { "/" = "mask" }\n'
    baklava.stack(view + file.read_text().replace('root = "mask"', 'root = "view"'))
    run = baklava.shell("transfer mapped", "cat /a", "route /a", options=[file])
    assert run.lines[:1000] == ["plain"] * 1000
    assert routes(run.lines) == ["base mask", "read mask", "write mask"]
    assert routes(baklava("check", file).lines) == routes(run.lines)
