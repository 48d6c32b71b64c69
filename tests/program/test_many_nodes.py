"""`fleet`, against real exporters and against servers that misbehave."""

import contextlib
import json
import re
import resource
import socket

import pytest

import walkthrough
from certificates import PASSWORD_HASH, certify
from harness import SOURCE, STATUSES, Program, eventually, growing
from hosts import catalog, mixed
from simulator import Fabric
from stray_servers import OK, answering, without_end
from timelines import hold

WALK_THROUGH = "fleet.md", "Which of this job's nodes is at fault?"


@pytest.fixture
def add_node(ibmedic):
    """Makes a program with a made-up node of its own, as `node`."""
    programs = []

    def add(name, build=lambda root: catalog.eight_cards(root, 2)):
        (home := ibmedic.directory / name).mkdir()
        programs.append(program := Program(home))
        program.node = build(program.root)
        program.node.write("/proc/sys/kernel/hostname", name)
        return program

    yield add
    for program in programs:
        program.close()


def fleet(ibmedic, *arguments, **options):
    done = ibmedic.run("fleet", "--deadline=2m", "--json", *arguments, code=None, **options)
    answer = json.loads(done.stdout or pytest.fail(done.stderr))
    assert done.returncode == STATUSES.index(answer["status"])
    return answer


def findings(answer):
    return [f"{each['check']} {each['subject']} {each['hosts']}" for each in answer["findings"]]


def reasons(answer):
    return [" ".join(each["unknown_because"]) for each in answer["nodes"]]


def http(document, head=OK):
    return lambda: [head + b"\r\n" + json.dumps(document).encode()]


def test_the_walk_through_finds_the_link_that_killed_a_job(ibmedic, add_node):
    programs = [add_node(f"gpu0{number}") for number in (1, 2, 3, 4)]
    for program in programs:
        program.configure(expect={"ports": 2})
        hold(program.node, program.node.cards[1], 4711)
        hold(program.node, program.node.cards[0], 4712)
    programs[3].node.driver.install("23.10-2.1.3.1")
    programs[3].node.driver.load("23.10-2.1.3.1")
    servers = [program.serve("--collect.interval=1h") for program in programs]
    for server in servers:
        server.scrape()
    programs[1].node.cards[0].port.count(link_downed=1)
    programs[2].node.cards[1].port.down()

    nodes = ",".join(server.address for server in servers)
    (ibmedic.directory / "bin").mkdir()
    ibmedic.script("bin/sacct", f"echo {nodes}")
    on_gpu03 = " ".join(map(str, programs[2].command()))
    ibmedic.script("bin/ssh", f'[ "$1 $2" = "gpu03 ibmedic" ] && shift 2 && exec {on_gpu03} "$@"')
    by_job, by_time, ticket = (
        walkthrough.run(line, ibmedic.directory, ["--deadline=2m"], SLURM_JOB_NODELIST=nodes)
        for line in walkthrough.commands(*WALK_THROUGH)
    )
    assert (by_job.returncode, by_time.returncode, ticket.returncode) == (2, 2, 0)

    def timeless(text):
        """The made-up nodes have no switch, which the manual's have."""
        text = re.sub(r" \(to leaf07 port 12\)| to leaf07 port 12", "", text)
        text = re.sub(r"(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d( to )?|Time, .*?  ", "", text)
        return re.sub(r" +", " ", re.sub(r"(?m)^ +(next|observed) .*\n", "", text))

    assert timeless(by_job.stdout) == timeless(walkthrough.blocks(*WALK_THROUGH, "")[0])
    assert re.findall(r"suspect +(\w+)", by_time.stdout).count("gpu02") == 1
    assert "mlx5_1:1" in ticket.stdout

    # Each node has its own zone, so a time of day is read where it is typed.
    answer = fleet(ibmedic, nodes, "--since=1h", "--workload=4712", env={"TZ": "XYZ-13"})
    assert [(each["node"], each["subject"]) for each in answer["suspects"]] == [
        ("gpu02", "mlx5_0:1")
    ]
    assert [each["node"] for each in answer["nodes"]] == ["gpu01", "gpu02", "gpu03", "gpu04"]
    assert answer["nodes"][2]["findings"][0]["check"] == "port_down"
    assert fleet(ibmedic, nodes, "--since=3h", "--until=2h")["events"] == []
    assert fleet(ibmedic, servers[0].address, servers[3].address, "--strict")["status"] == "warning"


def test_a_dead_manager_and_a_dead_switch_are_one_finding_each(ibmedic):
    cables = {port: (f"node{port + 1}", "4xHDR") for port in (1, 2, 3)}
    fabric = Fabric(ibmedic, cables={"leaf1": {1: ("node1", "4xHDR")}, "leaf2": cables})
    try:
        manager = fabric.start_manager()
        servers = [
            fabric.serve(f"--state.dir={ibmedic.directory / name}", node=name)
            for name, _ in cables.values()
        ]
        addresses = [server.address for server in servers]

        def all_have(metric, value, **labels):
            return all(server.scrape()(metric, **labels) == value for server in servers)

        def faults():
            found = fleet(ibmedic, *addresses)["findings"]
            return [
                (each["check"], each["subject"], each["addresses"])
                for each in found
                if each["severity"] != "info"
            ]

        eventually(lambda: all_have("ib_subnet_manager_up", 1))
        guid = servers[0].scrape().labels("ib_subnet_manager_info")["sm_guid"]
        manager.kill()
        eventually(lambda: all_have("ib_subnet_manager_up", 0))
        eventually(lambda: faults() == [("shared_subnet_manager", guid, addresses)])

        fabric.console('Unlink "leaf2"')
        eventually(lambda: all_have("ib_port_state_id", 1))
        eventually(lambda: faults() == [("shared_switch", "leaf2", addresses)])
    finally:
        fabric.close()


def as_the_first_release(value, offered, path=""):
    """Keeps the fields that the release's exporter was recorded to have."""
    if isinstance(value, list):
        return [as_the_first_release(item, offered, path + "[]") for item in value]
    if not isinstance(value, dict) or path in (".checks", ".unknown"):
        return value
    return {
        key: as_the_first_release(item, offered, f"{path}.{key}")
        for key, item in value.items()
        if f"/api/v1/status: {path[1:]}{'.' * bool(path)}{key} " in offered
    }


@pytest.mark.parametrize("build", [mixed.hgx_b200, mixed.multi_plane])
def test_an_exporter_of_the_first_release_is_understood(ibmedic, add_node, build):
    offer = SOURCE / "tests/releases/fa85c0f/offer"
    offered = (offer / "json_fields.txt").read_text() + (offer / "fabric.txt").read_text()
    assert "/api/v1/events" not in (offer / "routes.txt").read_text()
    program = add_node("new", build)
    program.configure(expect={"driver": {"version": "23.10"}})
    server = program.serve()
    old = as_the_first_release(json.loads(server.get("/api/v1/status")[2]), offered)
    assert "node" not in old and "since" not in old["findings"][0]

    def pieces():
        is_status = b"/api/v1/status " in requests[-1]
        return http(old)() if is_status else [b"HTTP/1.1 404 Not Found\r\n\r\nNot found.\n"]

    with answering(pieces) as (port, requests):
        answer = fleet(ibmedic, server.address, f"127.0.0.1:{port}", "--since=1h")
    assert findings(answer) == [f"driver_drift driver 127.0.0.1:{port},new"]
    assert [each["node"] for each in answer["nodes"]] == ["new", None]
    assert answer["unknown"] == []
    assert [
        each["hosts"] for each in answer["timeline_notes"] if "keeps no" in each["message"]
    ] == [f"127.0.0.1:{port}"]


def test_hosts_that_answer_rubbish_are_unknown_and_cost_no_other(ibmedic, node):
    verdict = ibmedic.check()
    cases = [
        (http(verdict), ""),
        (lambda: [], "no HTTP answer came"),
        (lambda: [b"SSH-2.0-OpenSSH\r\n"], "the answer is no HTTP"),
        (lambda: [OK + b"\r\n<html>\x1b[2J"], "the answer is no verdict"),
        (lambda: [OK + b"\r\n" + b"[" * 100000], "nested deeper"),
        (lambda: [OK + b"Content-Length: 99\r\n\r\n{"], "cut short"),
        (lambda: without_end(OK + b"\r\n", b" " * 65536), "over 2097152 bytes"),
        (lambda: without_end(OK, b"A: b\r\n" * 1000), "headers are over"),
        (http(verdict | {"version": 2}), "from a newer ibmedic"),
        (http(verdict, b"HTTP/1.1 302 Found\r\nLocation: /\r\n"), "the status 302"),
        (http(verdict, b"HTTP/1.1 404 Not Found\r\n"), "is this ibmedic's port?"),
    ]
    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(answering(pieces))[0] for pieces, _ in cases]
        closed = stack.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))
        answer = fleet(ibmedic, *(f":{port}" for port in [*ports, closed.getsockname()[1]]))
        # The first answers the request for its timeline with a verdict too.
        timeless = fleet(ibmedic, f":{ports[0]}", "--since=1h")
    assert [each["status"] for each in answer["nodes"]] == ["ok"] + ["unknown"] * len(cases)
    for reason, expected in zip(reasons(answer), [*(text for _, text in cases), "refused"]):
        assert expected in reason
    assert timeless["status"] == "unknown" and "is no timeline" in reasons(timeless)[0]


def test_silent_and_slow_hosts_keep_no_other_from_its_answer(ibmedic, node):
    """There are more silent hosts than the soft limit of open files has room for."""
    verdict = ibmedic.check()
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]

    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard))

    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(100)]
        ports = [each.getsockname()[1] for each in silent]
        for pieces in (lambda: without_end(OK + b"\r\n", b" ", pause=0.05), http(verdict)):
            ports.append(stack.enter_context(answering(pieces))[0])
        for seconds in growing(1):
            hosts = [f":{port}" for port in ports]
            answer = fleet(ibmedic, *hosts, f"--deadline={seconds}s", preexec_fn=lower_limit)
            if answer["nodes"][-1]["status"] == "ok":
                break
    assert reasons(answer) == [f"exporter: no answer within {seconds}s"] * 101 + [""]
    assert [len(each["addresses"]) for each in answer["unknown"]] == [101]


def test_hosts_wait_their_turn_where_few_files_may_be_open(ibmedic, node):
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    pieces = http(ibmedic.check())
    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(answering(pieces))[0] for _ in range(50)]
        answer = fleet(ibmedic, *(f":{port}" for port in ports), preexec_fn=lower_limit)
    assert answer["status"] == "ok" and len(answer["nodes"]) == 50


def test_a_wrong_clock_is_noted(ibmedic, node):
    event = {"time": "2001-01-01T00:00:00Z", "kind": "reboot", "subject": "node"}
    head = OK + b"Date: Mon, 01 Jan 2001 00:00:00 GMT\r\n"
    with answering(http(ibmedic.check() | {"events": [event]}, head)) as (port, _):
        answer = fleet(ibmedic, f":{port}", "--since=1h")
    assert any("behind this machine's" in each["message"] for each in answer["timeline_notes"])


def test_tls_and_passwords_work_for_fleet_and_for_check(ibmedic, node):
    folder = ibmedic.directory
    for name, signer in [("ca", None), ("other", None), ("server", "ca"), ("client", "ca")]:
        certify(folder, name, signer, "IP:127.0.0.1,DNS:exporter.invalid")
    tls = dict(cert_file="server.crt", key_file="server.key", client_ca_file="ca.crt")
    tls["client_auth_type"] = "RequireAndVerifyClientCert"
    web = {"tls_server_config": tls, "basic_auth_users": {"ann": PASSWORD_HASH}}
    (folder / "web.yml").write_text(json.dumps(web))
    (folder / "password").write_bytes(b"\xef\xbb\xbfopen: sesame\r\n")
    address = ibmedic.serve(f"--web.config.file={folder}/web.yml").address
    trust = ["--tls.ca-file=ca.crt"]
    secure = [*trust, "--tls.cert-file=client.crt", "--tls.key-file=client.key"]
    whole = [*secure, "--user=ann", "--password-file=password"]

    def reason(*flags, **variables):
        return reasons(fleet(ibmedic, address, *flags, cwd=folder, env=variables))[0]

    ibmedic.run("check", f"--from=https://{address}", "--deadline=2m", *whole, cwd=folder)
    assert reason(*whole, "--since=1h", "--tls.server-name=exporter.invalid") == ""
    assert reason(*secure, "--user=ann", IBMEDIC_PASSWORD="open: sesame") == ""
    assert "password is wrong" in reason(*secure, "--user=ann", IBMEDIC_PASSWORD="shut")
    assert "give --user" in reason(*secure)
    assert "give --tls.ca-file" in reason()
    assert "certificate is refused" in reason(*whole, "--tls.ca-file=other.crt")
    assert "hostname mismatch" in reason(*whole, "--tls.server-name=other.invalid")
    assert re.match("exporter: (?!the answer has)", reason(*trust))
    for arguments, cause in [
        ([f"https://{address}"], "needs --tls.ca-file"),
        ([f"http://{address}", *whole], "excludes --tls.ca-file"),
        ([address, *whole, "--tls.key-file=other.key"], "holds no key for client.crt"),
        ([address, "--user=ann"], "needs --password-file"),
    ]:
        assert cause in ibmedic.run("fleet", *arguments, code=3, cwd=folder, env={}).stderr
