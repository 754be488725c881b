"""The words of `mount -o`, as mount(8) and fstab spell them."""

import grp
import pwd
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from baklava.errors import BaklavaError

OWN = "ro", "rw", "uid=", "gid=", "umask=", "fmask=", "dmask=", "noexec", "allow_other", "sloppy"

# For mount(8) and systemd themselves, or true of every mount. No read changes an access time.
_WITHOUT_EFFECT = re.compile(
    r"defaults|(no)?auto|nofail|_netdev|(no)?users?|user=.*|(no)?owner|(no)?group|[xX]-.*"
    r"|comment=.*|nosuid|nodev|async|(no)?(|dir|rel|strict)atime|(no)?lazytime",
    re.DOTALL,
)
_LAST_ID = (1 << 32) - 2


def split(texts: Iterable[str]) -> list[str]:
    """A comma within double quotes belongs to the value."""
    words = (word for text in texts for word in re.findall(r'(?:"[^"]*"|[^,])+', text))
    return [re.sub(r'"([^"]*)"', r"\1", word) for word in words]


def _id(key: str, text: str, look_up: Callable[[str], int]) -> int:
    if re.fullmatch(r"[0-9]{1,10}", text) and int(text) <= _LAST_ID:
        return int(text)
    with suppress(KeyError):
        return look_up(text)
    raise BaklavaError(f"-o {key}: {text!r} is neither a name that this host knows nor an ID")


def _mask(key: str, text: str) -> int:
    if not re.fullmatch(r"0*[0-7]{1,3}", text):
        raise BaklavaError(f"-o {key}: give an octal mask such as 022, not {text!r}")
    return int(text, 8)


@dataclass
class MountOptions:
    """Of two words that disagree, the later counts."""

    read_only: bool = False
    keys: dict[str, int] = field(default_factory=dict)  # see host/proxy/fuse/mount_options.h
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, words: list[str]) -> "MountOptions":
        options = cls()
        for word in words:
            if options._take(word) or word == "sloppy" or _WITHOUT_EFFECT.fullmatch(word):
                continue
            if "sloppy" not in words:
                raise BaklavaError(f"-o: there is no option {word!r}; `baklava mount -h` has them")
            options.warnings.append(f"-o: there is no option {word!r}, so it is left out")
        return options

    def _take(self, word: str) -> bool:
        match word.split("=", 1):
            case ["ro" | "rw"]:
                self.read_only = word == "ro"
            case ["exec" | "noexec"]:
                self.keys["noexec"] = int(word == "noexec")
            case ["allow_other"]:
                self.keys[word] = 1
            case ["suid" | "dev"]:
                self.warnings.append(f"-o {word} has no effect: a mount is always no{word}")
            case ["uid", text]:
                self.keys["uid"] = _id("uid", text, lambda name: pwd.getpwnam(name).pw_uid)
            case ["gid", text]:
                self.keys["gid"] = _id("gid", text, lambda name: grp.getgrnam(name).gr_gid)
            case ["umask", text]:
                self.keys["fmask"] = self.keys["dmask"] = _mask("umask", text)
            case ["fmask" | "dmask" as key, text]:
                self.keys[key] = _mask(key, text)
            case _:
                return False
        return True
