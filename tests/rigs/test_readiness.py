"""The readiness checks against what really fails on a real kernel, and ACS against lspci."""

import json
import re

import pytest

from guest import Guest
from harness import PATIENT, SOURCE, eventually, tool

AS_USER = "setpriv --reuid=1000 --regid=1000 --clear-groups"
# It registers a buffer of 1 MiB, and then waits for a peer.
REGISTER = "ibv_rc_pingpong -d rxe0 -g 1 -s 1048576"
# A failed registration ends that program, so the shell that runs it keeps the card open.
HOLD_AND_REGISTER = f"""exec 7<>/dev/infiniband/uverbs0
    {REGISTER} >/tmp/said 2>&1; echo ended >>/tmp/said; exec sleep 600"""
# In the order of their bits, as pci_regs.h has them.
ACS_FLAGS = "SrcValid TransBlk ReqRedir CmpltRedir UpstreamFwd EgressCtrl DirectTrans".split()
ROOT_PORT, SWITCH_PORTS = "0000:00:10.0", ["0000:01:00.0", "0000:02:00.0"]
GPU = "0000:03:00.0"


class BridgedGuest(Guest):
    """It has a spare PCI function behind a switch."""

    def _further_qemu_options(self):
        return """-machine q35 -device pcie-root-port,id=root,chassis=1,addr=0x10
            -device x3130-upstream,id=up,bus=root -device xio3130-downstream,id=down,bus=up,chassis=2
            -device virtio-rng-pci,bus=down""".split()


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    for program in ("lspci", "setpci", "setpriv", "ibv_devinfo"):
        tool(program)
    guest = BridgedGuest(tmp_path_factory.mktemp("guest"))
    guest.boot("rig_systemd=1")
    guest.write(
        "/etc/systemd/system/ibmedic.service",
        (SOURCE / "deploy/systemd/ibmedic.service").read_text(),
    )
    flags = f"--web.listen-address=127.0.0.1:10315 --collect.max-age=0s {PATIENT}"
    guest.write("/etc/default/ibmedic", f'IBMEDIC_FLAGS="{flags}"')
    guest.run("systemctl daemon-reload")
    yield guest
    guest.power_off()


@pytest.fixture(autouse=True)
def no_grace(guest):
    guest.configure(boot_grace="0s")


def judged(guest, check):
    """The check's status, and the subjects of its findings."""
    verdict = json.loads(guest.output("ibmedic check --format=json", None))
    subjects = [each["subject"] for each in verdict["findings"] if each["check"] == check]
    return verdict["checks"][check], subjects


def test_acs_is_as_lspci_says_before_and_after_setpci_under_the_shipped_unit(guest):
    guest.run(
        f"""cd /sys/bus/pci/devices/{GPU}
        echo {GPU} >driver/unbind
        echo 0x030200 >/run/class; echo 0x10de >/run/vendor
        for file in class vendor; do busybox mount --bind /run/$file $file; done
        systemctl start ibmedic
        until busybox wget -qO- http://127.0.0.1:10315/-/ready; do sleep 0.5; done"""
    )

    def by_lspci():
        controls = {}
        for bridge in (ROOT_PORT, *SWITCH_PORTS):
            if line := re.search(r"ACSCtl:(.*)", guest.run(f"lspci -vvv -s {bridge}")):
                bits = [1 << bit for bit, flag in enumerate(ACS_FLAGS) if f"{flag}+" in line[1]]
                controls[bridge] = sum(bits)
        return controls

    def by_ibmedic():
        return guest.scrape().each("ib_pcie_acs_control", "pci_address")

    try:
        assert by_ibmedic() == by_lspci() == {ROOT_PORT: 0}
        for control in (0x1D, 0x42):
            guest.run(f"setpci -s {ROOT_PORT} ECAP_ACS+6.w={control:04x}; systemctl reload ibmedic")
            assert by_lspci() == {ROOT_PORT: control}
            eventually(lambda: by_ibmedic() == {ROOT_PORT: control}, 60)
        rights = guest.run("grep CapEff /proc/$(systemctl show -P MainPID ibmedic)/status")
        assert int(rights.split()[1], 16) & 1 << 21 == 0, "the listener has CAP_SYS_ADMIN"
        without = guest.output("setpriv --bounding-set=-sys_admin ibmedic metrics")
        assert "ib_pcie_acs_control{" not in without
    finally:
        guest.run(
            f"systemctl stop ibmedic; busybox umount /sys/bus/pci/devices/{GPU}/{{class,vendor}}"
        )


@pytest.mark.parametrize(
    "limit, wrapper, fails",
    [
        (64, AS_USER, True),
        ("unlimited", AS_USER, False),
        (64, f"{AS_USER} --inh-caps=+ipc_lock --ambient-caps=+ipc_lock", False),
        (64, "unshare --map-root-user", True),
    ],
    ids=["low", "unlimited", "capability", "user-namespace"],
)
def test_memlock_low_fires_when_ibv_reg_mr_fails(guest, limit, wrapper, fails):
    guest.run(
        f"""install -m 666 /dev/null /tmp/said
        echo 0 >/proc/sys/fs/protected_regular
        (ulimit -l {limit}; exec setsid {wrapper} bash -c '{HOLD_AND_REGISTER}') >/dev/null 2>&1 &
        echo $! >/tmp/job
        until grep -q ended /tmp/said || ss -Htln | grep -q 18515; do sleep 0.2; done"""
    )
    try:
        assert ("Couldn't register MR" in guest.run("cat /tmp/said")) == fails
        assert judged(guest, "memlock_low") == (("warning", ["process"]) if fails else ("ok", []))
    finally:
        guest.run(
            """kill -KILL -- -$(</tmp/job)
            while ss -Htln | grep -q 18515 || [ -e /proc/$(</tmp/job) ]; do sleep 0.2; done"""
        )


@pytest.mark.parametrize(
    "fault, mend, subject",
    [
        ("chmod 600 /dev/infiniband/uverbs0", "chmod 666 /dev/infiniband/uverbs0", "rxe0"),
        ("mv /dev/infiniband/uverbs0 /dev/aside", "mv /dev/aside /dev/infiniband/uverbs0", "rxe0"),
        ("mv /etc/libibverbs.d/rxe.driver /opt", "mv /opt/rxe.driver /etc/libibverbs.d", "rxe0"),
    ],
    ids=["closed", "missing", "provider"],
)
def test_verbs_unavailable_fires_when_ibv_devinfo_fails(guest, fault, mend, subject):
    def works():
        return "PORT_ACTIVE" in guest.run(f"{AS_USER} ibv_devinfo", None)

    guest.run(fault)
    try:
        assert (works(), judged(guest, "verbs_unavailable")) == (False, ("warning", [subject]))
    finally:
        guest.run(mend)
    assert (works(), judged(guest, "verbs_unavailable")) == (True, ("ok", []))


def test_load_modules_answers_a_missing_connection_manager(guest):
    guest.configure(boot_grace="0s", healing={"remedies": [{"name": "load-modules"}]})
    guest.run("rmmod rdma_ucm; [ ! -e /dev/infiniband/rdma_cm ]")
    assert judged(guest, "verbs_unavailable") == ("warning", ["rdma_ucm"])
    guest.run("ibmedic heal; [ -e /dev/infiniband/rdma_cm ]")
    assert [entry["result"] for entry in guest.journal()] == ["healed"]


def test_roce_config_follows_the_gids_and_the_mtu_that_ibv_devinfo_shows(guest):
    def wait_for_gid(device, is_there):
        eventually(lambda: ("::ffff:" in guest.run(f"ibv_devinfo -v -d {device}")) == is_there)

    guest.run("rdma link add rxe1 type rxe netdev v1")
    try:
        wait_for_gid("rxe1", False)
        assert judged(guest, "roce_config") == ("warning", ["rxe1:1"])
        guest.run("ip address add 192.0.2.2/24 dev v1")
        wait_for_gid("rxe1", True)
        assert judged(guest, "roce_config") == ("ok", [])
        # These lie on either side of the least that leaves room for 2048 bytes.
        for mtu, active, subjects in [(2127, 1024, []), (2128, 2048, ["rxe0:1"])]:
            guest.run(f"ip link set v1 mtu {mtu}")
            assert re.search(rf"active_mtu:\s+{active}", guest.run("ibv_devinfo -d rxe1"))
            assert judged(guest, "roce_config")[1] == subjects
    finally:
        guest.run("rdma link delete rxe1; ip address flush dev v1; ip link set v1 mtu 1500")
