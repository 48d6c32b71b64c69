"""HTTP, signals and the command line."""

import gzip
import json
import resource
import signal
import subprocess
import time

import pytest

from harness import BINARY, Metrics, assert_quicker_than, eventually, seconds_for, tool


def test_routes(ibmedic, node):
    server = ibmedic.serve()
    eventually(lambda: server.get("/-/ready")[0] == 200)
    for path in ("/", "/-/healthy", "/metrics"):
        assert server.get(path)[0] == 200
        assert server.get(path, method="HEAD")[::2] == (200, b"")
        assert server.get(path, method="POST")[0] == 405
    assert server.get("/../etc/passwd")[0] == 404
    assert server.get("/-/reload", method="POST")[0] == 403
    assert server.get("/metrics")[1]["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"


def test_threads_share_no_buffer_for_the_date_header():
    imports = subprocess.check_output([tool("objdump"), "-T", BINARY], text=True).split()
    assert "pthread_create" in imports and "gmtime" not in imports


@pytest.mark.parametrize(
    "accepted, packed",
    [("gzip", True), ("br, GZIP;q=0.5", True), ("gzip;q=0", False), ("identity", False)],
)
def test_gzip(ibmedic, node, accepted, packed):
    _, headers, body = ibmedic.serve().get("/metrics", headers={"Accept-Encoding": accepted})
    assert (headers["Content-Encoding"] == "gzip") == packed
    assert Metrics((gzip.decompress(body) if packed else body).decode())("ib_devices") == 1


def test_collect_and_exclude(ibmedic, node):
    server = ibmedic.serve("--no-collector.extension")
    metrics = server.scrape("?collect%5B%5D=driver&collect[]=ipoib")
    assert (
        metrics("ib_ipoib_up") == 1
        and metrics("ib_driver_loaded") == 1
        and not metrics("ib_devices")
    )
    assert not server.scrape("?exclude[]=ipoib").find("ib_ipoib_up")
    for query in ("collect[]=nothing", "collect[]=extension", "collect[]=ipoib&exclude[]=driver"):
        assert server.get("/metrics?" + query)[0] == 400


def test_web_flags(ibmedic, node):
    server = ibmedic.serve("--web.telemetry-path=/ib", "--web.disable-exporter-metrics")
    assert server.get("/metrics")[0] == 404
    assert b"ib_devices 1" in server.get("/ib")[2] and b"process_" not in server.get("/ib")[2]


def test_a_young_collection_is_reused(ibmedic, node):
    server = ibmedic.serve("--collect.max-age=1h")
    server.scrape()
    node.cards[0].port.count(symbol_error=1)
    assert server.scrape()("ib_port_errors_total", counter="symbol_error") == 0


def test_a_scrape_keeps_nothing_of_the_one_before(ibmedic, node):
    """Compares the server, which reuses its buffers and open files, with a fresh process."""
    server = ibmedic.serve()
    card = node.cards[0]

    def port_lines(metrics):
        return [line for line in metrics.text.splitlines() if "ib_port_" in line]

    for change in [
        lambda: card.port.count(port_xmit_data=2**60, symbol_error=65535),
        lambda: node.write(f"{card.port.path}/hw_counters/a_new_one", 7),
        lambda: node.write(f"{card.port.path}/counters_ext/port_xmit_data_64", 5),
        lambda: node.remove(f"{card.port.path}/counters_ext"),
        lambda: node.write(f"{card.port.path}/counters/port_rcv_data", "junk"),
        lambda: card.rename('a "name" 1'),
        lambda: node.add_card("mlx5_1", card.model),
        card.unregister,
    ]:
        server.scrape("?exclude[]=infiniband")
        # A directory that has only just changed is always listed again, which would hide a stale
        # cache. So this age is an input.
        time.sleep(0.05)
        server.scrape()
        change()
        assert port_lines(server.scrape()) == port_lines(ibmedic.metrics())


def test_a_value_has_16_digits_at_most(ibmedic, node):
    counts = {"a": 10**16 - 2, "b": 10**16, "c": 2**64 - 1, "lifespan": 1}
    node.write_all(f"{node.cards[0].port.path}/hw_counters", **counts)
    text = ibmedic.metrics().text
    for number in ("9999999999999998", "1e+16", "1.844674407370955e+19", "0.001"):
        assert f'port="1"}} {number}\n' in text


def test_it_collects_with_no_scraper(ibmedic, node):
    ibmedic.configure(expect={"driver": {"flavor": "vendor"}})
    server = ibmedic.serve("--collect.interval=100ms")
    eventually(lambda: server.get("/-/ready")[0] == 200)
    node.driver.use(None)
    eventually(lambda: "check=driver_drift" in server.log)


def test_reload_takes_a_good_config_and_keeps_the_old_over_a_bad_one(ibmedic, node):
    server = ibmedic.serve("--web.enable-lifecycle")
    ibmedic.configure(expect={"driver": {"flavor": "inbox"}})
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: server.scrape()("ibmedic_check_status", check="driver_drift") == 1)
    ibmedic.config.write_text("expct: {}")
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: server.scrape()("ibmedic_config_last_reload_successful") == 0)
    assert server.scrape()("ibmedic_check_status", check="driver_drift") == 1
    eventually(lambda: "config.yaml:1: unknown key" in server.log)
    assert server.get("/-/reload", method="POST")[0] == 500
    ibmedic.configure()
    assert server.get("/-/reload", method="POST")[0] == 200
    assert server.scrape()("ibmedic_config_last_reload_successful") == 1


def test_sigterm_ends_it_cleanly_though_a_client_is_connected(ibmedic, node):
    def time_to_end():
        server = ibmedic.serve()
        with server.connect() as client:
            client.sendall(b"GET /metr")
            seconds = seconds_for(server.stop)
        assert server.process.returncode == 0
        return seconds

    assert_quicker_than(3, time_to_end)


def test_an_address_in_use_is_refused(ibmedic, node):
    address = ibmedic.serve().address
    assert "already in use" in ibmedic.run(f"--web.listen-address={address}", code=1).stderr


@pytest.mark.parametrize("limit", [6, 8, 12])
def test_too_few_open_files_never_crash_the_start(ibmedic, node, limit):
    server = ibmedic.start(
        ibmedic.command("serve", "--web.listen-address=127.0.0.1:0"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
    )
    eventually(lambda: "listening" in server.log or server.process.poll() is not None)
    assert server.stop() >= 0, server.log


def test_the_json_log_cannot_be_forged(ibmedic, node):
    node.write('/sys/class/infiniband/a"\n{"level":"error"}/ports/1/state', "junk")
    lines = [
        json.loads(line) for line in ibmedic.run("metrics", "--log.format=json").stderr.splitlines()
    ]
    assert "warn" in [line["level"] for line in lines] and "error" not in [
        line["level"] for line in lines
    ]


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["metrcs"], 'did you mean "metrics"'),
        (["metrics", "--collect.max-aeg=1s"], 'did you mean "--collect.max-age"'),
        (["--collect.interval=5"], "is not a duration"),
        (["--healing.mode=on"], "not one of off, dry-run, enforce"),
        (["config", "--output=x"], "a flag of `ibmedic metrics`"),
        (["metrics", "--collector.infiniband.device-include=("], "not a regular expression"),
        (
            [
                "metrics",
                "--collector.infiniband.device-include=a",
                "--collector.infiniband.device-exclude=b",
            ],
            "excludes",
        ),
        (["metrics", "--path.rootfs=/no/such/place"], "is not a directory"),
        (["config", "--config.file=/no/such.yaml"], "/no/such.yaml: No such file"),
    ],
)
def test_bad_usage_is_exit_3_with_the_cause(ibmedic, arguments, message):
    assert message in ibmedic.run(*arguments, code=3).stderr


def test_help_and_version():
    assert "--collect.max-age" in subprocess.check_output([BINARY, "--help"], text=True)
    assert "--output" in subprocess.check_output([BINARY, "metrics", "-h"], text=True)
    assert subprocess.check_output([BINARY, "--version"], text=True).startswith("ibmedic 0.")


def test_the_printed_config_reads_back_the_same(ibmedic):
    ibmedic.config.write_text("expect:\n  driver:\n    version: 24.10\n")
    printed = ibmedic.run("config", "--healing.mode=off").stdout
    assert 'version: "24.10"' in printed and 'mode: "off"' in printed and "cooldown: 30m" in printed
    ibmedic.config.write_text(printed)
    assert ibmedic.run("config").stdout == printed
