"""Each file that a release stored opens whole: all of its fields come back from today's program."""

import json
from pathlib import Path

import pytest

import scenes
from harness import PATIENT, Metrics
from hosts.node import Node

# The keys that hold a time, and the clock that each is on.
CLOCK_OF = {
    **dict.fromkeys(["wall_ms", "faults"], "wall"),
    **dict.fromkeys(["steady_ms", "steady", "seen_at", "last_at", "from", "to"], "steady"),
    **dict.fromkeys(["gone_since", "log_accepted_until"], "steady"),
}


def each(pattern):
    files = sorted(Path(__file__).parent.glob(f"*/samples/{pattern}"))
    assert files, pattern
    return pytest.mark.parametrize(
        "sample", files, ids=lambda file: f"{file.parts[-3]}/{file.name}"
    )


def place(ibmedic, sample, name):
    """Stores the sample as if it had just been written, since the program forgets what is old."""
    then, now = json.loads((sample.parent.parent / "clocks.json").read_text()), scenes.clocks()

    def moved(value, clock=None):
        if isinstance(value, dict):
            return {key: moved(item, CLOCK_OF.get(key)) for key, item in value.items()}
        if isinstance(value, list):
            return [moved(item, clock) for item in value]
        return value + now[clock] - then[clock] if clock and value else value

    stored = moved(json.loads(sample.read_text()))
    ibmedic.state.mkdir(exist_ok=True)
    (ibmedic.state / name).write_text(json.dumps(stored))
    return stored


def rewritten(ibmedic, name, stored):
    text = (ibmedic.state / name).read_text()
    assert text != json.dumps(stored), "the program has not written the file again"
    return json.loads(text)


def lost(stored, returned, path=""):
    """The paths of the stored values that have not come back. The format's version may rise."""
    if isinstance(stored, dict) and isinstance(returned, dict):
        pairs = {key: (item, returned.get(key)) for key, item in stored.items()}
    elif isinstance(stored, list) and isinstance(returned, list) and len(stored) == len(returned):
        pairs = dict(enumerate(zip(stored, returned)))
    else:
        return [] if stored == returned or path == "/version" else [path]
    return [found for key, pair in pairs.items() for found in lost(*pair, f"{path}/{key}")]


@each("history*.json")
def test_a_history_is_written_again_with_every_field(ibmedic, sample):
    """The program sees no card, so it can know of one only from the file."""
    scenes.identify(Node(ibmedic.root))
    stored = place(ibmedic, sample, "history.json")
    ibmedic.run("check", "--collector.disable-defaults", "--collector.system", PATIENT, code=None)
    # These say when and where the file was written. What the sample did not know is learnt now.
    changed = {"/seen_at"}
    if not stored["boot_id"]:
        changed |= {"/boot_id", "/machine/hardware", "/machine/system"}
    assert set(lost(stored, rewritten(ibmedic, "history.json", stored))) == changed


@each("journal*.json")
def test_a_journal_is_printed_with_every_field(ibmedic, sample):
    scenes.identify(Node(ibmedic.root))
    stored = place(ibmedic, sample, "journal.json")
    assert lost(stored, json.loads(ibmedic.run("heal", "history", "--format=json").stdout)) == []


@each("journal-rebooting.json")
@pytest.mark.parametrize("is_mounted", [True, False])
def test_a_repair_that_waited_for_a_reboot_is_verified_and_given_back(ibmedic, sample, is_mounted):
    """The sample's baseline has /home mounted."""
    node = scenes.healthy_node(ibmedic)
    node.boot()
    if is_mounted:
        node.append("/proc/1/mounts", "server:/home /home nfs rw 0 0")
    healing = scenes.healing(scenes.remedy("exit 1"))
    ibmedic.configure(expect=scenes.EXPECT, healing=healing, cluster=scenes.slurm(ibmedic))
    place(ibmedic, sample, "journal.json")
    reason = ibmedic.directory / "reason"
    reason.write_text("ibmedic repair: waiting for a reboot until 2099-01-01T00:00:00Z")
    ibmedic.run("heal", PATIENT)
    assert ibmedic.results()[-1] == ("healed" if is_mounted else "failed")
    assert reason.read_text().split(":")[0] == ("" if is_mounted else "ibmedic failed")


@each("fabric.json")
def test_a_fabric_store_is_written_again_with_every_field(ibmedic, sample):
    """The sample is of another port than the one that is surveyed now."""
    stored = place(ibmedic, sample, "fabric.json")
    with scenes.fabric_of(ibmedic) as fabric:
        ibmedic.run(*fabric.FLAGS, "metrics", PATIENT, **fabric.on("node3"))
    assert lost(stored, rewritten(ibmedic, "fabric.json", stored)) == []


@each("paused.json")
def test_a_pause_holds_until_it_is_ended(ibmedic, sample):
    scenes.drifted_node(ibmedic)
    ibmedic.configure(expect=scenes.EXPECT, healing=scenes.healing(scenes.remedy(scenes.REPAIR)))
    place(ibmedic, sample, "paused.json")
    assert "(paused)" in ibmedic.run("heal", PATIENT, code=1).stdout
    ibmedic.run("heal", "resume")
    ibmedic.run("heal", PATIENT)
    assert ibmedic.results() == ["healed"]


@each("standing.json")
def test_the_standing_of_the_first_release_becomes_incidents(ibmedic, sample):
    """One fault is too few to hold the link now, so only the file can have held it."""
    scenes.fail_an_accepted_link(ibmedic, scenes.healthy_node(ibmedic))
    ibmedic.configure(cluster=scenes.slurm(ibmedic, relapses=3))
    stored = place(ibmedic, sample, "standing.json")
    ibmedic.run("report", PATIENT)
    subjects = json.loads((ibmedic.state / "incidents.json").read_text())["subjects"]
    migrated = {
        "first_seen": {
            f"{check} {subject}": spell["since"]
            for subject, incident in subjects.items()
            for check, spell in incident["spells"].items()
        },
        "links": {subject: incident.get("relapses") for subject, incident in subjects.items()},
    }
    assert lost(stored, migrated) == []
    assert "is held until" in (ibmedic.directory / "reason").read_text()


@each("slurm-drain.json")
def test_a_node_that_the_first_release_drained_is_given_back_once_it_is_well(ibmedic, sample):
    """The file shows that the node has a mark, though a note from before a downgrade denies it."""
    scenes.healthy_node(ibmedic)
    ibmedic.configure(cluster=scenes.slurm(ibmedic))
    ibmedic.run("report", PATIENT)
    reason = ibmedic.directory / "reason"
    reason.write_text(place(ibmedic, sample, "slurm-drain.json")["reason"])
    ibmedic.run("report", PATIENT)
    assert reason.read_text().strip() == "" and not (ibmedic.state / "slurm-drain.json").exists()


@each("capture*.json.gz")
def test_a_capture_gives_the_values_and_the_findings_that_it_gave_then(sample):
    def beside(suffix):
        return sample.with_name(sample.name.replace(".json.gz", suffix)).read_text()

    metrics, findings = scenes.replay(sample)
    assert lost(Metrics(beside(".prom")).series, metrics.series) == []
    assert set(beside(".findings").splitlines()) <= set(findings)


@each("*.yaml")
def test_a_config_is_printed_with_every_value(ibmedic, sample):
    ibmedic.config.write_text(text := sample.read_text())
    assert lost(scenes.parse_config(text), scenes.parse_config(ibmedic.run("config").stdout)) == []
