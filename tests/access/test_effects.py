import io
import tarfile

from guest_cases import expect_all_ok
from support import BIN

RULES = """rules = [
  { path = "/public/**/*.key",    allow = [] },
  { path = "/fat/*.key",          allow = [] },
  { path = "/fat/secret",         allow = [] },
  { path = "/public/strict/*.no", allow = [] },
  { path = "/PUBLIC",             allow = ["read"] },
  { path = "/public/drop/**",     allow = ["write"] },
  { path = "/public/db/**",       allow = ["read", "write"], exclusive = true },
  { path = "/*/**",               allow = ["read", "write"] },
  { path = "/",                   allow = ["read"] },
]"""


def test_layers_judge_each_operation_by_its_effect(baklava, make_image):
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{make_image()}" }}
        server.fat = {{ type = "fat", on = "disk" }}
        server.top = {{ type = "scratch", size = "1MiB" }}
        server.tree = {{ type = "scratch", size = "1MiB" }}
        server.veil = {{ type = "{BIN / "test-veil"}", on = "tree" }}
        server.mask = {{ type = "scramble", on = "tree" }}
        server.log = {{ type = "audit", on = "tree" }}
        app.shell = {{ program = "{BIN / "test-effects"}", root = "guard" }}

        [server.view]
        type = "view"
        [server.view.mounts]
        "/" = "top"
        "/fat" = "fat"
        "/fat/inner" = "tree"
        "/made/up" = "tree"
        "/public" = "tree"
        "/other" = "tree"
        "/frozen" = {{ on = "tree", read_only = true }}
        "/veiled" = "veil"
        "/masked" = "mask"
        "/logged" = "log"

        [server.guard]
        type = "access"
        on = "view"
        {RULES}
    """)

    run = baklava("run", stack, timeout=60)

    expect_all_ok(run, "tests/access/effects.cc")
    assert "veil: user.seen /a.txt" in run.stderr
    assert "log: shell: link /a.txt -> /z: ok" in run.stderr


def test_a_rule_through_a_link_denies_there_and_allows_nothing(baklava, tmp_path):
    with tarfile.open(tmp_path / "root.tar", "w") as archive:
        for name in ("usr/lib/secret", "usr/lib/open", "etc/shadow"):
            member = tarfile.TarInfo(name)
            member.size = len(name) + 1
            archive.addfile(member, io.BytesIO(f"{name}\n".encode()))
        for name, target in (("lib", "usr/lib"), ("public", "/etc")):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            archive.addfile(link)
    stack = baklava.stack("""
        server.disk = { type = "ramdisk", image = "root.tar" }
        server.tree = { type = "tar", on = "disk" }
        app.shell = { program = "shell", root = "guard" }
        [server.guard]
        type = "access"
        on = "tree"
        rules = [
          { path = "/lib/secret", allow = [] },
          { path = "/public/**",  allow = ["read"] },
          { path = "/lib/**",     allow = ["read", "write"] },
          { path = "/usr/**",     allow = ["read"] },
        ]
    """)
    paths = ["/lib/open", "/lib/secret", "/usr/lib/secret", "/public/shadow", "/etc/shadow"]
    script = "".join(f"cat {path} || echo denied\n" for path in paths) + "rm /lib || echo denied"

    run = baklava.shell(script, options=[stack])

    assert run.lines == ["usr/lib/open", *["denied"] * 5]
    assert "cannot remove '/lib': Permission denied" in run.stderr
    assert "/public leads to /etc by a symbolic link, and its rule allows nothing" in run.stderr


def test_a_layer_between_access_and_fat_costs_no_count_of_free_clusters(baklava, make_image):
    card = make_image(size=256 << 20, fat=32, mkfs=("-s", "1"))
    stack = baklava.stack(f"""
        server.disk = {{ type = "disk", image = "{card}" }}
        server.fat = {{ type = "fat", on = "disk" }}
        server.log = {{ type = "audit", on = "fat" }}
        server.guard = {{ type = "access", on = "log", rules = [{{ path = "/a", allow = [] }}] }}
        app.shell = {{ program = "shell", root = "guard" }}
    """)

    run = baklava.shell("stats", options=[stack])

    (disk,) = (line.split() for line in run.lines if line.startswith("disk "))
    assert int(disk[2]) < 64 << 10  # The table alone is 2 MiB.
