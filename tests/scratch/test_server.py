"""The server in a running stack."""

from support import outlives_a_task

STACK = """
[server.tmp]
type = "scratch"
size = "{}"
[app.shell]
program = "shell"
root = "tmp"
"""


def test_the_machine_has_room_for_all_of_its_size(baklava):
    """Even the smallest machine that `run` accepts."""
    run = baklava.script(
        *(baklava.stack(STACK.format("40MiB")), "--memory", "86MiB"),
        steps=["df"],
        refusals={"dd if=/dev/zero of=/full bs=1M count=40 status=none": "No space"},
        after=["stat -c %s /full", "rm /full", "df", "echo again > /a", "cat /a"],
    )
    _, before, size, _, after, again = run.lines
    assert (after, again) == (before, "again")
    assert int(size) > 39 << 20


@outlives_a_task
def test_its_death_is_a_loss_even_after_a_sync(baklava):
    stack = baklava.stack(STACK.format("1MiB"))
    commands = ["echo a > /a", "sync", "kill tmp", "ls /", "echo b > /b", "cat /b"]
    run = baklava.shell(*commands, options=[stack], status=1)
    assert "tmp has lost the changes" in run.stderr
    assert run.lines == ["b"]
