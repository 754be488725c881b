"""Prepares the VM, and then becomes the proxy, so that no Python stays in memory."""

import errno
import os
import socket
from collections.abc import Collection
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NoReturn

from baklava import backtraces, debian, locations
from baklava.appliance import again, mounts
from baklava.appliance.copying import Order
from baklava.appliance.greeting import Greeting
from baklava.errors import BaklavaError, Status
from baklava.host_files import when_released
from baklava.machine import disks, drafts, loading, passphrases, qemu, saving
from baklava.machine.disks import Devices
from baklava.machine.kernels import Kernel
from baklava.machine.qemu import Accelerator, Settings
from baklava.messages import say
from baklava.sizes import MIB
from baklava.stack import Choices, default_stack, gateway, load_stack, parts
from baklava.stack.inquiry import Inquiry
from baklava.stack.keys import Kind
from baklava.stack.model import Doorbell, Stack

# The regions that the proxy shares with the two tasks.
GATEWAY_MEMORY = 12 * MIB
DISK_MEMORY = 2 * MIB

PATIENCE = 15  # Seconds; the guest's own watchdog takes 10.

FUSE_DEVICE = Path("/dev/fuse")
APPARMOR_PROFILE = Path("/etc/apparmor.d/fusermount3")

CONFINEMENT = (
    *("-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"),
    # Each device is code that a subverted guest can reach, and it needs none of these.
    *("-machine", "acpi=off,smm=off,hpet=off,vmport=off,i8042=off"),
)


@dataclass(frozen=True)
class Manner:
    """What the user has asked of the proxy, whatever the stack: see host/proxy/settings.h."""

    source: Path
    read_only: bool = False
    mount_options: dict[str, int] = field(default_factory=dict)
    foreground: bool = False
    verbose: bool = False
    patience: int = PATIENCE
    greeting: Greeting = field(default_factory=Greeting)


@dataclass(frozen=True)
class Caller:
    """In place of a face: an operator, who waits for the proxy at this abstract address."""

    address: str


def check_proxy() -> None:
    debian.require("run")
    if not locations.PROXY.exists():
        raise BaklavaError(f"{locations.PROXY} has not been built")


def check_host(directory: str) -> Path:
    """Gives the directory's resolved path, if the user can mount there."""
    check_proxy()
    debian.require("mount")
    try:
        os.close(os.open(FUSE_DEVICE, os.O_RDWR))
    except OSError as error:
        raise BaklavaError(
            f"{FUSE_DEVICE}: {error.strerror}; a mount needs FUSE (modprobe fuse; for a"
            f" container, --device {FUSE_DEVICE})",
            Status.FAILURE,
        ) from error
    resolved = mounts.resolve(directory)
    if mount := mounts.mount_at(resolved):
        hint = "; `baklava unmount` frees it" if mount.is_ours else ""
        raise BaklavaError(f"{directory} is already a mount point{hint}")
    if not os.access(resolved, os.W_OK | os.X_OK) and os.geteuid() != 0:
        raise BaklavaError(f"{directory}: Permission denied; mount on a directory of your own")
    return resolved


def refusal_hint(directory: Path) -> str:
    """Only for after a refusal, since an administrator can allow more places."""
    places = Path.home(), "/mnt", "/media", "/tmp", f"/run/user/{os.getuid()}"
    is_allowed = directory == Path("/mnt") or any(Path(top) in directory.parents for top in places)
    if is_allowed or not APPARMOR_PROFILE.exists():
        return ""
    return (
        f"; AppArmor ({APPARMOR_PROFILE}) allows FUSE mounts only in folders beneath"
        f" {', '.join(map(str, places))}"
    )


def _open_image(image: Path, read_only: bool, as_fuseblk: bool, files: ExitStack) -> int:
    """Linux claims a fuseblk mount's device for itself, so ours has to end before that."""
    if as_fuseblk:
        with ExitStack() as trial:
            disks.open_locked(image, read_only, trial)
    return disks.open_locked(image, read_only, files, claim=not as_fuseblk)


def _for_appliance(settings: Settings) -> Settings:
    accelerator = qemu.choose_accelerator(settings)
    settings = replace(settings, accelerator=accelerator, qemu_arguments=CONFINEMENT)
    # The usual firmware is slow to emulate. QEMU's minimal one leaves the local APIC closed to the
    # 8259's interrupts, and only the native kernel opens it.
    if accelerator is Accelerator.KVM or settings.kernel:
        return settings
    return replace(settings, qemu_arguments=(*CONFINEMENT, "-bios", "qboot.rom"))


def _listen(directory: Path, address: str, kind: socket.SocketKind, files: ExitStack) -> int:
    listener = files.enter_context(socket.socket(socket.AF_UNIX, kind))
    try:
        when_released(lambda: listener.bind(address))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise BaklavaError(f"{directory}: another mount is starting or ending there") from error
        raise
    listener.listen()
    return listener.fileno()


def _doorbell(doorbell: Doorbell, devices: Devices, files: ExitStack) -> int:
    """Gives the proxy's end."""
    ours, theirs = map(files.enter_context, socket.socketpair())
    name = f"doorbell{doorbell.line}"
    devices.descriptors.append(theirs.fileno())
    devices.arguments += [
        *("-chardev", f"socket,id={name},fd={theirs.fileno()}"),
        *("-device", f"isa-serial,chardev={name},iobase={doorbell.port},irq={doorbell.line}"),
    ]
    return ours.fileno()


def _become(command: list[str], descriptors: Collection[int]) -> NoReturn:
    """QEMU would inherit whatever else the user's shell has open, a key file's pipe included."""
    for entry in Path("/proc/self/fd").iterdir():
        if (descriptor := int(entry.name)) > 2 and entry.is_symlink():
            os.set_inheritable(descriptor, descriptor in descriptors)
    os.chdir("/")
    os.execv(command[0], command)


def serve(
    stack: Stack,
    face: Path | Order | Caller,
    settings: Settings,
    manner: Manner,
    keys: passphrases.Passphrases | None = None,
) -> NoReturn:
    """The stack's disks are on the host, and all but one are read-only. A directory to mount it
    at comes from check_host."""
    inquiry = Inquiry(stack, may_grow=settings.memory is None)
    stack = gateway.with_gateway(inquiry.stack.with_growth())
    [gateway_name] = stack.apps
    kernel = Kernel.find(None)
    settings = _for_appliance(settings)
    options = asdict(manner) | {
        "predictable": stack.is_cacheable,
        "is_one_volume": not stack.having(Kind.MOUNTS),
        "greeting": manner.greeting.text_for(stack),
    }
    del options["mount_options"]
    capacities = {name: ramdisk.capacity for name, ramdisk in stack.ramdisks.items()}
    capacities[gateway_name] = GATEWAY_MEMORY
    channels = {"gateway": (gateway_name, gateway.DOORBELL)}
    descriptors = {}
    with ExitStack() as files:
        stack, locked = drafts.provide(stack, inquiry, files)
        in_order = sorted(stack.disks.items(), key=lambda each: each[1].read_only)
        first, lower = in_order[:1], dict(in_order[1:])
        options["read_only"] = manner.read_only or any(disk.read_only for _, disk in first)
        for index, (name, disk) in enumerate(lower.items()):
            assert disk.image and disk.read_only
            descriptors[f"lower.{index}"] = disks.open_locked(disk.image, True, files)
            capacities[name] = DISK_MEMORY
        for name, disk in first:
            assert disk.image
            options |= {"grows": disk.grows, "image_path": disk.image.resolve()}
            is_device = disk.image.is_block_device()
            is_mounted_by_root = isinstance(face, Path) and os.getuid() == 0
            options["fuseblk"] = as_fuseblk = (
                is_device and not disk.read_only and is_mounted_by_root
            )
            if name in locked:
                descriptors["image"] = locked[name]
                descriptors["again_lock"] = os.dup(locked[name])
            else:
                descriptors["image"] = _open_image(disk.image, disk.read_only, as_fuseblk, files)
            if is_device:
                sector_size = disks.sector_size_of(descriptors["image"])
                stack.servers[name] = stack.servers[name].with_keys({"sector_size": sector_size})
            capacities[name], channels["disk"] = DISK_MEMORY, (name, parts.DOORBELL)
        if isinstance(face, Order):
            options |= face.options([image.absolute() for image in saving.images_of(stack)])
            descriptors["here"] = os.open(".", os.O_PATH)
        elif isinstance(face, Caller):
            options["operator_address"] = face.address
        else:
            options |= {"directory": face, "hint": refusal_hint(face), **manner.mount_options}
            for key, address, kind in (
                ("listener", mounts.control_address, socket.SOCK_STREAM),
                ("operator_listener", mounts.operators_address, socket.SOCK_SEQPACKET),
            ):
                descriptors[key] = _listen(face, address(face, os.getuid()), kind, files)
        keys = passphrases.gather(stack, stdin=0, known=keys)
        memory = loading.allot_for_stack(stack, kernel, settings, capacities)
        files.enter_context(closing(memory))
        devices = files.enter_context(loading.load_directly(stack, kernel, memory, keys))
        # The proxy hides what it is given from QEMU, which needs the memory too.
        descriptors["memory"] = os.dup(memory.descriptor)
        for channel, (name, doorbell) in channels.items():
            descriptors[f"{channel}_doorbell"] = _doorbell(doorbell, devices, files)
            options[f"{channel}_offset"] = memory.regions[name].offset
        for index, name in enumerate(lower):
            options[f"lower.{index}_offset"] = memory.regions[name].offset
        for index, word in enumerate(backtraces.command(stack.programs)):
            options[f"explainer.{index}"] = word
        same = partial(serve, face=face, settings=settings, manner=manner, keys=keys)
        descriptors["again"], next_boot = again.prepare(
            inquiry, same, descriptors.get("again_lock")
        )
        words = [
            f"{key}={int(value) if isinstance(value, bool) else value}"
            for key, value in (options | descriptors | next_boot).items()
        ]
        _become(
            [str(locations.PROXY), *words, "--", *qemu.command_line(settings, memory, devices)],
            {*descriptors.values(), *devices.descriptors, memory.descriptor},
        )


def serve_image(
    face: Order | Caller,
    choices: Choices,
    stack_file: Path | None,
    settings: Settings,
    manner: Manner,
) -> NoReturn:
    """The image is `manner.source`."""
    choices = replace(choices, mounted=manner.source)
    stack = load_stack(stack_file, choices) if stack_file else default_stack(choices)
    for warning in stack.warnings:
        say(f"warning: {warning}")
    serve(stack, face, settings, replace(manner, source=manner.source.resolve()))
