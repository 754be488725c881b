"""LUKS volumes from qemu-img and cryptsetup, opened as a user does."""

import io
import os
import pty
import random
import subprocess

import pytest

import luks_volumes as luks
from baklava.machine import Accelerator, Settings, Streams, run_stack
from baklava.stack import Choices, default_stack
from support import ENVIRONMENT, KERNEL, MACHINE, MIB, Baklava, Image, tool

PASSPHRASE = "Sésame, ouvre-toi".encode()
CONTENTS = random.Random(5).randbytes(70_001)
FILES = {"data": CONTENTS, "name": b"inside"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("luks")


@pytest.fixture(scope="module")
def key(folder):
    (folder / "my key").write_bytes(PASSPHRASE)
    return folder / "my key"


@pytest.fixture(scope="module")
def plain(folder):
    return Image.create(folder / "plain.img", FILES, MIB)


@pytest.fixture(scope="module")
def volume(folder, plain, key):
    """Never changed."""
    options = (*luks.argon2(), "--sector-size", "4096")
    return luks.encrypt_luks2(plain, folder / "volume.img", key, *options)


def partitioned(path, script, volumes):
    with path.open("wb") as disk:
        disk.truncate(12 * MIB)
        for offset, volume in volumes.items():
            disk.seek(offset * MIB)
            disk.write(volume.read_bytes())
    tool("sfdisk", "--wipe-partitions", "never", "--no-tell-kernel", path, input=script.encode())
    return path


def assert_holds_no_passphrase(data):
    # In pieces of a register's size, which is what a trace would record.
    pieces = [PASSPHRASE[start : start + 8] for start in range(8)]
    assert not any(form in data for piece in pieces for form in (piece, piece.hex().encode()))


def test_qemu_img_reads_what_was_written_to_its_volume(baklava, tmp_path, plain, key):
    disk = luks.encrypt_luks1(plain, tmp_path / "one.img", key)
    header = disk.read_bytes()[:-MIB]

    run = baklava.shell("cp data copy", "route data", options=["--disk", disk, "--key-file", key])

    assert run.lines[1:3] == ["read cache", "write cache"]
    assert disk.read_bytes()[:-MIB] == header
    decrypted = luks.decrypt_luks1(disk, key)
    decrypted.fsck()
    assert decrypted.tree() == FILES | {"copy": CONTENTS}


def test_cryptsetup_reads_what_every_mode_wrote_and_nothing_leaks(baklava, tmp_path, volume, key):
    modes = ["string", "registers", "fpage", "window", "mapped", "ring"]
    commands = [line for mode in modes for line in (f"transfer {mode}", f"cp data {mode}")]
    saved, trace = tmp_path / "saved.img", tmp_path / "run.trace"
    options = ["--image", volume, "--save", saved, "--key-file", key, "-v"]
    options += [] if KERNEL else ["--trace", trace]

    run = baklava.shell("route data", "stack", *commands, options=options)

    assert run.lines[1:3] == ["read crypt", "write crypt"]
    assert "crypt: using AES-NI" in run.stderr
    left = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert_holds_no_passphrase(run.stdout + run.stderr.encode() + left)
    assert saved.read_bytes()[:MIB] == volume.read_bytes()[:MIB]
    decrypted = luks.decrypt_luks2(saved, key)
    decrypted.fsck()
    assert decrypted.tree() == FILES | dict.fromkeys(modes, CONTENTS)


def test_a_later_keyslot_opens_without_aes_ni_by_the_backup_header(tmp_path, plain, key):
    other = tmp_path / "other"
    other.write_bytes(b"another")
    options = (*luks.PBKDF2, "--hash", "sha512", "--key-size", "256", "--sector-size", "512")
    disk = luks.encrypt_luks2(plain, tmp_path / "disk.img", other, *options)
    adding = ("--key-file", other, *luks.argon2("argon2i"), "--hash", "sha1")
    luks.cryptsetup("luksAddKey", *adding, disk, key)
    with disk.open("r+b") as file:
        file.write(bytes(4096))
    other.write_bytes(b"\xef\xbb\xbf" + PASSPHRASE + b"\r\n")  # As Notepad saves it.
    stack = default_stack(Choices(images=[str(disk)], key_files=[str(other)]))
    streams = Streams(log=io.BytesIO())
    settings = Settings(accelerator=Accelerator.TCG, cpu="max,-aes", timeout=60)

    outcome = run_stack(stack, settings, streams, ["cat name > copy", "cat copy"])

    assert (outcome.status, streams.stdout.getvalue()) == (0, b"inside")
    assert b"using constant-time AES" in streams.log.getvalue()
    assert streams.stderr.getvalue().endswith(b"header is missing, so its backup is used\n")


def test_each_obstacle_has_its_own_message(baklava, tmp_path, plain, key):
    def refusal(image, *options, status=1, **more):
        return baklava.shell(
            "ls", options=["--image", image, *options], status=status, **more
        ).stderr

    hungry = luks.format_luks(tmp_path / "hungry.img", key, *luks.argon2(kib=64 << 10))
    said = refusal(hungry, "--key-file", key, "--memory", "96MiB" if KERNEL else "64MiB")
    assert "crypt: not enough memory for the key derivation: keyslot 0 needs 64 MiB" in said
    options = ("--type", "luks1", "--pbkdf-force-iterations", "1000", "--key-size", "256")
    old = luks.format_luks(
        tmp_path / "old.img", key, *options, "--hash", "sha1", "--offset", "4096"
    )
    old.write_bytes(old.read_bytes().replace(b"sha1", b"SHA1", 1))
    assert "crypt: wrong passphrase" in refusal(old, input=b"guess\n")
    with old.open("r+b") as file:
        file.seek(40)
        file.write(b"cbc-essiv:sha256")
    assert "crypt: unsupported cipher 'aes-cbc-essiv:sha256'" in refusal(old, "--key-file", key)
    assert "give --key-file" in refusal(old, status=2)
    assert "key file absent: No such file" in refusal(old, "--key-file", "absent", status=2)
    assert "holds no LUKS volume" in refusal(plain, "--key-file", key, status=2)


@pytest.mark.parametrize("table", ["dos", "gpt"])
def test_the_default_stack_follows_the_chosen_partition(
    baklava, tmp_path, plain, volume, key, table
):
    script = f"label: {table}\n1MiB,1MiB\n" + "2MiB,,Ex\n" * (table == "dos")
    script += "3MiB,1MiB\n6MiB,2MiB\n"
    disk = partitioned(tmp_path / "disk.img", script, {1: plain.path, 6: volume})
    number = 6 if table == "dos" else 3

    def types(*options, **more):
        run = baklava.shell("cat name", "echo", "stack", options=["--disk", disk, *options], **more)
        assert run.lines[0] == "inside"
        return {line.split()[0] for line in run.lines[1:]} & {"crypt", "cache"}

    assert types("--partition", str(number), input=PASSPHRASE + b"\n") == {"crypt", "cache"}
    assert types("--key-file", key) == {"crypt", "cache"}
    if table == "gpt":
        assert types("--partition", "1") == {"cache"}


@pytest.mark.long
def test_the_machine_grows_for_a_derivation_wherever_the_header_is(baklava, make_image, plain, key):
    """The passphrase comes first on standard input, and is read once."""
    hungry = luks.encrypt_luks2(plain, baklava.folder / "in.img", key, *luks.argon2(kib=200 << 10))
    outer = make_image({"in.img": hungry.read_bytes()})
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{outer}" }}
        server.outer = {{ type = "fat", on = "disk" }}
        server.vault = {{ type = "crypt", on = "outer:/in.img" }}
        server.fat = {{ type = "fat", on = "vault" }}
        app.shell = {{ program = "shell", root = "fat" }}
    """)
    run = baklava("run", stack, "-v", input=PASSPHRASE + b"\ncat name\n")
    assert run.text == "inside"
    assert f'vault: report memory {{"bytes": {200 * MIB}}}' in run.stderr


def test_a_luks_partition_counts_as_a_choice(baklava, tmp_path, plain, volume):
    script = "1MiB,1MiB\n6MiB,2MiB\n"
    disk = partitioned(tmp_path / "disk.img", script, {1: plain.path, 6: volume})

    run = baklava.shell("ls", options=["--image", disk], status=1)

    assert "several partitions hold FAT or LUKS" in run.stderr
    assert "partition 2: 2 MiB, LUKS" in run.stderr


def test_the_prompt_does_not_echo_and_read_only_holds(volume):
    terminal, user = pty.openpty()
    command = [*Baklava.COMMAND, "run", *MACHINE, "--timeout", "60", "--read-only"]
    command += ["--disk", volume, "-c", "cat name", "-c", "touch new"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command, stdin=user, env=ENVIRONMENT, start_new_session=True, **pipes
    ) as process:
        prompt = os.read(process.stderr.fileno(), 100)
        os.write(terminal, PASSPHRASE + b"\n")
        output, errors = process.communicate(timeout=90)
    os.write(user, b"end")
    echoed = os.read(terminal, 100)
    os.close(terminal)
    os.close(user)

    assert (prompt, output, echoed) == (b"Passphrase for crypt: ", b"inside", b"end")
    assert b"Read-only file system" in errors


def test_an_iso_holds_no_passphrase_and_asks_for_it(baklava, tmp_path, volume, key):
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{volume}" }}
        server.vault = {{ type = "crypt", on = "disk", key_file = "{key}" }}
        server.fat = {{ type = "fat", on = "vault" }}
        app.shell = {{ program = "shell", root = "fat" }}
    """)
    baklava("iso", stack, "-o", "boot.iso", "-c", "cat name")
    assert_holds_no_passphrase((tmp_path / "boot.iso").read_bytes())

    command = ["timeout", "60", "qemu-system-x86_64", "-accel", "tcg", "-nic", "none", "-m", "256"]
    command += ["-display", "none", "-serial", "stdio", "-cdrom", tmp_path / "boot.iso"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as pc:

        def read_until(words):
            shown = b""
            while words not in shown:
                shown += (more := pc.stdout.read(4096))
                assert more, shown
            return shown

        try:
            read_until(b"Passphrase for vault: ")
            pc.stdin.write(b"guess\r\n\r" + PASSPHRASE + "é\x7f\r".encode())
            shown = read_until(b"inside")
        finally:
            pc.terminate()
    assert shown.count(b"vault: wrong passphrase") == 2  # The second was empty.
    assert_holds_no_passphrase(shown)


@pytest.mark.skipif(bool(KERNEL), reason="GRUB boots only the native kernel")
def test_a_boot_through_grub_gets_the_key_by_the_console(baklava, volume, key):
    options = ["--boot", "bios", "--image", volume, "--key-file", key, "-v"]

    run = baklava("run", *options, input=b"cat name\n")

    assert run.text.endswith("inside")
    assert_holds_no_passphrase(run.stdout + run.stderr.encode())


def test_a_hash_name_in_any_case(baklava, tmp_path, plain, key):
    disk = luks.encrypt_luks2(plain, tmp_path / "disk.img", key, *luks.PBKDF2, "--hash", "Sha-512")
    assert b'"Sha-512"' in disk.read_bytes()[:16384]
    assert baklava.shell("cat name", options=["--image", disk, "--key-file", key]).text == "inside"


def test_a_key_from_standard_input_is_all_of_it(baklava, tmp_path, plain):
    (tmp_path / "key").write_bytes(key := b"two\nlines\x04")
    disk = luks.encrypt_luks2(plain, tmp_path / "disk.img", tmp_path / "key")
    run = baklava.shell("cat name", "cat", options=["--image", disk, "--key-file", "-"], input=key)
    assert run.text == "inside"


def test_an_empty_passphrase(baklava, tmp_path, plain, key):
    disk = luks.encrypt_luks2(plain, tmp_path / "disk.img", key)
    (tmp_path / "empty").touch()
    luks.cryptsetup("luksAddKey", "--key-file", key, *luks.argon2(), disk, tmp_path / "empty")
    options = ["--image", disk]
    assert baklava.shell("cat name", options=[*options, "--key-file", "empty"]).text == "inside"
    assert baklava.shell("cat name", options=options, input=b"\n").text == "inside"


def test_a_key_file_is_never_saved_over(baklava, volume):
    own = baklava.folder / "key"
    own.write_bytes(PASSPHRASE)
    options = ("--image", volume, "--key-file", own, "--save", "key")
    assert "--save: key is a key file" in baklava.shell("ls", options=options, status=2).stderr
    assert own.read_bytes() == PASSPHRASE
