"""A store's lists, as apps meet them behind layers, routes and caches."""

import pytest

STACK = """
server.disk = { type = "ramdisk", size = "16MiB" }
server.store = { type = "store", on = "disk", format = true, branch = "*" }
server.guard = { type = "access", on = "store", rules = [
    { path = "/**", allow = ["read", "write"] },
] }
server.view = { type = "view", mounts = { "/" = "guard" } }
app.shell = { program = "shell", root = "view" }
app.guest = { program = "shell", root = "ROOT", operator = false, args = ["-c", "true"] }
"""
WITHDRAW = "branch rights main guest=manage"


@pytest.mark.parametrize("root", ["store", "view"])
def test_a_right_that_is_withdrawn_ends_at_once(baklava, root):
    run = baklava.script(
        baklava.stack(STACK.replace("ROOT", root)),
        steps=[
            "echo secret > main/a; cp /main/a /main/b; branch snapshot main old",
            "branch rights main guest=read,write,manage",
            "as guest cat /main/a",
        ],
        refusals={
            "as guest cat /old/a": "Permission denied",
            "as guest ls /old": "Permission denied",
            f"as guest sh -c 'cat /main/a; {WITHDRAW}; cat /main/a'": "Permission denied",
            "branch rights main guest=all; as guest sh -c "
            f"'sh -c \"head -c 1; {WITHDRAW}; cat\" < /main/a'": "cat: ",
            "branch rights main guest=all; as guest sh -c "
            f"'sh -c \"echo one; {WITHDRAW}; echo two\" >> /main/b'": "echo: ",
            "branch rights main guest=read; as guest mv /main/a /main/c": "Permission denied",
            "as guest chmod 600 /main/a": "Permission denied",
            "cat /main/b; as guest rm /main/a": "Permission denied",
        },
    )
    assert run.text == "secret\nsecret\nssecret\none\n"
