"""For the tests of healing: a remedy whose hook works on the scratch tree."""

import contextlib
import json

from harness import eventually
from hosts.catalog import RELEASE

REPAIR = 'echo 24.10-1.1.4 > "$IBMEDIC_ROOTFS/sys/module/mlx5_core/version"'
# These settings let a repair start without waiting. They allow `volatile_state`, since the test's
# folder may be on a tmpfs.
AT_ONCE = dict(
    mode="enforce",
    standalone=True,
    hold="0s",
    cooldown="0s",
    verify_timeout="0s",
    allow=["volatile_state"],
)


def configure(ibmedic, body, remedy=None, expect=None, **settings):
    hook = ibmedic.script("hook", f'echo "$IBMEDIC_ATTEMPT" >> {ibmedic.directory}/runs\n{body}')
    remedy = {"name": "reinstall", "checks": ["driver_drift"], "command": [hook], **(remedy or {})}
    ibmedic.configure(
        expect={"driver": {"version": RELEASE}, **(expect or {})},
        healing={**AT_ONCE, "remedies": [remedy], **settings},
    )


def runs(ibmedic):
    path = ibmedic.directory / "runs"
    return path.read_text().split() if path.exists() else []


def step(ibmedic, name, body=""):
    """Returns a command that logs its name when it runs, for runs() to read."""
    return [ibmedic.script(name, f"echo {name} >> {ibmedic.directory}/runs\n{body}")]


def blocked_by(ibmedic, **options):
    """Runs a healing pass that must start nothing, and returns the reasons of the closed gates.

    Each reason in the metrics must also appear in the output of `heal` and of `status`.
    """
    before = runs(ibmedic)
    said = ibmedic.run("heal", code=1, **options).stdout
    reasons = set(ibmedic.metrics().each("ibmedic_healing_blocked", "reason"))
    status = ibmedic.run("status").stdout
    assert runs(ibmedic) == before
    assert all(f"({reason})" in said and f"({reason})" in status for reason in reasons)
    return reasons


def heal_in_turn(ibmedic, *arguments, **options):
    """Runs `heal` while `serve` is running, and returns its output.

    The pass that `serve` starts still holds the lock for a moment after its result is visible, so
    this tries again until it gets the lock.
    """

    def said():
        text = ibmedic.run("heal", *arguments, **options).stdout
        return "another pass is at work" not in text and text

    return eventually(said)


@contextlib.contextmanager
def stored_entries(journal_file):
    """The journal's entries, for a test to change while no pass is at work."""
    journal = json.loads(journal_file.read_text())
    yield journal["entries"]
    journal_file.write_text(json.dumps(journal, indent=1))


def let_an_hour_pass(journal_file):
    """For the step that is running, whose deadline is all that a later pass knows of its time."""
    with stored_entries(journal_file) as entries:
        entries[-1]["process_deadline"] -= 3_600_000


def attempts(ibmedic):
    return json.loads(ibmedic.run("heal", "history", "--format=json").stdout)["remedies"]
