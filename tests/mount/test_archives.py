"""GNU tar as the judge of a mounted archive."""

import os
import subprocess

import pytest

from mount.served import run, served
from tar.archives import END, make_source, member


@pytest.mark.parametrize(
    ("format", "options"), [("ustar", []), ("pax", ["--sparse"]), ("gnu", ["--sparse"])]
)
def test_tar_finds_a_mounted_archive_identical_to_its_source(mount, tmp_path, format, options):
    source = make_source(tmp_path / "source", format)
    archive, copy = tmp_path / "a.tar", tmp_path / "copy.tar"
    run("tar", f"--format={format}", *options, "-cf", archive, "-C", source, ".", "-C/", "dev/null")
    with served(mount, archive) as mounted:
        assert run("tar", "--diff", "-f", archive, "-C", mounted) == ""
        # The other way round finds what the mount has too much.
        run("tar", f"--format={format}", "--exclude=./dev", "-cf", copy, "-C", mounted, ".")
        assert (mounted.path / "third").stat().st_nlink == 3
    assert run("tar", "--diff", "-f", copy, "-C", source) == ""


def test_no_copy_of_a_damaged_archive_passes_for_whole(mount, tmp_path):
    archive = tmp_path / "a.tar"
    archive.write_bytes(member("in/good", b"sound") + b"?" + member("in/lost")[1:] + END)
    mounted = mount(archive)
    copy = subprocess.run(["cp", "-r", mounted, tmp_path / "copy"], capture_output=True, timeout=60)
    assert copy.returncode != 0
    assert (mounted.path / "in/good").read_bytes() == b"sound"
    with os.scandir(mounted.path / "in") as entries:
        assert next(entries).name == "good"
        with pytest.raises(OSError, match="Input/output"):
            next(entries)
