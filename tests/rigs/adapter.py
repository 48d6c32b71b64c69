"""Builds the modules of tests/adapter against the unpacked headers of the guest's kernel."""

import shutil
import subprocess

from guest import unpacked
from harness import SOURCE, tool

SOURCES = SOURCE / "tests/adapter"
BUILD = SOURCE / "build/adapter"
DRIVER_MODULES = ["mlx5_core.ko", "mlx5_ib.ko"]


def make(kernel, part, *variables):
    headers = unpacked("kernel-headers") / "usr/src"
    # The Makefile in the first folder only includes the other, by the path that it has if installed.
    common = kernel.removesuffix("amd64") + "common"
    done = subprocess.run(
        [
            tool("make"),
            f"--directory={headers}/linux-headers-{kernel}",
            f"--file={headers}/linux-headers-{common}/Makefile",
            f"M={BUILD / part}",
            *variables,
            "modules",
        ],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def build(kernel, releases, target):
    """Makes target/test_fabric.ko, and the driver's modules in target/RELEASE."""
    # The kernel's build writes beside the sources.
    shutil.copytree(SOURCES, BUILD, dirs_exist_ok=True)
    make(kernel, "fabric")
    target.mkdir()
    shutil.copy(BUILD / "fabric/test_fabric.ko", target)
    shutil.copy(BUILD / "fabric/Module.symvers", target)
    for release in releases:
        make(
            kernel,
            "driver",
            f"RELEASE={release}",
            f"KBUILD_EXTRA_SYMBOLS={BUILD}/fabric/Module.symvers",
        )
        (target / release).mkdir()
        for module in DRIVER_MODULES:
            shutil.copy(BUILD / "driver" / module, target / release)
