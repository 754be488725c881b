"""Shell completion, through ./baklava."""

import shutil
import subprocess

from support import ENVIRONMENT, ROOT, tool

COMPLETE = """
    source <(_BAKLAVA_COMPLETE=source_bash "$0")
    complete -p baklava
    for line; do
        read -ra COMP_WORDS <<<"baklava $line"
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _baklava_completion "$0"
        echo "${COMPREPLY[*]}"
    done
"""
CASES = {
    "u": "unmount umount",
    "mount --acc": "--accel",
    "run --accel t": "tcg",
    "mount -o ro,key": "ro,key_file=",
    "create --format exf": "exfat",
    "mount --stack my": "",  # So the shell offers paths.
}


def test_bash():
    shown = tool("bash", "-c", COMPLETE, ROOT / "baklava", *CASES).decode().splitlines()
    assert shown == ["complete -o default -F _baklava_completion baklava", *CASES.values()]


def test_a_fresh_checkout_sets_nothing_up(tmp_path):
    launcher = shutil.copy(ROOT / "baklava", tmp_path)
    environment = ENVIRONMENT | {"_BAKLAVA_COMPLETE": "complete_zsh"}
    done = subprocess.run([launcher], env=environment, capture_output=True, timeout=60)
    assert (done.stdout, done.stderr) == (b"", b"")
    assert [path.name for path in tmp_path.iterdir()] == ["baklava"]
