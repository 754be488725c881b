"""The model of POSIX through the C calls, on a volume that can store everything."""

ALL_OF_POSIX = 0x3F8  # The volume_has_* flags of idl/file_types.idl, and volume_exchanges.


def test_random_operations_on_scratch(baklava):
    stack = baklava.stack(f"""
        [server.tree]
        type = "scratch"
        [app.model]
        program = "test-model"
        root = "tree"
        args = ["{ALL_OF_POSIX}", "1", "6000"]
    """)

    assert baklava("run", stack).lines == ["seed 1: agreed"]
