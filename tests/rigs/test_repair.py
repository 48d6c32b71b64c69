"""The shipped remedies on a real kernel, with the real modprobe, apt and dpkg."""

import json

from guest import ADD_DEVICE, output
from harness import eventually, tool

RXE = {"driver": {"module": "rdma_rxe"}}
PREPARE_APT = """
mkdir -p /var/lib/dpkg/{info,updates} /var/lib/apt/lists/partial /var/cache/apt/archives/partial
mkdir -p /etc/apt/{apt.conf.d,preferences.d,sources.list.d} /var/log/apt
touch /var/lib/dpkg/status
for program in ldconfig start-stop-daemon; do [ -e /sbin/$program ] || ln -s /bin/true /sbin/$program; done
"""


def package(guest, version):
    """A .deb with a real driver of that version. Returns its path in the guest."""
    root = guest.directory / f"package-{version}"
    (modules := root / "lib/modules" / guest.kernel / "updates").mkdir(parents=True, exist_ok=True)
    built = guest.share / guest.versioned_module(version).removeprefix("/share/")
    (modules / "rdma_rxe.ko").write_bytes(built.read_bytes())
    (control := root / "DEBIAN").mkdir(exist_ok=True)
    (control / "control").write_text(
        f"Package: rxe-driver\nVersion: {version}\nArchitecture: all\nMaintainer: tests\nDescription: a driver\n"
    )
    (control / "postinst").write_text("#!/bin/sh\n/sbin/depmod\n")
    (control / "postinst").chmod(0o755)
    output(
        tool("dpkg-deb"), "--root-owner-group", "-Znone", "-b", root, guest.share / f"{version}.deb"
    )
    guest.run(f"cp /share/{version}.deb /opt")
    return f"/opt/{version}.deb"


def results(guest):
    return [entry["result"] for entry in guest.journal()]


def test_an_unloaded_module_is_loaded(guest):
    guest.configure(
        expect={"modules": ["ib_umad"]},
        healing={"hold": "1s", "remedies": [{"name": "load-modules"}]},
    )
    guest.serve("--collect.interval=1s")
    guest.run("rmmod ib_umad")
    eventually(lambda: results(guest) not in ([], ["running"]))
    assert results(guest) == ["healed"]
    guest.run("[ -e /dev/infiniband/umad0 ]")


def test_a_wrong_package_is_replaced_once_the_job_has_ended_unharmed(guest):
    guest.run(f"{PREPARE_APT}dpkg -i {package(guest, '1.0')}; rmmod rdma_rxe{ADD_DEVICE}")
    remedy = {"name": "install-packages", "args": [package(guest, "2.0")], "probe": True}
    guest.configure(
        expect={"driver": {"version": "2.0"}, "link_layers": ["Ethernet"]},
        collectors=RXE,
        healing={"hold": "1s", "remedies": [remedy]},
    )
    pingpong = "ibv_rc_pingpong -d rxe0 -g 1 -n 2000 -c"
    guest.run(
        f"""({pingpong}; echo "exit $?") >/tmp/job 2>&1 &
        until ss -Htln | grep -q 18515; do sleep 0.1; done"""
    )
    guest.serve("--collect.interval=1s")
    eventually(lambda: guest.scrape()("ibmedic_healing_blocked", reason="busy"))
    assert results(guest) == []
    assert "2000 iters" in guest.run(f"{pingpong} 127.0.0.1")

    def is_over():
        assert guest.scrape()("ib_devices") is not None
        return results(guest) not in ([], ["running"])

    eventually(is_over, 400)
    job = guest.run("cat /tmp/job")
    assert job.endswith("exit 0\n") and "invalid data" not in job
    [entry] = guest.journal()
    assert entry["result"] == "healed", entry
    assert entry["driver_after"].endswith(" 2.0") and entry["driver_before"].endswith(" 1.0")
    assert [(step["step"], step["result"]) for step in entry["steps"]] == [
        ("remedy", "exited with 0"),
        ("probe", "exited with 0"),
    ]
    assert guest.run("dpkg-query -W rxe-driver; cat /sys/module/rdma_rxe/version").split() == [
        "rxe-driver",
        "2.0",
        "2.0",
    ]
    guest.run("[ -e /dev/infiniband/umad0 ]; ibmedic check")


def test_a_kernel_that_asks_for_signatures_keeps_its_working_driver(guest):
    guest.run(guest.install_script("3.0"))
    guest.configure(
        expect={"driver": {"version": "3.0"}, "link_layers": ["Ethernet"]},
        collectors=RXE,
        healing={"remedies": [{"name": "reload-driver"}]},
    )
    guest.run("echo 1 >/sys/module/module/parameters/sig_enforce")
    try:
        assert "the rdma_rxe on disk is unsigned" in guest.run("ibmedic heal", 1)
        assert results(guest) == []
        assert "Key was rejected" in guest.run("rmmod rdma_rxe; modprobe rdma_rxe", 1)
    finally:
        # The kernel cannot be told to stop asking.
        guest.reboot()


def test_the_attempt_count_outlasts_a_reboot(guest):
    heal = "ibmedic --state.dir=/share/state heal"

    def configure():
        remedy = {"name": "useless", "checks": ["module_missing"], "command": ["/bin/true"]}
        healing = {
            "remedies": [remedy],
            "allow": [],
            "max_attempts": 2,
            "cooldown": "0s",
            "verify_timeout": "0s",
        }
        guest.configure(expect={"modules": ["absent"]}, healing=healing)

    configure()
    assert "(volatile_state)" in guest.run("ibmedic heal", 1)
    assert "attempt 1 of 2" in guest.run(heal, 2)
    guest.reboot()
    configure()
    assert "attempt 2 of 2" in guest.run(heal, 2)
    guest.reboot()
    configure()
    assert "(max_attempts)" in guest.run(heal, 1)
    entries = json.loads(guest.run(f"{heal} history --format=json"))["entries"]
    assert len({entry["started"]["boot_id"] for entry in entries}) == 2
