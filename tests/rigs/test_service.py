"""A repair outlives the exporter: as a service of the real systemd, and in a container's cgroup."""

import pytest

from guest import ADD_DEVICE, Guest
from harness import PATIENT, SOURCE, eventually

HOOK = """#!/bin/bash -e
cat /proc/self/cgroup >/opt/cgroup; readlink /proc/self/ns/mnt >/opt/mounts; echo run >>/opt/runs
until [ -e /opt/go ]; do sleep 0.2; done
/sbin/modprobe dummy"""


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


def test_a_repair_completes_although_the_service_is_restarted(broken):
    broken.write(
        "/etc/systemd/system/ibmedic.service",
        (SOURCE / "deploy/systemd/ibmedic.service").read_text(),
    )
    broken.write(
        "/etc/default/ibmedic",
        f'IBMEDIC_FLAGS="--web.listen-address=127.0.0.1:10315 --collect.interval=1s {PATIENT}"',
    )
    broken.run("systemctl daemon-reload; systemctl start ibmedic")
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
        # The sandbox hides nothing that it reads.
        metrics = eventually(lambda: (now := broken.scrape()).find("ib_device_limit") and now)
        assert set(metrics.each("ibmedic_scrape_collector_success", "collector").values()) == {1}
        assert metrics.find("ib_device_resources") and metrics("ibmedic_history_stored") == 1
        broken.run("systemctl reload ibmedic; sleep 2; systemctl is-active ibmedic")
    finally:
        broken.run("touch /opt/go; systemctl stop ibmedic")


def test_a_hook_runs_on_the_node_and_outlives_its_pod(broken):
    def start_pod():
        broken.run(
            """mkdir -p /sys/fs/cgroup/pod /host
            (echo 0 >/sys/fs/cgroup/pod/cgroup.procs; unset INVOCATION_ID SYSTEMD_EXEC_PID
             exec unshare --mount --cgroup bash -ec 'busybox mount --rbind / /host; busybox mount -t tmpfs none /opt
               exec ibmedic --path.rootfs=/host --healing.on-node --collect.interval=1s \
                 --web.listen-address=127.0.0.1:0'
            ) >>/tmp/log 2>&1 &"""
        )

    end_pod = "(cd /sys/fs/cgroup/pod; echo 1 >cgroup.kill; while grep -q . cgroup.procs; do sleep 0.2; done)"
    start_pod()
    try:
        eventually(lambda: broken.run("cat /opt/runs", None) == "run\n", 120)
        assert broken.run("cat /opt/cgroup /opt/mounts") == "0::/\n" + broken.run(
            "readlink /proc/1/ns/mnt"
        )
        broken.run(end_pod)
        start_pod()
        broken.run("touch /opt/go")
        eventually(lambda: results(broken) == ["healed"], 120)
        assert broken.run("cat /opt/runs") == "run\n"
    finally:
        broken.run(end_pod)
