"""The manual's walk-throughs: each command is taken from its page, and prints what the page shows.

Those of `fleet`, `sweep` and `check --acceptance` are with the other tests of these commands.
"""

import pytest

from cable import Cable
from harness import eventually
from hosts import catalog, ready
from stand_ins import OLD, StandIns
from timelines import hold
from walkthrough import Transcript, blocks

HOOKS = "/usr/libexec/ibmedic"


@pytest.fixture
def node(ibmedic):
    node = ready.add_verbs(catalog.eight_cards(ibmedic.root, 2))
    node.write("/proc/sys/kernel/hostname", "gpu01")
    ibmedic.configure()
    return node


def start_job(node, card, job):
    """Returns its folder in /proc."""
    hold(node, card, job)
    ready.set_memlock(node, 1000 + card.slot, "unlimited")
    return f"/proc/{1000 + card.slot}"


def configure_healing(tools, page, heading):
    """The section's config ends in `healing`, which gets what a scratch tree needs besides."""
    [config] = blocks(page, heading, "yaml")
    more = f"  hooks_directory: {tools.hooks}\n  allow: [volatile_state]\n"
    tools.ibmedic.config.write_text(config + more)


def test_the_first_ten_minutes(ibmedic, node):
    with Transcript(ibmedic, "getting-started.md", "The first ten minutes") as page:
        page.type("status")
        page.type("baseline")
        page.type("systemctl reload")
        node.cards[1].port.down()
        page.type("check", code=2)
        page.type("metrics")


def test_the_check_after_an_install(ibmedic, node):
    with Transcript(ibmedic, "install.md", "Install a package") as page:
        page.type("check")


def test_from_dry_run_to_enforce(ibmedic, node):
    tools = StandIns(ibmedic, node)
    section = "healing.md", "From dry run to enforce"
    configure_healing(tools, *section)
    node.driver.load(OLD)
    job = start_job(node, node.cards[0], 4711)
    with Transcript(ibmedic, *section, names={HOOKS: tools.hooks}) as page:
        page.type("systemctl restart")
        page.type("heal")
        page.type("heal explain")
        assert tools.changes() == []
        node.remove(job)
        page.type("sed")
        page.type("systemctl reload")
        page.type("heal")
        page.type("heal history")
        page.type("check")
    assert "rmmod mlx5_core" in tools.changes()


def test_remedies_that_lack_something_are_passed_over(ibmedic, node):
    tools = StandIns(ibmedic, node)
    section = "remedies.md", "Choose remedies"
    configure_healing(tools, *section)
    node.driver.use(OLD)
    with Transcript(ibmedic, *section) as page:
        page.type("heal --dry-run")
    assert tools.changes() == []


def test_a_job_died(ibmedic, node):
    card = node.cards[1]
    ibmedic.check()
    card.port.count(link_downed=1)
    ibmedic.check()
    job = start_job(node, card, 4711)
    ibmedic.check()
    card.port.count(link_downed=1, req_transport_retries_exceeded=3)
    node.remove(job)
    with Transcript(ibmedic, "timeline.md", "A job died") as page:
        page.type("check")
        page.type("events --workload")
        page.type("events --since")
        page.type("ticket")


def test_who_uses_a_card(ibmedic, node):
    for card, job in zip(node.cards, (4712, 4711)):
        start_job(node, card, job)
    with Transcript(ibmedic, "jobs.md", "Who is using a card?") as page:
        page.type("status")
    with Transcript(ibmedic, "jobs.md", "Tickets") as page:
        page.type("ticket")


@pytest.fixture
def cable(ibmedic):
    cable = Cable(ibmedic)
    yield cable
    cable.close()


def test_replace_a_cable(ibmedic, cable):
    on_node = cable.responder.options()["env"]
    del on_node["PATH"]
    card, names = cable.card, {"mlx5_0": "ibsim0"}
    light, card.rx[2] = card.rx[2], 0
    with Transcript(ibmedic, "cables.md", "Replace a cable", cable.flags, names, **on_node) as page:
        page.type("check", code=1)
        page.type("ticket")
        cable.fabric.console('Unlink "node2"[1]')
        card.rx[2], card.serial = light, b"MT2555FT00009"
        cable.fabric.console('ReLink "node2"[1]')
        eventually(lambda: "State: Active" in cable.fabric.ask("ibstat", node="node2"))
        # The stored read of the old cable may serve for a moment longer.
        page.type("events", repeat=True)
        page.type("ack")
        page.type("check", repeat=True)
