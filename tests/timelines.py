"""For the tests of the timeline: jobs that hold cards, and the events as JSON and in the log."""

import json

from processes import LOGIN, add_verbs_nodes, slurm_cgroup, start_process

MARKUP = '<img src=x>"\x1b[2J\u202e'


def hold(node, card, job=None, name="python"):
    """A process opens the card, in the cgroup of a Slurm job if one is given."""
    cgroup = slurm_cgroup(job) if job else LOGIN
    start_process(node, 1000 + card.slot, name, add_verbs_nodes(node)[card.name], cgroup=cgroup)


def answer(ibmedic, *arguments, **options):
    return json.loads(ibmedic.run("events", "--format=json", *arguments, **options).stdout)


def events(ibmedic, *arguments, **options):
    return answer(ibmedic, *arguments, **options)["events"]


def kinds(found):
    return [f"{event['kind']} {event['subject']}" for event in found]


def falls(found, subject=None):
    return sum(
        event["count"]
        for event in found
        if event["kind"] == "link_down" and subject in (None, event["subject"])
    )


def log_lines(text):
    """Those of a log that was written with --log.format=json."""
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def logged(text):
    return [line for line in log_lines(text) if "event" in line]


def look(ibmedic, *arguments, **options):
    """Has the program look at the node once, and returns the events that it logged."""
    done = ibmedic.run("metrics", "--log.format=json", *arguments, **options)
    return logged(done.stderr)


def fill(ibmedic, node, rounds):
    """Bounces every link that many times, with a look after each."""
    for _ in range(rounds):
        for card in node.cards:
            card.port.count(link_downed=1)
        look(ibmedic)


def tolerate_flaps(ibmedic):
    """So that a link's bounces are its only events."""
    ibmedic.configure(checks={"link_flapping": {"enabled": False}})
