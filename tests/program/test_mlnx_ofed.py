"""reinstall-mlnx-ofed on scratch trees. A script stands in for the vendor's installer."""

import hashlib
import platform
import subprocess

import pytest

from harness import tool
from hosts.catalog import RELEASE
from hosts.node import KERNEL
from repairs import attempts
from stand_ins import OLD, StandIns

RELOAD = {"name": "reload-driver"}


@pytest.fixture
def old(ibmedic, node):
    tools = StandIns(ibmedic, node)
    node.driver.use(OLD)
    tools.add_headers()
    return tools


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
    "code, text", [(28, "disk space"), (172, "lacks packages"), (1, "exited with 1")]
)
def test_the_installers_exit_codes_are_explained(old, code, text):
    old.configure(ofed(add_bundle(old, body=f"exit {code}")))
    said = old.heal(2)
    assert text in said and "mlx5_core is still loaded, and one is on disk" in said


@pytest.mark.parametrize("arguments", [[], ["--no-reload"]])
def test_a_driver_that_cannot_be_reloaded_needs_a_reboot(old, node, arguments):
    if not arguments:
        node.write("/sys/module/ib_core/refcnt", 3)
    old.configure(ofed(add_bundle(old), *arguments))
    assert "reboot_required" in old.heal(1)
    assert len(old.changes()) == 1


def test_an_ignored_process_blocks_only_an_install_that_reloads(old, node):
    node.add_process(900, "telemetry", "/dev/infiniband/umad0")
    old.configure(ofed(add_bundle(old)), ignore_processes=["telemetry"])
    assert "(ignored_process)" in old.refusal()
    old.configure(ofed(add_bundle(old), "--no-reload"), ignore_processes=["telemetry"])
    assert "reboot_required" in old.heal(1)


def add_perl_bundle(tools, start, end=""):
    """The installer is Perl, and takes half of its library through common.pl."""
    tools.add("/usr/bin/perl", f'exec {tool("perl")} "$@"')
    bundle = add_bundle(tools)
    tools.node.write(f"{bundle}/mlnxofedinstall", f"#!{tool('perl')}\n{start}\n")
    tools.node.write(f"{bundle}/common.pl", f"use strict;\n{end}\n1;")
    return bundle


@pytest.mark.parametrize("scripts", [("use File::Absent;", ""), ("", "use File::Absent;")])
def test_a_missing_perl_module_is_refused(old, node, scripts):
    folder = node.path(add_perl_bundle(old, *scripts))
    subprocess.run(["tar", "-czf", "ofed.tgz", f"./{folder.name}"], cwd=folder.parent, check=True)
    for bundle in (f"/opt/{folder.name}", "/opt/ofed.tgz"):
        old.configure(ofed(bundle))
        assert "needs the Perl module File::Absent" in old.refusal()
    assert not list(node.path("/var/tmp").iterdir())


def test_exit_code_2_is_a_success_only_with_the_driver_on_disk(ibmedic, old):
    old.configure(ofed(add_perl_bundle(old, "require File::Absent;")))
    assert "died of a missing file or Perl module" in old.heal(2)
    old.configure(ofed(add_bundle(old, body="exit 2")))
    assert f"has not put {RELEASE} on disk" in old.heal(2)
    assert not [line for line in old.changes() if line.startswith("rmmod")]
    old.configure(ofed(add_bundle(old, body=f"{old.installs()}; exit 2")))
    old.heal()


ROCKY = 'ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="8.9"'
UBUNTU = 'ID=ubuntu\nID_LIKE=debian\nVERSION_ID="22.04"'


@pytest.mark.parametrize(
    "distro, system, flags, fits",
    [
        ("ubuntu22.04", UBUNTU, [], True),
        ("ubuntu20.04", UBUNTU, [], False),
        ("rhel8.9", UBUNTU, [], False),
        ("rhel8.9", ROCKY, [], True),
        ("rhel8.8", ROCKY, [], False),
        ("rhel8.8", ROCKY, ["--skip-distro-check"], True),
        ("rhel8.8", ROCKY, ["--distro", "RHEL8.8"], True),
        ("skip-distro-check", ROCKY, [], True),
        ("sles15sp5", 'ID="sles"\nVERSION_ID="15.5"', [], True),
        ("sles15sp4", 'ID="sles"\nVERSION_ID="15.5"', [], False),
        ("debian12.5", 'ID=debian\nVERSION_ID="12"', [], True),
        ("debian12.1", 'ID=debian\nVERSION_ID="12"', [], False),
        ("fc32", "ID=fedora\nVERSION_ID=32", [], True),
    ],
)
def test_a_bundle_for_another_distribution_is_refused(old, node, distro, system, flags, fits):
    bundle = add_bundle(old)
    node.write_all(bundle, distro=distro, **{".arch": platform.machine()})
    node.write_all("/etc", **{"os-release": system, "debian_version": "12.5"})
    done = old.run_hook("reinstall-mlnx-ofed", bundle, "--", *flags, STEP="check")
    assert (done.returncode == 0) == fits
    assert fits or f"the bundle is for {distro}" in done.stdout


def test_a_bundle_for_another_architecture_is_refused(old, node):
    old.configure(ofed(bundle := add_bundle(old)))
    node.write(f"{bundle}/.arch", "ppc64le")
    assert "is for the architecture ppc64le" in old.refusal()


def test_dependents_of_both_lists_of_debs_are_found_beforehand(old, node):
    """The real dpkg and apt answer, from a database of the test's own."""
    installed = {
        "libibverbs1": "",
        "perftest": "libibverbs1",
        "libfabric1": "libibverbs1",
        "solver": "libfabric1",
        "ucx": "",
        "openmpi-bin": "",
        "vim": "",
    }
    status = [
        f"Package: {name}\nStatus: install ok installed\nVersion: 1\nArchitecture: all\n"
        f"Maintainer: tests\nDescription: none\n" + f"Depends: {needs}\n" * bool(needs)
        for name, needs in installed.items()
    ]
    node.write("/var/lib/dpkg/status", "\n".join(status))
    node.mkdir("/etc/apt/apt.conf.d")
    node.write("/apt.conf", f'Dir "{node.root}"; Dir::Cache ""; Dir::Log "/dev/null";')
    old.add("/usr/bin/dpkg-query", f'exec {tool("dpkg-query")} --admindir=$R/var/lib/dpkg "$@"')
    old.add("/usr/bin/apt-get", f'APT_CONFIG=$R/apt.conf exec {tool("apt-get")} "$@"')
    old.add("/usr/sbin/ofed_uninstall.sh", "my @remove_debs = qw( libibverbs1 ucx );")
    bundle = add_bundle(old, body=f"{old.installs()}; exit\nmy @remove_debs = qw(ucx openmpi);")
    node.write(f"{bundle}/DEBS/perftest_24.10.0-0.65_amd64.deb", "")
    old.configure(ofed(bundle, "--may-remove=libfabric1"))
    assert "it would remove openmpi-bin solver;" in old.refusal()
    old.configure(ofed(bundle, "--may-remove=libfabric1,solver,openmpi-bin"))
    old.heal()


def test_dependents_of_rpms_are_found_beforehand(old, node):
    """The real rpm answers, from a database of the test's own."""
    packages = {"ucx": "", "ucx-ib": "ucx", "mpi": "ucx-ib", "solver": "mpi", "vim": ""}
    spec = "Name: all\nVersion: 1\nRelease: 1\nSummary: none\nLicense: none\nBuildArch: noarch\n%description\n"
    for name, needs in packages.items():
        spec += f"%package -n {name}\nSummary: none\n" + f"Requires: {needs}\n" * bool(needs)
        spec += f"%description -n {name}\n%files -n {name}\n"
    node.write("/build/all.spec", spec)
    build, database = node.path("/build"), f"--dbpath={node.path('/build/database')}"
    run = dict(check=True, capture_output=True, cwd=build)
    subprocess.run([tool("rpmbuild"), database, f"-D_topdir {build}", "-bb", "all.spec"], **run)
    subprocess.run([tool("rpm"), database, "-i", "--justdb", *build.glob("RPMS/*/*")], **run)
    old.add("/usr/bin/rpm", f'exec {tool("rpm")} {database} "$@"')
    node.write("/usr/bin/ofed_info", node.read("/usr/bin/ofed_info") + "\necho -----; echo ucx-ib")
    node.path("/usr/bin/ofed_info").chmod(0o755)
    bundle = add_bundle(old)
    node.write(f"{bundle}/RPMS/ucx-1.18.0-1.2410068.x86_64.rpm", "")
    old.configure(ofed(bundle))
    assert "it would remove mpi solver;" in old.refusal()
    old.configure(ofed(bundle, "--may-remove=mpi,solver-1-1.noarch"))
    old.heal()


def test_a_stop_after_the_old_stack_was_removed_says_that_the_driver_is_gone(old):
    complaint = r"Those packages should be removed before uninstalling it:\n\nmpi\n\nTo force it"
    body = f"rm -r $R/lib/modules/{KERNEL}/updates; printf '{complaint}'; exit 174"
    old.configure(ofed(add_bundle(old, body=body)))
    said = old.heal(2)
    assert "it would remove mpi;" in said and "the driver is gone from the disk" in said


def test_secure_boot_is_refused_what_the_installer_would_not_sign(old, node):
    old.lock_down()
    old.configure(ofed(bundle := add_bundle(old, kernels="4.18.0-513")))
    assert "would be unsigned" in old.refusal()
    node.mkdir(f"{bundle}/DEBS")
    assert "DKMS has no key" in old.refusal()
    node.remove(f"{bundle}/DEBS")
    node.write(f"{bundle}/.supported_kernels", KERNEL)
    assert "is unsigned" in old.heal(2)
    assert old.changes() == ["mlnxofedinstall --without-fw-update"]
    node.driver.use(None)
    assert "the vendor's key is not enrolled" in old.refusal()
