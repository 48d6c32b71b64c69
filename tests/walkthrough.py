"""Runs the commands of a page of the manual, as a reader would type them."""

import os
import re
import shlex
import subprocess

from harness import BINARY, LIMIT, SOURCE


def blocks(page, heading, language="sh"):
    """The code blocks of a section of docs/PAGE, down to the next heading of the second level."""
    text = (SOURCE / "docs" / page).read_text()
    section = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    found = re.findall(r"^```(\w*)\n(.*?)^```$", section, re.MULTILINE | re.DOTALL)
    return [body for kind, body in found if kind == language]


def commands(page, heading):
    """The lines of the section's `sh` blocks. A line that ends in a backslash goes on in the next."""
    lines = "".join(blocks(page, heading)).replace("\\\n", "").splitlines()
    return [line for line in lines if line.strip() and not line.startswith("#")]


def run(command, directory, flags=(), **variables):
    """Runs a line in bash, in that directory, with more variables in its environment.

    `ibmedic` is the built program with `flags` put last. Stand-ins for other programs, such as
    srun, go into DIRECTORY/bin, which comes first on the PATH.
    """
    (folder := directory / "bin").mkdir(exist_ok=True)
    program, last = shlex.quote(str(BINARY.resolve())), shlex.join(map(str, flags))
    (folder / "ibmedic").write_text(f'#!/bin/sh\nexec {program} "$@" {last}\n')
    (folder / "ibmedic").chmod(0o755)
    return subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=directory,
        env={**os.environ, "PATH": f"{folder}:{os.environ['PATH']}", **variables},
        capture_output=True,
        text=True,
        timeout=LIMIT,
    )
