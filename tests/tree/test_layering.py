"""Each folder uses only those that docs/internals/architecture.md allows it."""

import ast
import graphlib
import re
from pathlib import Path

from support import ROOT

PAGE = (ROOT / "docs/internals/architecture.md").read_text()
INCLUDE = re.compile(r'^#include ["<]((?:kernel|libl4|libfs|servers|apps|host|tests)/.*)[">]', re.M)

# The table states these too.
EXCEPTIONS = [
    "libfs/block/handle_device.h includes libfs/client/handle.h",
    "libfs/block/signatures.h includes libfs/server/options.h",
]


def folders_in(cell):
    return re.findall(r"`([\w/]+)/`", cell)


def may_use():
    """From the table of the source tree. What a folder may use, its users may use too."""
    rows = [line.split("|")[1:-1] for line in PAGE.split("## The source tree")[1].splitlines()]
    direct = {
        folder: folders_in(row[2]) for row in rows if len(row) == 3 for folder in folders_in(row[0])
    }
    allowed = {}
    for folder in graphlib.TopologicalSorter(direct).static_order():
        allowed[folder] = {*direct[folder]}.union(*(allowed[used] for used in direct[folder]))
    return allowed


def sources(*suffixes):
    tops = "kernel", "libl4", "libfs", "servers", "apps", "host", "measure"
    paths = (path for top in tops for path in (ROOT / top).rglob("*") if path.suffix in suffixes)
    return sorted(path.relative_to(ROOT) for path in paths)


def test_includes_keep_to_the_table():
    allowed = may_use()

    def part_of(path):
        """Its row, and its own folder: the row `servers/NAME/` stands for many."""
        for size in 2, 1:
            folder = "/".join(path.parts[:size])
            for row in folder, f"{path.parts[0]}/NAME":
                if row in allowed:
                    return row, folder
        raise AssertionError(f"the table has no row for {path}")

    wrong = []
    for source in sources(".c", ".cc", ".h", ".S"):
        row, folder = part_of(source)
        for header in INCLUDE.findall((ROOT / source).read_text()):
            used_row, used_folder = part_of(Path(header))
            if used_folder != folder and used_row not in allowed[row]:
                wrong.append(f"{source} includes {header}")
    assert wrong == EXCEPTIONS


def python_imports():
    """The project's own modules that each one imports, inside functions too."""
    paths = {}
    for path in sources(".py"):
        paths[".".join(path.with_suffix("").parts[1:]).removesuffix(".__init__")] = path
    imports = {}
    for module, path in paths.items():
        named = set()
        for node in ast.walk(ast.parse((ROOT / path).read_text())):
            if isinstance(node, ast.Import):
                named |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                package = path.parts[1 : -node.level] if node.level else ()
                base = ".".join(filter(None, [*package, node.module]))
                members = (f"{base}.{alias.name}" for alias in node.names)
                named |= {member if member in paths else base for member in members}
        imports[module] = named & paths.keys()
    return imports


def test_python_imports_go_one_way():
    imports = python_imports()
    assert "baklava.errors" in imports["baklava_measure.runner"]
    upwards = [
        (module, used)
        for module, all_used in imports.items()
        for used in all_used
        if used.startswith("baklava_measure") and not module.startswith("baklava_measure")
    ]
    assert upwards == []
    graphlib.TopologicalSorter(imports).prepare()  # Raises an error that names any cycle.
