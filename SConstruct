"""Builds everything. `./baklava scons [TARGET...]` runs it; `verbose=1` shows the commands.

Every SConscript in the tree is read, and may import `bare`, `guest`, `hosted` and `sanitized` (see
site_scons/toolchains.py). Targets: `product`, `demo`, `kit`, `libNAME`, or a path under build/.
"""

import fcntl
import os
from pathlib import Path

import kit
import programs
import toolchains

# Two builds at once would spoil each other's files. The lock ends with this process.
Path("build").mkdir(exist_ok=True)
fcntl.flock(os.open("build/scons.lock", os.O_CREAT | os.O_WRONLY, 0o666), fcntl.LOCK_EX)

SConsignFile("build/signatures")
DefaultEnvironment(tools=[])
SetOption("max_drift", 1)
SetOption("num_jobs", os.cpu_count())

base = toolchains.base(verbose="verbose" in ARGUMENTS)
bare = toolchains.bare(base)
guest = toolchains.guest(base)
hosted = toolchains.hosted(base)
sanitized = toolchains.sanitized(base)
guest.AddMethod(programs.guest_library, "GuestLibrary")
guest.AddMethod(programs.guest_program, "GuestProgram")
hosted.AddMethod(programs.host_program, "HostProgram")
sanitized.AddMethod(programs.sanitized_program, "HostProgram")
sanitized.AddMethod(programs.host_test, "HostTest")
sanitized.AddMethod(programs.fuzzer, "Fuzzer")
Export("bare", "guest", "hosted", "sanitized")

FOLDERS = "idl kernel libl4 libfs servers apps host/proxy stacks measure tests"
for top in FOLDERS.split():
    for script in sorted(Path(top).rglob("SConscript")):
        SConscript(str(script), variant_dir=f"build/tree/{script.parent}", duplicate=False)
programs.resolve_libraries(guest)

binaries = [node for node in Glob("build/bin/*", ondisk=False) if node.has_builder()]
host_tests = Glob("build/host-tests/*", ondisk=False) + Glob("build/host/test-*", ondisk=False)
database = base.CompilationDatabase("compile_commands.json", COMPILATIONDB_COMSTR="list commands")
Alias("product", kit.declare(guest))
Alias("product", [node for node in binaries if not node.name.startswith("test-")])
Alias("lint-inputs", [database, Dir("build/generated")])
Default("build/fuzz/quick")
Default("product", "lint-inputs", binaries, host_tests, Glob("build/lib/*", ondisk=False))
