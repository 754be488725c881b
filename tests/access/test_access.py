from pathlib import Path

from guest_cases import run_cases
from support import outlives_a_task

LAYERS = """
[server.fat]
type = "fat"
on = "disk"

[server.guard]
type = "access"
on = "fat"
rules = [
  { app = "*",      path = "/secret plans/**",   allow = [] },
  { app = "*",      path = "/geheime höhle.txt", allow = [] },
  { app = "*",      path = "/NAMEDB~1.TXT",      allow = [] },
  { app = "*",      path = "/future/**",         allow = [] },
  { app = "*",      path = "/home/**/*.key",     allow = [] },
  { app = "*",      path = "/db/**",             allow = ["read", "write"], exclusive = true },
  { app = "*",      path = "/shared/**",         allow = ["read", "write"] },
  { app = "shell",  path = "/docs/**",           allow = ["read"] },
  { app = "shell",  path = "/drop/**",           allow = ["write"] },
  { app = "shell",  path = "/**",                allow = ["read", "write"] },
]
"""

PROTECTED = {
    "Secret Plans/moon base.txt": b"secret",
    "Geheime Höhle.txt": b"secret",
    "Named By Alias.txt": b"secret",
    "home/deep/private.key": b"secret",
    "docs/readme.txt": b"read me",
    "db/one": b"1",
    "db/two": b"2",
    "db/three": b"3",
}


@outlives_a_task
def test_no_spelling_or_move_gets_round_a_rule(baklava, make_image):
    image = make_image({**PROTECTED, "free.txt": b"free", "drop": None, "shared": None})
    saved = run_cases(baklava, Path("tests/access/rules.cc"), image, LAYERS, "guard")
    assert PROTECTED.items() <= saved.tree().items()


def test_one_rule_for_every_path_still_refuses_changes(baklava, make_image, tmp_path):
    image = make_image({"docs/readme.txt": b"read me"})
    stack = baklava.stack(f"""
        [server.disk]
        type = "ramdisk"
        image = "{image}"

        [server.fat]
        type = "fat"
        on = "disk"

        [server.guard]
        type = "access"
        on = "fat"
        rules = [{{ app = "*", path = "/**", allow = ["read"] }}]

        [app.shell]
        program = "shell"
        root = "guard"
    """)
    changes = ["echo > new", "echo > docs/readme.txt", "echo >> docs/readme.txt"]
    changes += ["rm docs/readme.txt", "mkdir new", "mv docs new"]
    script = "".join(f"{change} || echo refused\n" for change in changes) + "cat DOCS/README.TXT"
    saved = tmp_path / "saved.img"

    run = baklava.shell(script, options=[stack, "--save", saved])

    assert run.lines == ["refused"] * len(changes) + ["read me"]
    assert run.stderr.count("Permission denied") == len(changes)
    assert saved.read_bytes() == image.path.read_bytes()
