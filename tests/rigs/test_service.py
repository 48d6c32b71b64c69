"""A repair outlives the exporter: as a service of the real systemd, and in a container's cgroup."""

import re

import pytest

from guest import ADD_DEVICE, Guest
from harness import PATIENT, SOURCE, eventually

HOOK = """#!/bin/bash -e
cat /proc/self/cgroup >/opt/cgroup; readlink /proc/self/ns/mnt >/opt/mounts; echo run >>/opt/runs
until [ -e /opt/go ]; do sleep 0.2; done
(setsid sleep 3600 & echo $! >/opt/daemon)
/sbin/modprobe dummy"""
# Only its cgroup ties this installer to the hook, once the supervisor is gone.
HUNG_HOOK = """#!/bin/bash -e
(setsid sleep 3600 & echo $! >/opt/installer)
echo $PPID $(cut -d " " -f 4 /proc/$PPID/stat) >/opt/ancestors; echo run >>/opt/runs
exec sleep 3600"""
END_POD = (
    "(cd /sys/fs/cgroup/pod; echo 1 >cgroup.kill; while grep -q . cgroup.procs; do sleep 0.2; done)"
)
STEP_CGROUPS = "find /sys/fs/cgroup -name 'ibmedic-step-*'"


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    guest = Guest(tmp_path_factory.mktemp("guest"))
    guest.boot("rig_systemd=1")
    guest.run(ADD_DEVICE)
    yield guest
    guest.power_off()


@pytest.fixture
def broken(system):
    system.run("rm -rf /var/lib/ibmedic /opt/*; ! rmmod dummy || true")
    system.write("/opt/hook", HOOK, "755")
    remedy = {"name": "slow", "checks": ["module_missing"], "command": ["/opt/hook"]}
    system.configure(expect={"modules": ["dummy"]}, healing={"hold": "1s", "remedies": [remedy]})
    yield system
    print(system.run("journalctl --no-pager -n 60; cat /tmp/log", None))


def results(guest):
    return [entry["result"] for entry in guest.journal()]


def start_service(guest):
    guest.write(
        "/etc/systemd/system/ibmedic.service",
        (SOURCE / "deploy/systemd/ibmedic.service").read_text(),
    )
    guest.write(
        "/etc/default/ibmedic",
        f'IBMEDIC_FLAGS="--web.listen-address=127.0.0.1:10315 --collect.interval=1s {PATIENT}"',
    )
    guest.run("systemctl daemon-reload; systemctl start ibmedic")


def in_pod(arguments):
    return f"""mkdir -p /sys/fs/cgroup/pod /host
        (echo 0 >/sys/fs/cgroup/pod/cgroup.procs; unset INVOCATION_ID SYSTEMD_EXEC_PID
         exec unshare --mount --cgroup bash -ec 'busybox mount --rbind / /host; busybox mount -t tmpfs none /opt
           busybox umount /sys/fs/cgroup; busybox mount -t cgroup2 pod /sys/fs/cgroup
           exec ibmedic --path.rootfs=/host --healing.on-node {arguments}'
        )"""


def start_pod(guest):
    serve = in_pod("--collect.interval=1s --web.listen-address=127.0.0.1:0")
    guest.run(f"{serve} >>/tmp/log 2>&1 &")


def assert_daemon_was_released(guest):
    assert guest.run("cat /proc/$(</opt/daemon)/cgroup") == "0::/\n"
    assert guest.run(STEP_CGROUPS) == ""


def test_a_repair_completes_although_the_service_is_restarted(broken):
    start_service(broken)
    try:
        eventually(lambda: broken.run("cat /opt/runs", None) == "run\n", 120)
        assert "ibmedic-heal.service" in broken.run("cat /opt/cgroup")
        broken.run(
            "systemctl restart ibmedic; until busybox wget -qO- http://127.0.0.1:10315/-/ready; do sleep 0.5; done"
        )
        assert broken.scrape()("ibmedic_healing_running") == 1
        broken.run("touch /opt/go")
        eventually(lambda: results(broken) == ["healed"], 120)
        assert broken.run("cat /opt/runs") == "run\n"
        assert_daemon_was_released(broken)
        # systemd keeps a unit that has a process left, and would refuse the name to the next pass.
        eventually(lambda: broken.run("systemctl show -P LoadState ibmedic-heal") == "not-found\n")
        # The sandbox hides nothing that it reads.
        metrics = eventually(lambda: (now := broken.scrape()).find("ib_device_limit") and now)
        assert set(metrics.each("ibmedic_scrape_collector_success", "collector").values()) == {1}
        assert metrics.find("ib_device_resources") and metrics("ibmedic_history_stored") == 1
        broken.run("systemctl reload ibmedic; sleep 2; systemctl is-active ibmedic")
    finally:
        broken.run("touch /opt/go; systemctl stop ibmedic; kill $(</opt/daemon)", None)


def test_a_hook_runs_on_the_node_and_outlives_its_pod(broken):
    start_pod(broken)
    try:
        eventually(lambda: broken.run("cat /opt/runs", None) == "run\n", 120)
        assert re.fullmatch(r"0::/ibmedic-step-\d+-\d+\n", broken.run("cat /opt/cgroup"))
        assert broken.run("cat /opt/mounts") == broken.run("readlink /proc/1/ns/mnt")
        broken.run(END_POD)
        start_pod(broken)
        broken.run("touch /opt/go")
        eventually(lambda: results(broken) == ["healed"], 120)
        assert broken.run("cat /opt/runs") == "run\n"
        assert_daemon_was_released(broken)
    finally:
        broken.run(f"{END_POD}; kill $(</opt/daemon)", None)


@pytest.mark.parametrize("place", ["service", "pod"])
def test_the_cgroup_lets_a_later_pass_end_all_that_a_hook_has_started(broken, place):
    broken.write("/opt/hook", HUNG_HOOK, "755")
    (start_service if place == "service" else start_pod)(broken)
    try:
        eventually(lambda: broken.run("cat /opt/runs", None) == "run\n", 120)
    finally:
        broken.run("systemctl stop ibmedic" if place == "service" else END_POD)
    assert broken.run(STEP_CGROUPS) != ""
    broken.run(
        """for id in $(</opt/ancestors); do kill -KILL $id || true; done
        sed -i -E 's/("process_deadline": *)[0-9]+/\\11/' /var/lib/ibmedic/journal.json
        kill -0 $(</opt/installer)"""
    )
    print(broken.run("ibmedic heal" if place == "service" else in_pod("heal"), None))
    assert results(broken) == ["interrupted"]
    broken.run("! grep -s ') [^Z] ' /proc/$(</opt/installer)/stat")
    assert broken.run(STEP_CGROUPS) == ""
