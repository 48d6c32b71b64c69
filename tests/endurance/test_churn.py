"""Scrapes while the node keeps changing. IBMEDIC_ENDURANCE=full makes 1,000,000 of them.

IBMEDIC_SCRAPES gives another number.
"""

import gzip
import json
import os
import random
import re
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BINARY, CHECK_LEAKS, Metrics, eventually, seconds_for
from hosts import catalog

FULL = os.environ.get("IBMEDIC_ENDURANCE") == "full"
SCRAPES = int(os.environ.get("IBMEDIC_SCRAPES", 1_000_000 if FULL else 1_000))
SCRAPERS = 2
STRETCHES = 10
SCRAPES_PER_CHANGE = max(10, SCRAPES // 20_000)
MEMORY_SLACK = 1 << 20  # about 2 bytes for each scrape of the second half
FIRST_PORT = b'\nib_port_state_id{device="mlx5_0",port="1"} 4\n'


class Churn:
    """Keeps changing every card but the first.

    No name is used twice, so anything that the server keeps by name and never frees shows as a
    leak.
    """

    def __init__(self, ibmedic, node, server):
        self.ibmedic, self.node, self.server = ibmedic, node, server
        self.dice = random.Random(1)
        self.cards = node.cards[1:]
        self.gone = set()
        self.changes = 0

    def change(self):
        self.changes += 1
        card = self.dice.choice(self.cards)
        ways = [self.remove, self.rename, self.reset, self.zero, self.flap, self.reload]
        (self.add if card in self.gone else self.dice.choice(ways))(card)

    def settle(self):
        for card in list(self.gone):
            self.add(card)

    def remove(self, card):
        card.unregister()
        self.gone.add(card)

    def add(self, card):
        card.name = f"mlx5_new{self.changes}_{card.slot}"
        card.register()
        self.node.add_ipoib(f"ib{self.changes}_{card.slot}", card.port)
        self.gone.remove(card)

    def rename(self, card):
        card.rename(f"mlx5_renamed{self.changes}")

    def reset(self, card):
        card.unregister()
        card.register()
        self.node.add_ipoib(f"ib{self.changes}_{card.slot}", card.port)

    def zero(self, card):
        self.node.write_all(f"{card.port.path}/counters", port_xmit_data=0, symbol_error=0)

    def flap(self, card):
        card.port.down()
        card.port.count(link_downed=1, symbol_error=7, port_xmit_data=1 << 30)
        card.port.up()

    def reload(self, _):
        if self.dice.random() < 0.2:
            self.ibmedic.config.write_text("expct: {}")
        else:
            self.ibmedic.configure(expect={"ports": self.dice.randint(1, 4)})
        self.server.process.send_signal(signal.SIGHUP)


def check_cheaply(address, buffer):
    """An HTTP client and a parser would take more CPU than the server does."""
    with socket.socket() as connection:
        connection.connect(address)
        connection.sendall(b"GET /metrics HTTP/1.1\r\nHost: node\r\n\r\n")
        size = connection.recv_into(buffer, 0, socket.MSG_WAITALL)
    head = re.match(rb"HTTP/1.1 200 .*?Content-Length: (\d+).*?\r\n\r\n", buffer, re.DOTALL)
    assert head and size == head.end() + int(head[1]), buffer[:size]
    assert buffer.find(FIRST_PORT, 0, size) > 0, buffer[:size]


def check_closely(server):
    status, _, body = server.get("/metrics", headers={"Accept-Encoding": "gzip"})
    assert status == 200, body
    text = gzip.decompress(body)
    # With its last word cut off, each line names one series, TYPE or HELP, and none may repeat.
    names = [line.rpartition(b" ")[0] for line in text.splitlines()]
    assert len(set(names)) == len(names), text
    assert FIRST_PORT in text
    return text


def run_stretch(server, churn, scrapes):
    """One of two scrapers changes the node, so the changes land amid the other's collections."""
    failed = threading.Event()
    host, port = server.address.split(":")

    def keep_scraping(scraper):
        buffer = bytearray(1 << 20)
        try:
            for count in range(scrapes // SCRAPERS):
                if failed.is_set():
                    return
                if scraper != 0 or count % (SCRAPES_PER_CHANGE // SCRAPERS) != 0:
                    check_cheaply((host, int(port)), buffer)
                    continue
                churn.change()
                text = check_closely(server)
                if churn.changes % 20 == 0:
                    Metrics(text.decode())
        except BaseException:
            failed.set()
            raise

    with ThreadPoolExecutor(SCRAPERS) as pool:
        list(pool.map(keep_scraping, range(SCRAPERS)))


def use_at_rest(server, churn):
    """Returns (memory, descriptors, threads, events so far) once every card is back and read."""
    churn.settle()
    helper = server.state_helper()

    def counts():
        server.process.send_signal(signal.SIGHUP)
        server.wait_until_at_rest()
        assert server.scrape()("ib_devices") == len(churn.node.cards)
        server.wait_until_at_rest()
        return server.count("fd"), server.count("task")

    churn.ibmedic.configure()
    descriptors, threads = eventually(lambda: (first := counts()) == counts() and first)
    eventually(lambda: len(os.listdir(f"/proc/{helper}/fd")) <= 8)
    status = "".join(
        Path(f"/proc/{each}/status").read_text() for each in (server.process.pid, helper)
    )
    memory = 1024 * sum(map(int, re.findall(r"RssAnon:\s*(\d+)", status)))
    events = json.loads((churn.ibmedic.state / "timeline.json").read_text())["last_id"]
    return memory, descriptors, threads, events


def test_nothing_fails_or_piles_up_while_devices_come_and_go(ibmedic):
    node = catalog.eight_cards(ibmedic.root, count=4)
    server = ibmedic.serve(env=CHECK_LEAKS)
    churn = Churn(ibmedic, node, server)
    use = []
    for _ in range(STRETCHES):
        run_stretch(server, churn, SCRAPES // STRETCHES)
        use.append(use_at_rest(server, churn))
    memory, descriptors, threads, events = zip(*use)

    seconds = seconds_for(server.stop)
    assert server.process.returncode == 0, server.log[-10000:]
    # The short form shares its machine. test_clients.py holds a stop to this bound there.
    assert seconds < 5 or not FULL
    print(f"\n{SCRAPES} scrapes and {churn.changes} changes: none failed, and no series twice")
    print("After each tenth, KiB of own memory:", *(size // 1024 for size in memory))
    print("  descriptors:", *descriptors, "\n  threads:", *threads)
    stored = sum(file.stat().st_size for file in ibmedic.state.glob("timeline*"))
    print("  events so far:", *events, f"\n  the timeline has {stored} bytes")
    print(f"SIGTERM ended it in {seconds:.2f} s")
    assert len(set(descriptors)) == 1 and len(set(threads)) == 1 and threads[0] <= 12
    assert events[0] < events[STRETCHES // 2] < events[-1]
    # Memory is compared only in the full run without ASan. ASan holds on to freed memory, and the
    # short run ends before the heap has settled. The timeline's recent file fills and empties, so
    # several looks are compared.
    if FULL and b"__asan_init" not in BINARY.read_bytes():
        assert min(memory[-2:]) <= max(memory[1:5]) + MEMORY_SLACK
