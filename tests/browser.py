"""Chromium without a display, which reaches nothing but loopback."""

import os

import pytest

from harness import tool

webdriver = pytest.importorskip("selenium.webdriver")
QUIET = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"


class Browser(webdriver.Chrome):
    def js(self, expression):
        return self.execute_script(f"return {expression}")

    def text(self, selector="main"):
        return self.js(f"document.querySelector('{selector}').innerText")

    def show(self, width, scheme="light", height=900):
        self.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride",
            dict(width=width, height=height, deviceScaleFactor=1, mobile=False),
        )
        self.execute_cdp_cmd(
            "Emulation.setEmulatedMedia",
            {"features": [{"name": "prefers-color-scheme", "value": scheme}]},
        )

    def check_looks(self, name):
        backgrounds = set()
        for width, scheme in [(1120, "light"), (1120, "dark"), (360, "light")]:
            self.show(width, scheme)
            assert self.js("document.documentElement.scrollWidth") <= width
            backgrounds.add(self.js("getComputedStyle(document.body).backgroundColor"))
            if folder := os.environ.get("IBMEDIC_SCREENSHOTS"):
                self.show(width, scheme, min(self.js("document.body.scrollHeight"), 2000))
                self.save_screenshot(f"{folder}/{name}-{width}-{scheme}.png")
        assert len(backgrounds) == 2 and self.get_log("browser") == []


def open_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = tool("chromium")
    for flag in [
        "headless",
        *["hide-scrollbars"] * ("IBMEDIC_SCREENSHOTS" in os.environ),
        "no-proxy-server",
        *QUIET.split(),
        *["no-sandbox"] * (os.geteuid() == 0),
    ]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    return Browser(service=webdriver.chrome.service.Service(tool("chromedriver")), options=options)
