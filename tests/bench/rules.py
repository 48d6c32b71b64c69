"""What the rules cost on a synthetic fleet: copies of one real scrape. Usage: rules.py [NODES]"""

import http.server
import json
import re
import sys
import tempfile
import threading
import time
import urllib.parse
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import SOURCE, Metrics, Program, eventually, fetch, free_port, tool  # noqa: E402
from hosts import catalog  # noqa: E402
from simulator import Fabric  # noqa: E402

SCRAPE_SECONDS = 30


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


def main(nodes, directory):
    own, whole = one_scrape(directory)
    print(
        f"series of one node: {len(Metrics(own).series)}, and {len(Metrics(whole).series)} with the far ends"
    )
    moving = re.compile(r"^(ib_port_(?:transmit|receive)\S*) (\S+)$", re.MULTILINE)
    body = [b""]

    class Node(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(body[0])

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Node)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    targets = [
        {"targets": [f"127.0.0.1:{server.server_port}"], "labels": {"instance": f"n{index}"}}
        for index in range(nodes)
    ]
    config = {
        "global": {"scrape_interval": f"{SCRAPE_SECONDS}s", "evaluation_interval": "1m"},
        "rule_files": [str(SOURCE / "alerts/ibmedic.rules.yml")],
        "scrape_configs": [{"job_name": "ibmedic", "static_configs": targets}],
    }
    (directory / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    flags = [
        f"--web.listen-address={address}",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
    ]
    prometheus = Program(directory).start([tool("prometheus"), *flags], cwd=directory)

    def api(path):
        return json.loads(eventually(lambda: fetch(f"http://{address}/api/v1/{path}")[2]))["data"]

    try:
        # The longest range in a rule that covers every port is 10 minutes, so this fills 11.
        for second in range(0, 660, 5):
            body[0] = moving.sub(
                lambda found: f"{found[1]} {float(found[2]) + second**1.5 * 1e8:.0f}", whole
            ).encode()
            time.sleep(5)
        print(
            "nodes up:",
            api("query?" + urllib.parse.urlencode({"query": "sum(up)"}))["result"][0]["value"][1],
        )
        for group in api("rules")["groups"]:
            print(f"{group['name']}: {group['evaluationTime']:.2f} s")
        usage = Metrics(fetch(f"http://{address}/metrics")[2].decode())
        print(f"series: {usage('prometheus_tsdb_head_series'):.0f}")
        print(f"resident: {usage('process_resident_memory_bytes') / 1e9:.1f} GB")
        print(f"CPU: {usage('process_cpu_seconds_total') / 660:.2f} cores")
    finally:
        prometheus.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000, Path(scratch))
