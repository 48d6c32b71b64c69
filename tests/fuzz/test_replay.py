"""The short form of scripts/fuzz: each target's seeds, and the same mutations of them each time."""

import subprocess

import pytest

from fuzz.seeds import SOURCES, write_seeds
from harness import BINARY

REPLAY = BINARY.parent / "fuzz_replay"
# Fewer where one input is a whole node.
MUTATIONS = dict(
    node=100, capture=100, config=300, requests=300, mad=300, cables=300, cluster=300, timeline=500
)


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    if not REPLAY.exists():
        pytest.skip(f"{REPLAY} is not built")
    write_seeds(BINARY, folder := tmp_path_factory.mktemp("seeds"))
    return folder


@pytest.mark.parametrize("target", SOURCES)
def test_every_property_holds(seeds, target):
    files = sorted((seeds / target).iterdir())
    mutations = MUTATIONS.get(target, 2000)
    done = subprocess.run([REPLAY, target, str(mutations), *files], capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    assert done.stdout.decode() == f"{len(files) + mutations} inputs\n"
