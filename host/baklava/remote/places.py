"""A remote's files, in a folder or in an S3 bucket. A file appears whole or not at all."""

import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import unquote

from obstore.store import LocalStore, S3Store

from baklava.errors import BaklavaError, Status
from baklava.messages import printable

_SECRETS = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_TOKEN"
_ENDPOINTS = "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"
_CREDENTIALS = (
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("AWS_METADATA_ENDPOINT",),
)


class RemoteError(BaklavaError):
    def __init__(self, message: str) -> None:
        super().__init__(message, Status.FAILURE)


def _settings() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith("AWS_")}


def check_settings(settings: Mapping[str, str]) -> None:
    """obstore panics at what can't be in a request. Without credentials, it would ask whoever
    answers at a cloud's metadata address."""
    for name in (*_SECRETS, *_ENDPOINTS, "AWS_REGION", "AWS_DEFAULT_REGION"):
        if name in settings and not re.fullmatch(r"[!-~]*", settings[name]):
            raise BaklavaError(f"{name} has a space, or a character that is not plain ASCII")
        if name in settings and name in _ENDPOINTS and not re.match("https?://.", settings[name]):
            raise BaklavaError(f"{name} must start with https:// or http://")
    is_public = settings.get("AWS_SKIP_SIGNATURE") == "true"
    if not is_public and not any(all(map(settings.get, each)) for each in _CREDENTIALS):
        raise BaklavaError("s3:// needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY to be set")


@contextmanager
def credentials_hidden() -> Iterator[None]:
    """From the programs that start meanwhile: a subverted guest may get as far as QEMU."""
    hidden = {name: os.environ.pop(name) for name in _settings()}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _reason(error: BaseException) -> str:
    """A server's refusal may quote the request, so only its codes are kept."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    told, _, details = str(error).partition("\n\nDebug source:")
    causes = re.findall(r'message: "(.*)"', details)
    if refusal := re.search(r"status code: (\d{3}[\w ]*)", told):
        told, causes = f"the server answers {refusal[1]}", re.findall(r"<Code>(\w+)</Code>", told)
    told = re.sub(r"Generic \w+ error: |, after \d+ retries, .*?(?= - )", "", told)
    told = " ".join([*told.split(), *(f"({x})" for x in causes[-1:] if x not in told)])
    for secret in filter(None, map(os.environ.get, _SECRETS)):
        told = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "...", told)
    return printable(re.sub(r"//[^/ ]*@", "//", told))


class Place:
    """Any thread may call it."""

    threads = 16  # How many calls at once are worth while.
    is_cheap_to_read = False
    _store: LocalStore | S3Store

    def __init__(self, title: str) -> None:
        self.title = title

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (SystemExit, KeyboardInterrupt):
            raise
        except BaseException as error:  # A panic is no Exception, and would end a thread unheard.
            raise RemoteError(f"{self.title}: {_reason(error)}") from None

    def open(self, makes: bool) -> None:
        """No thread runs before this."""
        raise NotImplementedError

    def names(self, folder: str) -> list[str]:
        with self._explained():
            return [each["path"] for part in self._store.list(folder) for each in part]

    def size(self, name: str) -> int | None:
        with self._explained(), suppress(FileNotFoundError):
            return self._store.head(name)["size"]
        return None

    def read(self, name: str, limit: int) -> bytes | None:
        """None if it is missing. One of more than `limit` bytes is read as empty."""
        with self._explained(), suppress(FileNotFoundError):
            found = self._store.get(name)
            return bytes(found.bytes()) if found.meta["size"] <= limit else b""
        return None

    def write(self, name: str, data: bytes) -> None:
        with self._explained():
            self._store.put(name, data, use_multipart=False)

    def rely_on(self, name: str) -> None:
        """Another process may have written it just now."""

    def settle(self) -> None:
        """What was written, or relied on, then outlasts a power cut."""


class Bucket(Place):
    def open(self, makes: bool) -> None:
        endpoint = next(filter(None, map(os.environ.get, _ENDPOINTS)), "")
        bucket, _, prefix = self.title.partition("://")[2].partition("/")
        with self._explained():
            self._store = S3Store(
                bucket,
                prefix=prefix.strip("/") or None,
                client_options={
                    "allow_http": endpoint.startswith("http://"),
                    "timeout": timedelta(minutes=2),
                },
                retry_config={
                    "max_retries": 100,
                    "retry_timeout": timedelta(seconds=15),
                    "backoff": {"max_backoff": timedelta(seconds=2)},
                },
            )


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Folder(Place):
    """obstore syncs nothing."""

    threads = 8
    is_cheap_to_read = True

    def __init__(self, title: str, path: Path) -> None:
        super().__init__(title)
        self._path = path.absolute()
        self._unsettled: set[Path] = set()

    def open(self, makes: bool) -> None:
        with self._explained():
            missing = [x for x in (self._path, *self._path.parents) if not x.exists()]
            if makes and missing:
                self._path.mkdir(0o700, parents=True, exist_ok=True)
                self._unsettled.update(each.parent for each in missing)
            os.close(os.open(self._path, os.O_DIRECTORY))
            self._store = LocalStore(self._path)

    def write(self, name: str, data: bytes) -> None:
        draft = f"drafts/{secrets.token_hex(16)}"
        super().write(draft, data)
        with self._explained():
            _sync(self._path / draft)
            self._store.rename(draft, name)
        self.rely_on(name)

    def rely_on(self, name: str) -> None:
        self._unsettled.update([self._path / each for each in Path(name).parents])

    def settle(self) -> None:
        with self._explained():
            while self._unsettled:
                _sync(self._unsettled.pop())


def place_of(url: str) -> Place:
    """It touches nothing yet. A refusal doesn't repeat the URL, which may hold a password."""
    if re.fullmatch(r"s3://[\w.-]+(/[^?]*)?", url):
        for name, value in _settings().items():
            os.environ[name] = value.strip()  # A file of variables may have CRLF.
        check_settings(_settings())
        return Bucket(url)
    if match := re.fullmatch(r"file://(?:localhost)?(/.*)", url):
        return Folder(url, Path(unquote(match[1], errors="surrogateescape")))
    if url and not re.match(r"\w+://|(file|s3):", url):
        return Folder(url, Path(url))
    raise BaklavaError(
        "URL must be a folder, file:///FOLDER or s3://BUCKET/PREFIX; credentials come from the"
        " environment"
    )
