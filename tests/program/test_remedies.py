"""The smaller shipped hooks on scratch trees, and how a remedy is named in the config."""

import json
import subprocess

import pytest

from hosts import azure, catalog
from hosts.node import status_text
from stand_ins import StandIns

RELOAD = {"name": "reload-driver"}


@pytest.fixture
def tools(ibmedic, node):
    return StandIns(ibmedic, node)


def test_load_modules(tools, node):
    node.remove("/sys/module/ib_umad")
    tools.configure({"name": "load-modules"}, expect={"modules": ["ib_umad", "nosuch"]})
    assert "has no nosuch on disk" in tools.refusal()
    tools.configure({"name": "load-modules"}, expect={"modules": ["ib_umad"]}, standalone=False)
    tools.heal()
    assert tools.changes() == ["modprobe -- ib_umad"]


def test_a_network_direct_vm_gets_no_ofed(ibmedic):
    node = catalog.network_direct(ibmedic.root)
    azure.write_kvp_pool(node, NdDriverVersion="151.0")
    tools = StandIns(ibmedic, node)
    wrong = [
        {"name": "reinstall-mlnx-ofed", "args": ["/opt/x"], "checks": ["nd_driver_mismatch"]},
        {
            "name": "own",
            "checks": ["nd_driver_mismatch"],
            "command": ["/bin/sh", "-c", "/opt/mlnxofedinstall"],
        },
    ]
    tools.configure(*wrong, expect={})
    assert tools.refusal().count("Network Direct VM") == 2


def add_handler(tools, code, body, **settings):
    handler = tools.node.add_extension("error", code, sequence=3, age=86400)
    manifest = [
        {"handlerManifest": {"installCommand": "no", "enableCommand": "scripts/main.sh --enable"}}
    ]
    tools.node.write(f"{handler}/HandlerManifest.json", json.dumps(manifest).replace("/", "\\/"))
    tools.add(f"{handler}/scripts/main.sh", body)
    allow = ["volatile_state", "extension_over_working_driver"]
    tools.configure(
        {"name": "rerun-extension", "args": ["--quiet-for=1"]}, **{"allow": allow, **settings}
    )


def reports(*statuses):
    """As a handler does: in the background, in its own folder, under the sequence number."""
    writes = [
        f"echo '{status_text(*status)}' >status/$ConfigSequenceNumber.status" for status in statuses
    ]
    return f"({'; sleep 1.5; '.join(writes)}) &"


def test_the_extension_is_run_again_and_waited_for(tools):
    add_handler(tools, 14, reports(("transitioning", 0), ("success", 0)))
    tools.heal()
    assert tools.changes() == ["main.sh --enable"]


def test_the_extension_is_not_run_over_a_working_driver_or_for_a_hopeless_code(tools, node):
    add_handler(tools, 14, "", allow=["volatile_state"])
    assert "picks its own version" in tools.refusal()
    add_handler(tools, 13, "")
    assert "does not change with a retry" in tools.refusal()


@pytest.mark.parametrize(
    "body, text",
    [("", "az vm extension set"), (reports(("error", 14)), "with the code 14")],
    ids=["idle", "fails"],
)
def test_an_extension_that_does_not_succeed(tools, body, text):
    add_handler(tools, 14, body)
    said = tools.heal(2)
    assert text in said and "SECRET" not in said


def test_ipoib_is_brought_up_with_its_mode_and_mtu(tools, node):
    node.write_all("/sys/class/net/ib0", flags="0x1002", operstate="down")

    def expect(**ipoib):
        tools.configure({"name": "ipoib-up"}, expect={"ipoib": ipoib})

    expect(mode="connected")
    assert "cannot do connected mode" in tools.refusal()
    node.write("/sys/class/net/ib0/address", "80" + node.read("/sys/class/net/ib0/address")[2:])
    expect(mode="connected", mtu=4092)
    tools.heal()
    assert [node.read(f"/sys/class/net/ib0/{name}") for name in ("mode", "mtu", "operstate")] == [
        "connected",
        "4092",
        "up",
    ]
    expect(mtu=65520)
    assert "keeps the MTU of ib0 at 2044" in tools.heal(2)


def test_the_agents_rdma_switch_is_set_only_on_an_idle_node(tools, node):
    original = "# OS.EnableRDMA=y\r\nOS.EnableRDMA = yes\r\nLogs.Verbose=n"
    node.write(azure.AGENT_CONFIG, original.encode())
    node.write("/proc/1/net/fib_trie", "     |-- 127.0.0.1\n        /32 host LOCAL")
    node.add_process(4711, "train.py", "/dev/infiniband/uverbs0")
    tools.add("/usr/bin/systemctl", '[ "$2" != walinuxagent.service ]')
    tools.configure({"name": "enable-agent-rdma"}, expect={"ipoib": {"interfaces": 1}})
    assert "(busy)" in tools.refusal()
    node.remove("/proc/4711")
    tools.heal()
    assert tools.changes() == ["systemctl restart waagent"]
    assert (
        node.path(azure.AGENT_CONFIG).read_bytes()
        == b"# OS.EnableRDMA=y\r\nLogs.Verbose=n\nOS.EnableRDMA=y\n"
    )
    assert node.path(azure.AGENT_CONFIG + ".before-ibmedic").read_bytes() == original.encode()


@pytest.mark.parametrize(
    "remedy, text",
    [
        ({"name": "reload-drivr"}, 'did you mean "reload-driver"'),
        ({**RELOAD, "disruptive": False}, "is disruptive, whatever"),
        ({**RELOAD, "after": ["mount", "-a"]}, "absolute path"),
    ],
)
def test_a_wrong_remedy_is_refused_with_the_config(ibmedic, tools, remedy, text):
    tools.configure(remedy)
    assert text in ibmedic.run("config", code=3).stderr


def test_the_built_program_finds_its_hooks_and_its_config_reads_back(ibmedic):
    ibmedic.configure(
        healing={
            "maintenance_windows": ["Sat 02:00-06:00"],
            "remedies": [{**RELOAD, "after": ["/bin/true"]}],
        }
    )
    printed = ibmedic.run("config").stdout
    [folder] = [
        line.split()[1].strip('"') for line in printed.splitlines() if "hooks_directory" in line
    ]
    assert subprocess.run([f"{folder}/reload-driver"], capture_output=True).stderr.endswith(
        b"heal`\n"
    )
    ibmedic.config.write_text(printed)
    assert ibmedic.run("config").stdout == printed
