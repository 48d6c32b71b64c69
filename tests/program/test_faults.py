"""Reads that fail or hang, and how often each file is read, seen through a FUSE mirror."""

import errno
import fnmatch
import time

import pytest

from harness import Metrics, assert_quicker_than, eventually, growing, seconds_for
from mirror import HANG, mounted


@pytest.fixture
def mirror(ibmedic, big_node):
    ibmedic.root = ibmedic.directory / "mirror"
    with mounted(big_node.root, ibmedic.root) as mirror:
        yield mirror


@pytest.fixture
def few_cards(big_node):
    """Keeps only four cards, since each operation on the mirror is a slow trip through Python."""
    for card in big_node.cards[4:]:
        card.pull()


def serve(ibmedic, *flags):
    """A scrape that waits for a hung read never returns, unless there is another timeout."""
    server = ibmedic.serve("--collect.timeout=1h", "--collect.interval=1h", *flags)
    eventually(lambda: server.get("/-/ready")[0] == 200)
    server.wait_until_at_rest()
    return server


def scrape_within(server, seconds):
    return server.scrape(headers={"X-Prometheus-Scrape-Timeout-Seconds": str(seconds)})


def test_a_failing_and_a_hung_device_cost_only_themselves(ibmedic, mirror, few_cards):
    def of_others(metrics):
        others = {("device", "mlx5_0"), ("device", "mlx5_3")}
        return {key: value for key, value in metrics.series.items() if key[1] & others}

    for seconds in growing(3):
        mirror.end_faults()
        server = serve(ibmedic, f"--collect.timeout={seconds}s")
        healthy = of_others(server.scrape())
        mirror.set_faults({"*/mlx5_1/ports/*": errno.EIO, "*/mlx5_2/ports/*": HANG})
        eventually(lambda: server.scrape() and mirror.hanging)
        for _ in range(2):
            server.scrape()
        server.wait_until_at_rest()
        threads, descriptors = server.count("task"), server.count("fd")
        scrapes = [server.scrape() for _ in range(25)]
        if all(of_others(metrics) == healthy for metrics in scrapes):
            break
    for metrics in scrapes:
        assert of_others(metrics) == healthy
    assert set(metrics.each("ib_port_state_id", "device")) == {"mlx5_0", "mlx5_3"}
    assert set(metrics.each("ib_port_receive_bytes_total", "device")) == {"mlx5_0", "mlx5_3"}
    assert metrics.each("ib_device_readable", "device") == dict(
        mlx5_0=1, mlx5_1=0, mlx5_2=0, mlx5_3=1
    )
    assert metrics("ibmedic_scrape_collector_success", collector="infiniband") == 0
    assert mirror.hanging == 1
    # A reader that stands by, or a state file's lock, can come late. A leak would be one a scrape.
    eventually(lambda: server.count("task") + server.count("fd") <= threads + descriptors + 4)

    mirror.set_faults({})
    eventually(lambda: len(server.scrape().find("ib_port_receive_bytes_total")) == 4)


def test_a_hung_interface_or_module_file_costs_no_device(ibmedic, mirror, few_cards):
    for seconds in growing(3):
        mirror.end_faults()
        mirror.set_faults({"*/ib1/operstate": HANG, "*/modules.dep": HANG})
        metrics = ibmedic.metrics(f"--collect.timeout={seconds}s")
        late = metrics.each("ibmedic_read_errors_total", "collector", cause="timed_out")
        if late == {"ipoib": 1, "driver": 1} and mirror.hanging == 2:
            break
    assert len(metrics.find("ib_port_state_id")) == 4
    assert set(metrics.each("ib_ipoib_up", "interface")) == {"ib0", "ib2", "ib3"}
    assert metrics("ibmedic_scrape_collector_success", collector="driver") == 0
    # The command has returned, though its reads have not.
    assert mirror.hanging == 2


def test_unlistable_ports_cost_one_device(ibmedic, mirror, few_cards):
    mirror.set_faults({"*/mlx5_0/ports": errno.EIO})
    metrics = ibmedic.metrics()
    assert metrics("ib_device_readable", device="mlx5_0") == 0
    assert len(metrics.find("ib_port_state_id")) == 3


def test_a_failing_file_is_omitted_counted_and_left_alone(ibmedic, mirror, few_cards):
    mirror.set_faults({"*/mlx5_0/*/VL15_dropped": errno.EINVAL, "*/mlx5_1/*/rate": errno.EINVAL})
    began = time.monotonic()
    server = serve(ibmedic)
    for _ in range(6):
        metrics = server.scrape()
    assert metrics("ib_port_errors_total", device="mlx5_0", counter="vl15_dropped") is None
    assert metrics("ib_port_rate_bytes_per_second", device="mlx5_1") is None
    assert len(metrics.find("ib_port_errors_total")) == 4 * 12 - 1
    reads = mirror.read_count("*/mlx5_0/*/VL15_dropped"), mirror.read_count("*/mlx5_1/*/rate")
    # A file that is left alone is tried again after 20 seconds at the soonest.
    assert max(reads) <= 3 + (time.monotonic() - began) // 20
    assert metrics("ibmedic_read_errors_total", collector="infiniband", cause="failed") == sum(
        reads
    )
    assert server.log.count("VL15_dropped: Invalid argument") == 1


@pytest.mark.parametrize("flag", ["device-exclude=mlx5_[1-7]", "device-include=_0$"])
def test_no_file_of_a_filtered_device_is_touched(ibmedic, mirror, flag):
    metrics = ibmedic.metrics(f"--collector.infiniband.{flag}")
    assert metrics.each("ib_port_state_id", "device") == {"mlx5_0": 4}
    assert not fnmatch.filter(mirror.touched, "*/mlx5_[1-7]/*")
    assert not fnmatch.filter(mirror.touched, "*/ib[1-7]/statistics*")


def test_a_quiet_port_costs_only_its_state_and_counters(ibmedic, big_node, mirror, few_cards):
    server = serve(ibmedic)
    server.scrape()

    def port_files_read():
        mirror.reads.clear()
        server.scrape()
        return [
            path.split("/ports/1/")[1] for path in fnmatch.filter(mirror.reads, "*/mlx5_0/ports/*")
        ]

    names = port_files_read()
    assert len(names) == len(set(names)) == 1 + 21 + 25
    assert [name for name in names if "counters/" not in name] == ["state"]
    assert next(name for name in names if "hw_counters" in name) == "hw_counters/rx_write_requests"
    big_node.cards[0].port.count(link_downed=1)
    assert {"rate", "phys_state", "lid", "pkeys/0"} <= set(port_files_read())
    big_node.cards[0].port.down()
    port_files_read()
    names = port_files_read()
    assert "phys_state" in names and "pkeys/0" not in names


def test_overlapping_scrapes_share_one_collection(ibmedic, mirror, few_cards):
    server = serve(ibmedic)
    mirror.reads.clear()
    mirror.set_faults({"*/mlx5_0/*/state": HANG})
    answers = [server.begin_scrape() for _ in range(6)]
    eventually(lambda: mirror.hanging)
    server.wait_until_at_rest()
    mirror.end_faults()
    assert all(isinstance(answer(), Metrics) for answer in answers)
    assert mirror.read_count("*/mlx5_1/*/state") == 1


def test_a_scrape_with_less_time_gets_what_is_read_by_then(ibmedic, mirror, few_cards):
    server = serve(ibmedic)
    mirror.set_faults({"*/mlx5_0/*/state": HANG})
    eventually(lambda: len(scrape_within(server, 0.3).find("ib_port_receive_bytes_total")) == 3)
    # Prometheus would give up on a later one.
    assert_quicker_than(2, lambda: seconds_for(lambda: scrape_within(server, 2)))
    assert scrape_within(server, 0.3)("ib_device_readable", device="mlx5_0") == 0


@pytest.mark.parametrize("first", ["patient", "impatient"])
def test_a_scrape_with_no_time_costs_only_itself(ibmedic, big_node, mirror, few_cards, first):
    def lasting(metrics):
        return {
            (name, labels): value
            for (name, labels), value in metrics.series.items()
            if name.startswith(("ib_port_", "ibmedic_finding", "ibmedic_incident", "ibmedic_read"))
        }

    ibmedic.configure(expect={"ports": 4})
    big_node.cards[0].port.down()
    server = serve(ibmedic)
    before = server.scrape()
    assert before("ibmedic_incident_start_timestamp_seconds", subject="mlx5_0:1")
    mirror.set_faults({"*/mlx5_0/*/state": HANG})
    if first == "impatient":
        scrape_within(server, 0.001)
    patient_answer = server.begin_scrape()
    eventually(lambda: mirror.hanging)
    for _ in range(3):
        assert scrape_within(server, 0.001)("ib_port_state_id", device="mlx5_0") is None
    mirror.end_faults()
    assert lasting(patient_answer()) == lasting(before) == lasting(server.scrape())


def test_the_agents_secrets_are_never_opened(ibmedic, big_node, mirror, few_cards):
    path = big_node.add_extension()
    big_node.write("/var/lib/waagent/TransportPrivate.pem", "SECRET")
    big_node.raw_link(f"{path}/config/HandlerStatus", "0.settings")
    assert ibmedic.metrics()("ib_extension_status", status="success") == 1
    assert {name.rsplit("/", 1)[1] for name in fnmatch.filter(mirror.reads, "*/waagent/*")} == {
        "HandlerState",
        "0.status",
    }
