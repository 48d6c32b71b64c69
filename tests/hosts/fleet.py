"""Real exporters on made-up nodes, with the real Prometheus and Alertmanager, all on loopback."""

import json
import math
import re
import subprocess
import time
from pathlib import Path
from typing import Any

import yaml

from .catalog import RELEASE, eight_cards
from .node import Node
from .ports import free_port

SOURCE = Path(__file__).resolve().parents[2]
# The shipped rules wait minutes. Here each minute lasts two seconds.
MILLISECONDS = {"s": 33, "m": 2000, "h": 120000}
OLD_MODULE = "23.10-2.1.3"


def quickened(text: str) -> str:
    def shorten(match: re.Match[str]) -> str:
        return f"{match[1]}{int(match[2]) * MILLISECONDS[match[3]]}ms"

    return re.sub(r"(\[|for: |group_wait: |group_interval: )(\d+)([smh])\b", shorten, text)


def quickened_rules() -> str:
    """The errors' windows stay, since no alert waits for them and the score counts over them."""
    rules = (SOURCE / "alerts/ibmedic.rules.yml").read_text()
    groups = re.split(r"(?=^  - name: )", rules, flags=re.MULTILINE)
    return "".join(each if "name: ibmedic-errors" in each else quickened(each) for each in groups)


def words_sent(bytes_per_second: float, slot: int, seconds: float) -> int:
    load = 0.55 + 0.35 * math.sin(time.time() / 20 + slot)
    return int(bytes_per_second * load * seconds / 4)


def move_counters(node: Node, seconds: float = 1) -> None:
    for card in node.cards:
        line_rate = float(node.read(f"{card.port.path}/rate").split()[0]) * 125e6
        is_active = "ACTIVE" in node.read(f"{card.port.path}/state")
        words = words_sent(line_rate, card.slot, seconds) * is_active
        waited = words * card.slot // 5000
        card.port.count(port_xmit_data=words, port_rcv_data=words * 7 // 10, port_xmit_wait=waited)
        card.port.count(port_xmit_packets=words // 1024, port_rcv_packets=words // 1100)


def free_addresses(count: int) -> list[str]:
    return [f"127.0.0.1:{free_port()}" for _ in range(count)]


def with_own_templates(alertmanager: str) -> list[str]:
    """The command that starts Debian's Alertmanager from the folder where it was unpacked.

    It reads its templates from /usr/share and has no flag for another place, so it gets a mount
    namespace in which /usr/share is the one of its package.
    """
    share = Path(alertmanager).parents[1] / "share"
    script = 'mount --bind "$0" /usr/share && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(share), alertmanager]


class Fleet:
    """A fleet whose last node only dry-runs its repairs, while the others really heal."""

    # What a repair does while its links are down.
    reloading = "sleep 10"
    flags: list[str] = []  # for each exporter

    def __init__(self, directory: Path, program: Path, count: int) -> None:
        self.directory = directory
        self.processes: list[subprocess.Popen[bytes]] = []
        self.prometheus, self.alertmanager, *self.addresses = free_addresses(count + 2)
        self.nodes = [self._add_node(program, index, index == count - 1) for index in range(count)]
        self.set_targets(self.addresses)

    def _start(self, name: str, *command: object) -> None:
        with (self.directory / f"{name}.log").open("wb") as log:
            self.processes.append(subprocess.Popen(list(map(str, command)), stdout=log, stderr=log))

    def prepare(self, node: Node, index: int) -> None:
        """A subclass can change a node here, before its exporter starts."""

    def _add_node(self, program: Path, index: int, rehearses: bool) -> Node:
        home = self.directory / f"node{index:02}"
        node = eight_cards(home / "root", 2)
        node.write("/proc/sys/kernel/hostname", home.name)
        node.add_extension()
        self.prepare(node, index)
        ports = '"$IBMEDIC_ROOTFS"/sys/class/infiniband/*/ports/1/state'
        # As a real reload does, it takes the links down for a while.
        reload = f"""for port in {ports}; do echo '1: DOWN' >$port; done; {self.reloading}
            echo 24.10-1.1.4 >"$IBMEDIC_ROOTFS/sys/module/mlx5_core/version"
            for port in {ports}; do echo '4: ACTIVE' >$port; done"""
        healing = {
            "mode": "dry-run" if rehearses else "enforce",
            "hold": "2s",
            "standalone": not rehearses,
            "allow": ["volatile_state"],
            "remedies": [
                {
                    "name": "reinstall",
                    "checks": ["driver_drift"],
                    "command": ["/bin/sh", "-c", reload],
                }
            ],
        }
        (config := home / "config.yaml").write_text(
            json.dumps({"expect": {"driver": {"version": RELEASE}}, "healing": healing})
        )
        config.chmod(0o644)
        flags = {
            "path.rootfs": node.root,
            "config.file": config,
            "state.dir": home / "state",
            "web.listen-address": self.addresses[index],
        }
        own = [f"--{name}={value}" for name, value in flags.items()]
        self._start(home.name, program, *own, *self.flags)
        return node

    def set_targets(self, addresses: list[str]) -> None:
        targets = [{"targets": addresses, "labels": {"cluster": "sample", "pool": "gpu"}}]
        (self.directory / "targets.new").write_text(json.dumps(targets))
        (self.directory / "targets.new").rename(self.directory / "targets.json")

    def scrape_config(self) -> dict[str, Any]:
        return {"job_name": "ibmedic", "file_sd_configs": [{"files": ["targets.json"]}]}

    def monitor(self, prometheus: str, alertmanager: str, webhook: str | None = None) -> None:
        routing: dict[str, Any] = yaml.safe_load(
            quickened((SOURCE / "alerts/alertmanager.yml").read_text())
        )
        for receiver in routing["receivers"]:
            if webhook and receiver["name"] != "nobody":
                receiver["webhook_configs"] = [{"url": webhook}]
        scraping = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yml"],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [self.alertmanager]}]}]},
            "scrape_configs": [self.scrape_config()],
        }
        (self.directory / "rules.yml").write_text(quickened_rules())
        for name, command, config, address, flags in [
            (
                "alertmanager",
                with_own_templates(alertmanager),
                routing,
                self.alertmanager,
                ["--cluster.listen-address=", "--storage.path"],
            ),
            (
                "prometheus",
                [prometheus],
                scraping,
                self.prometheus,
                ["--rules.alert.resend-delay=2s", "--storage.tsdb.path"],
            ),
        ]:
            (file := self.directory / f"{name}.yml").write_text(json.dumps(config))
            where = [f"--web.listen-address={address}", f"--web.external-url=http://{address}"]
            self._start(
                name, *command, f"--config.file={file}", *where, *flags, self.directory / name
            )

    def drift(self, index: int) -> None:
        self.nodes[index].write("/sys/module/mlx5_core/version", OLD_MODULE)

    def stop(self) -> None:
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            process.wait()
