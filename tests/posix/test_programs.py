"""What children do that has no match on Linux: see children.cc."""

from support import BIN, KERNEL


def test_a_child_has_its_apps_reach_and_no_more_also_after_restarts(baklava, make_image):
    card = make_image({"/outside": b"", "/home/open": b"", "/home/closed": b""})
    program = BIN / "test-children"
    words = [] if KERNEL else ["restarts"]
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{card}" }}
        server.fat = {{ type = "fat", on = "disk" }}
        server.guard = {{ type = "access", on = "fat", rules = [
            {{ app = "guest", path = "/home", allow = ["read"] }},
            {{ app = "guest", path = "/home/open", allow = ["read"] }},
            {{ app = "shell", path = "/**", allow = ["read", "write"] }},
        ] }}
        app.guest = {{ program = "{program}", args = ["idle"], root = "guard:/home" }}
        app.shell = {{ program = "{program}", args = {words}, root = "guard", operator = true }}
    """)

    run = baklava("run", stack, input=b"typed at the console\n")

    absent, denied = "No such file or directory", "Permission denied"
    guest = f"in /: read, {denied}, {absent}, {denied}, operator 0, descriptor 9 -1"
    assert run.lines == [
        f"in /home: {absent}, {absent}, read and written, read and written,"
        " operator 1, descriptor 9 0",
        'start("reach", "nobody"): No such process',
        'start("reach", "guard"): No such process',
        guest,
        'start("reach", "shell"): Operation not permitted',
        guest,
        guest,
        "task::memory_usage()->room > (4 << 20) = 1",
        "close(log) = 0",
        "/log holds before after cut parent",
        "typed at the console",
        "ended",
    ]
