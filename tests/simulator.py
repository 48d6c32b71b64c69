"""A fabric of two switches and four nodes in ibsim, managed by the real OpenSM."""

import os
import re
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import LIMIT, Server, eventually, tool

# switch: {port: (node, rate)}
CABLES = {
    "leaf1": {1: ("node1", "4xHDR"), 2: ("node2", "4xEDR")},
    "leaf2": {1: ("node3", "4xHDR"), 2: ("node4", "2xHDR")},
}


def topology(maker=None, cables=CABLES):
    text, vendor = "", f"vendid={maker:#x}\n" if maker else ""
    for switch, other in [("leaf1", "leaf2"), ("leaf2", "leaf1")]:
        text += f'{vendor}Switch 8 "{switch}"\n'
        for port, (node, rate) in cables[switch].items():
            text += f'[{port}] "{node}"[1]\t# "{node}" lid 0 {rate}\n'
        text += f'[8] "{other}"[8]\t# "{other}" lid 0 4xHDR\n\n'
    for switch, ports in cables.items():
        for port, (node, rate) in ports.items():
            text += f'{vendor}Hca 1 "{node}"\n[1] "{switch}"[{port}]\t'
            text += f'# lid 0 lmc 0 "{switch}" lid 0 {rate}\n\n'
    return text


class Fabric:
    """The simulated fabric, with ibmedic on node2.

    ibsim has room for ten clients, and one that is killed never frees its place.
    """

    FLAGS = [
        "--path.sysfs=/sys",
        "--collector.disable-defaults",
        "--collector.infiniband",
        "--collector.mad",
    ]

    def __init__(self, ibmedic, names=None, maker=None, cables=CABLES, net=None, home="node2"):
        """With `net`, it is another fabric, and ibmedic is on its node `home`."""
        self.ibmedic = ibmedic
        self.home = home
        self.directory = ibmedic.directory
        self.shim = next(Path("/usr/lib").glob("*/umad2sim/libumad2sim.so"), None)
        if not self.shim:
            pytest.skip("libumad2sim is not installed")
        self.socket = f"ibmedic-{uuid.uuid4().hex[:12]}"
        room = ["-N", "4096", "-P", "20000"] if net else []
        net = net or topology(maker, cables)
        for name, other in (names or {}).items():
            net = net.replace(name, other)
        (self.directory / "net").write_text(net)
        # ibsim's libumad2sim.so copies more bytes than it has allocated, which ASan would report.
        (self.directory / "suppressions").write_text("interceptor_via_lib:libumad2sim.so\n")
        # It also sets up its mutex while other threads use it, and TSan hangs as it reports that.
        (self.directory / "races").write_text("called_from_lib:libumad2sim.so\n")
        self.simulator = ibmedic.start(
            ["stdbuf", "-oL", tool("ibsim"), *room, "-s", self.directory / "net"],
            stdin=subprocess.PIPE,
            env={"PATH": os.environ["PATH"], "IBSIM_SOCKNAME": self.socket},
        )
        eventually(lambda: f"@{self.socket}:ctl" in Path("/proc/net/unix").read_text())
        self.configure()

    def configure(self, interval="200ms", timeout="30s", **sections):
        mad = {"interval": interval, "timeout": timeout}
        self.ibmedic.configure(collectors={"mad": mad}, **sections)

    def on(self, node, **more):
        """Returns the subprocess options that put a process on that simulated node.

        libumad2sim.so makes its fake sysfs in the process's working directory.
        """
        environment = {
            "PATH": os.environ["PATH"],
            "LD_PRELOAD": str(self.shim),
            "IBSIM_SOCKNAME": self.socket,
            "SIM_HOST": node,
            "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0:"
            f"suppressions={self.directory}/suppressions",
            "TSAN_OPTIONS": f"halt_on_error=1:suppressions={self.directory}/races",
        }
        return {"env": environment | more, "cwd": self.directory}

    def console(self, *commands):
        """Gives commands to ibsim's console, and returns once it has carried them out."""
        mark = uuid.uuid4().hex
        self.simulator.process.stdin.write("\n".join([*commands, f"#{mark}", ""]).encode())
        self.simulator.process.stdin.flush()
        eventually(lambda: mark in self.simulator.log)

    def ask(self, program, *arguments, node="node4"):
        patience = [] if program == "ibstat" else ["-t", "30000"]  # ibstat sends no MAD
        command = [tool(program), *patience, *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=LIMIT, **self.on(node)
        )
        return done.stdout

    def lid_of(self, name):
        return int(re.search(rf'"{name}".* lid (\d+) lmc', self.ask("ibswitches"))[1])

    def start_manager(self, node="node1", priority=10, settings=""):
        home = self.directory / f"opensm-{uuid.uuid4().hex[:8]}"
        home.mkdir()
        (home / "conf").write_text(
            f"sminfo_polling_timeout 500\npolling_retry_number 2\n{settings}"
        )
        manager = self.ibmedic.start(
            [tool("opensm"), "-F", home / "conf", "-f", home / "log", "-p", priority],
            **self.on(node, OSM_TMP_DIR=str(home), OSM_CACHE_DIR=str(self.directory)),
        )
        manager.stop = lambda: manager.process.kill() or manager.process.wait()
        eventually(lambda: re.search("Entering (MASTER|STANDBY)", manager.log))
        eventually(lambda: "State: Active" in self.ask("ibstat", node=self.home))
        return manager.process

    def serve(self, *arguments, node="node2"):
        return self.ibmedic.serve(*self.FLAGS, *arguments, **self.on(node))

    def run(self, *arguments, **options):
        return self.ibmedic.run(*self.FLAGS, *arguments, **self.on(self.home), **options)

    def close(self):
        """Stops the clients first, since they cannot exit without ibsim.

        ibsim itself does not end on SIGTERM.
        """
        self.simulator.process.send_signal(signal.SIGCONT)
        for each in reversed(self.ibmedic.started):
            if each is not self.simulator and each.process.poll() is None:
                assert each.stop() == 0 or not isinstance(each, Server), each.log
        self.simulator.process.kill()
        self.simulator.process.communicate()
