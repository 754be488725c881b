import pytest

from mount.conftest import fuse, mount, mount_point  # noqa: F401
from support import ENVIRONMENT

KEY, SECRET, TOKEN = "dummy-key-id", "dummy-secret-key", "dummy-session-token"


@pytest.fixture
def aim_at(monkeypatch):
    """Gives the commands dummy credentials and a port on loopback, and nothing else of AWS's."""

    def aim(port, **more):
        for name in [each for each in ENVIRONMENT if each.startswith("AWS_")]:
            monkeypatch.delitem(ENVIRONMENT, name)
        settings = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "NO_PROXY": "*"}
        for name, value in (
            settings | more | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}
        ).items():
            monkeypatch.setitem(ENVIRONMENT, name, value)

    return aim
