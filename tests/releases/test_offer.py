"""Nothing that a release offered is gone."""

from pathlib import Path

import pytest

from harness import SOURCE
from offer import KINDS

LISTS = sorted(Path(__file__).parent.glob("*/offer/*.txt"))


@pytest.mark.parametrize("kind", sorted({file.stem for file in LISTS}))
def test_nothing_is_gone(ibmedic, kind):
    today = set(KINDS[kind](ibmedic, SOURCE))
    gone = [
        f"{file.parent.parent.name}: {line}"
        for file in LISTS
        for line in file.read_text().splitlines()
        if file.stem == kind and line not in today
    ]
    assert not gone, "\n".join(["these are gone:", *gone])
