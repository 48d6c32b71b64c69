"""Runs the commands of a page of the manual, as a reader would type them."""

import os
import re
import shlex
import subprocess

from harness import BINARY, LIMIT, SOURCE, eventually

# What differs from one run or release to the next, and what takes its place in a comparison.
UNSTEADY = {
    r"\d{4}-\d\d-\d\d[ T][\d:]{8}Z?( to (\d{4}-\d\d-\d\d )?[\d:]{8})?": "TIME",
    r"ibmedic \d+\.\d+\.\d+": "ibmedic VERSION",
    r"\d+ checks passed(, \d+ without evidence)?": "checks passed",
    r"with \d+ MADs in [\d.]+ s": "with MADs",
    r" +": " ",
}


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


def steady(text):
    for pattern, replacement in UNSTEADY.items():
        text = re.sub(pattern, replacement, text)
    return text


def is_shown_as(printed, shown):
    """A line of three dots in the manual stands for any number of lines."""
    parts = re.split(r"(?m)^ ?\.\.\.\n", steady(shown))
    return re.fullmatch(r"(?:.*\n)*?".join(map(re.escape, parts)), steady(printed))


class Transcript:
    """The `console` blocks of a section: commands after `$ `, each followed by what it prints.

    A test types them in turn inside `with`, and may change the node in between. `names` maps the
    manual's paths and names to the test's own. `systemctl` does nothing.
    """

    def __init__(self, ibmedic, page, heading, flags=(), names=None, **variables):
        self.directory = ibmedic.directory
        self.flags = ibmedic.command(*flags)[1:]
        self.variables = {"TZ": "UTC", **variables}
        text = "".join(blocks(page, heading, "console"))
        for shown, own in {"/etc/ibmedic/config.yaml": ibmedic.config, **(names or {})}.items():
            text = text.replace(shown, str(own))
        self.steps = [step.split("\n", 1) for step in re.split(r"(?m)^\$ ", text)[1:]]
        (self.directory / "bin").mkdir(exist_ok=True)
        ibmedic.script("bin/systemctl", "")

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        assert failure or not self.steps, f"never typed: {self.steps}"

    def type(self, words, code=0, repeat=False):
        """Runs the next command, which must hold these words, and compares its standard output.

        With `repeat`, it is run until it prints what the manual shows.
        """
        command, shown = self.steps.pop(0)
        assert words in command, f"the manual goes on with: {command}"
        runs = []

        def agrees():
            runs.append(done := run(command, self.directory, self.flags, **self.variables))
            return done.returncode == code and is_shown_as(done.stdout, shown)

        def difference():
            last = runs[-1]
            return f"$ {command}\n{last.stdout}{last.stderr}exit {last.returncode}, not:\n{shown}"

        try:
            assert eventually(agrees) if repeat else agrees()
        except AssertionError:
            raise AssertionError(difference()) from None
