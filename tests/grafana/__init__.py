"""Shows the dashboards without a Grafana server.

This file does the server's part: it fills in the variables and asks Prometheus. Grafana's own
library then does the browser's part, in compute.cjs.
"""

import json
import re
import subprocess
import time
import urllib.error
import urllib.parse

import pytest

from harness import LIMIT, NO_PROXY, SOURCE, tool

BOARDS = {path.stem: json.loads(path.read_text()) for path in SOURCE.glob("dashboards/*.json")}


def as_pattern(values):
    """As Grafana writes a variable with several values into a regular expression in PromQL."""
    escaped = [re.sub(r"[$^*{}\[\]+?.()|]", r"\\\\\g<0>", value) for value in values]
    return escaped[0] if len(escaped) == 1 else f"({'|'.join(escaped)})"


class View:
    """One dashboard from `start` until now. Each variable is chosen by the text in its list."""

    def __init__(self, prometheus, name, start, **chosen):
        self.prometheus, self.board = prometheus, BOARDS[name]
        self.start, self.end = int(start), int(time.time())
        self.panels = {each["title"]: each for each in self.board["panels"] if "targets" in each}
        seconds = self.end - self.start
        self.values = {"__range": f"{seconds}s", "__interval": "1s", "__rate_interval": "12s"}
        self.options = {}
        for variable in self.board["templating"]["list"]:
            if variable["type"] == "query":
                self.choose(variable, chosen.get(variable["name"]))

    def ask(self, path, **parameters):
        form = urllib.parse.urlencode(parameters)
        url = f"http://{self.prometheus}/api/v1/{path}"
        # Only this endpoint takes no POST.
        request = [f"{url}?{form}"] if path.startswith("label/") else [url, form.encode()]
        try:
            with NO_PROXY.open(*request, timeout=LIMIT) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{parameters}: {error.read()}") from None

    def fill(self, text):
        return re.sub(r"\$([_a-z]+)", lambda name: self.values[name[1]], text)

    def options_of(self, variable):
        """The value of each text in the variable's list."""
        query = self.fill(variable["query"])
        if labels := re.fullmatch(r"label_values\((.*), (\w+)\)", query):
            when = {"match[]": labels[1], "start": self.start, "end": self.end}
            return {value: value for value in self.ask(f"label/{labels[2]}/values", **when)}
        pattern = re.compile(variable["regex"].strip("/").replace("(?<", "(?P<"))
        options = {}
        for series in self.instant(re.fullmatch(r"query_result\((.*)\)", query)[1]):
            line = ", ".join(f'{name}="{value}"' for name, value in series["metric"].items())
            found = pattern.search(line)
            options[found.groupdict().get("text", found[1])] = found[1]
        return options

    def choose(self, variable, text):
        name = variable["name"]
        self.options[name] = options = self.options_of(variable)
        if text is None and variable["includeAll"]:
            self.values[name] = variable.get("allValue") or as_pattern(options.values())
        else:
            value = options.get(text or min(options, default=""), "")
            self.values[name] = as_pattern([value]) if variable["multi"] else value

    def instant(self, expression):
        return self.ask("query", query=self.fill(expression), time=self.end)["result"]

    def over_time(self, expression):
        when = {"start": self.start, "end": self.end, "step": self.values["__interval"]}
        return self.ask("query_range", query=self.fill(expression), **when)["result"]

    def answered(self, title):
        """The panel, with Prometheus's result in each of its targets."""
        panel = self.panels[title]
        targets = [
            each | {"result": (self.instant if each["instant"] else self.over_time)(each["expr"])}
            for each in panel["targets"]
        ]
        return panel | {"targets": targets}

    def annotations(self):
        """The colour and the text of each."""

        def render(text, series):
            return re.sub(r"{{(\w+)}}", lambda name: series["metric"].get(name[1], ""), text)

        return {
            (kind["iconColor"], render(f"{kind['titleFormat']}: {kind['textFormat']}", series))
            for kind in self.board["annotations"]["list"]
            if kind["enable"]
            for series in self.over_time(kind["expr"])
        }


class Library:
    """@grafana/data in a process that stays, since it takes seconds to load."""

    def __init__(self):
        if not (SOURCE / "node_modules/@grafana/data").exists():
            pytest.skip("@grafana/data is not installed: run `npm ci`")
        self.process = subprocess.Popen(
            [tool("node"), SOURCE / "tests/grafana/compute.cjs"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def compute(self, panel):
        print(json.dumps(panel), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def close(self):
        self.process.communicate()
