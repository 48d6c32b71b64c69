import pytest

from guest import ADD_DEVICE, Guest


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    guest = Guest(tmp_path_factory.mktemp("guest"))
    guest.boot()
    yield guest
    guest.power_off()


@pytest.fixture
def guest(booted):
    """A guest with an active rxe0, and no trace of ibmedic's earlier runs."""
    booted.run("rm -rf /etc/ibmedic /var/lib/ibmedic /tmp/log" + ADD_DEVICE)
    yield booted
    print(booted.run("cat /tmp/log", None))
    booted.stop_serving()
