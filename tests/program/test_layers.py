"""Each top folder can include only what lies below it."""

import json
import re
import shlex
import subprocess

import pytest

from harness import BINARY, SOURCE

MAY_USE = dict(
    base="",
    model="base",
    host="base",
    collectors="base model host",
    health="base model",
    healing="base model host health",
    cluster="base model host health healing",
    agent="base model host collectors health healing cluster",
    exporter="base model host collectors health healing cluster agent",
    cli="base model host collectors health healing cluster agent exporter",
)


def finds_headers_of(layer, other):
    """Asks the compiler, with the include paths that the build gives this layer."""
    units = json.loads((BINARY.parent / "compile_commands.json").read_text())
    unit = next(each for each in units if f"-o CMakeFiles/{layer}.dir/" in each["command"])
    compiler, *flags = shlex.split(unit["command"])
    header = min((SOURCE / other).rglob("*.h")).relative_to(SOURCE)
    done = subprocess.run(
        [compiler, *(flag for flag in flags if flag.startswith("-I")), "-E", "-P", "-xc++", "-"],
        input=f"#if __has_include(<{header}>)\nfound\n#endif\n",
        capture_output=True,
        text=True,
        check=True,
    )
    return "found" in done.stdout


@pytest.mark.parametrize("layer", MAY_USE)
def test_a_layer_finds_only_the_headers_that_it_may_use(layer):
    found = {other for other in MAY_USE if finds_headers_of(layer, other)}
    assert found == {layer, *MAY_USE[layer].split()}


def test_no_include_goes_round_the_layers_by_a_relative_path():
    files = [file for layer in MAY_USE for file in (SOURCE / layer).rglob("*.[ch]*")]
    assert len(files) > 100
    assert [file for file in files if re.search(r'#include\s*["<](\.\.|/)', file.read_text())] == []
