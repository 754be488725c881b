"""The checks that each format gets as a server."""

import re

from support import LONG, MACHINE, MODES

# Of the volume_* flags in idl/file_types.idl.
IGNORES_CASE, ALL_OF_POSIX = 2, 2040


def run_model(baklava, kind, images, features, steps, root=""):
    """Random operations, with and without the bypass. Gives the names of the images they leave."""
    settings = [(mode, bypass) for mode in MODES for bypass in ("true", "false")]
    settings = settings if LONG else settings[:2]
    text, saves = "", []
    for n, (mode, bypass) in enumerate(settings):
        text += f"""
            server.disk{n} = {{ type = "ramdisk", image = "{images[n // 2 % len(images)].name}" }}
            server.volume{n} = {{ type = "{kind}", on = "disk{n}", bypass = {bypass} }}
            app.model{n}.program = "test-model"
            app.model{n}.root = "volume{n}:/{root}"
            app.model{n}.args = ["{features}", "{n}", "{steps}"]
            app.model{n}.transfer = "{mode}"
        """
        saves += ["--save", f"disk{n}=out{n}.img"]

    run = baklava("run", baklava.stack(text), *saves)

    assert sorted(run.lines) == sorted(f"seed {n}: agreed" for n in range(len(settings)))
    return [f"out{n}.img" for n in range(len(settings))]


def conform(baklava, kind):
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", size = "16MiB" }}
        server.volume = {{ type = "{kind}", on = "disk", format = true }}
        app.shell = {{ program = "shell", root = "volume" }}
    """)

    verdicts = baklava("conform", *MACHINE, stack).text

    for case in "every mode writes exactly its bytes", "rename moves and replaces":
        assert re.search(f"^ok +{case}", verdicts, re.MULTILINE)
