"""The serial port's framing carries any bytes, however the stream is cut."""

from hypothesis import given, settings
from hypothesis import strategies as st

from baklava.machine.framing import Channel, Decoder, End, InputWanted, Output

AWKWARD_BYTES = st.lists(st.sampled_from(b"\x10\x10oelxr\0\n\xff")).map(bytes)
WRITES = st.lists(st.tuples(st.sampled_from(Channel), AWKWARD_BYTES))


@settings(derandomize=True, database=None, deadline=None)
@given(WRITES, st.integers(1, 9))
def test_round_trip(writes, step):
    stream = b"".join(
        bytes([0x10, channel.value]) + data.replace(b"\x10", b"\x10\x10")
        for channel, data in writes
    )
    stream += b"\x10r\x10x\x01\x01"
    decoder = Decoder()
    pieces = (stream[start : start + step] for start in range(0, len(stream), step))
    *outputs, wanted, end = (event for piece in pieces for event in decoder.feed(piece))
    assert (wanted, end) == (InputWanted(), End(status=1, clean=True))
    assert [(output.channel, byte) for output in outputs for byte in output.data] == [
        (channel, byte) for channel, data in writes for byte in data
    ]


def test_a_kernels_raw_output_is_log():
    events = list(Decoder().feed(b"boot\x10?"))
    assert events == [Output(Channel.LOG, b"boot"), Output(Channel.LOG, b"\x10?")]
