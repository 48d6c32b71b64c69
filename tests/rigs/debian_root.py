"""A minimal Debian 12 in a folder."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE, tool


class DebianRoot:
    def __init__(self, path):
        if os.geteuid() != 0:
            pytest.skip("it needs root")
        self.path = path
        mirror = subprocess.check_output(
            ["bash", "-c", f"source {SOURCE}/scripts/lib.sh; debian_mirror"], text=True
        )
        subprocess.run(
            [tool("mmdebstrap"), "--quiet", "--variant=minbase", "bookworm", path, mirror.strip()],
            check=True,
        )
        for name in ("hosts", "resolv.conf"):
            (path / "etc" / name).write_text(Path("/etc", name).read_text())

    @staticmethod
    def enter(root, flags=""):
        # Only below a mount point can a test make a mount namespace of its own. The ibsim tests
        # need a real sysfs, in which this machine's own cards are hidden.
        script = f"""mkdir -p {root}/proc {root}/dev {root}/sys && mount --bind {root} {root} &&
            mount -t proc proc {root}/proc && mount -t sysfs -o ro sysfs {root}/sys &&
            mount -t tmpfs none {root}/sys/class && mount --rbind /dev {root}/dev &&
            exec chroot {flags} {root} "$@" """
        return [tool("unshare"), "--mount", "sh", "-c", script, "sh"]

    def command(self, *words, folder="/"):
        proxies = [
            f"{name}={value}"
            for name, value in os.environ.items()
            if name.lower().endswith("_proxy")
        ]
        return [
            *self.enter(self.path),
            "env",
            "-i",
            "-C",
            folder,
            "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "CI=true",
            *proxies,
            *words,
        ]
