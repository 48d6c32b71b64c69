"""Whose driver is on disk, and what is advised when it is not the one that runs."""

import dataclasses
import lzma
import shutil

import pytest

from hosts import card
from hosts.catalog import RELEASE
from hosts.modules import module_file
from hosts.node import KERNEL, Node
from stand_ins import NEWER_KERNEL, OLD

MODULES = f"/lib/modules/{KERNEL}"
PLACE = f"{MODULES}/kernel/drivers/vendor"
INBOX_FILE = lzma.compress(module_file(intree="Y", vermagic=f"{KERNEL} SMP"))


def move_under_kernel(node):
    """DKMS installs there on a distribution that it does not know, and compresses them."""
    for path in node.path(f"{MODULES}/updates/dkms").iterdir():
        node.write(f"{PLACE}/{path.name}.xz", lzma.compress(path.read_bytes()))
    node.remove(f"{MODULES}/updates")
    index = node.read(f"{MODULES}/modules.dep").replace(".ko:", ".ko.xz:")
    node.write(f"{MODULES}/modules.dep", index.replace("updates/dkms", "kernel/drivers/vendor"))


def leave_only_dkms_copies(node):
    """A driver that has no mlx_compat, and is known only by what DKMS keeps of it."""
    node.remove(f"{PLACE}/mlx_compat.ko.xz")
    lines = node.read(f"{MODULES}/modules.dep").splitlines()
    node.write(f"{MODULES}/modules.dep", "\n".join(line for line in lines if "compat" not in line))
    build = f"/var/lib/dkms/mlnx-ofed-kernel/24.10/{KERNEL}/x86_64"
    shutil.copytree(node.path(PLACE), node.path(f"{build}/module"))
    node.link(f"/var/lib/dkms/mlnx-ofed-kernel/kernel-{KERNEL}-x86_64", build)


@pytest.mark.parametrize("clue", ["mlx_compat", "dkms"])
def test_the_vendors_modules_under_kernel_are_the_vendors(ibmedic, node, clue):
    move_under_kernel(node)
    if clue == "dkms":
        leave_only_dkms_copies(node)
    ibmedic.configure(expect={"driver": {"flavor": "vendor", "version": RELEASE}})
    assert ibmedic.findings() == []
    installed = ibmedic.metrics().labels("ib_driver_installed_info")
    assert installed == {"flavor": "vendor", "version": "24.10-1.1.4"}

    # The kernel's package, installed again, overwrites them.
    for path in node.path(PLACE).iterdir():
        if path.name != "mlx_compat.ko.xz":
            path.write_bytes(INBOX_FILE)
    [finding] = ibmedic.check()["findings"]
    assert finding["message"] == "The loaded driver is vendor 24.10-1.1.4, but inbox is on disk."


def test_a_module_under_kernel_can_be_built_for_another_kernel(ibmedic, node):
    node.driver.install(RELEASE, built_for=NEWER_KERNEL)
    move_under_kernel(node)
    [finding] = ibmedic.check()["findings"]
    assert finding["observed"] == f"mlx5_core is built for {NEWER_KERNEL}"


@pytest.mark.parametrize(
    "on_disk, expected, has_ofed_info, advice",
    [
        (None, {"flavor": "vendor"}, False, "rebuild it"),
        (None, {"version": RELEASE}, False, "rebuild it"),
        (OLD, {"version": RELEASE}, True, "rebuild it"),
        (None, {}, True, "rebuild it"),
        (None, {}, False, "Reload the driver"),
        (OLD, {"flavor": "vendor"}, True, "Reload the driver"),
    ],
)
def test_no_reload_is_advised_that_would_lose_the_right_driver(
    ibmedic, node, on_disk, expected, has_ofed_info, advice
):
    node.driver.install(on_disk)
    if not has_ofed_info:
        node.remove("/usr/bin/ofed_info")
    ibmedic.configure(expect={"driver": expected})
    [finding] = ibmedic.check()["findings"]
    assert finding["check"] == "driver_stale" and advice in finding["advice"]
    assert finding["advice"].startswith("Do not reload") == (advice == "rebuild it")


@pytest.mark.parametrize("bound_to", ["mlx5_core", "an_ethernet_driver"])
def test_a_card_of_an_unknown_model_needs_its_module_too(ibmedic, bound_to):
    node = Node(ibmedic.root)
    node.add_card("mlx5_0", dataclasses.replace(card.CX7, pci_id=0x10FF, driver=bound_to))
    node.driver.use(None)
    assert ibmedic.findings() == []
    node.driver.uninstall()
    [finding] = ibmedic.check()["findings"]
    assert (finding["check"], finding["severity"]) == ("driver_missing", "warning")
    assert finding["observed"] == "no mlx5_core on disk"
