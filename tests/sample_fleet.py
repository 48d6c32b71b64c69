"""The fleet of `scripts/run --fleet`. Usage: sample_fleet.py DIRECTORY

It plays a few faults and one repair, and goes on until it is stopped. Six nodes are made-up trees,
which have IPoIB, PCIe and a driver to repair. Seven are on the simulator, and have far ends and cables.
"""

import os
import re
import signal
import sys
import threading
import time
from pathlib import Path

import pytest

import registers
from cable import NVIDIA
from harness import BINARY, PATIENT, Program, tool
from hosts import ready
from hosts.fleet import Fleet, move_counters, words_sent
from hosts.tree import Tree
from processes import POD_UID, pod_cgroup, slurm_cgroup, start_process
from responder import Responder
from simulator import Fabric

MADE_UP = 6
LEAVES = {"leaf1": [6, 7], "leaf2": [8, 9], "leaf3": [10, 11, 12]}
# The cgroup of each node's job.
JOBS = (
    dict.fromkeys([1, 2, 6, 7], slurm_cgroup(4711))
    | dict.fromkeys(LEAVES["leaf3"], slurm_cgroup(4712))
    | dict.fromkeys([0, 8, 9], pod_cgroup())
)
JOB_PROCESS = 100


def name_of(index):
    return f"node{index:02}"


def start_job(tree, index, cards):
    tree.mkdir(f"/var/log/pods/ml_train-0_{POD_UID}")
    files = [f"/dev/infiniband/uverbs{number}" for number in range(cards)]
    start_process(tree, JOB_PROCESS, "python", *files, cgroup=JOBS[index])


def topology():
    """Each leaf's last port leads to one spine, which also has the subnet manager."""
    cables = [("spine", 8, "manager", 1)]
    for number, (leaf, nodes) in enumerate(LEAVES.items(), 1):
        cables.append(("spine", number, leaf, 8))
        cables += [(leaf, port, name_of(node), 1) for port, node in enumerate(nodes, 1)]
    ports = {}
    for one, port, other, other_port in cables:
        for near, number, far, far_number in [
            (one, port, other, other_port),
            (other, other_port, one, port),
        ]:
            line = f'[{number}] "{far}"[{far_number}]\t# "{far}" lid 0 4xHDR\n'
            ports[near] = ports.get(near, "") + line
    return "".join(
        f'vendid={NVIDIA:#x}\n{"Switch 8" if name in ["spine", *LEAVES] else "Hca 1"} "{name}"\n{lines}\n'
        for name, lines in ports.items()
    )


class SimulatedNode:
    """Its port and cable are the simulator's, and its name and processes are a made-up tree."""

    def __init__(self, fabric, index, leaf, port):
        self.fabric, self.index, self.name = fabric, index, name_of(index)
        self.far_end = f'"{leaf}"[{port}]'
        self.tree = Tree(fabric.directory / self.name / "root")
        self.tree.write("/proc/sys/kernel/hostname", self.name)
        start_process(self.tree, 1, "systemd", cgroup="0::/init.scope")
        self.words = self.waited = self.errors_at_switch = 0
        self.is_failing = False

        self.card, self.switch = registers.End(), registers.switch_end(port)
        for number, end in enumerate([self.card, self.switch]):
            end.speed = "HDR"
            end.serial = b"MT2301FT%03d%02d" % (index, number + 1)
            end.celsius += index
            end.rx = [power - 50 * index for power in end.rx]
        own_lid = int(re.search(r"Base lid: (\d+)", fabric.ask("ibstat", node=self.name))[1])
        switches = fabric.ask("ibswitches", node=self.name)
        leaf_lid = int(re.search(rf'"{leaf}".* lid (\d+) lmc', switches)[1])
        self.responder = Responder(fabric, {own_lid: self.card, leaf_lid: self.switch})

    def serve(self):
        server = self.fabric.ibmedic.serve(
            *self.fabric.FLAGS,
            *(f"--collector.{name}" for name in ("phy", "system", "workloads")),
            f"--path.rootfs={self.tree.root}",
            f"--state.dir={self.tree.root.parent}/state",
            **self.responder.options(SIM_HOST=self.name, JOIN_AT_START="1"),
        )
        # The simulator's library keeps each process's /sys/class/infiniband* in this folder.
        sysfs = Tree(self.fabric.directory / f"sys-{server.process.pid}")
        sysfs.write("/sys/class/infiniband_verbs/uverbs0/ibdev", "ibsim0")
        start_job(self.tree, self.index, 1)
        return server.address

    def advance(self):
        """Lets a second pass, and returns the commands that tell the simulator of it."""
        words = words_sent(25e9, self.index, 1)
        self.words += words
        self.waited += words * self.index // 20000
        with self.responder.lock:
            if self.is_failing:
                self.card.rx[2] = max(60, self.card.rx[2] * 3 // 4)
                self.errors_at_switch += 1
            # The less light a lane gets, the more bits it gets wrong.
            raw = [int(2e12 / power**3) for power in self.card.rx]
            self.card.run_for(1, raw, symbol=3 * (self.card.rx[2] < 100))
            self.switch.run_for(1, [self.index] * 4)
        own = f'PerformanceSet "{self.name}"[1]'
        return [
            f"{own} PortCountersExtended.PortXmitData={self.words}",
            f"{own} PortCountersExtended.PortRcvData={self.words * 7 // 10}",
            f"{own} PortCounters.PortXmitWait={self.waited % 2**32}",
            f"PerformanceSet {self.far_end} PortCounters.PortRcvErrors={self.errors_at_switch}",
        ]


class SampleFleet(Fleet):
    # Prometheus scrapes each second, and a collection that two scrapes share makes the graphs jump.
    flags = ["--collect.max-age=0s", PATIENT]

    def __init__(self, directory):
        super().__init__(directory, BINARY, MADE_UP)
        self.ibmedic = Program(directory)
        self.fabric = None
        self.simulated = {}
        self.noisy = []
        self.lock = threading.Lock()  # held by whoever changes the nodes
        self.stopping = threading.Event()
        self.clock = threading.Thread(target=self.keep_running)

    def prepare(self, node, index):
        if index in JOBS:
            ready.add_verbs(node)
            ready.set_memlock(node, JOB_PROCESS, "unlimited")
            start_job(node, index, len(node.cards))

    def start(self):
        self.clock.start()
        registers.database("hca")
        self.fabric = Fabric(self.ibmedic, net=topology(), home="manager")
        self.fabric.start_manager("manager")
        self.ibmedic.configure(
            collectors={"mad": {"interval": "2s", "timeout": "30s"}, "phy": {"interval": "2s"}}
        )
        simulated = {
            index: SimulatedNode(self.fabric, index, leaf, port)
            for leaf, nodes in LEAVES.items()
            for port, index in enumerate(nodes, 1)
        }
        self.addresses += [node.serve() for node in simulated.values()]
        self.simulated = simulated
        self.set_targets(self.addresses)
        # IBMEDIC_PROMETHEUS names another release to try.
        prometheus = os.environ.get("IBMEDIC_PROMETHEUS") or tool("prometheus")
        self.monitor(prometheus, tool("prometheus-alertmanager"))

    def keep_running(self):
        while not self.stopping.wait(1):
            with self.lock:
                for node in self.nodes:
                    move_counters(node)
                    node.add("/sys/class/net/ib0/statistics/tx_bytes", 2 * 10**6)
                    node.add("/sys/class/net/ib0/statistics/rx_bytes", 9 * 10**6)
                for port in self.noisy:
                    port.count(symbol_error=2)
                if self.simulated:
                    self.fabric.console(*sum((n.advance() for n in self.simulated.values()), []))

    def start_errors(self):
        port = self.nodes[2].cards[0].port
        port.count(symbol_error=4000, req_transport_retries_exceeded=1)
        self.noisy.append(port)

    def fail_cable(self):
        self.simulated[7].is_failing = True
        self.simulated[7].errors_at_switch = 500

    def kill_leaf(self):
        self.fabric.console('Unlink "leaf3"')
        for index in LEAVES["leaf3"]:
            self.simulated[index].tree.remove(f"/proc/{JOB_PROCESS}")

    def faults(self):
        """Each is a node, what happens to it, and the function that does that."""
        flapping, pulled = self.nodes[1].cards[1].port, self.nodes[4].cards[1].port
        return [
            (4, "a cable is pulled", pulled.down),
            (1, "a link of job 4711 falls three times", lambda: flapping.count(link_downed=3)),
            (2, "a link of job 4711 counts errors", self.start_errors),
            (7, "the light of a cable fades", self.fail_cable),
            (3, "the driver drifts, and is repaired", lambda: self.drift(3)),
            (5, "the driver drifts on a node in a dry run", lambda: self.drift(5)),
            (10, "leaf3 dies with three nodes, and job 4712 with it", self.kill_leaf),
        ]

    def play(self, pause=10):
        for index, text, act in self.faults():
            time.sleep(pause)
            with self.lock:
                act()
            print(f"{name_of(index)}: {text}: http://{self.addresses[index]}/", flush=True)

    def stop(self):
        self.stopping.set()
        self.clock.join()
        super().stop()
        if self.fabric:
            self.fabric.close()
        for node in self.simulated.values():
            node.responder.close()


def show(fleet):
    print(
        f"""A SAMPLE fleet of {len(fleet.addresses)} nodes. The alerts wait two seconds for each minute.
  A healthy node  http://{fleet.addresses[6]}/
  Prometheus      http://{fleet.prometheus}/alerts
  Alertmanager    http://{fleet.alertmanager}/api/v2/alerts
  All nodes       {BINARY} fleet @{fleet.directory}/hosts
For the dashboards, give Grafana that Prometheus and import dashboards/*.json. Ctrl-C stops it all.""",
        flush=True,
    )
    fleet.play()
    signal.pause()


def main():
    os.umask(0o022)  # healing refuses a config that the group can write to
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    fleet = SampleFleet(Path(sys.argv[1]))
    try:
        fleet.start()
        (fleet.directory / "hosts").write_text("\n".join(fleet.addresses) + "\n")
        show(fleet)
    except pytest.skip.Exception as missing:
        sys.exit(missing.msg)
    finally:
        fleet.stop()


if __name__ == "__main__":
    main()
