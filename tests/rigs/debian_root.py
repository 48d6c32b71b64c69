"""A minimal Debian in a folder."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE, tool


class DebianRoot:
    def __init__(self, path, suite="bookworm"):
        if os.geteuid() != 0:
            pytest.skip("it needs root")
        self.path = path
        mirror = subprocess.check_output(
            ["bash", "-c", f"source {SOURCE}/scripts/lib.sh; debian_mirror"], text=True
        )
        subprocess.run(
            [tool("mmdebstrap"), "--quiet", "--variant=minbase", suite, path, mirror.strip()],
            check=True,
        )
        for name in ("hosts", "resolv.conf"):
            (path / "etc" / name).write_text(Path("/etc", name).read_text())
        # The root uses this machine's mirror, and so on the same terms. A mirror that is a snapshot
        # has old release files.
        terms = ["apt-config", "dump", "Acquire::Check-Valid-Until", "Acquire::Check-Date"]
        (path / "etc/apt/apt.conf.d/mirror").write_bytes(subprocess.check_output(terms))

    @staticmethod
    def enter(root, flags=""):
        # The tests inside make namespaces of their own, which the kernel allows only where the root
        # directory is the root of its mount namespace, so the tree is moved there. The ibsim tests
        # need a real sysfs, in which this machine's own cards are hidden.
        script = f"""mkdir -p {root}/proc {root}/dev {root}/sys && mount --bind {root} {root} &&
            mount -t proc proc {root}/proc && mount -t sysfs -o ro sysfs {root}/sys &&
            mount -t tmpfs none {root}/sys/class && mount --rbind /dev {root}/dev &&
            cd {root} && mount --move . / && exec chroot {flags} . "$@" """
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
