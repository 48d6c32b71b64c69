"""The node's own page, in Chromium. IBMEDIC_SCREENSHOTS names a folder for pictures of it."""

import os
import time

import pytest

from browser import open_browser
from harness import eventually
from hosts import ready
from hosts.fleet import move_counters
from processes import slurm_cgroup, start_process
from repairs import configure
from simulator import Fabric
from timelines import hold

MARKUP = "<img src=x onerror=alert(1)>&amp;'"


@pytest.fixture(scope="module")
def chromium():
    with open_browser() as opened:
        yield opened


@pytest.fixture
def browser(chromium):
    """With nothing in its log of the page before, whose server has gone."""
    chromium.get("about:blank")
    chromium.get_log("browser")
    return chromium


def test_the_page_follows_its_node_from_health_to_sickness_to_silence(ibmedic, big_node, browser):
    big_node.write("/proc/sys/kernel/hostname", "gpu-0417")
    big_node.add_extension()
    ready.add_verbs(big_node)
    configure(
        ibmedic, "echo SECRET; exit 1", cooldown="30m", expect={"firmware": {"*": "28.41.1000"}}
    )
    server = ibmedic.serve("--collect.interval=1s")
    browser.get(f"http://{server.address}/")
    # A minute of paced traffic fills the graphs for the pictures.
    for _ in range(240 if os.environ.get("IBMEDIC_SCREENSHOTS") else 0):
        move_counters(big_node, 0.25)
        time.sleep(0.25)
    eventually(
        lambda: move_counters(big_node, 0.05)
        or browser.js("document.querySelectorAll('svg path').length") == 16
    )
    assert (browser.text("h1"), browser.title) == ("OK", "gpu-0417: ok")
    browser.check_looks("healthy")

    big_node.write("/sys/module/mlx5_core/version", "23.10-2.1.3")
    eventually(lambda: move_counters(big_node, 0.05) or "the hook exited with 1" in browser.text())
    # The job comes only now, since it would have held the repair back.
    ready.set_memlock(big_node, 100, "unlimited")
    cards = [f"/dev/infiniband/uverbs{number}" for number in range(4)]
    start_process(big_node, 100, "python", *cards, cgroup=slurm_cgroup(4711))
    eventually(lambda: move_counters(big_node, 0.05) or browser.text().count("4711") >= 4)
    big_node.cards[3].port.down()
    eventually(lambda: move_counters(big_node, 0.05) or "Held by 4711" in browser.text())
    text = browser.text()
    order = [
        "CRITICAL",
        "Check the cable",
        "PORTS",
        "400 Gb/s",
        "24.10-1.1.4.0\nDriver, on disk",
        "InfiniBandDriverLinux",
        "cooldown",
        "failed",
    ]
    assert [text.index(part) for part in order] == sorted(text.index(part) for part in order)
    assert "SECRET" not in browser.page_source
    assert browser.js("document.querySelectorAll('form, button, input').length") == 0
    assert all(
        url.startswith(f"http://{server.address}/")
        for url in browser.js("performance.getEntriesByType('resource').map(each => each.name)")
    )
    browser.check_looks("sick")

    server.stop()
    eventually(lambda: browser.js("document.querySelector('#stale').offsetHeight") > 0)


def test_the_timeline_has_a_lane_for_each_port_with_a_past(ibmedic, big_node, browser):
    def lanes():
        """For each subject, the colours of its bars and marks that are really drawn."""
        return browser.js(
            "Object.fromEntries([...document.querySelectorAll('.timeline tr:has(svg)')].map(row =>"
            " [row.querySelector('b').innerText, [...row.querySelectorAll('rect')]"
            " .filter(rect => rect.getBoundingClientRect().width > 0)"
            " .map(rect => rect.getAttribute('class'))]))"
        )

    hold(big_node, big_node.cards[1], 4711)
    hold(big_node, big_node.cards[5], name=MARKUP)
    server = ibmedic.serve()
    browser.get(f"http://{server.address}/")
    assert "No event in the last 24 hours" in browser.text() and lanes() == {}

    big_node.cards[1].port.count(link_downed=1)
    big_node.cards[5].port.count(req_transport_retries_exceeded=2)
    eventually(lambda: lanes() == {"mlx5_1:1": ["critical"], "mlx5_5:1": ["warning"]})
    text = browser.text(".timeline")
    assert "mlx5_1:1 went down. Held by 4711." in text and f"Held by {MARKUP}" in text
    assert browser.js("document.images.length") == 0
    browser.check_looks("timeline")


def test_markup_in_a_firmware_version_stays_text(ibmedic, big_node, browser):
    big_node.write(f"{big_node.cards[0].path}/fw_ver", MARKUP)
    big_node.write("/proc/sys/kernel/hostname", "</title><img src=x>")
    browser.get(f"http://{ibmedic.serve().address}/")
    assert MARKUP in browser.text() and browser.js("document.images.length") == 0
    browser.check_looks("markup")


def test_markup_in_a_switchs_name_stays_text(ibmedic, browser):
    fabric = Fabric(ibmedic, names={"leaf1": MARKUP})
    try:
        browser.get(f"http://{fabric.serve().address}/")
        eventually(lambda: f"ibsim0:1 to {MARKUP} port 2" in browser.text("article"))
        assert (
            f"{MARKUP} port 2" in browser.text("table")
            and browser.js("document.images.length") == 0
        )
    finally:
        fabric.close()
