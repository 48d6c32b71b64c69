"""The shipped hooks on scratch trees. The vendors' installers are stood in for by scripts."""

import hashlib
import json
import subprocess

import pytest

from hosts import azure, catalog
from hosts.catalog import RELEASE
from hosts.node import KERNEL, status_text
from repairs import attempts
from stand_ins import StandIns

OLD = "23.10-2.1.3.1"
NEWER_KERNEL = "5.15.0-1080-generic"
RELOAD = {"name": "reload-driver"}


@pytest.fixture
def tools(ibmedic, node):
    return StandIns(ibmedic, node)


@pytest.fixture
def old(tools, node):
    node.driver.use(OLD)
    tools.add_headers()
    return tools


@pytest.fixture
def stale(tools, node):
    """The right driver is on disk, and the GPU's module sits on the old one."""
    node.driver.load(OLD)
    node.write(f"/lib/modules/{KERNEL}/updates/nvidia_peermem.ko", "")
    node.mkdir("/sys/module/nvidia_peermem")
    for module, holders in {
        "ib_core": "ib_ipoib ib_umad ib_uverbs mlx5_ib",
        "mlx5_core": "mlx5_ib",
        "ib_uverbs": "nvidia_peermem",
    }.items():
        node.write_all(f"/sys/module/{module}/holders", **dict.fromkeys(holders.split(), ""))
    tools.configure(RELOAD)
    return tools


def test_load_modules(tools, node):
    node.remove("/sys/module/ib_umad")
    tools.configure({"name": "load-modules"}, expect={"modules": ["ib_umad", "nosuch"]})
    assert "has no nosuch on disk" in tools.refusal()
    tools.configure({"name": "load-modules"}, expect={"modules": ["ib_umad"]}, standalone=False)
    tools.heal()
    assert tools.changes() == ["modprobe -- ib_umad"]


def test_a_reload_restores_modules_and_ipoib(stale, node):
    stale.heal()
    changes = stale.changes()
    assert (
        changes.index("rmmod nvidia_peermem")
        < changes.index("rmmod ib_uverbs")
        < changes.index("rmmod ib_core")
    )
    assert "modprobe -- nvidia_peermem" in changes
    assert changes[-4:] == [
        "ip link set dev ib0 mtu 2044",
        "ip link set dev ib0 up",
        "ip address replace 172.16.0.11/16 dev ib0",
        "ip route replace 10.9.0.0/16 via 172.16.0.1 dev ib0",
    ]


def test_a_reload_goes_through_openibd_and_never_forces_it(stale):
    stale.add(
        "/etc/init.d/openibd", "rm -r $R/sys/module/mlx5_core; $R/usr/sbin/modprobe mlx5_core"
    )
    stale.heal()
    assert stale.changes()[:2] == ["rmmod nvidia_peermem", "openibd restart"]


def test_a_reload_that_cannot_unload_puts_everything_back(stale, node):
    node.write("/keeps-ib_core", "")
    assert "cannot be unloaded" in stale.heal(2)
    assert all(
        node.path(f"/sys/module/{name}").exists()
        for name in ["ib_umad", "mlx5_ib", "nvidia_peermem"]
    )


def test_unloading_works_and_loading_fails_until_the_limit(ibmedic, stale, node):
    node.write("/refuses-mlx5_core", "")
    stale.configure(
        {**RELOAD, "checks": ["driver_drift", "module_missing"]},
        max_attempts=2,
        expect={"driver": {"version": RELEASE}, "modules": ["mlx5_core"]},
    )
    assert "cannot be loaded again" in stale.heal(2)
    stale.heal(2)
    assert "(max_attempts)" in stale.heal(1)


def test_a_reload_is_refused_where_it_could_only_do_harm(stale, node):
    node.mkdir("/sys/module/amdgpu")
    node.write("/sys/module/ib_core/holders/amdgpu", "")
    assert "amdgpu depends on the stack" in stale.refusal()
    node.driver.install(RELEASE, built_for=NEWER_KERNEL)
    assert "built for another kernel" in stale.refusal()


def add_bundle(tools, release=RELEASE, body=None, kernels=KERNEL):
    path = f"/opt/MLNX_OFED_LINUX-{release}-rhel8.9-x86_64"
    asks = 'read answer; [ "$answer" = y ] || exit 1\n'
    tools.add(f"{path}/mlnxofedinstall", asks + (tools.installs(release) if body is None else body))
    tools.node.write(f"{path}/.supported_kernels", kernels)
    return path


def ofed(*arguments):
    return {"name": "reinstall-mlnx-ofed", "args": arguments}


def test_a_reload_that_cannot_help_gives_its_turn_to_the_installer(ibmedic, old):
    old.configure(RELOAD, ofed(add_bundle(old)))
    said = ibmedic.run("heal", "--healing.mode=dry-run").stdout
    assert (
        "a reload cannot help" in said
        and f"would run `mlnxofedinstall --without-fw-update` of {RELEASE}" in said
    )
    assert old.changes() == []
    old.heal()
    assert old.changes()[0] == "mlnxofedinstall --without-fw-update"
    assert attempts(ibmedic)["reload-driver"]["attempts"] == 0


def test_a_packed_bundle_is_checked_and_built_for_an_unlisted_kernel(old, node):
    folder = node.path(add_bundle(old, kernels="4.18.0-513"))
    subprocess.run(["tar", "-czf", "ofed.tgz", folder.name], cwd=folder.parent, check=True)
    old.configure(ofed("/opt/ofed.tgz", "--sha256=" + "0" * 64))
    assert "does not have that checksum" in old.refusal()
    checksum = hashlib.sha256(node.path("/opt/ofed.tgz").read_bytes()).hexdigest()
    old.configure(ofed("/opt/ofed.tgz", f"--sha256={checksum}", "--", "--hpc"))
    node.remove(f"/lib/modules/{KERNEL}/build")
    assert "headers" in old.refusal()
    old.add_headers()
    old.heal()
    assert (
        old.changes()[0]
        == "mlnxofedinstall --without-fw-update --hpc --add-kernel-support --skip-repo"
    )
    assert not list(node.path("/var/tmp").iterdir())


@pytest.mark.parametrize(
    "release, expected, reason",
    [
        ("5.8-3.0.7.0", RELEASE, "is older than the installed 23.10-2.1.3"),
        ("24.04-0.6.6.0", RELEASE, "is not the expected"),
        ("5.8-3.0.7.0", "5.8-3.0.7.0", None),
        ("25.01-0.6.0.0", ">= 24.10", None),
    ],
)
def test_only_the_expected_release_is_installed(old, release, expected, reason):
    old.configure(ofed(add_bundle(old, release)), expect={"driver": {"version": expected}})
    assert reason in old.refusal() if reason else "healed" in old.heal()


def test_a_bundle_that_lacks_something_is_refused(old, node):
    bundle = add_bundle(old)
    for arguments, reason in [
        (["/opt/nothing"], "does not exist"),
        ([bundle, "--", "--force-fw-update"], "flash firmware"),
    ]:
        old.configure(ofed(*arguments))
        assert reason in old.refusal()
    old.configure(ofed(bundle))
    node.path(f"{bundle}/mlnxofedinstall").chmod(0o777)
    assert "others can write" in old.refusal()


def test_packages_that_depend_on_the_old_stack_go_only_if_listed(old):
    complaint = r"Those packages should be removed before uninstalling it:\n\nlustre-client ucx\n\nTo force it"
    bundle = add_bundle(
        old,
        body=f"""case "$*" in *--force*) {old.installs()} ;; *) printf '{complaint}'; exit 174 ;; esac""",
    )
    old.configure(ofed(bundle, "--may-remove=ucx"))
    assert "it would remove lustre-client;" in old.heal(2)
    assert old.changes() == ["mlnxofedinstall --without-fw-update"]
    old.configure(ofed(bundle, "--may-remove=ucx,lustre-client"))
    old.heal()


@pytest.mark.parametrize(
    "code, text", [(28, "disk space"), (172, "lacks packages"), (1, "may have removed")]
)
def test_the_installers_exit_codes_are_explained(old, code, text):
    old.configure(ofed(add_bundle(old, body=f"exit {code}")))
    assert text in old.heal(2)


@pytest.mark.parametrize("arguments", [[], ["--no-reload"]])
def test_a_driver_that_cannot_be_reloaded_needs_a_reboot(old, node, arguments):
    if not arguments:
        node.write("/sys/module/ib_core/refcnt", 3)
    old.configure(ofed(add_bundle(old), *arguments))
    assert "reboot_required" in old.heal(1)
    assert len(old.changes()) == 1


def add_dkms(tools, kernel):
    for version in ("24.10.OFED.24.10.1.1.4.1", "5.8"):
        tools.node.mkdir(f"/var/lib/dkms/mlnx-ofed-kernel/{version}/source")
    tools.add("/usr/sbin/dkms", tools.installs(kernel=kernel))
    return f"dkms install --force -m mlnx-ofed-kernel -v 24.10.OFED.24.10.1.1.4.1 -k {kernel}"


def test_dkms_builds_for_the_next_kernel_under_a_running_job(tools, node):
    node.driver.install(None, NEWER_KERNEL)
    node.add_process(4711, "train.py", "/dev/infiniband/uverbs0")
    call = add_dkms(tools, NEWER_KERNEL)
    tools.configure({"name": "rebuild-dkms-next"}, standalone=False)
    assert f"headers of the kernel {NEWER_KERNEL}" in tools.refusal()
    tools.add_headers(NEWER_KERNEL)
    tools.heal()
    assert tools.changes() == [call]


def test_dkms_builds_for_the_running_kernel_and_reloads(ibmedic, tools, node):
    node.driver.install(None)
    node.driver.load(None)
    tools.add_headers()
    call = add_dkms(tools, KERNEL)
    tools.configure({"name": "rebuild-dkms"}, expect={"driver": {"flavor": "vendor"}})
    assert "driver_kernel_mismatch driver" in ibmedic.findings()
    tools.heal()
    assert (
        tools.changes()[0] == call and node.read("/sys/module/mlx5_core/version") == "24.10-1.1.4"
    )


def test_a_network_direct_vm_gets_its_hosts_driver_and_no_ofed(ibmedic):
    node = catalog.network_direct(ibmedic.root)
    azure.write_kvp_pool(node, NdDriverVersion="151.0")
    tools = StandIns(ibmedic, node)
    tools.add(
        "/usr/bin/rpm", f'case "$*" in -qlp*rhel74*) echo /lib/modules/{KERNEL}/extra/x.ko ;; esac'
    )
    wrong = [
        {**ofed("/opt/x"), "checks": ["nd_driver_mismatch"]},
        {
            "name": "own",
            "checks": ["nd_driver_mismatch"],
            "command": ["/bin/sh", "-c", "/opt/mlnxofedinstall"],
        },
    ]
    tools.configure(*wrong, expect={})
    assert tools.refusal().count("Network Direct VM") == 2

    def files(release, host):
        return [
            f"/opt/microsoft/rdma/{release}/{kind}microsoft-hyper-v-rdma-4.2.3.1.{host}-20180209.x86_64.rpm"
            for kind in ("kmod-", "")
        ]

    for path in files("rhel74", 144) + files("rhel75", 151):
        node.write(path, "")
    tools.configure(*wrong, {"name": "install-network-direct"}, expect={})
    assert "has no microsoft-hyper-v-rdma for the host's 151.0" in tools.refusal()
    for path in files("rhel74", 151):
        node.write(path, "")
    assert "reboot_required" in tools.heal(1)
    assert tools.changes() == [
        "rpm --upgrade --oldpackage --replacepkgs " + " ".join(files("rhel74", 151))
    ]


def add_handler(tools, code, body, **settings):
    handler = tools.node.add_extension("error", code, sequence=3, age=86400)
    manifest = [
        {"handlerManifest": {"installCommand": "no", "enableCommand": "scripts/main.sh --enable"}}
    ]
    tools.node.write(f"{handler}/HandlerManifest.json", json.dumps(manifest).replace("/", "\\/"))
    tools.add(f"{handler}/scripts/main.sh", body)
    allow = ["volatile_state", "extension_over_working_driver"]
    tools.configure(
        {"name": "rerun-extension", "args": ["--quiet-for=1"]}, **{"allow": allow, **settings}
    )


def reports(*statuses):
    """As a handler does: in the background, in its own folder, under the sequence number."""
    writes = [
        f"echo '{status_text(*status)}' >status/$ConfigSequenceNumber.status" for status in statuses
    ]
    return f"({'; sleep 1.5; '.join(writes)}) &"


def test_the_extension_is_run_again_and_waited_for(tools):
    add_handler(tools, 14, reports(("transitioning", 0), ("success", 0)))
    tools.heal()
    assert tools.changes() == ["main.sh --enable"]


def test_the_extension_is_not_run_over_a_working_driver_or_for_a_hopeless_code(tools, node):
    add_handler(tools, 14, "", allow=["volatile_state"])
    assert "picks its own version" in tools.refusal()
    add_handler(tools, 13, "")
    assert "does not change with a retry" in tools.refusal()


@pytest.mark.parametrize(
    "body, text",
    [("", "az vm extension set"), (reports(("error", 14)), "with the code 14")],
    ids=["idle", "fails"],
)
def test_an_extension_that_does_not_succeed(tools, body, text):
    add_handler(tools, 14, body)
    said = tools.heal(2)
    assert text in said and "SECRET" not in said


def test_ipoib_is_brought_up_with_its_mode_and_mtu(tools, node):
    node.write_all("/sys/class/net/ib0", flags="0x1002", operstate="down")

    def expect(**ipoib):
        tools.configure({"name": "ipoib-up"}, expect={"ipoib": ipoib})

    expect(mode="connected")
    assert "cannot do connected mode" in tools.refusal()
    node.write("/sys/class/net/ib0/address", "80" + node.read("/sys/class/net/ib0/address")[2:])
    expect(mode="connected", mtu=4092)
    tools.heal()
    assert [node.read(f"/sys/class/net/ib0/{name}") for name in ("mode", "mtu", "operstate")] == [
        "connected",
        "4092",
        "up",
    ]
    expect(mtu=65520)
    assert "keeps the MTU of ib0 at 2044" in tools.heal(2)


def test_the_agents_rdma_switch_is_set_only_on_an_idle_node(tools, node):
    original = "# OS.EnableRDMA=y\r\nOS.EnableRDMA = yes\r\nLogs.Verbose=n"
    node.write(azure.AGENT_CONFIG, original.encode())
    node.write("/proc/1/net/fib_trie", "     |-- 127.0.0.1\n        /32 host LOCAL")
    node.add_process(4711, "train.py", "/dev/infiniband/uverbs0")
    tools.add("/usr/bin/systemctl", '[ "$2" != walinuxagent.service ]')
    tools.configure({"name": "enable-agent-rdma"}, expect={"ipoib": {"interfaces": 1}})
    assert "(busy)" in tools.refusal()
    node.remove("/proc/4711")
    tools.heal()
    assert tools.changes() == ["systemctl restart waagent"]
    assert (
        node.path(azure.AGENT_CONFIG).read_bytes()
        == b"# OS.EnableRDMA=y\r\nLogs.Verbose=n\nOS.EnableRDMA=y\n"
    )
    assert node.path(azure.AGENT_CONFIG + ".before-ibmedic").read_bytes() == original.encode()


@pytest.mark.parametrize(
    "remedy, text",
    [
        ({"name": "reload-drivr"}, 'such as "reload-driver"'),
        ({**RELOAD, "disruptive": False}, "is disruptive, whatever"),
        ({**RELOAD, "after": ["mount", "-a"]}, "absolute path"),
    ],
)
def test_a_wrong_remedy_is_refused_with_the_config(ibmedic, tools, remedy, text):
    tools.configure(remedy)
    assert text in ibmedic.run("config", code=3).stderr


def test_the_built_program_finds_its_hooks_and_its_config_reads_back(ibmedic):
    ibmedic.configure(
        healing={
            "maintenance_windows": ["Sat 02:00-06:00"],
            "remedies": [{**RELOAD, "after": ["/bin/true"]}],
        }
    )
    printed = ibmedic.run("config").stdout
    [folder] = [
        line.split()[1].strip('"') for line in printed.splitlines() if "hooks_directory" in line
    ]
    assert subprocess.run([f"{folder}/reload-driver"], capture_output=True).stderr.endswith(
        b"heal`\n"
    )
    ibmedic.config.write_text(printed)
    assert ibmedic.run("config").stdout == printed
