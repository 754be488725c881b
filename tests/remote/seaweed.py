"""A real S3 server on loopback: SeaweedFS's `weed`, which has the bucket BUCKET."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress

from obstore.exceptions import BaseError
from obstore.store import S3Store

from remote.conftest import KEY, SECRET

BUCKET = "fleet"


def free_ports(count):
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in servers]


class Seaweed:
    def __init__(self, folder):
        parts = ("master", "volume", "filer", "s3")
        names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        self._ports = dict(zip(names, free_ports(len(names)), strict=True))
        self._folder, self.port = folder, self._ports["s3.port"]
        folder.mkdir()
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.store = S3Store(
            BUCKET,
            endpoint=f"http://127.0.0.1:{self.port}",
            access_key_id=KEY,
            secret_access_key=SECRET,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def start(self):
        """An administrator's first write makes the bucket."""
        command = [
            *("weed", "server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=64"),
            *("-s3.config=s3.json", "-s3.port.iceberg=0"),
            *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
            *(f"-{name}={port}" for name, port in self._ports.items()),
        ]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and self._process.poll() is None:
            with suppress(BaseError, OSError):
                self.store.put("probe", os.urandom(1 << 16))
                return self.store.get("probe").bytes()
            time.sleep(0.2)
        raise AssertionError((self._folder / "log").read_text()[-4000:])

    def kill(self):
        self._process.send_signal(signal.SIGKILL)
        self._process.wait()
