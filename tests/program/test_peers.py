"""Against the real Prometheus, promtool and node_exporter."""

import json

import pytest

from harness import Metrics, eventually, fetch, free_port, tool
from hosts import card

ROCE_COUNTERS = """np_cnp_sent np_ecn_marked_roce_packets roce_slow_restart roce_slow_restart_cnps
roce_slow_restart_trans rp_cnp_handled rp_cnp_ignored""".split()
LEGACY_COUNTERS = [
    f"port_{way}_{what}_64" for way in ("rcv", "xmit") for what in ("data", "packets")
]
LEGACY_COUNTERS += [
    f"port_{cast}cast_{way}_packets" for cast in ("uni", "multi") for way in ("rcv", "xmit")
]


@pytest.fixture
def full_node(node):
    """It has every file that node_exporter reads, each with a value of its own."""
    old = node.add_card("mlx4_0", card.CX3, ports=2)
    old.ports[1].down()
    old.port.set(rate="2.5 Gb/sec (1X SDR)", **{"counters/port_rcv_discards": 0})
    node.write_all(f"{old.port.path}/counters_ext", **dict.fromkeys(LEGACY_COUNTERS, 0))
    node.write_all(f"{node.cards[0].port.path}/hw_counters", **dict.fromkeys(ROCE_COUNTERS, 0))
    for index, path in enumerate(sorted(node.root.glob("sys/devices/**/*counters*/*"))):
        path.write_text(f"{10 if path.name == 'lifespan' else 1 + index * 7_000_000_011}\n")
    node.add_extension()
    return node


def test_promtool_finds_nothing(ibmedic, full_node):
    remedy = {"name": "reinstall", "checks": ["driver_drift"], "command": ["/bin/false"]}
    ibmedic.configure(expect={"driver": {"flavor": "inbox"}}, healing={"remedies": [remedy]})
    assert ibmedic.serve("--compat.node-exporter").scrape().complaints() == ""


def test_prometheus_scrapes_it_and_answers_a_query(ibmedic, big_node):
    server, address = ibmedic.serve(), f"127.0.0.1:{free_port()}"
    job = {
        "job_name": "ib",
        "scrape_interval": "500ms",
        "static_configs": [{"targets": [server.address]}],
    }
    config = ibmedic.directory / "prometheus.yml"
    config.write_text(json.dumps({"scrape_configs": [job]}))
    ibmedic.start(
        [tool("prometheus"), f"--config.file={config}", f"--web.listen-address={address}"]
        + [f"--storage.tsdb.path={ibmedic.directory}/tsdb"]
    )

    def query(expression):
        status, _, body = fetch(f"http://{address}/api/v1/query?query={expression}")
        rows = json.loads(body)["data"]["result"] if status == 200 else []
        return [(row["metric"].get("device"), float(row["value"][1])) for row in rows]

    eventually(lambda: query("sum(ib_port_rate_bytes_per_second)") == [(None, 8 * 50e9)])
    big_node.cards[5].port.count(port_xmit_data=250)
    moved = "ib_port_transmit_bytes_total-min_over_time(ib_port_transmit_bytes_total[5m])>0"
    assert eventually(lambda: query(moved)) == [("mlx5_5", 1000)]


def test_every_series_of_node_exporter_is_there_with_the_same_value(ibmedic, full_node):
    address = f"127.0.0.1:{free_port()}"
    flags = [
        "--collector.disable-defaults",
        "--collector.infiniband",
        f"--path.sysfs={ibmedic.root}/sys",
    ]
    ibmedic.start([tool("prometheus-node-exporter"), f"--web.listen-address={address}", *flags])
    theirs = Metrics(eventually(lambda: fetch(f"http://{address}/metrics")[2]).decode())
    ours = ibmedic.metrics("--compat.node-exporter")
    families = {
        name: kind for name, kind in ours.types.items() if name.startswith("node_infiniband_")
    }
    assert len(families) == 64

    compared = [key for key in theirs.series if key[0].startswith("node_infiniband_")]
    version = theirs.labels("node_exporter_build_info")["version"]
    assert len({name for name, _ in compared}) >= (34 if version.startswith("1.5.") else 64)
    for key in compared:
        value = ours.series[key]
        assert (int(value) if "lifespan" in key[0] else value) == theirs.series[key], key
        assert families[key[0]] == theirs.types[key[0]]
