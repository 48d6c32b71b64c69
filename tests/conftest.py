import os

import pytest

pytest.register_assert_rewrite("harness", "browser", "responder", "repairs")

from harness import Program  # noqa: E402
from hosts import catalog  # noqa: E402

skipped = []
os.umask(0o022)  # ibmedic refuses to run a hook that its group can write to


def pytest_runtest_logreport(report):
    if report.skipped:
        skipped.append(report.nodeid)


def pytest_sessionfinish(session, exitstatus):
    """A skip must show in ctest's summary, and in CI it fails."""
    if skipped and exitstatus == 0:
        session.exitstatus = 1 if os.environ.get("CI") else 77


@pytest.fixture
def ibmedic(tmp_path):
    """The program, pointed at tmp_path/root, with a config and a state directory of its own."""
    program = Program(tmp_path)
    yield program
    program.close()


@pytest.fixture
def node(ibmedic):
    return catalog.one_card(ibmedic.root)


@pytest.fixture
def big_node(ibmedic):
    return catalog.eight_cards(ibmedic.root)


@pytest.fixture
def drifted(node):
    node.write("/sys/module/mlx5_core/version", "23.10-2.1.3")
    return node
