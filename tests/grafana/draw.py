"""Draws each dashboard as a PNG. Usage: draw.py FOLDER [PROMETHEUS]

It plays the sample fleet, unless it is given the address of the Prometheus of one that runs.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from browser import open_browser  # noqa: E402
from grafana import View  # noqa: E402
from harness import SOURCE, eventually, tool  # noqa: E402
from sample_fleet import SampleFleet  # noqa: E402

PICTURES = {
    "fleet": ("fleet", {}),
    "fabric": ("fabric", {}),
    "cables": ("cables", {}),
    "job": ("job", {"workload": "4711"}),
    "job-ended": ("job", {"workload": "4712"}),
    "node": ("node", {"node": "node02"}),
    "node-with-cable": ("node", {"node": "node07"}),
    "healing": ("healing", {}),
}
PAGE = """<!doctype html><html style="scrollbar-width: none"><meta charset="utf-8">
<link rel="stylesheet" href="page.css"><main></main><script src="page.js"></script>"""
WIDTH, ROW_HEIGHT = 1600, 38


def draw(folder, prometheus, work):
    subprocess.run([tool("node"), SOURCE / "tests/grafana/drawing/bundle.js", work], check=True)
    (work / "page.html").write_text(PAGE)
    [first] = View(prometheus, "fleet", time.time() - 3600).instant(
        "min(min_over_time(timestamp(ib_phy_bit_error_ratio)[1h:1s])) + 5"
    )
    with open_browser() as browser:
        for name, (board, chosen) in PICTURES.items():
            view = View(prometheus, board, float(first["value"][1]), **chosen)
            panels = [
                view.answered(panel["title"]) if "targets" in panel else panel
                for panel in view.board["panels"]
            ]
            rows = max(panel["gridPos"]["y"] + panel["gridPos"]["h"] for panel in panels)
            browser.show(WIDTH, "dark", rows * ROW_HEIGHT)
            browser.get((work / "page.html").as_uri())
            browser.execute_script("return draw(...arguments)", panels, view.start, view.end)
            eventually(lambda: browser.js("document.querySelectorAll('canvas').length"), 30)
            time.sleep(1)  # the graphs and tables size themselves in steps
            browser.save_screenshot(f"{folder}/{name}.png")
            print(f"{folder}/{name}.png")


def main(folder, prometheus=None):
    Path(folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        if prometheus:
            return draw(folder, prometheus, Path(work))
        fleet = SampleFleet(Path(work))
        try:
            fleet.start()
            fleet.play()
            time.sleep(20)  # so that the graphs show what came of the last fault
            draw(folder, fleet.prometheus, Path(work))
        finally:
            fleet.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
