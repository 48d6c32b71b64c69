"""The hooks that install packages, and our own .rpm, with the real apt, dnf, zypper and rpm.

The node is made up, and kmod and ip are stand-ins. test_repair.py has apt on a real kernel.
"""

import fcntl
import shutil

import pytest

from harness import eventually, package as built_package
from hosts import azure, catalog
from hosts.catalog import RELEASE
from hosts.modules import module_version
from hosts.node import KERNEL, Node
from package_root import PROGRAMS, Package, PackageNode, make_template, run

OLD = "23.10-2.1.3.1"
DRIVER = "kmod-mlnx-ofed-kernel"
# The vendor's kernel packages have versions of this form.
OLD_VERSION, VERSION = "23.10.OFED.23.10.2.1.3.1", "24.10.OFED.24.10.1.1.4.1"
NEEDS_DRIVER = f"{DRIVER} = {VERSION}"
LONG_NAME = "a-client-with-a-name-so-long-that-dnf-gives-it-a-line-to-itself"
DELETE_MODULES = f"rm -r /lib/modules/{KERNEL}/updates"

every_manager = pytest.mark.parametrize("manager", PROGRAMS)
rpm_managers = pytest.mark.parametrize("manager", ["dnf", "zypper"])


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("template")

    def modules(release):
        (staged := Node(directory / release)).driver.install(release)
        for other in ("etc", "proc", "sys"):
            staged.remove(other)
        return staged.root

    return make_template(
        directory,
        [
            Package(DRIVER, OLD_VERSION, files=modules(OLD)),
            Package(DRIVER, VERSION, files=modules(RELEASE)),
            Package("doca-ofed", "2.5"),
            Package("doca-ofed", "2.9", NEEDS_DRIVER),
            Package("doca-replacing", "2.9", NEEDS_DRIVER, replaces="lustre-client"),
            Package("doca-conflicting", "2.9", NEEDS_DRIVER, conflicts=LONG_NAME),
            Package("doca-flashing", "2.9", "mlnx-fw-updater"),
            Package("doca-incomplete", "2.9", "nowhere"),
            Package("doca-failing", "2.9", before_install="exit 1"),
            Package("doca-destroying", "2.9", before_install=f"{DELETE_MODULES}; exit 1"),
            Package("doca-grumbling", "2.9", NEEDS_DRIVER, after_install="exit 1"),
            Package("mlnx-fw-updater", "24.10"),
            Package("mlnx-ofed-kernel-dkms", "25.10.OFED.25.10.1.7.1.1"),
            Package("srp-dkms", "24.10"),
            Package("lustre-client", "2.15"),
            Package(LONG_NAME, "1.15"),
            Package("ucx", "1.15"),
        ],
    )


@pytest.fixture
def new_node(ibmedic, template, manager):
    """Makes the test's node, and deletes its thousands of files afterwards."""
    yield lambda kind: PackageNode(ibmedic, template, manager, kind)
    shutil.rmtree(ibmedic.root)


@pytest.fixture
def old(new_node):
    """The old driver is loaded, and is on disk as a package."""

    def without_driver(root):
        (node := catalog.one_card(root)).driver.uninstall()
        node.driver.load(OLD)
        return node

    tools = new_node(without_driver)
    tools.install(f"{DRIVER}-{OLD_VERSION}")
    return tools


def file_of(tools, name):
    return f"/packages/{name}.{'deb' if tools.manager == 'apt' else 'rpm'}"


def loaded(tools):
    return tools.node.read("/sys/module/mlx5_core/version")


def assert_heals(tools):
    assert "healed" in tools.heal()
    assert tools.installed()[DRIVER] == VERSION and loaded(tools) == module_version(RELEASE)


def failure(tools):
    """What a failed attempt says. It must have left the loaded driver alone."""
    said = tools.heal(2)
    assert tools.changes() == [] and loaded(tools) == module_version(OLD)
    return said


@every_manager
def test_a_dry_run_names_the_changes_and_an_installed_package_is_upgraded(ibmedic, old):
    old.install("doca-ofed-2.5")
    before = old.installed()
    # Neither dnf nor zypper may take this for an answer to the simulation's question.
    old.use("doca-ofed", "--", "-y")
    said = ibmedic.run("heal", "--healing.mode=dry-run").stdout
    assert f"would install {DRIVER} {VERSION}-1" in said and "would install doca-ofed 2.9-1" in said
    assert old.installed() == before and old.changes() == []
    assert_heals(old)
    assert old.installed() == {DRIVER: VERSION, "doca-ofed": "2.9"}


@every_manager
@pytest.mark.parametrize(
    "package, victim",
    [("doca-replacing", "lustre-client"), ("doca-conflicting", LONG_NAME)],
    ids=["replaced", "in conflict"],
)
def test_a_package_is_removed_only_with_leave(old, package, victim):
    old.install("lustre-client-2.15", f"{LONG_NAME}-1.15")
    others = old.installed().keys() - {victim}
    old.use(package)
    assert "--may-remove can allow" in old.refusal()
    old.use(package, "--may-remove=ucx")
    assert f"it would remove {victim};" in old.refusal()
    old.use(package, f"--may-remove=ucx,{victim}")
    assert_heals(old)
    assert old.installed().keys() == others | {package}


@every_manager
def test_what_would_do_harm_or_cannot_work_is_refused_with_its_cause(old):
    old.install("doca-ofed-2.5")
    old.node.remove(f"/lib/modules/{KERNEL}/build")
    for arguments, cause in [
        (["doca-flashing"], "mlnx-fw-updater would flash"),
        (["mlnx-ofed-kernel-dkms"], "25.10.1.7.1 is not the expected"),
        (["doca-ofed", "srp-dkms"], f"the headers of the kernel {KERNEL}"),
        (["doca-ofed", "nowhere"], "no repository that it can read has such a package"),
        (["doca-incomplete"], "no repository has a package that is needed"),
        (["doca-ofed", "--", "--nonsense"], "does not know a flag after --"),
        (["doca-ofed", "--nonsense"], "flags go after --"),
    ]:
        old.use(*arguments)
        assert cause in old.refusal(), arguments


@every_manager
def test_a_downgrade_needs_the_expected_version(old):
    old.install(f"{DRIVER}-{VERSION}", "doca-ofed-2.9")
    old.node.driver.load(RELEASE)
    unsigned = ["--", "--allow-unsigned-rpm"] * (old.manager == "zypper")
    older, expect = file_of(old, "doca-ofed-2.5"), {"driver": {"version": OLD}}
    old.use(older, *unsigned, expect=expect)
    assert "doca-ofed is older than the installed one" in old.refusal()
    old.use(older, file_of(old, f"{DRIVER}-{OLD_VERSION}"), *unsigned, expect=expect)
    old.heal()
    assert old.installed() == {DRIVER: OLD_VERSION, "doca-ofed": "2.5"}
    assert loaded(old) == module_version(OLD)


@every_manager
def test_nothing_to_install_is_refused_unless_the_right_driver_only_waits_for_a_reload(old):
    old.install("ucx-1.15")
    old.use("ucx")
    assert "has nothing new to install for ucx" in old.refusal()
    old.install(f"{DRIVER}-{VERSION}")
    assert_heals(old)


@pytest.mark.parametrize("manager", ["dnf"])
def test_nothing_to_install_is_left_to_dkms_if_that_has_the_right_source(ibmedic, old):
    """Only the precondition runs, and it does not call DKMS."""
    old.install("ucx-1.15")
    old.node.driver.install(OLD, built_for="5.15.0-1080-generic")
    old.add_headers()
    for program in ("dkms", "depmod"):
        old.add(f"/usr/sbin/{program}")
    old.use("ucx")
    old.node.mkdir(f"/var/lib/dkms/mlnx-ofed-kernel/{OLD_VERSION}/source")
    assert f"DKMS has {OLD_VERSION}, not the expected" in old.refusal()
    old.node.mkdir(f"/var/lib/dkms/mlnx-ofed-kernel/{VERSION}/source")
    said = ibmedic.run("heal", "--healing.mode=dry-run").stdout
    assert f"would build mlnx-ofed-kernel/{VERSION}" in said


@pytest.mark.parametrize("manager", ["apt"])
def test_apt_puts_back_the_deleted_modules_of_a_package(old):
    old.install(f"{DRIVER}-{VERSION}")
    old.run("sh", "-c", DELETE_MODULES)
    old.use(DRIVER)
    assert_heals(old)


@every_manager
def test_a_package_that_is_held_back_is_named_as_the_cause_and_a_flag_frees_it(old):
    if old.manager == "apt":
        old.run("apt-mark", "hold", DRIVER)
        cause, flag = "is held", "--allow-change-held-packages"
    elif old.manager == "dnf":
        old.node.append("/etc/dnf/dnf.conf", "exclude=kernel* kmod*")
        cause, flag = "excludes a package", "--disableexcludes=main"
    else:
        old.run("zypper", "addlock", DRIVER)
        cause, flag = "is locked", None
    for package in ("doca-ofed", DRIVER):
        old.use(package)
        assert cause in (said := old.refusal())
    if flag:
        assert f"`-- {flag}`" in said
        old.use(DRIVER, "--", flag)
        assert_heals(old)


@rpm_managers
def test_a_repository_that_is_gone_and_not_needed_is_no_failure(old):
    old.add_repository("gone")
    if old.manager == "zypper":
        old.run("zypper", "--non-interactive", "install", "ucx", code=106)
    old.use("doca-ofed")
    assert_heals(old)


@rpm_managers
def test_a_scriptlet_that_fails_after_the_right_driver_is_on_disk_is_no_failure(old):
    old.use("doca-grumbling")
    assert_heals(old)


@every_manager
def test_a_failed_install_says_what_is_left_and_unloads_nothing(old):
    old.use("doca-failing")
    intact = failure(old)
    old.use("doca-destroying")
    destroyed = failure(old)
    assert f"{old.manager} cannot install doca-failing" in intact
    assert "mlx5_core is still loaded, and one is on disk" in intact
    assert "mlx5_core is still loaded, and the driver is gone from the disk" in destroyed


@pytest.mark.parametrize("manager", ["dnf"])
def test_an_install_that_does_not_bring_the_driver_unloads_nothing(old):
    old.use("ucx")
    assert "did not bring the expected driver" in failure(old)


@pytest.mark.parametrize("manager", ["zypper"])
def test_a_package_of_unsigned_modules_unloads_nothing_under_secure_boot(old):
    old.lock_down()
    old.use("doca-ofed")
    said = failure(old)
    assert "mlx5_core on disk is unsigned" in said and "the old driver was left running" in said


def heal_beside_lock(ibmedic, tools, release):
    """The lock is released once the manager has failed on it."""
    program = PROGRAMS[tools.manager]
    tools.add(
        f"/usr/local/bin/{program}",
        f'/usr/bin/{program} "$@" || {{ code=$?; touch /refused; exit $code; }}',
    )
    tools.use("doca-ofed")
    healing = ibmedic.start(ibmedic.command("heal"))
    eventually(tools.node.path("/refused").exists, 120)
    release()
    assert healing.process.wait(120) == 0, healing.log
    assert ibmedic.results() == ["healed"]


@pytest.mark.parametrize("manager", ["apt"])
@pytest.mark.parametrize("path", ["/var/lib/dpkg/lock-frontend", "/var/cache/apt/archives/lock"])
def test_apts_lock_is_waited_for(ibmedic, old, path):
    with old.node.path(path).open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        heal_beside_lock(ibmedic, old, lock.close)


@pytest.mark.parametrize("manager", ["zypper"])
def test_zyppers_lock_is_waited_for(ibmedic, old):
    old.node.write_all("/proc/4711", status="State:\tS (sleeping)", cmdline="packagekitd")
    old.node.write("/run/zypp.pid", 4711)
    heal_beside_lock(ibmedic, old, lambda: old.node.remove("/proc/4711"))


@pytest.mark.parametrize("manager", ["apt"])
def test_a_lock_that_stays_defers_the_repair(ibmedic, old):
    # bash starts its clock at SECONDS, so the wait is over at once.
    command = ["/usr/bin/env", "SECONDS=300", old.hooks / "install-packages", "doca-ofed"]
    old.configure({"name": "late", "checks": ["driver_drift"], "command": command})
    with old.node.path("/var/lib/dpkg/lock-frontend").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        old.heal(None)
    assert ibmedic.results() == ["deferred"] and old.changes() == []


@pytest.mark.parametrize("manager", ["apt"])
def test_an_interrupted_dpkg_is_refused(old):
    old.node.write("/var/lib/dpkg/updates/0000", b"")
    assert "dpkg was interrupted" in old.run("apt-get", "install", "ucx", code=100)
    old.use("doca-ofed")
    assert "dpkg --configure -a" in old.refusal()


@pytest.mark.parametrize("manager", ["apt"])
def test_needrestart_is_suspended(old):
    """needrestart's hooks for dpkg and apt are real.

    The program that they start needs a live /proc, so it is a stand-in.
    """
    old.node.remove("/usr/sbin/needrestart")
    old.add("/usr/sbin/needrestart")
    old.use("doca-ofed")
    assert_heals(old)
    assert "needrestart " not in old.changes()
    old.run("apt-get", "install", "ucx")
    assert "needrestart " in old.changes()


@pytest.mark.parametrize("manager", ["dnf"])
def test_rpm_takes_network_direct_back_to_the_hosts_older_version(ibmedic, new_node, tmp_path):
    tools = new_node(catalog.network_direct)
    azure.write_kvp_pool(tools.node, NdDriverVersion="142.0")
    folder = tools.node.path("/opt/microsoft/rdma")

    def build(host, kernel, place, requires=""):
        azure.install_network_direct(staged := Node(tmp_path / place), host, kernel)
        for other in ("boot", "etc", "proc", "sys"):
            staged.remove(other)
        name, version, paths = "microsoft-hyper-v-rdma", f"4.2.3.1.{host}", []
        for package in (
            Package(f"kmod-{name}", version, requires, files=staged.root),
            Package(name, version, f"kmod-{name} = {version}"),
        ):
            package.build_rpm(tmp_path, folder / place)
            built = folder / place / f"{package.name}-{version}.rpm"
            path = built.rename(built.with_name(f"{built.stem}-1.noarch.rpm"))
            paths.append(f"/{path.relative_to(tools.root)}")
        return paths

    tools.run("rpm", "--install", *build(144, KERNEL, "installed"))
    build(142, "3.10.0-862.el7.x86_64", "other-kernel")
    tools.configure({"name": "install-network-direct"}, expect={})
    assert "has no microsoft-hyper-v-rdma for the host's 142.0" in tools.refusal()
    build(142, KERNEL, "this-kernel", requires="nowhere")
    assert "rpm refuses" in tools.refusal()
    build(142, KERNEL, "this-kernel")
    assert "reboot_required" in tools.heal(1)
    assert list(tools.installed().values()) == ["4.2.3.1.142"] * 2


@pytest.fixture(scope="module")
def our_rpms(tmp_path_factory):
    """Returns a folder with ibmedic's .rpm, an upgrade of it, and a package for its needs.

    The upgrade is built from the same files and scriptlets.
    """
    built = built_package("rpm")
    work = tmp_path_factory.mktemp("ours")
    (folder := work / "rpms").mkdir()
    shutil.copy(built, folder / "ibmedic.rpm")
    query = ["rpm", f"--dbpath={work}/database"]
    run(*query, f"--root={work}/files", "--install", "--nodeps", "--noscripts", built)
    for path in (work / "files").iterdir():
        if path.name != "usr":
            shutil.rmtree(path)
    post, preun = (run(*query, "-qp", "--qf", f"%{{{tag}}}", built) for tag in ("POSTIN", "PREUN"))
    for package in (
        Package("ibmedic", "999", files=work / "files", after_install=post, before_removal=preun),
        # rpm does not know that Debian's packages have brought these.
        Package("system", "1", provides="glibc = 2.28, bash, /bin/sh"),
    ):
        package.build_rpm(work, folder)
    return folder


@pytest.fixture
def bare(new_node, our_rpms):
    tools = new_node(Node)
    shutil.copytree(our_rpms, tools.node.path("/ours"))
    tools.node.remove("/usr/bin/deb-systemd-invoke")
    tools.run("rpm", "--install", "/ours/system-1.rpm")
    return tools


@rpm_managers
def test_our_rpm_is_installed_upgraded_and_removed(bare):
    def manage(verb, package):
        flags = ["--allow-unsigned-rpm"] * (bare.manager == "zypper" and verb == "install")
        assert "scriptlet failed" not in bare.run(bare.manager, verb, "-y", *flags, package)

    config = bare.node.path("/etc/ibmedic/config.yaml")
    wanted = bare.node.path("/etc/systemd/system/multi-user.target.wants")
    manage("install", "/ours/ibmedic.rpm")
    assert (
        config.read_text() == bare.node.path("/usr/share/ibmedic/examples/config.yaml").read_text()
    )
    assert bare.run("rpm", "--verify", "ibmedic") == ""
    assert [path.name for path in wanted.glob("ibmedic*")] == ["ibmedic.service"]

    config.write_text("expect: {ports: 8}\n")
    bare.node.write("/var/lib/ibmedic/journal.json", "kept")
    bare.run("systemctl", "enable", "ibmedic-wait.service")
    manage("install", "/ours/ibmedic-999.rpm")
    assert bare.installed()["ibmedic"] == "999" and len(list(wanted.glob("ibmedic*"))) == 2

    manage("remove", "ibmedic")
    assert not list(wanted.glob("ibmedic*"))
    assert not [path for path in bare.node.path("/usr").rglob("*ibmedic*") if path.is_file()]
    assert config.read_text() == "expect: {ports: 8}\n"
    assert bare.node.read("/var/lib/ibmedic/journal.json") == "kept"


@pytest.mark.parametrize("manager", ["dnf"])
def test_our_scriptlets_start_restart_and_stop_the_service(bare):
    """No systemd runs in a chroot, so here its client is a stand-in."""
    bare.node.mkdir("/run/systemd/system")
    bare.node.remove("/bin/systemctl")
    bare.add("/bin/systemctl")

    def calls_of(*arguments):
        bare.node.remove("/calls")
        bare.run("rpm", *arguments)
        return [call.removeprefix("systemctl ").removeprefix("--quiet ") for call in bare.changes()]

    first = ["enable ibmedic.service", "daemon-reload", "start ibmedic.service"]
    again = ["daemon-reload", "try-restart ibmedic.service"]
    assert calls_of("--install", "/ours/ibmedic.rpm") == first
    assert calls_of("--upgrade", "/ours/ibmedic-999.rpm") == again
    assert calls_of("--upgrade", "--oldpackage", "/ours/ibmedic.rpm") == again
    assert calls_of("--erase", "ibmedic") == [
        "stop ibmedic.service ibmedic-sweep.timer",
        "disable ibmedic.service ibmedic-wait.service ibmedic-sweep.timer",
    ]
    assert not list(bare.node.path("/usr").rglob("*ibmedic*"))
