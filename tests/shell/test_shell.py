"""What the shell does that has no namesake to compare with, or that FAT and the stack change."""

import re

import pytest

from support import BIN, MIB, ROOT, Image

DATA = bytes(range(256)) * 1000


@pytest.fixture
def out(tmp_path):
    return Image(tmp_path / "out.img")


def each(*commands):
    """A script that goes on after a failure, and shows it."""
    return "\n".join(f"2>&1 {command} || echo failed" for command in commands)


def test_no_spelling_makes_cp_or_mv_lose_a_file(baklava, make_image, out):
    files = {"long name.txt": b"a", "dir/x": b"b", "other/X": b"c", "readme": b"d", "into": None}
    script = each(
        "cp 'long name.txt' 'LONG NAME.TXT'",
        "cp 'long name.txt' LONGNA~1.TXT",
        "cp -r dir DIR/below",
        "cp -r / /copy",
        "mv dir DIR/below",
        "mv dir/x other/X into",
        "mv readme ReadMe",
        "mv dir Dir",
        "rm -r /",
    )

    run = baklava.shell(script, options=["--image", make_image(files), "--save", out])

    assert [line for line in run.lines if line != "failed"] == [
        "cp: 'long name.txt' and 'LONG NAME.TXT' are the same file",
        "cp: 'long name.txt' and 'LONGNA~1.TXT' are the same file",
        "cp: cannot copy a directory, 'dir', into itself, 'DIR/below'",
        "cp: cannot copy a directory, '/', into itself, '/copy'",
        "mv: cannot move 'dir' to a subdirectory of itself, 'DIR/below'",
        "mv: will not overwrite just-created 'into/X' with 'other/X'",
        "rm: it is dangerous to operate recursively on '/'",
    ]
    assert run.lines.count("failed") == 7
    assert out.tree() == {
        "long name.txt": b"a",
        "into/x": b"b",
        "other/X": b"c",
        "ReadMe": b"d",
    } | dict.fromkeys(("Dir", "into", "other"))
    out.fsck()


def test_a_full_volume_fails_every_writer(baklava, make_image, out):
    card = make_image({"data": DATA}, size=MIB)
    script = each(
        "dd if=/dev/zero of=fill bs=64K status=none", "cp data copy", "cat data >> copy", "df"
    )

    run = baklava.shell(script, options=["--image", card, "--save", out])

    assert run.lines[:6:2] == [
        "dd: error writing 'fill': No space left on device",
        "cp: error writing 'copy': No space left on device",
        "cat: write error: No space left on device",
    ]
    assert run.lines[1:6:2] == ["failed"] * 3
    assert run.lines[6] == "Filesystem     1K-blocks  Used Available Use% Mounted on"
    assert re.fullmatch(r"guard +(\d+) +\1 +0 100% /", run.lines[7])
    out.fsck()


def test_a_windows_script_runs_up_to_its_first_failure(baklava, tmp_path):
    script = "\ufeffmkdir 'é é' # note\r\ncd é*; pwd\r\ncd -\r\ncd nowhere; echo no\r\necho no\r\n"
    (tmp_path / "my script.txt").write_bytes(script.encode())

    run = baklava("run", "--script", "my script.txt", status=1)

    assert run.text == "/é é\n/\n"
    assert run.stderr == "cd: nowhere: No such file or directory\n"


def test_piped_commands_get_no_prompt_or_echo(baklava):
    typed = b"echo 'a\r\nb'\nnonsense\necho > /none/x\ncat\nthe rest"

    run = baklava("run", input=typed)

    assert run.text == "a\nb\nthe rest"
    assert run.stderr.splitlines() == [
        "shell: nonsense: command not found",
        "shell: /none/x: No such file or directory",
    ]


def test_piped_commands_end_at_a_syntax_error(baklava):
    run = baklava("run", input=b"echo a\nsleep 1h &\nif false\nthen\n  echo b\nfi\n", status=1)

    assert run.text == "a\n"
    assert run.stderr.startswith("shell: syntax error: this shell has no 'if'\n")


def test_programs_inherit_directory_mode_and_redirections(baklava, make_image, out):
    files = {"bin/heir": (BIN / "test-heir").read_bytes(), "bin/text": b"words\n"}
    script = [
        "cd /bin; transfer window",
        "./heir 0 'a b' '' < text > both 2>&1",
        "./heir 0 < /dev/null >> both 2> /dev/null",
        "find text -print -exec ./heir 0 ';' -print < /dev/null > found 2> /dev/null",
        each("./heir 7 < text", "./text", "./none", "/bin"),
        "./heir 0",
    ]

    run = baklava.shell(
        *script, options=["--image", make_image(files), "--save", out], input=b"piped\n"
    )

    start = "in /bin by window: [./heir]"
    assert out.read("/bin/both").decode() == f"{start} [0] [a b] []\nwords\ndone\n{start} [0]\n"
    assert out.read("/bin/found").decode() == f"text\n{start} [0]\ntext\n"
    assert run.lines == [
        *(f"{start} [7]", "words", "done", "failed"),
        *("shell: ./text: Exec format error", "failed"),
        *("shell: ./none: No such file or directory", "failed"),
        *("shell: /bin: Is a directory", "failed"),
        *(f"{start} [0]", "piped"),
    ]
    assert run.stderr == "done\n"
    out.fsck()


def test_the_shell_outlives_a_crashed_program(baklava, make_image):
    card = make_image({"heir": (BIN / "test-heir").read_bytes()})

    run = baklava.shell("/heir crash || echo alive", options=["--image", card], status=3)

    assert run.text == "alive\n"
    assert "heir crashed" in run.stderr


def test_route_follows_the_rules_and_changes_nothing(baklava, make_image, out):
    files = {"data": DATA, "docs/data": DATA, "secret plans/data": DATA, "empty": b""}
    card = make_image(files)
    paths = ("data", "docs/data", "empty", "'secret plans/data'", "/")
    script = each(*(f"route {path}" for path in paths))

    run = baklava.shell(
        script, options=[ROOT / "stacks/guarded.toml", "--image", card, "--save", out]
    )

    assert [line for line in run.lines if not line.startswith("extent")] == [
        *("base guard", "read disk", "write disk"),
        *("base guard", "read disk", "write -"),
        *("base guard", "read guard", "write guard"),
        *("route: 'secret plans/data': Permission denied", "failed"),
        *("route: /: Is a directory", "failed"),
    ]
    offset, on_disk, length = map(int, run.lines[3].split()[1:])
    assert (offset, card.path.read_bytes()[on_disk : on_disk + length]) == (0, DATA)
    assert out.path.read_bytes() == card.path.read_bytes()


@pytest.mark.parametrize("mode", ["registers", "fpage"])
def test_stats_show_the_mode_that_carried_the_bytes(baklava, make_image, mode):
    commands = [f"transfer {mode}", "stats -m", "cat data > /dev/null", "stats -m", "stats"]

    run = baklava.shell(*commands, options=["--image", make_image({"data": DATA})])

    rows = [line.split() for line in run.lines]
    size = (len(rows) - 4) // 2  # of each table by mode
    before, after = ({(r[0], r[1]): int(r[3]) for r in rows[at : at + size]} for at in (0, size))
    assert after["disk", mode] - before["disk", mode] >= len(DATA)
    assert all(after[key] == before[key] for key in after if key[0] != "disk")
    assert [(row[0], int(row[2])) for row in rows[2 * size :]] == [
        (name, sum(count for key, count in after.items() if key[0] == name))
        for name in ("disk", "partition", "fat", "guard")
    ]


def test_stack_caps_and_kill(baklava):
    script = each("stack", "transfer pigeon", "kill nobody", "caps", "kill guard", "stack")

    run = baklava.shell(script)

    assert run.lines[:8] == [
        "disk      ramdisk   running",
        "partition partition running on disk",
        "fat       fat       running on partition",
        "guard     access    running on fat",
        "transfer: unknown mode ‘pigeon’; "
        "the modes are string, registers, fpage, window, mapped, ring, auto",
        "failed",
        "kill: no server is named 'nobody'",
        "failed",
    ]
    assert re.search(r"^guard\n(  .*\n)*?  \w+ rwca held by shell for shell$", run.text, re.M)
    assert run.lines[-1] == "guard     access    running (1 restart) on fat"


def test_stats_have_headings_and_a_reset_and_caps_have_paths(baklava):
    script = "cat docs/* > /dev/null; stats -r; stats -H | head -2; caps < docs/LONGFI~1.TXT"

    run = baklava.shell(script)

    assert run.lines[:2] == ["SERVER    REQUESTS BYTES", "disk             0     0"]
    assert re.search(r"^fat\n(  .*\n)*?  .*, at '/docs/long file name.txt'$", run.text, re.M)


def test_poweroff_saves_and_runs_no_more(baklava, make_image, out):
    commands = ["echo kept > /note; poweroff; echo no", "echo no"]

    run = baklava.shell(*commands, options=["--image", make_image(), "--save", out])

    assert (run.text, out.tree()) == ("", {"note": b"kept\n"})
    out.fsck()
