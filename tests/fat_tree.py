"""A fat tree of two levels for ibsim, built in rails, and what infiniband-diags say of it."""

import json
import re
from pathlib import Path

from harness import eventually
from simulator import Fabric

# The names of ibqueryerrors, and of sysfs.
ERRORS = {
    "SymbolErrorCounter": "symbol_error",
    "LinkErrorRecoveryCounter": "link_error_recovery",
    "LinkDownedCounter": "link_downed",
    "PortRcvErrors": "port_rcv_errors",
    "PortRcvRemotePhysicalErrors": "port_rcv_remote_physical_errors",
    "PortRcvSwitchRelayErrors": "port_rcv_switch_relay_errors",
    "PortXmitDiscards": "port_xmit_discards",
    "PortXmitConstraintErrors": "port_xmit_constraint_errors",
    "PortRcvConstraintErrors": "port_rcv_constraint_errors",
    "LocalLinkIntegrityErrors": "local_link_integrity_errors",
    "ExcessiveBufferOverrunErrors": "excessive_buffer_overrun_errors",
    "VL15Dropped": "VL15_dropped",
}
# The manager keeps its routes, and goes on after it has seen a GUID twice.
STEADY = """sweep_interval 0
sweep_on_trap FALSE
exit_on_fatal FALSE
transaction_timeout 30000
force_log_flush TRUE
"""


def adapter(host, rail=0):
    return f"gpu{host:03} mlx5_{rail}"


class FatTree:
    """Each leaf has `hosts` adapters of one rail on its first ports, and then one port a spine."""

    def __init__(self, leaves, spines, hosts, rails):
        self.hosts, self.rails = hosts, rails
        self.switches = {f"leaf{leaf + 1}": hosts + spines for leaf in range(leaves)}
        self.switches |= {f"spine{spine + 1}": leaves for spine in range(spines)}
        self.adapters = []
        self.far = {}  # by (node, port)
        self.rates = {}
        for leaf in range(leaves):
            name = f"leaf{leaf + 1}"
            for port in range(1, hosts + 1):
                self.adapters.append(adapter(leaf // rails * hosts + port, leaf % rails))
                self.connect((name, port), (self.adapters[-1], 1))
            for spine in range(1, spines + 1):
                self.connect((name, hosts + spine), (f"spine{spine}", leaf + 1))

    def connect(self, one, other):
        self.far[one], self.far[other] = other, one

    def pull(self, end):
        del self.far[self.far.pop(end)]

    def swap(self, one, other):
        first, second = self.far[one], self.far[other]
        self.connect(one, second)
        self.connect(other, first)

    def slow(self, end, rate):
        self.rates[end] = self.rates[self.far[end]] = rate

    def net(self):
        text = ""
        for name, ports in [*self.switches.items(), *((each, 1) for each in self.adapters)]:
            is_switch = name in self.switches
            text += f'{"Switch" if is_switch else "Hca"} {ports} "{name}"\n'
            for end in ((name, port) for port in range(1, ports + 1)):
                if far := self.far.get(end):
                    own = "" if is_switch else "lid 0 lmc 0 "
                    text += f'[{end[1]}] "{far[0]}"[{far[1]}]\t# {own}"{far[0]}" lid 0 '
                    text += self.rates.get(end, "4xHDR") + "\n"
            text += "\n"
        return text


class SweptFabric(Fabric):
    """ibmedic and the tools are on the first host, and OpenSM on the second."""

    def __init__(self, ibmedic, tree, managed=True):
        super().__init__(ibmedic, net=tree.net(), home=adapter(1))
        if managed:
            self.start_manager(adapter(2), settings=STEADY)
            manager = ibmedic.started[-1]
            [log] = [each for each in manager.process.args if each.endswith("/log")]
            eventually(lambda: "SUBNET UP" in Path(log).read_text(errors="replace"))

    def tool(self, program, *arguments):
        return self.ask(program, *arguments, node=self.home)

    def sweep(self, *arguments, code=0):
        return self.run("sweep", "--deadline=10m", *arguments, code=code).stdout

    def swept(self, *arguments, code=0):
        return json.loads(self.sweep("--format=json", *arguments, code=code))


def number(guid):
    return int(guid.replace(":", ""), 16)


def discovered(text):
    """The nodes and the links in the output of ibnetdiscover."""
    nodes, links = set(), set()
    for line in text.splitlines():
        if node := re.match(r'(Switch|Ca)\s+(\d+) ".-(\w+)"\s+# "(.*)"', line):
            guid = int(node[3], 16)
            nodes.add((node[1], guid, node[4], int(node[2])))
        elif port := re.match(r'\[(\d+)\].*?".-(\w+)"\[(\d+)\].* (\d+x\w+)', line):
            ends = frozenset([(guid, int(port[1])), (int(port[2], 16), int(port[3]))])
            links.add((ends, port[4]))
    return nodes, links


def nodes_and_links(sweep):
    """The same of a sweep's JSON."""
    nodes = {
        (kind, number(node["guid"]), node["description"], node["ports"])
        for kind, key in [("Switch", "switches"), ("Ca", "adapters")]
        for node in sweep[key]
    }
    links = {
        (
            frozenset((number(end["guid"]), end["port"]) for end in link["ends"]),
            f"{link['lanes']}x{link['speed']}",
        )
        for link in sweep["links"]
    }
    assert len(links) == len(sweep["links"])
    return nodes, links


def queried_errors(text):
    """The counts in the output of ibqueryerrors, by name, port and counter."""
    errors = {}
    for line in text.splitlines():
        if node := re.match(r'Errors for .*?"(.*)"', line):
            name = node[1]
        elif port := re.match(r"\s+GUID \w+ port (\d+):", line):
            for counter, value in re.findall(r"\[(\w+) == (\d+)", line):
                if counter in ERRORS:
                    errors[name, int(port[1]), ERRORS[counter]] = int(value)
    return errors


def errors_of(sweep):
    return {
        (end["name"], end["port"], counter): value
        for link in sweep["links"]
        for end in link["ends"]
        for counter, value in end["errors"].items()
    }


def plant(name, port, counter, value):
    return f'PerformanceSet "{name}"[{port}] PortCounters.{counter}={value}'
