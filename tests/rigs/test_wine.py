"""ibmedic.exe under Wine: its service, Windows's own calls, and healing."""

import gzip
import json
import re
import socket
import ssl
import subprocess
import urllib.request
import zipfile

import pytest

from certificates import certify
from harness import (
    BINARY,
    LIMIT,
    PATIENT,
    SOURCE,
    Metrics,
    eventually,
    fetch,
    free_port,
    package,
    tool,
)
from hosts.node import status_text
from repairs import AT_ONCE, let_an_hour_pass
from wine import BUILD, DATA, HANDLER, MACHINE, PROGRAM, Wine, card_entries, registry_file

# The gate network_mount reads the TCP table. Under Wine that is this machine's own, and the call
# fails while other tests make it grow.
HEALING = AT_ONCE | {"boot_grace": "0s", "allow": ["volatile_state", "network_mount"]}
DRIVER = dict(service="mlx5", version="2.22.21490.0", problem=0)
NO_DRIVER = dict(service="", version="", problem=28)
IDLE = [("RDMA Activity", "RDMA Active Connections", "lo", 0)]
INSTALLER = "/work/MLNX_WinOF2-2_70_51000_All_x64.exe"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    tool("wine"), tool("x86_64-w64-mingw32-g++-posix")
    package("windows")
    wine = Wine(tmp_path_factory.mktemp("wine"))
    yield wine
    wine.server("-k")


def answer_to(wine, topic):
    answers = json.loads(gzip.decompress(wine.capture().read_bytes()))["recording"]["answers"]
    return json.loads(answers[f"ask windows {topic}"]["text"])


@pytest.fixture(scope="module")
def loopback(prefix):
    """The adapter that plays the card's: Wine always has it, and it is up."""
    prefix.reset()
    adapters = answer_to(prefix, "adapters")["all"]
    return next(each["guid"] for each in adapters if "127.0.0.1/8" in each["addresses"])


@pytest.fixture
def wine(prefix):
    prefix.reset()
    yield prefix
    prefix.ibmedic("service", "uninstall", code=None)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def start_service(wine, *flags):
    port = free_port()
    address = f"127.0.0.1:{port}"
    wine.ibmedic("service", "install", f"--web.listen-address={address}", *flags)
    wine.run("net", "start", "ibmedic")
    eventually(lambda: is_listening(port))  # Wine's net does not wait for a pending start
    return address


def scrape(address):
    status, _, body = fetch(f"http://{address}/metrics")
    return status == 200 and Metrics(body.decode())


def runs(wine):
    return wine.read("/work/runs").split() if wine.path("/work/runs").exists() else []


def test_the_portable_tests_pass(wine):
    assert "All tests passed" in wine.run(BUILD / "unit_tests.exe", cwd=wine.root)


def test_the_zip_holds_a_program_that_needs_only_windows(wine):
    archive = package("windows")
    names = {name.split("/", 1)[1] for name in zipfile.ZipFile(archive).namelist()}
    assert {"ibmedic.exe", "install.ps1", "config.yaml", "docs/windows.md"} <= names
    imports = subprocess.check_output(
        [tool("x86_64-w64-mingw32-objdump"), "-p", BUILD / "ibmedic.exe"], text=True
    )
    libraries = re.findall(r"DLL Name: (\S+)", imports)
    assert libraries and all(
        wine.path(f"/windows/system32/{each.lower()}").exists() for each in libraries
    )
    assert "healing:" in wine.ibmedic(
        "config", "--config.file", SOURCE / "deploy/windows/config.yaml"
    )


def test_the_service_installs_starts_is_scraped_and_stops(ibmedic, wine):
    address, prometheus = start_service(wine), f"127.0.0.1:{free_port()}"
    settings = wine.run("reg", "query", f"{MACHINE}\\Services\\ibmedic")
    assert re.search(r"Start\s+REG_DWORD\s+0x2", settings) and '"C:\\Program Files' in settings
    assert "ibmedic.exe" in wine.run(
        "reg", "query", f"{MACHINE}\\Services\\EventLog\\Application\\ibmedic"
    )
    job = dict(job_name="ib", scrape_interval="1s", static_configs=[{"targets": [address]}])
    (config := ibmedic.directory / "prometheus.yml").write_text(
        json.dumps({"scrape_configs": [job]})
    )
    ibmedic.start(
        [tool("prometheus"), f"--config.file={config}", f"--web.listen-address={prometheus}"]
        + [f"--storage.tsdb.path={ibmedic.directory}/tsdb"]
    )

    def stored():
        status, _, body = fetch(f"http://{prometheus}/api/v1/query?query=ib_pdh_set_present")
        return status == 200 and json.loads(body)["data"]["result"]

    assert {row["value"][1] for row in eventually(stored)} == {"0"}
    assert scrape(address).complaints() == "" and b"<html" in fetch(f"http://{address}/")[2]
    wine.run("net", "stop", "ibmedic")
    eventually(lambda: fetch(f"http://{address}/-/healthy")[0] == 0)
    wine.ibmedic("service", "uninstall")
    eventually(
        lambda: "ImagePath"
        not in wine.run("reg", "query", f"{MACHINE}\\Services\\ibmedic", code=None)
    )
    assert wine.path(f"{DATA}/state/history.json").exists()


def test_a_service_with_a_broken_config_does_not_start(wine):
    wine.ibmedic("service", "install", f"--web.listen-address=127.0.0.1:{free_port()}")
    wine.write(f"{DATA}/config.yaml", "expect: {prots: 1}")
    wine.run("net", "start", "ibmedic", code=None)
    eventually(lambda: "ibmedic" not in wine.run("net", "start"))
    assert "config.yaml:1" in wine.ibmedic("service", "install", code=3)


def test_wines_own_calls_answer_and_absent_sets_are_absent(wine):
    metrics = wine.metrics()
    assert set(metrics.each("ibmedic_scrape_collector_success", "collector").values()) == {1}
    assert metrics("ib_pdh_set_present", set="RDMA Activity") == 0
    assert (metrics("ib_devices"), metrics("ib_nd_providers")) == (0, 0)
    assert not metrics.find("ib_rdma_connections")
    assert any(each["protocol"] == 6 for each in answer_to(wine, "protocols")["all"])
    assert "libibverbs" in wine.ibmedic("probe", code=3)


def test_a_card_and_its_counters_in_german_replay_on_linux(wine, loopback):
    wine.register(card_entries(loopback, **DRIVER))
    traffic = "Mellanox WinOF-2 Port Traffic"
    wine.set_counters([(traffic, "Bytes Sent", name, 4 << 40) for name in ("lo", "_Total")] + IDLE)
    wine.set_extension("error", 4294967295)
    metrics = wine.metrics()
    assert metrics("ib_device_info", device="mlx5_0", pci_address="0000:03:00.0") == 1
    assert (metrics("ib_port_state_id"), metrics("ib_port_transmit_bytes_total")) == (4, 4 << 40)
    assert (metrics("ib_rdma_connections"), metrics("ib_extension_code")) == (0, -1)

    capture = wine.capture()
    assert b"SECRET" not in gzip.decompress(capture.read_bytes())
    replayed = subprocess.run(
        [BINARY, "metrics", "--replay", capture], stdout=subprocess.PIPE, text=True
    ).stdout

    def facts(text):
        return [line for line in text.splitlines() if line.startswith(("ib_", "ibmedic_finding"))]

    assert facts(replayed) == facts(wine.ibmedic("metrics", "--replay=C:/capture.gz"))
    assert Metrics(replayed)("ib_port_transmit_bytes_total") == 4 << 40


def test_tls_works_and_passwords_are_refused(ibmedic, wine):
    wine.mkdir("/work")
    certificate = certify(wine.path("/work"), "node")
    wine.write("/work/web.yml", "tls_server_config: {cert_file: node.crt, key_file: node.key}")
    address = start_service(wine, "--web.config.file=C:\\work\\web.yml")
    https = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=certificate))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), https)
    assert b"ib_devices 0" in opener.open(f"https://{address}/metrics", timeout=LIMIT).read()

    wine.write("/work/users.yml", "basic_auth_users: {a: $2y$10$" + "a" * 53 + "}")
    flags = ["--web.config.file=C:/work/users.yml", "--web.listen-address=127.0.0.1:0"]
    assert "no bcrypt" in wine.ibmedic("serve", *flags, code=3)


def failed_extension(wine, loopback, status, code, then=("success", 0)):
    """A card without a driver, and an extension whose next run installs one."""
    wine.register(card_entries(loopback, **NO_DRIVER))
    wine.set_extension(status, code)
    wine.write("/work/driver.reg", registry_file(card_entries(loopback, **DRIVER)))
    wine.write("/work/next.status", status_text(*then))
    wine.script(
        f"{HANDLER}/scripts/enable.cmd",
        "echo %1:%ConfigSequenceNumber%>> C:\\work\\runs",
        "reg import C:\\work\\driver.reg",
        "type C:\\work\\next.status > Status\\4.status",
    )
    wine.configure(healing=HEALING | {"remedies": [{"name": "rerun-extension"}]})


def test_240_gives_a_retry_from_the_service_and_the_finding_clears(wine, loopback):
    failed_extension(wine, loopback, "error", 240)
    assert set(wine.findings()) == {"driver_missing", "extension_failed"}
    address = start_service(wine, "--collect.interval=200ms")
    eventually(lambda: wine.results() == ["healed"])
    eventually(lambda: scrape(address)("ibmedic_node_status") == 0)
    assert runs(wine) == ["--enable:4"]


def test_3010_gives_reboot_required_and_no_retry(wine, loopback):
    failed_extension(wine, loopback, "success", 3010)
    assert "Nothing to repair" in wine.ibmedic("heal")
    assert "reboot_required" in wine.findings() and runs(wine) == []


def test_a_retry_that_ends_in_3010_is_not_repeated(wine, loopback):
    failed_extension(wine, loopback, "error", 840, then=("success", 3010))
    wine.ibmedic("heal", code=1)
    wine.ibmedic("heal", code=None)
    assert (wine.results(), len(runs(wine))) == (["reboot_required"], 1)
    assert set(wine.findings()) == {"reboot_required"}


@pytest.mark.parametrize("code", [100, -1])
def test_100_and_an_exception_give_advice_and_no_loop(wine, loopback, code):
    failed_extension(wine, loopback, "error", code)
    for _ in range(3):
        assert "does not change with a retry" in wine.ibmedic("heal", code=1)
    assert "C:\\WindowsAzure\\Logs\\Plugins" in wine.findings()["extension_failed"]
    assert (wine.results(), runs(wine)) == ([], [])


def test_an_enable_script_that_others_can_write_is_not_run(wine, loopback):
    failed_extension(wine, loopback, "error", 240)
    wine.path(f"{HANDLER}/scripts/enable.cmd").chmod(0o666)
    assert "others can write to" in wine.ibmedic("heal", code=1)
    assert runs(wine) == []


def drifted(wine, loopback, remedy=None, exit_code=0, expected="2.70.51000", **healing):
    wine.register(card_entries(loopback, **DRIVER))
    wine.set_counters(IDLE)
    wine.install("stand_in.exe", INSTALLER)
    wine.write("/work/driver.reg", registry_file(card_entries(loopback, version="2.70.24728.0")))
    wine.script(f"{INSTALLER}.cmd", "reg import C:\\work\\driver.reg", f"exit {exit_code}")
    remedy = remedy or {"name": "install-winof", "args": [f"C:{INSTALLER}"]}
    wine.configure(
        expect={"driver": {"version": expected}},
        healing=HEALING | {"remedies": [remedy], **healing},
    )


@pytest.mark.parametrize(
    "code, result", [(0, "healed"), (3010, "reboot_required"), (1618, "deferred"), (1603, "failed")]
)
def test_the_installer_runs_unattended(wine, loopback, code, result):
    drifted(wine, loopback, exit_code=code)
    said = wine.ibmedic("heal", code=None)
    assert wine.results() == [result], said
    assert wine.read(f"{INSTALLER}.log").endswith(
        '.exe" /S /v/qn /v"/norestart" /v" MT_SKIPFWUPGRD=1"'
    )


def test_the_gate_for_network_mounts_reads_the_tcp_table(wine, loopback):
    drifted(wine, loopback, allow=["volatile_state"])

    def state():
        [finding] = json.loads(wine.output("heal", "explain", "--format=json"))["findings"]
        return {gate["reason"]: gate["state"] for gate in finding["remedies"][0]["gates"]}

    eventually(lambda: state()["network_mount"] == "open")


def test_an_installer_of_another_version_is_refused(wine, loopback):
    drifted(wine, loopback, expected="2.80")
    assert "is for 2.70, and 2.80 is expected" in wine.ibmedic("heal", code=1)


def test_connections_a_job_and_no_evidence_each_make_the_node_busy(ibmedic, wine, loopback):
    drifted(wine, loopback)
    wine.set_counters([(*IDLE[0][:3], 2)])
    assert "(busy): lo has 2 RDMA connections" in wine.ibmedic("heal", code=1)
    wine.set_counters([("RDMA Activity", "RDMA Connection Errors", "lo", 0)])
    assert "(busy): cannot tell" in wine.ibmedic("heal", code=1)

    wine.set_counters(IDLE)
    wine.install("stand_in.exe", "/work/solver.exe")
    wine.install("pdh.dll", "/work/ibal.dll")
    job = ibmedic.start(
        wine.command("C:\\work\\solver.exe", "--load", "C:\\work\\ibal.dll"), env=wine.environment
    )
    eventually(wine.path("/work/solver.exe.log").exists)
    assert "(busy): RDMA is in use by solver" in wine.ibmedic("heal", code=1)
    wine.remove("/work/solver.exe.log")
    job.process.wait(LIMIT)
    wine.ibmedic("heal")
    assert wine.results() == ["healed"]


@pytest.mark.parametrize("name", ["config.yaml", "state"])
def test_config_or_state_that_others_can_write_blocks_healing(wine, loopback, name):
    drifted(wine, loopback)
    wine.mkdir(f"{DATA}/state")
    wine.path(f"{DATA}/{name}").chmod(0o777)
    assert f"(unsafe_hook): others can write to C:{DATA}/{name}" in wine.ibmedic("heal", code=1)


def test_a_hook_that_outlives_its_pass_is_waited_for_and_then_ended(ibmedic, wine, loopback):
    wine.install("stand_in.exe", "/work/slow.exe")
    hook = wine.script("/work/hook.cmd", "C:\\work\\slow.exe --load kernel32.dll")
    remedy = dict(name="own", checks=["driver_drift"], command=[hook], timeout="1h")
    drifted(wine, loopback, remedy)
    healer = ibmedic.start(wine.command(PROGRAM, "heal", PATIENT), env=wine.environment)
    eventually(wine.path("/work/slow.exe.log").exists)
    healer.process.kill()
    healer.process.wait()
    assert "(running)" in wine.ibmedic("heal", code=1)
    wine.ibmedic("heal", "pause")
    let_an_hour_pass(wine.path(f"{DATA}/state/journal.json"))
    eventually(lambda: "was ended" in wine.ibmedic("heal", code=None))
    assert wine.results() == ["interrupted"] and "slow.exe" not in wine.run("tasklist", code=None)


def test_a_stopped_opensm_is_started_and_a_missing_one_is_not_made(wine):
    wine.configure(
        expect={"opensm_service": "OpenSM"},
        healing=HEALING | {"remedies": [{"name": "start-opensm"}]},
    )
    assert "is not installed" in wine.ibmedic("heal", code=1)
    wine.install("stand_in.exe", "/work/opensm.exe")
    wine.run("sc", "create", "OpenSM", "binpath=", "C:\\work\\opensm.exe --service")
    assert set(wine.findings()) == {"opensm_stopped"}
    wine.ibmedic("heal")
    assert (wine.results(), wine.metrics()("ib_opensm_service_up")) == (["healed"], 1)
    wine.run("net", "stop", "OpenSM")
