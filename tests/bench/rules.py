"""What the rules cost on a synthetic fleet, which is made of copies of one real scrape.

Usage: rules.py [NODES [COMMIT]]. The rules of COMMIT are measured in the same run.
"""

import http.server
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
import urllib.parse
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import SOURCE, Metrics, Program, eventually, fetch, free_port, tool  # noqa: E402
from hosts import catalog  # noqa: E402
from simulator import Fabric  # noqa: E402

RULES = "alerts/ibmedic.rules.yml"
SCRAPE_SECONDS = 30
# The longest range in a rule that covers every port is 10 minutes.
FILL_SECONDS = 660
TRAFFIC = re.compile(r"^(ib_port_(?:transmit|receive)_(?!wait)\S*) \S+$", re.MULTILINE)
WAITING = re.compile(r"^(ib_port_transmit_wait_total\S*) \S+$", re.MULTILINE)
SYMBOL_ERRORS = re.compile(r'^(ib_port_errors_total\S*"symbol_error"\}) \S+$', re.MULTILINE)


def one_scrape(directory):
    """A node with 8 cards, each with the far-end series of a port on the simulator."""
    ibmedic = Program(directory)
    fabric = Fabric(ibmedic)
    fabric.start_manager()
    far = re.findall(
        r"^ib_(?:port_peer|port_survey|link|subnet).*", fabric.run("metrics").stdout, re.MULTILINE
    )
    fabric.close()
    catalog.eight_cards(ibmedic.root)
    own = ibmedic.serve().scrape().text
    ibmedic.close()
    return own, own + "".join(
        line.replace("ibsim0", f"mlx5_{card}") + "\n" for card in range(8) for line in far
    )


def finding(check, severity, card):
    return f'ibmedic_finding{{check="{check}",severity="{severity}",subject="mlx5_{card}:1"}} 1\n'


class Nodes(http.server.ThreadingHTTPServer):
    """Every port has traffic, and one node in 50 has a link that counts errors."""

    request_queue_size = 128

    def __init__(self, scrape):
        super().__init__(("127.0.0.1", 0), Node)
        self.scrape = scrape
        self.is_congested = False
        self.has_manager = True
        self.began = time.monotonic()
        self.advance()
        threading.Thread(target=self.serve_forever, daemon=True).start()
        threading.Thread(target=self.keep_advancing, daemon=True).start()

    def advance(self):
        second = time.monotonic() - self.began
        sound = TRAFFIC.sub(rf"\1 {second * 1e10:.0f}", self.scrape)
        sound = WAITING.sub(rf"\1 {second * (1e10 if self.is_congested else 1e5):.0f}", sound)
        if not self.has_manager:
            sound = re.sub(r"(?m)^(ib_subnet_manager_up\S*) 1$", r"\1 0", sound)
            sound += "".join(finding("no_subnet_manager", "critical", card) for card in range(8))
        faulty = SYMBOL_ERRORS.sub(rf"\1 {second * 10:.0f}", sound, count=1)
        faulty += finding("link_errors", "warning", 0)
        self.bodies = {"/sound": sound.encode(), "/faulty": faulty.encode()}

    def keep_advancing(self):
        while True:
            time.sleep(5)
            self.advance()

    def targets(self, count):
        return [
            {
                "targets": [f"127.0.0.1:{self.server_port}"],
                "labels": {
                    "instance": f"n{index}",
                    "cluster": "alpha",
                    "pool": "h100",
                    "__metrics_path__": "/sound" if index % 50 else "/faulty",
                },
            }
            for index in range(count)
        ]


class Node(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(self.server.bodies[self.path])

    def log_message(self, *_):
        pass


def rules_in(text, prefix=""):
    """With a prefix, they share no series of their own with other rules."""
    text = re.sub(r"\b(\w+:ib\w+:|IB[A-Z])", prefix + r"\1", text)
    return [rule for group in yaml.safe_load(text)["groups"] for rule in group["rules"]]


class Prometheus:
    def __init__(self, directory, targets):
        self.rules_file = directory / "rules.yml"
        self.rules_file.write_text("groups: []")
        config = {
            "global": {"scrape_interval": f"{SCRAPE_SECONDS}s"},
            "rule_files": [str(self.rules_file)],
            "scrape_configs": [{"job_name": "ibmedic", "static_configs": targets}],
        }
        (directory / "prometheus.yml").write_text(json.dumps(config))
        self.address = f"127.0.0.1:{free_port()}"
        flags = [
            f"--web.listen-address={self.address}",
            "--web.enable-lifecycle",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
        ]
        self.program = Program(directory).start([tool("prometheus"), *flags], cwd=directory)

    def api(self, path, **parameters):
        url = f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        return json.loads(eventually(lambda: fetch(url)[2]))["data"]

    def usage(self):
        return Metrics(fetch(f"http://{self.address}/metrics")[2].decode())

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.program.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / 100

    def cores_over(self, seconds):
        before = self.cpu_seconds()
        time.sleep(seconds)
        return (self.cpu_seconds() - before) / seconds

    def load(self, rules, interval):
        """Makes them one group, which is evaluated rule after rule."""
        groups = [{"name": "all", "interval": interval, "rules": rules}] if rules else []
        self.rules_file.write_text(json.dumps({"groups": groups}))
        assert fetch(f"http://{self.address}/-/reload", method="POST")[0] == 200

    def evaluations(self):
        return self.usage()("prometheus_rule_group_duration_seconds_count")

    def await_evaluation(self):
        before = self.evaluations()
        while (count := self.evaluations()) == before:
            time.sleep(0.2)
        return count

    def measure(self, rules, scraping_cores, seconds):
        """Evaluates without a pause, so that the garbage collector's share is counted too."""
        self.load(rules, "100ms")
        first, began, cpu = self.await_evaluation(), time.monotonic(), self.cpu_seconds()
        time.sleep(seconds)
        count = self.await_evaluation() - first
        elapsed = time.monotonic() - began
        cpu = self.cpu_seconds() - cpu - scraping_cores * elapsed
        [group] = self.api("rules")["groups"]
        for rule in group["rules"]:
            if rule["health"] != "ok":
                print(f"  {rule['name']} failed: {rule.get('lastError')}")
        self.load(rules, "1h")
        queries = [self.api("query", query=f"count({rule['expr']})", stats="all") for rule in rules]
        samples = sum(each["stats"]["samples"]["totalQueryableSamples"] for each in queries)
        self.load([], "")
        alerts = sum(len(rule.get("alerts", [])) for rule in group["rules"])
        slowest = sorted(group["rules"], key=lambda rule: -rule["evaluationTime"])[:5]
        return (
            f"{cpu / count:.2f} s of CPU, {elapsed / count:.2f} s elapsed, {samples} samples, "
            f"{alerts} alerts, mean of {count:.0f}"
        ) + "".join(f"\n    {rule['evaluationTime']:.2f} s {rule['name']}" for rule in slowest)


def main(directory, count="1000", commit=None):
    own, whole = one_scrape(directory)
    sizes = [len(Metrics(text).series) for text in (own, whole)]
    print(f"series of one node: {sizes[0]}, and {sizes[1]} with the far ends", flush=True)
    nodes = Nodes(whole)
    prometheus = Prometheus(directory, nodes.targets(int(count)))
    try:
        time.sleep(FILL_SECONDS - 3 * SCRAPE_SECONDS)
        rule_sets = {"these rules": rules_in((SOURCE / RULES).read_text())}
        if commit:
            show = ["git", "-C", SOURCE, "show", f"{commit}:{RULES}"]
            rule_sets[f"the rules of {commit}"] = rules_in(
                subprocess.check_output(show, text=True), "old"
            )
        scraping_cores = prometheus.cores_over(2 * SCRAPE_SECONDS)
        print("nodes up:", prometheus.api("query", query="sum(up)")["result"][0]["value"][1])
        print(f"scraping alone: {scraping_cores:.2f} cores")
        for title, nodes.is_congested, nodes.has_manager in [
            ("a calm fleet", False, True),
            ("every port is congested", True, True),
            ("and no port has a subnet manager", True, False),
        ]:
            time.sleep(SCRAPE_SECONDS + 5)
            usage = prometheus.usage()
            print(
                f"{title}: {usage('prometheus_tsdb_head_series'):.0f} series, "
                f"{usage('process_resident_memory_bytes') / 1e9:.1f} GB resident"
            )
            for name, rules in rule_sets.items():
                cost = prometheus.measure(rules, scraping_cores, SCRAPE_SECONDS)
                print(f"  one evaluation of {name}: {cost}", flush=True)
    finally:
        prometheus.program.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
