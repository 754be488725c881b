"""Generated stubs against a generated dispatcher, between two tasks in the guest."""

from support import BIN


def test_stubs_and_dispatchers(baklava):
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", size = "1MiB" }}
        app.probe = {{ program = '{BIN}/test-idl-server', root = "disk", daemon = true }}
        app.shell = {{ program = '{BIN}/test-idl-client', root = "disk" }}
    """)
    assert baklava("run", stack, timeout=30).lines == ["0 failures"]
