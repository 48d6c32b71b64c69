"""Many, slow and greedy HTTP clients. IBMEDIC_ENDURANCE=full runs them for longer."""

import contextlib
import http.client
import os
import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import LIMIT, Metrics, assert_quicker_than, seconds_for
from hosts import catalog
from mirror import mounted

FULL = os.environ.get("IBMEDIC_ENDURANCE") == "full"
SCRAPERS = 100
SLOW_CLIENTS = 64
ANSWER_SECONDS = 5


def test_a_crowd_of_scrapers_causes_one_read_for_each_max_age(ibmedic, tmp_path):
    catalog.one_card(tmp_path / "tree")
    ibmedic.root = tmp_path / "mirror"
    with mounted(tmp_path / "tree", ibmedic.root) as mirror, contextlib.closing(ibmedic):
        began = time.monotonic()
        server = ibmedic.serve("--collect.max-age=1s")
        server.scrape()
        end = time.monotonic() + (60 if FULL else 3)  # how long the crowd keeps at it
        together = threading.Barrier(SCRAPERS)

        def keep_scraping(_):
            together.wait()
            scrapes = 0
            while not scrapes or time.monotonic() < end:
                status, _, body = server.get("/metrics")
                assert status == 200 and b"\nib_port_transmit_bytes_total{" in body
                scrapes += 1
            return scrapes

        with ThreadPoolExecutor(SCRAPERS) as pool:
            scrapes = sum(pool.map(keep_scraping, range(SCRAPERS)))
        reads = mirror.read_count("*/counters/port_xmit_data")
        seconds = time.monotonic() - began
    print(f"\n{SCRAPERS} scrapers: {scrapes} scrapes and {reads} reads in {seconds:.0f} s")
    assert 1 <= reads <= seconds + 1


def be_slow(server, opening, pause, connected, stop):
    """Sends the opening and then a byte after each pause. Once dropped, it comes back."""
    while not stop.is_set():
        with contextlib.suppress(ConnectionError), server.connect() as client:
            client.sendall(opening)
            connected.release()
            client.settimeout(pause or 0.2)
            while not stop.is_set():
                try:
                    if not client.recv(65536):
                        break
                except TimeoutError:
                    client.sendall(b"a" if pause else b"")
        stop.wait(0.05)


UNENDING_HEADER = b"GET /metrics HTTP/1.1\r\nHost: node\r\nX-Slow: "
UNENDING_BODY = b"GET /-/healthy HTTP/1.1\r\nHost: node\r\nContent-Length: 100000\r\n\r\n"
MANNERS = {
    "idle": (b"", None),
    "a byte of a header every 0.1 s": (UNENDING_HEADER, 0.1),
    "a byte of a header every 1.9 s": (UNENDING_HEADER, 1.9),  # just under the server's timeout
    "a byte of a body every 0.5 s": (UNENDING_BODY, 0.5),
}


def longest_wait(ibmedic, manner):
    """For a scrape, or for the server's end, among slow clients."""
    server = ibmedic.serve()
    server.scrape()
    connected, stop = threading.Semaphore(0), threading.Event()
    waits = []
    with ThreadPoolExecutor(SLOW_CLIENTS) as pool:
        clients = [
            pool.submit(be_slow, server, *MANNERS[manner], connected, stop)
            for _ in range(SLOW_CLIENTS)
        ]
        try:
            assert all(connected.acquire(timeout=LIMIT) for _ in clients)
            for _ in range(10 if FULL else 1):
                began = time.monotonic()
                body = server.get("/metrics")[2]
                waits.append(time.monotonic() - began)
                assert Metrics(body.decode())("ib_devices") == 1
            ending = seconds_for(server.stop)
            assert server.process.returncode == 0
        finally:
            stop.set()
    print(f"\n{SLOW_CLIENTS} clients, {manner}: a scrape waited {max(waits):.1f} s at most")
    return max(*waits, ending)


@pytest.mark.parametrize("manner", MANNERS)
def test_slow_clients_do_not_keep_a_scrape_waiting(ibmedic, node, manner):
    assert_quicker_than(ANSWER_SECONDS, lambda: longest_wait(ibmedic, manner), 1 if FULL else 5)


BULK = b"a" * (1 << 20)
OVERSIZED = {
    "path": b"GET /%b HTTP/1.1\r\n\r\n",
    "header": b"GET /metrics HTTP/1.1\r\nX-Large: %b\r\n\r\n",
    "body": b"POST /metrics HTTP/1.1\r\nContent-Length: 1000000000000\r\n\r\n%b",
    "chunk": b"POST /metrics HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n7fffffff\r\n%b",
}


@pytest.mark.parametrize("part", OVERSIZED)
def test_an_oversized_request_is_refused_before_its_end(ibmedic, node, part):
    server = ibmedic.serve()
    server.scrape()
    began = time.monotonic()
    with server.connect() as client:
        with pytest.raises(ConnectionError):
            client.sendall(OVERSIZED[part] % BULK)
            for _ in range(256):  # far more than the sockets' buffers hold
                client.sendall(BULK)
        seconds = time.monotonic() - began
        response = http.client.HTTPResponse(client)
        response.begin()
    print(f"\nAn oversized {part}: status {response.status} after {seconds * 1000:.0f} ms")
    assert response.status in (400, 405, 413, 414, 431)
    assert server.scrape()("ib_devices") == 1


def test_held_files_leave_room_for_clients_under_the_open_file_limit(ibmedic, big_node):
    """The node has more counter files than the limit."""
    limit = 320
    server = ibmedic.serve(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    )
    server.scrape()
    server.wait_until_at_rest()
    alone = server.count("fd")
    server.crowd_until(lambda: server.count("fd") >= alone + SLOW_CLIENTS // 2, 2 * SLOW_CLIENTS)
    metrics = server.scrape()
    print(f"\nWith a limit of {limit} open files, {alone} are open between scrapes")
    assert len(metrics.find("ib_port_hw_out_of_buffer_total")) == len(big_node.cards)
    assert not any(count for _, count in metrics.find("ibmedic_read_errors_total"))
