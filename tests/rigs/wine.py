"""A Wine prefix of the test's own, with ibmedic.exe installed in it."""

import json
import os
import shutil
import struct
import subprocess

from harness import PATIENT, SOURCE, Metrics, tool
from hosts.node import status_text
from hosts.tree import Tree

BUILD = SOURCE / "build-windows"
PROGRAM = "C:/Program Files/ibmedic/ibmedic.exe"
DATA = "/ProgramData/ibmedic"
HANDLER = "/Packages/Plugins/Microsoft.HpcCompute.InfiniBandDriverWindows/1.5.0.1"

MACHINE = "HKEY_LOCAL_MACHINE\\System\\CurrentControlSet"
CARD = MACHINE + "\\Enum\\PCI\\VEN_15B3&DEV_101C&SUBSYS_000115B3&REV_00\\4&1&0&0000"
NET_CLASS = "{4D36E972-E325-11CE-BFC1-08002BE10318}"
LEGACY = "{A45C254E-DF1C-4EFD-8020-67D146A850E0}"
PROPERTIES = {
    "description": (LEGACY, 2),
    "service": (LEGACY, 6),
    "bus": (LEGACY, 23),
    "address": (LEGACY, 30),
    "problem": ("{4340A6C5-93FA-4706-972C-7B648008A5A7}", 3),
    "version": ("{A8B865DD-2E3D-4094-AD97-E593A70C75D6}", 3),
}


def registry_bytes(kind, data):
    return f"hex({kind:x}):" + ",".join(f"{byte:02x}" for byte in data)


def registry_file(entries):
    """Each entry is a key and its values, as a .reg file writes them."""
    lines = ["Windows Registry Editor Version 5.00"]
    for key, values in entries:
        lines += ["", f"[{key}]", *values]
    return "\r\n".join(lines + [""]).encode("utf-16")


def card_entries(adapter, **properties):
    """A ConnectX-6 for Wine's SetupAPI, which lists what the registry holds."""
    entries = [
        (CARD, [f'"ClassGUID"="{NET_CLASS}"', f'"Driver"="{NET_CLASS}\\\\0099"']),
        (f"{MACHINE}\\Control\\Class\\{NET_CLASS}\\0099", [f'"NetCfgInstanceId"="{adapter}"']),
    ]
    for name, value in dict(description="IPoIB", bus=3, address=0, **properties).items():
        if isinstance(value, int):
            data = registry_bytes(0xFFFF0007, struct.pack("<I", value))
        else:
            data = registry_bytes(0xFFFF0012, f"{value}\0".encode("utf-16-le"))
        entries.append(
            ("{}\\Properties\\{}\\{:04X}".format(CARD, *PROPERTIES[name]), [f"@={data}"])
        )
    return entries


class Wine(Tree):
    def __init__(self, prefix):
        super().__init__(prefix / "drive_c")
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(prefix),
            "LANG": "C.UTF-8",
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml=;pdh=n,b",
        }
        self.run("wineboot", "-i")
        # Services do not start under the wineserver that made the prefix, so a new one is started.
        self.server("-w")
        self.server("-p")
        self.install("ibmedic.exe", PROGRAM[2:])

    def server(self, flag):
        # wineserver stays in the background, and would keep a pipe for its output open.
        quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        subprocess.run([tool("wineserver"), flag], env=self.environment, timeout=300, **quiet)

    def install(self, built, name):
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(BUILD / built, self.path(name))

    def command(self, *arguments):
        return [tool("wine"), *map(str, arguments)]

    def run(self, *arguments, code=0, **options):
        # The output goes to a file, since Wine's own processes would keep a pipe open.
        with open(self.root.parent / "output", "w+", errors="replace") as output:
            done = subprocess.run(
                self.command(*arguments),
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                timeout=600,
                **options,
            )
            output.seek(0)
            text = output.read()
        assert code is None or done.returncode == code, text
        return text

    def ibmedic(self, *arguments, code=0):
        return self.run(PROGRAM, PATIENT, *arguments, code=code)

    def output(self, *arguments, code=0):
        """Leaves out the events that a command logs."""
        return self.ibmedic(*arguments, "--log.level=error", code=code)

    def metrics(self):
        return Metrics(self.output("metrics"))

    def findings(self):
        verdict = json.loads(self.output("check", "--format=json", code=None))
        return {finding["check"]: finding["advice"] for finding in verdict["findings"]}

    def results(self):
        journal = json.loads(self.output("heal", "history", "--format=json"))
        return [entry["result"] for entry in journal["entries"]]

    def capture(self):
        self.ibmedic("capture", "C:\\capture.gz")
        return self.path("/capture.gz")

    def configure(self, **sections):
        self.write(f"{DATA}/config.yaml", json.dumps(sections))

    def register(self, entries):
        self.write("/change.reg", registry_file(entries))
        self.run("reg", "import", "C:\\change.reg")

    def script(self, name, *lines):
        self.write(name, "\r\n".join(["@echo off", *lines, ""]).encode())
        return "C:" + name.replace("/", "\\")

    def set_extension(self, status, code):
        manifest = [{"handlerManifest": {"enableCommand": "scripts\\enable.cmd --enable"}}]
        self.write(f"{HANDLER}/HandlerManifest.json", json.dumps(manifest).encode("utf-8-sig"))
        self.write(f"{HANDLER}/RuntimeSettings/4.settings", "SECRET")
        self.write(f"{HANDLER}/Status/4.status", status_text(status, code).encode("utf-16"))

    def set_counters(self, rows):
        """Puts the stand-in for PDH beside the program. A row is set, counter, instance, value."""
        self.install("pdh.dll", "/Program Files/ibmedic/pdh.dll")
        self.write("/counters.txt", "\n".join("\t".join(map(str, row)) for row in rows))

    def reset(self):
        for name in (DATA, "/Packages", "/work", "/Program Files/ibmedic/pdh.dll"):
            self.remove(name)
        self.register([(f"-{CARD}", [])])
