"""Why a module is not loaded. The kernel's lines are in the forms of kernel/module/."""

import json
import lzma

import pytest

from hosts.catalog import RELEASE
from hosts.modules import module_file
from hosts.node import KERNEL
from kernel_lines import text_of, verdict_with

MODULES = f"/lib/modules/{KERNEL}"
SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
LOCKDOWN = "/sys/kernel/security/lockdown"
SIG_ENFORCE = "/sys/module/module/parameters/sig_enforce"
ON, OFF = b"\x06\0\0\0\x01", b"\x06\0\0\0\0"
SIGNATURE = b"\x30" * 400 + b"~Module signature appended~\n"
CAUSES = ["not on disk", "Secure Boot", "for its symbols", "another kernel", "blacklisted"]


def assert_names_only(cause, finding):
    text = text_of(finding)
    assert [each for each in CAUSES if each in text] == [cause] * bool(cause), text
    assert finding["advice"].count("Run `modprobe") == (not cause), text


def file_of(module):
    return f"{MODULES}/updates/dkms/{module}.ko"


def sign(node, module):
    node.write(file_of(module), node.path(file_of(module)).read_bytes() + SIGNATURE)


def edit_index(node, old, new):
    index = node.read(f"{MODULES}/modules.dep")
    assert old in index
    node.write(f"{MODULES}/modules.dep", index.replace(old, new))


def take_off_disk(node, module):
    node.remove(file_of(module))
    edit_index(node, f"updates/dkms/{module}.ko:", "")


@pytest.fixture(params=["mlx5_ib", "ib_umad", "knem"])
def module(request, ibmedic, node):
    """One that a card needs, one of the RDMA stack that the config asks for, and one outside it."""
    name = request.param
    if name == "knem":
        node.write(file_of(name), module_file(vermagic=f"{KERNEL} SMP"))
        node.append(f"{MODULES}/modules.dep", "updates/dkms/knem.ko:")
    if name == "mlx5_ib":
        node.cards[0].unregister()
    else:
        ibmedic.configure(expect={"modules": [name]})
    node.remove(f"/sys/module/{name}")
    return name


def the_finding(ibmedic, *lines):
    [finding] = verdict_with(ibmedic, *((9000, line) for line in lines))["findings"]
    assert finding["check"] in ("device_unbound", "module_missing")
    return finding


def test_a_module_that_is_only_not_loaded(ibmedic, module):
    finding = the_finding(ibmedic, "other: Unknown symbol ib_register_client (err -2)")
    assert_names_only("", finding)
    assert f"`modprobe {module}`" in finding["advice"]


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_module_that_is_not_on_disk(ibmedic, node, module, is_indexed):
    node.remove(file_of(module)) if is_indexed else take_off_disk(node, module)
    node.write(SECURE_BOOT, ON)
    assert_names_only("not on disk", the_finding(ibmedic))


@pytest.mark.parametrize(
    "files, cause",
    [
        ({SECURE_BOOT: ON}, "Secure Boot"),
        ({LOCKDOWN: "none [integrity] confidentiality"}, "Secure Boot"),
        ({SIG_ENFORCE: "Y", LOCKDOWN: "[none] integrity confidentiality"}, "Secure Boot"),
        ({SECURE_BOOT: OFF, SIG_ENFORCE: "N"}, ""),
        ({SECURE_BOOT: ON, LOCKDOWN: "[none] integrity confidentiality"}, ""),
    ],
)
def test_an_unsigned_module_where_signatures_may_be_demanded(ibmedic, node, module, files, cause):
    for path, content in files.items():
        node.write(path, content)
    finding = the_finding(ibmedic)
    assert_names_only(cause, finding)
    assert ("it is unsigned" in text_of(finding)) == bool(cause)


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_signed_module_is_blamed_only_once_the_kernel_refuses_one(
    ibmedic, node, module, is_packed
):
    node.write(SECURE_BOOT, ON)
    sign(node, module)
    if is_packed:
        node.write(file_of(module) + ".xz", lzma.compress(node.path(file_of(module)).read_bytes()))
        edit_index(node, f"{module}.ko:", f"{module}.ko.xz:")
    assert f"Run `modprobe {module}`" in the_finding(ibmedic)["advice"]
    refused = the_finding(ibmedic, "Loading of module with unavailable key is rejected")
    assert_names_only("Secure Boot", refused)
    assert "Enrol the key" in refused["advice"] and "unsigned" not in text_of(refused)


@pytest.mark.parametrize(
    "line, cause",
    [
        ("{}: Unknown symbol ib_register_client (err -2)", "for its symbols"),
        ("{}: disagrees about version of symbol ib_umem_get", "for its symbols"),
        ("{}: exports duplicate symbol ib_pack (owned by ib_core)", "for its symbols"),
        ("{}: disagrees about version of symbol module_layout", "another kernel"),
        ("{}: version magic '5.4.0 SMP ' should be '5.15.0 SMP '", "another kernel"),
        ("failed to validate module [{}] BTF: -22", "another kernel"),
        ("{}: loading of unsigned module is rejected", "Secure Boot"),
        ("Module {} is blacklisted", "blacklisted"),
    ],
)
def test_a_module_that_the_kernel_refused_by_name(ibmedic, module, line, cause):
    finding = the_finding(ibmedic, line.format(module))
    assert_names_only(cause, finding)
    assert line.format(module) in text_of(finding)


@pytest.mark.parametrize("module", ["mlx5_ib"], indirect=True)
@pytest.mark.parametrize(
    "line, cause",
    [
        ("Loading of unsigned module is rejected", "Secure Boot"),
        (
            "Lockdown: modprobe: unsigned module loading is restricted; see man kernel_lockdown.7",
            "Secure Boot",
        ),
        ("Lockdown: swapper/0: hibernation is restricted; see man kernel_lockdown.7", ""),
        ("mlx_compat: module verification failed: signature and/or required key missing", ""),
    ],
)
def test_a_line_on_signatures_that_names_no_refused_module(ibmedic, module, line, cause):
    assert_names_only(cause, the_finding(ibmedic, line))


@pytest.mark.parametrize("module", ["mlx5_ib"], indirect=True)
@pytest.mark.parametrize(
    "path, text, cause",
    [
        ("/etc/modprobe.d/a.conf", "# no RDMA\r\nblacklist  mlx5-ib\r", "blacklisted"),
        ("/usr/lib/modprobe.d/a.conf", "install mlx5_ib \\\n /bin/false", "blacklisted"),
        ("/run/modprobe.d/a.conf", "alias mlx5_ib off", "blacklisted"),
        ("/proc/cmdline", "ro pw=SECRET modprobe.blacklist=nouveau,mlx5_ib", "blacklisted"),
        ("/proc/cmdline", "module_blacklist=mlx5_ib", "blacklisted"),
        ("/etc/modprobe.d/a.conf", "#blacklist mlx5_ib\nblacklist mlx5_ib_x", ""),
        ("/etc/modprobe.d/a.conf.bak", "blacklist mlx5_ib", ""),
        ("/etc/modprobe.d/a.conf", "install mlx5_ib /opt/load --key SECRET", ""),
    ],
)
def test_a_blacklisted_module(ibmedic, node, module, path, text, cause):
    node.write(path, text)
    finding = the_finding(ibmedic)
    assert_names_only(cause, finding)
    assert not cause or path.replace("/proc/cmdline", "command line") in finding["advice"]
    assert "SECRET" not in json.dumps(ibmedic.capture())


def test_a_file_in_etc_hides_the_distributions_blacklist(ibmedic, node, module):
    node.write("/lib/modprobe.d/rdma.conf", f"blacklist {module}")
    node.write("/etc/modprobe.d/rdma.conf", "")
    assert_names_only("", the_finding(ibmedic))


def test_the_cause_can_lie_with_a_module_that_it_needs(ibmedic, node, module):
    edit_index(node, f"{module}.ko:", f"{module}.ko: kernel/lib/helper.ko updates/dkms/ib_core.ko")
    assert "it needs helper, and helper is not on disk" in text_of(the_finding(ibmedic))
    node.write(f"{MODULES}/kernel/lib/helper.ko", module_file(intree="Y"))
    loaded_since = "ib_core: Unknown symbol backport_dependency_symbol (err -2)"
    assert_names_only("", the_finding(ibmedic, loaded_since))
    refused = the_finding(ibmedic, "helper: Unknown symbol crc32 (err -2)")
    assert "the kernel refused helper for its symbols" in text_of(refused)


def test_no_module_loads_once_loading_is_disabled(ibmedic, node, module):
    node.write("/proc/sys/kernel/modules_disabled", 1)
    text = text_of(the_finding(ibmedic))
    assert "modules_disabled" in text and "modprobe" not in text


def test_the_gpus_module_is_the_gpu_drivers_to_bring(ibmedic, node):
    ibmedic.configure(expect={"modules": ["nvidia-peermem", "nvidia_peermem"]})
    assert "comes with the GPU driver" in the_finding(ibmedic)["advice"]


def test_a_capture_does_not_call_a_module_absent_that_it_never_looked_for(ibmedic, node):
    ibmedic.run("capture", file := ibmedic.directory / "capture.gz")
    ibmedic.configure(expect={"modules": ["xfs"]})
    [finding] = ibmedic.check("--replay", file)["findings"]
    assert_names_only("", finding)


def build_in(node, is_listed):
    node.driver.use(None)
    node.remove(f"{MODULES}/kernel/drivers/infiniband/mlx5_core.ko")
    edit_index(node, "kernel/drivers/infiniband/mlx5_core.ko:", "")
    node.remove("/sys/module/mlx5_core")
    node.write("/sys/module/mlx5_core/parameters/debug_mask", 0)
    if is_listed:
        node.write(f"{MODULES}/modules.builtin", "kernel/drivers/net/mlx5_core.ko")


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_driver_that_is_built_in_is_neither_missing_nor_to_be_replaced(ibmedic, node, is_listed):
    build_in(node, is_listed)
    ibmedic.configure(expect={"modules": ["mlx5_core"]})
    assert ibmedic.findings() == []

    ibmedic.configure(expect={"driver": {"flavor": "vendor", "version": RELEASE}})
    [finding] = ibmedic.check()["findings"]
    assert "mlx5_core is built into this kernel" in finding["advice"]

    ibmedic.configure()
    node.cards[0].unregister()
    node.remove("/sys/module/mlx5_ib")
    edit_index(node, "kernel/drivers/infiniband/mlx5_ib.ko:", "")
    finding = the_finding(ibmedic)
    assert finding["advice"].startswith("mlx5_ib is not loaded: it is not on disk")
    assert f"linux-modules-extra-{KERNEL}" in finding["advice"]


def test_an_expected_module_that_is_built_in_needs_no_folder_in_sysfs(ibmedic, node):
    node.write(f"{MODULES}/modules.builtin", "kernel/drivers/vfio/vfio-pci.ko")
    ibmedic.configure(expect={"modules": ["vfio_pci"]})
    assert ibmedic.findings() == []


@pytest.mark.parametrize("expect", [{}, {"driver": {"version": RELEASE}}])
def test_no_reload_is_advised_into_a_driver_that_secure_boot_refuses(ibmedic, drifted, expect):
    ibmedic.configure(expect=expect)
    drifted.write(SECURE_BOOT, ON)
    [finding] = ibmedic.check()["findings"]
    assert finding["advice"].startswith("Do not reload") and "Secure Boot" in finding["advice"]
    sign(drifted, "mlx5_core")
    [finding] = ibmedic.check()["findings"]
    assert "reload the driver or reboot" in finding["advice"].lower()


@pytest.mark.parametrize(
    "line",
    [
        "mlx5_core {}: probe with driver mlx5_core failed with error -110",
        "mlx5_core: probe of {} failed with error -110",
    ],
)
def test_a_loaded_driver_that_could_not_start_the_card(ibmedic, node, line):
    node.cards[0].unregister()
    node.remove(f"{node.cards[0].pci_path}/driver")
    advice = the_finding(ibmedic, line.format(node.cards[0].address))["advice"]
    assert "failed with error -110" in advice and "modprobe" not in advice
