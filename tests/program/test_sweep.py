"""`sweep` on ibsim, with the real OpenSM. tests/endurance/test_large_fabric.py has the faults."""

import json
import os
import pty
import re
import signal
import subprocess
from contextlib import closing, suppress

import pytest
import yaml

import walkthrough
from cable import Cable
from fat_tree import FatTree, SweptFabric, adapter, plant
from harness import LIMIT, SOURCE, Metrics, eventually, fetch, free_port, growing, tool

UPLINK = 5


@pytest.fixture
def start(ibmedic):
    """Starts a fabric of 8 hosts with 2 rails each, after `change` has been made to it."""
    fabrics = []

    def start_fabric(change=lambda tree: None, **options):
        tree = FatTree(leaves=4, spines=2, hosts=4, rails=2)
        change(tree)
        fabrics.append(SweptFabric(ibmedic, tree, **options))
        return fabrics[-1]

    yield start_fabric
    for fabric in fabrics:
        fabric.close()


def findings(sweep):
    return [f"{each['check']} {each['subject']}" for each in sweep["findings"]]


def test_the_manual_s_commands_run_and_print_what_it_shows(ibmedic, start):
    fabric = start(lambda tree: tree.swap((adapter(3, 0), 1), (adapter(4, 0), 1)))
    [plan] = walkthrough.blocks("sweep.md", "Check the cabling", "csv")
    (ibmedic.directory / "cables.csv").write_text(plan)
    flags = [*ibmedic.command(*fabric.FLAGS)[1:], "--deadline=10m"]
    variables = fabric.on(fabric.home)["env"]
    del variables["PATH"]
    (ibmedic.directory / "bin").mkdir()
    ibmedic.script("bin/ibnetdiscover", f"exec {tool('ibnetdiscover')} -t 30000")
    more, names = [*fabric.FLAGS, "--deadline=10m"], {"mlx5_0:1": "ibsim0:1"}
    with walkthrough.Transcript(
        ibmedic, "sweep.md", "Sweep a subnet", more, names, **variables
    ) as page:
        page.type("sweep")
    printed = {}
    for heading in ["Check the cabling", "Errors", "Slurm's topology"]:
        for line in walkthrough.commands("sweep.md", heading):
            done = walkthrough.run(line, ibmedic.directory, flags, **variables)
            expected = 1 if "cables.csv" in line else 3 if "--bit-errors" in line else 0
            assert done.returncode == expected, line + done.stdout + done.stderr
            printed[line] = done.stdout

    [shown] = walkthrough.blocks("sweep.md", "Check the cabling", "text")
    shown = shown.replace("mlx5_0:1", "ibsim0:1")
    assert walkthrough.is_shown_as(printed["ibmedic sweep --expect cables.csv"], shown)
    [shown] = walkthrough.blocks("sweep.md", "Slurm's topology", "text")
    assert (ibmedic.directory / "topology.conf").read_text() == shown


def test_without_a_manager_it_still_walks_and_finds_swapped_rails(start):
    fabric = start(lambda tree: tree.swap((adapter(6, 0), 1), (adapter(6, 1), 1)), managed=False)
    sweep = fabric.swept(code=2)
    assert findings(sweep) == ["no_subnet_manager subnet", "miswired gpu006"]
    assert len(sweep["links"]) == 24 and sweep["checks"]["link_errors"] == "unknown"
    assert not any("errors" in end for link in sweep["links"] for end in link["ends"])


def test_it_lists_the_managers_and_gives_what_it_has_when_one_outlasts_the_deadline(start):
    fabric = start()
    standby = fabric.start_manager(adapter(5), priority=3)
    both = {(adapter(2), "master", 10), (adapter(5), "standby", 3)}

    def managers():
        return {
            (each["name"], each["state"], each.get("priority"))
            for each in fabric.swept(code=None)["managers"]
        }

    eventually(lambda: managers() == both)
    fabric.configure(timeout="1m")
    standby.send_signal(signal.SIGSTOP)
    try:
        for seconds in growing(1):
            sweep = fabric.swept(f"--deadline={seconds}s", code=3)
            if len(sweep["links"]) == 24:
                break
    finally:
        standby.kill()
    assert (len(sweep["links"]), sweep["complete"], sweep["findings"]) == (24, False, [])
    assert "deadline" in sweep["unknown"]["sweep"]["reason"]


def test_the_shipped_jobs_write_series_that_node_exporter_serves(ibmedic, start):
    fabric = start()
    [leaf] = [each for each in fabric.swept()["switches"] if each["name"] == "leaf1"]
    name = 'a\\b{c="d"}'
    (names := ibmedic.directory / "names").write_text(f"0x{leaf['guid'].replace(':', '')} {name}\n")
    fabric.console(
        plant("leaf1", UPLINK, "SymbolErrorCounter", 5000),
        'PerformanceSet "leaf1"[3] PortCountersExtended.PortXmitData=1099511627776',
    )
    (folder := ibmedic.directory / "textfile").mkdir()
    file = folder / "ibmedic-sweep.prom"
    job = yaml.safe_load((SOURCE / "deploy/kubernetes/sweep.yaml").read_text())
    [container] = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    unit = (SOURCE / "deploy/systemd/ibmedic-sweep.service").read_text()
    for arguments in [
        container["args"][1:],
        re.search(r"ExecStart=ibmedic ([^$]*)", unit)[1].split(),
    ]:
        file.unlink(missing_ok=True)
        done = fabric.run(*arguments, "--output", file, "--node-name-map", names, code=1)
        assert done.stdout == "" and "WARNING: link_errors" in done.stderr
        assert Metrics(file.read_text()).complaints() == ""

    address = f"127.0.0.1:{free_port()}"
    ibmedic.start(
        [
            tool("prometheus-node-exporter"),
            f"--web.listen-address={address}",
            "--collector.disable-defaults",
            "--collector.textfile",
            f"--collector.textfile.directory={folder}",
        ]
    )
    metrics = Metrics(eventually(lambda: fetch(f"http://{address}/metrics")[2]).decode())
    assert metrics("node_textfile_scrape_error") == 0
    assert metrics("ibmedic_sweep_status") == metrics("ibmedic_sweep_complete") == 1
    assert metrics.labels("ibmedic_sweep_finding")["check"] == "link_errors"
    assert metrics.each("ibmedic_sweep_nodes", "kind") == {"switch": 6, "adapter": 16}
    uplink = dict(switch=name, port=UPLINK)
    assert metrics("ib_switch_port_errors_total", counter="symbol_error", **uplink) == 5000
    assert metrics("ib_switch_port_rate_bytes_per_second", **uplink) == 200e9 / 8
    assert metrics("ib_switch_port_peer_info", peer_name="spine1", peer_port=1, **uplink) == 1
    sent = metrics("ib_switch_port_transmit_bytes_total", switch=name, port=3)
    assert sent == pytest.approx(4 * 2**40)
    assert len(metrics.find("ib_switch_port_state_id")) == 4 * 6 + 2 * 4


def test_only_a_terminal_is_shown_progress(ibmedic, start):
    fabric = start()
    ours, theirs = pty.openpty()
    command = ibmedic.command(*fabric.FLAGS, "sweep", "--deadline=10m")
    options = fabric.on(fabric.home)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, **options) as process:
        os.close(theirs)
        shown = b""
        # The read fails once the program has closed the terminal.
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while part := terminal.read(4096):
                shown += part
        assert process.communicate(timeout=LIMIT)[0].startswith(b"OK: ")
    assert re.search(rb"\r[\w ]+: \d+ switches, \d+ adapters, \d+ MADs", shown)
    assert b"\r\033[K" in shown
    assert "MADs" not in fabric.run("sweep", "--deadline=10m").stderr


def test_bit_errors_are_read_on_request_and_every_mad_is_a_harmless_get(ibmedic):
    with closing(Cable(ibmedic)) as cable:
        plain = json.loads(cable.run("sweep", "--json", "--deadline=10m", code=None).stdout)
        assert plain["mads"] == cable.responder.count and not cable.responder.asked
        # Only the cable of node2 has firmware behind it, so it is left alone in the subnet.
        cable.fabric.console('Unlink "node1"[1]', 'Unlink "leaf1"[8]')
        cable.switch.ratios, cable.switch.symbol = [(2, 7), (3, 13), (3, 13)], 30000
        done = cable.run("sweep", "--json", "--deadline=10m", "--bit-errors", code=2)
        sweep = json.loads(done.stdout)
        assert findings(sweep)[0] == "no_subnet_manager subnet"
        [finding] = [each for each in sweep["findings"] if each["check"] == "link_quality"]
        assert "a symbol error ratio of 3.0e-13 at leaf1 port 2" in finding["message"]
        raw = [end["bit_error_ratios"]["raw"] for end in sweep["links"][0]["ends"]]
        assert raw == pytest.approx([5e-10, 2e-7])


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--expect", "none.csv"], "none.csv"),
        (["--expect", "bad"], 'bad: line 2: "1/3" looks like'),
        (["--node-name-map", "bad"], "bad: line 1: "),
        (["--baseline", "bad"], "bad: "),
        (["--in-flight=17"], "from 1 to 16"),
        (["--nodes=gpu[1-2]"], "--format slurm"),
    ],
)
def test_a_bad_file_or_flag_is_refused_before_anything_is_sent(ibmedic, flags, words):
    (ibmedic.directory / "bad").write_text("from,port,to,port\nleaf1,1/3,gpu1,1\n")
    done = ibmedic.run("sweep", *flags, code=3, cwd=ibmedic.directory)
    assert done.stdout == "" and words in done.stderr


def test_a_sweep_that_cannot_begin_says_why_in_each_format(ibmedic, node):
    sweep = json.loads(ibmedic.run("sweep", "--json", code=3).stdout)
    assert "not this kernel's" in sweep["unknown"]["sweep"]["reason"] and sweep["links"] == []
    metrics = Metrics(ibmedic.run("sweep", "--format=metrics", code=3).stdout)
    assert (metrics("ibmedic_sweep_status"), metrics("ibmedic_sweep_links")) == (3, None)
    (file := ibmedic.directory / "topology.conf").write_text("kept")
    done = ibmedic.run("sweep", "--format=slurm", "--output", file, "--device=mlx5_9", code=3)
    assert "mlx5_0:1" in done.stderr and file.read_text() == "kept"
