"""`run --trace` and `baklava trace`, mostly on one recorded run."""

import json
import struct
from collections import defaultdict
from subprocess import PIPE, Popen

import pytest

from baklava.errors import BaklavaError
from baklava.tracing import file
from baklava.tracing.file import CALL, REPLY, Event, Kind
from baklava_measure.trace import summary
from baklava_measure.trace.requests import Analysis
from support import BIN, ENVIRONMENT, KERNEL, MACHINE, Baklava, Image

pytestmark = pytest.mark.skipif(bool(KERNEL), reason="only the native kernel can trace")

SECRET = b"hunter2!"
SIZES = {"string": 5001, "registers": 1003, "fpage": 20005, "window": 7007}
STACK = """
server.disk = { type = "ramdisk", image = "card.img" }
server."größe" = { type = "fat", on = "disk", bypass = false }
app.shell = { program = "shell", root = "größe" }
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trace")
    files = {f"/{mode}": (SECRET * size)[:size] for mode, size in SIZES.items()}
    Image.create(folder / "card.img", files)
    baklava, path = Baklava(folder), folder / "my run.trace"
    copies = [f"transfer {mode}\ncp /{mode} /{SECRET.decode()}{mode}" for mode in SIZES]
    options = [baklava.stack(STACK), "--trace", path, "--trace-clock", "instructions"]
    baklava.shell(*copies, "cat /missing", options=options, status=1)
    return path


@pytest.fixture(scope="module")
def analysis(recorded):
    return Analysis(file.read(recorded))


def test_bytes_are_exact_in_every_mode_that_crosses(analysis):
    asked = [r for r in analysis.requests if analysis.names.thread(r.client) == "shell"]
    moved = {
        (line.server, line.operation): line.bytes for line in summary.lines(asked, analysis.names)
    }
    for mode, size in SIZES.items():
        assert moved["größe", f"Transfer.read_{mode}"] == size
        assert moved["größe", f"Transfer.write_{mode}"] == size


def test_no_payload_is_recorded(recorded):
    data = recorded.read_bytes()
    assert not [i for i in range(8) if (SECRET * 2)[i : i + 6] in data]


def test_mappings_faults_and_errors_are_recorded(analysis):
    assert all(analysis.counts[kind] for kind in (Kind.MAP, Kind.UNMAP, Kind.PAGE_FAULT))
    assert analysis.description.lost == 0
    assert any(r.operation == "Transfer.read_fpage" and r.mapped for r in analysis.requests)
    assert any(
        r.operation.startswith("Directory.") and r.error == "NotFound" for r in analysis.requests
    )


def test_hops_lie_within_their_request(analysis):
    hops = [r for r in analysis.requests if r.parent and r.parent.released and r.answered]
    assert len(hops) > 50
    for hop in hops:
        assert hop.parent.delivered < hop.began < hop.answered <= hop.parent.released


def test_tables_trees_and_export(baklava, recorded, tmp_path):
    run = baklava(
        "trace",
        recorded,
        "--client",
        "shell",
        "--operation",
        "read_window",
        "--perfetto",
        "out.json",
    )
    assert run.lines[0].endswith(" instructions, 0 lost")
    assert any(line.split()[:2] == ["größe", "Transfer.read_window"] for line in run.lines)
    top = next(
        line for line in run.lines if "shell -> größe  Transfer.read_window  7,007 B" in line
    )
    assert "└ größe -> disk  Transfer.read_" in run.text
    assert top in baklava("trace", recorded, "--request", top.split()[0]).lines
    assert baklava("trace", recorded, "--slowest", "3").text.count("shell -> größe") == 3

    events = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    tasks = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    assert {"shell", "größe", "disk", "root"} <= set(tasks.values())
    for event in (e for e in events if e["name"] == "thread_name"):
        assert tasks[event["pid"]] == event["args"]["name"].partition("/")[0]
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            start = round(event["ts"] * 1000)
            tracks[event["tid"]].append((start, -start - round(event["dur"] * 1000)))
    for slices in tracks.values():  # Perfetto drops a slice that overlaps another without nesting.
        ends = []
        for start, minus_end in sorted(slices):
            ends = [end for end in ends if end > start]
            assert all(-minus_end <= end for end in ends)
            ends.append(-minus_end)


def test_full_buffer_keeps_the_newest_and_counts_the_rest(baklava, make_image, tmp_path):
    card = make_image({"/big": bytes(384 * 9000)})
    options = ["--image", card, "--trace", "t", "--trace-size", "2M"]
    run = baklava.shell("transfer registers", "sha256sum /big", options=options)
    trace = file.read(tmp_path / "t")
    assert len(trace) == (1 << 20) // 64 - 1
    assert 18000 < len(trace) + trace.description.lost < 24000
    assert f"lost {trace.description.lost:,} before" in run.stderr
    stamps = [event.stamp for event in trace]
    assert stamps == sorted(stamps)
    shown = baklava("trace", "t").text
    assert f"{trace.description.lost:,} lost" in shown
    assert "Server.stop" in shown


@pytest.mark.long
def test_kernel_cases_pass_while_traced(baklava, tmp_path):
    run = baklava("run", "--root-task", BIN / "test-kernel", "--trace", "t", timeout=60)
    assert all(line.startswith(("ok ", "ran ", "kernel: ")) for line in run.lines), run.text
    assert run.lines[-1].startswith("ran ")
    assert set(Analysis(file.read(tmp_path / "t")).counts) == set(Kind)
    baklava("trace", "t", "--slowest", "5", "--perfetto", "out.json")


def test_run_that_never_shuts_down_leaves_a_trace(tmp_path):
    command = [*Baklava.COMMAND, "run", *MACHINE, "--timeout", "60", "--trace", tmp_path / "t"]
    with Popen(
        [*command, "-c", "echo ready", "-c", "cat"], stdin=PIPE, stdout=PIPE, env=ENVIRONMENT
    ) as run:
        assert run.stdout.readline() == b"ready\n"
        run.terminate()
        run.wait()
    operations = {request.operation for request in Analysis(file.read(tmp_path / "t")).requests}
    assert "Console.write" in operations
    assert "Server.stop" not in operations


def test_own_time_leaves_out_calls_and_a_deferred_wait(analysis):
    app, server, below, other = 1, 2, 3, 4

    def message(stamp, sender, receiver, flags, waiting_since=0):
        return Event(stamp, stamp - 1, sender, receiver, 0, 0, waiting_since, Kind.MESSAGE, flags)

    events = [
        message(5, below, other, REPLY),  # to a lost request
        message(10, app, server, CALL),
        message(20, server, below, CALL),
        message(50, below, server, REPLY),
        message(900, other, server, 0, waiting_since=60),
        message(910, server, app, REPLY),
    ]
    records = b"".join(file.EVENT.pack(*event) for event in events)
    first, hop, notice = Analysis(file.Trace(analysis.description, records)).requests
    assert (first.latency, first.own, first.steps) == (901, 50 - 31, [hop])
    assert (hop.latency, hop.own, notice.parent, notice.latency) == (31, 29, None, None)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda data: b"", "is not a trace"),
        (lambda data: data[1:], "is not a trace"),
        (lambda data: data[:12], "is cut short"),
        (lambda data: data[:-64], "is cut short"),
        (lambda data: data + b"\n", "is damaged"),
        (lambda data: data[:24] + b"[" + data[25:], "is damaged"),
        (lambda data: data[:-64] + bytes(64), "is damaged"),
        (lambda data: data[:8] + struct.pack("<I", 2) + data[12:], "of version 2"),
    ],
)
def test_bad_file_is_refused(recorded, tmp_path, spoil, complaint):
    (tmp_path / "bad").write_bytes(spoil(recorded.read_bytes()))
    with pytest.raises(BaklavaError, match=complaint):
        file.read(tmp_path / "bad")


def test_refusals_lose_nothing(baklava, recorded, tmp_path):
    (tmp_path / "notes").write_text("mine")
    for complaint, *arguments in [
        ("only the native kernel", "run", "--trace", "t", "--kernel", BIN),
        ("is not a trace", "run", "--trace", "notes"),
        ("both name", "run", "--trace", "t", "--save", "./t"),
        ("would be lost", "trace", recorded, "--perfetto", recorded),
        ("Directory.open", "trace", recorded, "--operation", "opne"),
    ]:
        assert complaint in baklava(*arguments, status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_devices_message_is_no_call(baklava, make_image, tmp_path):
    baklava.shell("echo a > /a", options=["--disk", make_image(), "--bus", "nvme", "--trace", "t"])
    events = file.read(tmp_path / "t")
    messages = [e for e in events if e.kind == Kind.MESSAGE and 16 <= e.thread >> 32 < 48]
    assert {event.flags for event in messages} == {file.ERRAND}
