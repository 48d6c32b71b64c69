"""Small, sound examples of each format. A dict stands for the parts of tests/fuzz/input.h."""

import gzip
import json
import lzma

from hosts.azure import dat_record
from hosts.modules import module_file
from hosts.node import KERNEL, status_text
from hosts.ready import ACS_ON, config_space

from . import cable_samples

VALUES = [
    "4: ACTIVE",
    "200 Gb/sec (4X HDR)",
    "InfiniBand",
    "0x8001",
    "-40000",
    "0002:c903:00a0:0010",
    "00:ff:ff:ff:ff:12:40:1b:80:01:00:00:00:00:00:00:ff:ff:ff:ff",
    "16.0 GT/s PCIe",
    b"\x82\x03\x00CX7\x90\x0c\x00PN\x03MCXSN\x03MT2\x78",
    "RxErr 1\nTOTAL_ERR_COR 1",
    "../../devices/pci0000:00/0000:00:01.0/0000:11:00.0",
    "MLNX_OFED_LINUX-24.10-1.1.4.0:",
    ">= 24.10",
    "5.8-3.0.7 5.8-3.0.7.0 mlx5_010",
    "1d2h30m1.5s250ms",
    "Mon-Fri,Sun 22:00-04:00 UTC",
    "http://localhost:10315/",
    "172.16.1.23",
    "br, gzip;q=0.5",
    "$HOME/${LIB}/%ROOT%",
    "n\u00e9 \u20ac \U0001f600\r\n",
    "n\u00e9 \U0001f600\r\n".encode("utf-16"),
]

MODULE = module_file(version="24.10-1.1.4", srcversion="S1", vermagic=f"{KERNEL} SMP")
MODULES = {
    f"/lib/modules/{KERNEL}/modules.dep": "updates/mlx5-core.ko.xz: a.ko\nkernel/ib_core.ko:",
    f"/lib/modules/{KERNEL}/modules.builtin": "kernel/drivers/ib_umad.ko",
    f"/lib/modules/{KERNEL}/updates/mlx5-core.ko.xz": lzma.compress(MODULE, preset=0),
    "/proc/modules": "mlx5_core 1 0 - Live 0x0\nib_core 2 1 mlx5_ib, Live 0x0",
}
BOOT = {
    "/boot/grub/grub.cfg": f"""set default="${{saved_entry}}"
menuentry 'Debian' $menuentry_id_option 'simple' {{
  linux /boot/vmlinuz-{KERNEL} ro
}}
submenu "Advanced" --id advanced {{
  menuentry 'Debian, with 6.1' --id newer {{ # the next
    linux /vmlinuz-6.1.0-9-amd64
  }}
}}""",
    "/boot/grub/grubenv": "# GRUB Environment Block\nsaved_entry=1>newer\nnext_entry=",
}
KVP_POOL = b"NdDriverVersion".ljust(512, b"\0") + b"144.0".ljust(2048, b"\0")
KERNEL_LOG = """1000 mlx5_core {0}: poll_health:825:(pid 0): Fatal error 1 detected
2000 mlx5_core {0}: health recovery succeeded
800000 mlx5_core {0}: High temperature"""

HOST_FILES = [
    MODULES,
    BOOT,
    {"a.ko": MODULE},
    {"a.ko.gz": gzip.compress(MODULE, mtime=0)},
    {
        "/boot/vmlinuz-6.1.0": "",
        "/lib/modules/6.1.0/modules.dep": "",
        "/etc/default/grub": 'GRUB_DEFAULT="entry"',
        "/boot/loader/entries/entry.conf": "version 6.1.0\nlinux /vmlinuz-6.1.0",
    },
    {".kvp_pool_0": KVP_POOL},
    {"a.xml": '<A><Instance rdmaMacAddress="00155D33FF0B" rdmaIPv4Address="172.16.1.23"/></A>'},
    {"0.status": status_text("success", "3010")},
    {"0.status": '{"Status": "Ready", "Code": 4294967295}'.encode("utf-16")},
    {"dat.conf": f"# a comment\n{dat_record()}\r\n{dat_record('ib0')}"},
    {"command": "/bin/sudo\n-u\nroot\ntimeout\n5\nsh\n-ec\nA=1 /opt/a; /opt/b"},
    {"cgroup": "4:freezer:/slurm/uid_1000/job_4711/step_0\n0::/\n"},
    {"cgroup": "0::/kubepods.slice/kubepods-pod0a1b2c3d_0000_4000_8000_0123456789ab.slice/x\n"},
    {"kmsg": KERNEL_LOG.format("0000:11:00.0")},
    {"/etc/waagent.conf": 'OS.EnableRDMA=y # on\nLib.Dir="/var/lib/a"\nExtensions.Enabled=n'},
    {
        "/proc/1/net/fib_trie": "  |-- 10.0.0.4\n     /32 host LOCAL",
        "/proc/1/net/route": "Iface\nbond0 00000000 0100000A 3 0 0 0 00000000\n"
        "ib0 0000000A 00000000 1 0 0 0 00FFFFFF",
        "/proc/1/net/if_inet6": f"fe80{'0' * 27}1 02 40 20 80 ib0",
        "/proc/1/net/ipv6_route": f"{'0' * 32} 00 0 0 0 0 0 0 0 eth0",
        "/proc/1/mounts": "10.0.0.9:/a /a nfs4 rw,addr=10.0.0.9,proto=rdma 0 0\n"
        "10.0.0.1@o2ib:/b /b lustre rw 0 0",
        "/sys/class/net/bond0/bonding/slaves": "eth0 eth1",
        "/sys/class/net/eth0/device/driver": "-> ../hv_netvsc",
        "/sys/class/net/eth1/lower_ib0": "",
        "/sys/class/net/ib0/type": "32",
        "/sys/class/net/bond0/type": "1",
        "/sys/class/net/eth0/type": "1",
        "/sys/class/net/eth1/type": "1",
        "/sys/class/nvme/nvme0/transport": "tcp",
        "/sys/class/nvme/nvme0/address": "traddr=fd00::9,trsvcid=4420,host_iface=eth1",
        "/sys/bus/rbd/devices/0/client_addr": "[::ffff:10.0.0.4]:0/7",
    },
    {
        "/proc/1/comm": "systemd",
        "/proc/7/comm": "orted",
        "/proc/7/fd/3": "-> /dev/infiniband/uverbs0",
        "/proc/8/stat": "8 (apt) Z 1",
    },
]

MOMENT = {"wall_ms": 1_799_999_900_000, "steady_ms": 800_000, "boot_id": "boot"}
LINK = {mode: {"widths": 5, "speeds": 64} for mode in ("supported", "enabled", "active")}
PORT = {"state": 4, "physical_state": 5, "lid": 17, "manager_lid": 1, "link": LINK}
COUNTERS = {"values": {"symbol_error": 65535, "link_downed": 1, "port_xmit_wait": 9}}
VIEW = {
    "survey": {
        "taken_at": MOMENT,
        "obstacle": "none",
        "reason": "none",
        "own": PORT,
        "peer_link": LINK,
        "peer_counters": COUNTERS,
        "manager": {"guid": "0002:c903:0000:0001", "priority": 1, "is_master": True},
    },
    "peer": {"name": "leaf07", "guid": "0002:c903:0000:0002", "port": 12},
    "master_guid": "0002:c903:0000:0001",
}


def kernel_answers(address):
    return {
        "kernel log": KERNEL_LOG.format(address),
        "network addresses": "2 172.16.0.11/16\n2 fe80::1/64",
        "libibumad": '""',
        "libibverbs": '""',
        "fabric": {"mlx5_0:1": VIEW},
        "port mlx5_0:1": PORT,
        "the counters of mlx5_0:1 by MAD": COUNTERS,
        "verbs mlx5_0": {"": {"max_qp": 1024}, "1": {"active_mtu": 4096, "bad_pkey_cntr": 1}},
        "resources": {"mlx5_0": {"qp": 2, "mr": 1}},
        "queue pairs mlx5_0": {"": 1, "ib_core": 1},
        "regions mlx5_0": {"": 1},
    }


def attribute(*fields):
    """Each field is (offset, width, value), in bits."""
    return sum(value << 1536 - at - width for at, width, value in fields).to_bytes(192, "big")


def port_info(state):
    link = [(232, 8, 3), (240, 8, 3), (248, 8, 2), (256, 4, 7), (280, 4, 4), (284, 4, 7)]
    return attribute((128, 16, 17), (144, 16, 1), (260, 4, state), (264, 4, 5), *link)[:64]


def survey(agent, errors, state=4):
    """The answers in the order in which a first survey asks."""
    switch = attribute((16, 8, 2), (96, 64, 2), (160, 64, 3), (288, 8, 12))[:40]
    answers = [port_info(state), switch, b"leaf07\0", port_info(4), port_info(4), agent, errors]
    return [*answers, switch, attribute((0, 64, 1), (164, 4, 3))[:24]]


def mad_answers():
    narrow, wide = attribute((16, 16, 0x1200))[:8], attribute((16, 16, 0x200), (32, 27, 2))[:8]
    first, later = attribute((32, 16, 1))[:44], attribute((32, 16, 0xFFFF), (56, 8, 9))[:44]
    again = [*survey(narrow, later)[:5], later, survey(narrow, later)[-1]]
    for answers in (
        [narrow, first, later, *survey(narrow, first), *again],
        [wide, attribute((576, 64, 7)), *survey(wide, attribute((704, 64, 7)))],
        [b"", first, *survey(narrow, first, state=2)[:5]],
    ):
        yield [("answer", each) for each in answers]
        for cause in ("absent", "invalid", "timed_out"):
            yield [("answer", each) for each in answers[:-1]] + [(cause, b"")] * 3


CONFIGS = [
    """expect:
  vm_size: Standard_HB120rs_v3
  ports: 8
  rate_gbps: 2.5
  link_layers: [InfiniBand, Ethernet]
  pkeys: [0x8001]
  driver: {flavor: vendor, version: 24.10, accept: &old [23.10-2.1.3.1, ">= 25"], owner: host}
  firmware: {"*": "28.41.1000"}
  ipoib: {interfaces: 8, mode: datagram, mtu: 2044, address: yes}
vm_sizes:
  Own_size: {ports: 1, rate_gbps: 100}
""",
    """--- # a comment
healing:
  mode: enforce
  hold: 1h30m
  maintenance_windows: ["Sat,Sun 02:00-06:00"]
  ignore_processes: ['a: b', "\\u00e9"]
  allow: [volatile_state]
  remedies:
    - name: reload-driver
    - name: own
      checks: &checks [driver_drift]
      command: [/opt/install, "", 1.10]
      before: [[/bin/a], [/bin/b]]
      args:
        - |
          text
    - {use: ipoib-up, checks: *checks, after: [/bin/c]}
""",
    """checks:
  link_errors: {severity: critical, bit_error_rate: 1e-12, limits: {port_rcv_errors: 5}}
collectors:
  mad: {interval: 2m, tries: 3}
  azure: {metadata: {enabled: false, address: "localhost:8080"}}
  dapl: {file: /etc/dat.conf}
cluster: {scheduler: slurm, node_name: n1, kubernetes: {api_server: "https://localhost"}}
""",
    f"""tls_server_config:
  cert_file: any.pem
  key: PEM
  client_ca_file: any.pem
  client_auth_type: RequireAndVerifyClientCert
  client_allowed_sans: [a]
  min_version: TLS13
  curve_preferences: [X25519]
http_server_config: {{http2: false, headers: {{X-Frame-Options: deny}}}}
basic_auth_users: {{user: $2b$04${'a' * 53}}}
rate_limit: {{interval: 1s, burst: 2}}
""",
]

FINDING = dict(check="port_down", severity="critical", subject="mlx5_0:1", message="m", advice="a")
ENTRY = dict(remedy="mend", attempt=1, disruptive=True, result="running", started=MOMENT)
ENTRY |= dict(findings=[FINDING], steps=[dict(step="remedy", command=["/x"])], exit_code=1)
BLOCK = dict(reason="busy", detail="a job", from_node=True)
RECORD = dict(attempts=2, failures_in_a_row=2, blocked_in_a_row=1, last_ended=MOMENT)
PORT_PAIR = dict(leader=0, follower=0)
DOCUMENTS = dict(
    journal=dict(
        machine=dict(hardware="1", system="2"),
        remedies=dict(mend=RECORD | dict(healthy_since=MOMENT, closed_gates=[BLOCK])),
        unmet=dict(ports=["a"]),
        needs_reboot=ENTRY | dict(result="reboot_required", ended=MOMENT),
        claim=dict(stage="draining", since=MOMENT),
        fleet_rest=dict(since=MOMENT, length=1000, block=BLOCK),
        entries=[ENTRY],
    ),
    verdict=dict(
        status="critical",
        checks=dict(port_down="critical", driver_drift="unknown"),
        findings=[FINDING | dict(observed="DOWN", expected="ACTIVE")],
        unknown=dict(driver_drift=dict(reason="unread", blinds_node=True)),
        notes=["a note"],
    ),
    surveys=dict(ports=dict(guid=dict(view=VIEW, boot_id="boot", link_signs="4 17 1 400"))),
    standing=dict(
        first_seen={"port_down mlx5_0:1": MOMENT},
        links={"mlx5_1:1": dict(faults=[1_799_999_000_000], is_faulty=True, is_held=True)},
    ),
    incidents=dict(
        changed_at=MOMENT,
        subjects={
            "mlx5_0:1": dict(spells=dict(port_down=dict(since=MOMENT)), critical_since=MOMENT),
            "mlx5_1:1": dict(relapses=dict(faults=[1_799_999_000_000], is_held=True)),
        },
    ),
    greeting=dict(name="mlx5_1:1", seed=7, error="", address=dict(lid=2, mtu_code=5), figure=1.5),
    fleet=dict(
        status="critical",
        checks=dict(port_down="critical"),
        findings=[FINDING],
        snapshot=dict(
            driver=dict(loaded=dict(flavor="vendor", version="24.10")),
            devices=[
                dict(name="mlx5_0", board_id="b", ports=[dict(port=1, peer=dict(guid="g"))]),
                dict(name="mlx5_1", board_id="b", ports=[dict(state="ACTIVE", rate_gbps=400)]),
            ],
        ),
        events=[dict(time="2026-12-28T03:12:00Z", kind="link_down", peer="a port 1", count=2)],
    ),
    host_message={
        "word": "news",
        "from": "a",
        "report": dict(
            is_final=True,
            ports=[dict(name="ib0:1", slot="1"), dict(name="ib1:1", trouble=dict(text="down"))],
            tests=[
                dict(partner=1, ports=PORT_PAIR, gbps_out=9, gbps_back=8, latency_microseconds=2),
                dict(partner=2, ports=PORT_PAIR, trouble=dict(text="lost", is_fault=True)),
            ],
        ),
    },
)

TIMES = [
    "yesterday at 3:12 pm",
    "2026-12-28T03:12:00,5+01:00",
    "20261228T021200Z",
    "Mon Dec 28 03:12:00 CET 2026",
    "28.12. 03:12 UTC+2",
    "12/28/26-03:12",
    "2 hours ago",
    "@1798423920.5",
]

REQUESTS = [
    {"route": "GET /metrics\n?collect[]=infiniband\nx-prometheus-scrape-timeout-seconds:10"},
    {"route": "HEAD /metrics\n?exclude[]=driver"},
    {"route": "GET /api/v1/status"},
    {"route": "GET /api/v1/events\n?since=2h\n?until=now\n?subject=node\n?workload=4711"},
    {"route": "GET /"},
    {"route": "POST /-/reload"},
    {"guard": "GET /metrics\nauthorization:Basic dXNlcjpyaWdodA=="},
    {"guard": "GET /-/ready\nauthorization:Basic dXNlcjp3cm9uZw=="},
    {"arguments": "check\n--format=json\n--wait=5m\n--fail-on=port_down\n--from=:1\n--deadline=1s"},
    {"arguments": "--web.max-requests\n4\n--web.telemetry-path=/m\n--no-collector.mad"},
    {"arguments": "probe\n--peer=localhost:1\n--min-gbps=1.5\n--collect.timeout=2s"},
    {"arguments": "heal\nhistory\n--log.level=debug\n--help"},
]


def answer(body, status=200):
    head = f"HTTP/1.0 {status} OK\r\nDate: Sun, 06 Nov 1994 08:49:37 GMT\r\nRetry-After: 5"
    return f"{head}\r\n\r\n{json.dumps(body, indent=0)}"


def kubernetes(holder, **ledger):
    def named(name, **more):
        return dict(name=name, resourceVersion="1", **more)

    lease = dict(
        metadata=named("slot-0", annotations={"ibmedic/deadline": "784111000"}),
        spec=dict(holderIdentity=holder),
    )
    pod = named("job", namespace="a", labels=dict(a="c"), ownerReferences=[dict(kind="Job")])
    condition = dict(type="InfiniBandHealthy", status="True", message="ok: no finding")
    cordon = {
        "f:spec": {"f:unschedulable": {}},
        "f:metadata": {"f:annotations": {"f:ibmedic/cordoned": {}}},
    }
    node = dict(
        metadata=named(
            "own",
            annotations={"ibmedic/cordoned": "now", "ibmedic/repair": "rebooting"},
            labels={"nvidia.com/ofed-driver-upgrade-state": "upgrade-done"},
            managedFields=[dict(manager="ibmedic", fieldsV1=cordon)],
        ),
        spec=dict(
            unschedulable=holder == "own",
            taints=[dict(key="ibmedic/unhealthy" if holder == "own" else "other")],
        ),
        status=dict(conditions=[condition]),
    )
    counts = {"repairs.any": "1", "budget.any": "5", **ledger}
    return {
        "leases?": answer(dict(items=[lease])),
        "leases/": answer(dict(lease, spec=dict(holderIdentity="own"))),
        "fleet": answer(dict(metadata=named("fleet"), data=counts)),
        "taints": answer(dict(metadata=named("taints"), data=dict(n2="1993", n3="1993"))),
        "pods": answer(dict(items=[dict(metadata=pod)])),
        "nodes/own": answer(node),
        "nodes/n": answer(dict(kind="Status", message="not found"), 404),
    }


CLUSTER = [
    kubernetes("own", paused="false"),
    kubernetes("n2", **{"failed.n3": "then"}),
    """NodeName=n1 Arch=x86_64
   CPUAlloc=0 CPUTot=4
   State=IDLE+DRAIN ThreadsPerCore=1
   Reason=ibmedic repair: draining until 2026-01-05T10:00:00Z [root@2026-01-05T09:00:00]
   Comment=ibmedic:any=1

NodeName=n2
   CPUAlloc=4
   State=COMPLETING
""",
]

SWEEP_FILES = [
    'Rack 7\nswitch;port;host;hca;rate;note\nleaf1;P3;gpu1;mlx5_0;NDR;"a\nb"\n0x300;4;gpu2;;;\n',
    "leaf1,3,gpu1,mlx5_0/P1\nleaf1,33.0,spine1,7\n",
    'Switch 8 "S-0000000000200000" # "leaf1" lid 2\n[1] "H-0000000000100000"[1](1) # "n1" 4xHDR\n',
    '{"version": 1, "links": [{"gbps": 200, "ends": [{"name": "a", "guid": "0x1", "port": 1},\n'
    '{"guid": "0000:0000:0000:0002", "port": 2, "errors": {"symbol_error": 3}}]}]}',
    '# switches\n0x0002c90300a1b2c3 "leaf1"\n0x2 spine # top\n',
]

BY_TARGET = dict(
    values=VALUES,
    host_files=HOST_FILES,
    mad=list(mad_answers()),
    cables=cable_samples.SEEDS,
    config=CONFIGS,
    documents=[
        {name: json.dumps({"version": 1, **body}, indent=0)} for name, body in DOCUMENTS.items()
    ]
    + [{"hosts": 'node;\n"r[1-2]n[08-10]:81" slots=8 # old\nhttps://[::1]:82/\n10.0.0.1\n'}]
    + [{"sweep": text} for text in SWEEP_FILES],
    timeline=[{"time": text} for text in TIMES],
    requests=REQUESTS,
    config_space=[config_space(ACS_ON), config_space(None), config_space(0)[:0x150]],
    cluster=CLUSTER,
)
