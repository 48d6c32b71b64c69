"""Whether a job can use the fabric: each way to fail, and each sight that only looks like one."""

import fnmatch
import json
import os
import re
import struct

import pytest

from harness import eventually
from hosts import card, catalog, ready
from hosts.modules import module_file
from hosts.node import KERNEL
from hosts.ready import ACS_ON, KIB, MIB, card_port, gpu_address, gpu_port, root_port, set_acs
from mirror import mounted
from processes import LOGIN, pod_cgroup, slurm_cgroup, start_process
from timelines import events

CHECKS = "verbs_unavailable gpudirect_unavailable gpudirect_redirected memlock_low transport_errors"


@pytest.fixture
def gpus(ibmedic):
    return ready.gpu_rails(ibmedic.root)


@pytest.fixture
def roce(ibmedic):
    return ready.roce_node(ibmedic.root)


def only_finding(ibmedic, check, subject, severity="warning"):
    """Returns its message and its advice."""
    [finding] = ibmedic.check()["findings"]
    assert [finding[key] for key in ("check", "subject", "severity")] == [check, subject, severity]
    return f"{finding['message']} {finding['advice']}"


def assert_fine(ibmedic, check):
    verdict = ibmedic.check()
    assert (verdict["findings"], verdict["checks"][check]) == ([], "ok")


def why_unknown(ibmedic, check):
    verdict = ibmedic.check()
    assert (verdict["status"], verdict["findings"]) == ("ok", [])
    assert verdict["checks"][check] == "unknown"
    return verdict["unknown"][check]["reason"]


def hold(node, process, memlock, cgroup=LOGIN, hard=None, rail=1):
    start_process(node, process, "python", f"/dev/infiniband/uverbs{rail}", cgroup=cgroup)
    ready.set_memlock(node, process, memlock, hard)


def test_a_ready_node_passes_every_check_live_and_from_its_capture(ibmedic, gpus):
    hold(gpus, 900, "unlimited", slurm_cgroup(4711))
    for verdict in ibmedic.check(), ibmedic.replayed():
        assert {verdict["checks"][check] for check in CHECKS.split()} == {"ok"}
        assert verdict["findings"] == []
    assert "SECRET" not in json.dumps(ibmedic.capture())


@pytest.mark.parametrize(
    "collector, check",
    [
        ("readiness", "verbs_unavailable"),
        ("readiness", "memlock_low"),
        ("workloads", "memlock_low"),
    ],
)
def test_acceptance_asks_only_for_the_collector_that_is_off(ibmedic, gpus, collector, check):
    flags = "--acceptance", "--json", f"--no-collector.{collector}"
    verdict = json.loads(ibmedic.run("check", *flags, code=3).stdout)
    advice = re.findall(r"To see it, (.*?)\.(?: |$)", verdict["unknown"][check]["reason"])
    assert advice == [f"add --collector.{collector}"]


def test_a_node_without_the_evidence_is_unknown_and_stays_ok(ibmedic, node):
    assert "infiniband_verbs" in why_unknown(ibmedic, "verbs_unavailable")
    assert "hostPID" in why_unknown(ibmedic, "memlock_low")
    assert not {"gpudirect_unavailable", "gpudirect_redirected"} & set(ibmedic.check()["checks"])


class TestVerbs:
    CHECK = "verbs_unavailable"

    @pytest.mark.parametrize(
        "removed, subject, words",
        [
            (["/sys/class/infiniband_verbs/uverbs2"], "mlx5_2", "has no verbs node"),
            (["/dev/infiniband/uverbs2"], "mlx5_2", "The node has no /dev/infiniband/uverbs2"),
            (["/sys/class/infiniband_verbs", "/sys/module/ib_uverbs"], "ib_uverbs", "modprobe"),
        ],
    )
    def test_what_is_missing_is_named(self, ibmedic, gpus, removed, subject, words):
        for path in removed:
            gpus.remove(path)
        assert words in only_finding(ibmedic, self.CHECK, subject)

    def test_a_module_is_told_once(self, ibmedic, gpus):
        ready.unload_connection_manager(gpus)
        assert "librdmacm" in only_finding(ibmedic, self.CHECK, "rdma_ucm")
        ibmedic.configure(expect={"modules": ["rdma_ucm"]})
        assert ibmedic.findings() == ["module_missing rdma_ucm"]

    def test_a_module_that_is_built_in_is_there(self, ibmedic, gpus):
        gpus.remove("/sys/module/rdma_ucm")
        gpus.remove("/sys/module/ib_uverbs")
        assert_fine(ibmedic, self.CHECK)

    @pytest.mark.parametrize(
        "change, words",
        [
            (lambda node: node.remove(ready.PROVIDER), "libmlx5-rdmav*.so is not installed"),
            (lambda node: node.raw_link(ready.PROVIDER, "../libmlx5.so.1"), "is not installed"),
            (lambda node: node.remove("/etc/libibverbs.d"), "does not name mlx5"),
        ],
    )
    def test_a_library_without_the_cards_provider(self, ibmedic, node, change, words):
        change(ready.add_verbs(node))
        assert words in only_finding(ibmedic, self.CHECK, "mlx5_0")
        node.remove(f"{ready.LIBRARIES}/libibverbs.so.1")
        assert_fine(ibmedic, self.CHECK)

    def test_a_provider_may_lie_beside_the_library(self, ibmedic, gpus):
        gpus.remove(ready.PROVIDER)
        gpus.write(f"{ready.LIBRARIES}/libmlx5-rdmav2.so", b"")
        assert_fine(ibmedic, self.CHECK)
        assert ibmedic.replayed()["findings"] == []

    def test_a_pod_without_the_nodes_is_told_from_a_node_without_them(self, ibmedic, gpus):
        gpus.remove("/dev/infiniband")
        assert len(ibmedic.findings()) == 5
        gpus.write("/dev/termination-log", b"")
        assert "this pod or container is not given" in why_unknown(ibmedic, self.CHECK)
        # A pod that mounts the node's /dev leaves that file on the node.
        gpus.write("/dev/kmsg", b"")
        assert len(ibmedic.findings()) == 5
        gpus.remove("/dev")
        assert "the node's /dev cannot be seen" in why_unknown(ibmedic, self.CHECK)

    @pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to any group")
    def test_a_node_for_one_group_is_only_info(self, ibmedic, gpus):
        (file := gpus.path("/dev/infiniband/uverbs0")).chmod(0o660)
        assert "chmod 666" in only_finding(ibmedic, self.CHECK, "mlx5_0")
        os.chown(file, 0, 107)
        assert "outside the group 107" in only_finding(ibmedic, self.CHECK, "mlx5_0", "info")

    def test_a_port_that_is_not_active_needs_no_node(self, ibmedic, gpus):
        gpus.add_card("mlx5_4", card.CX6).port.down()
        assert_fine(ibmedic, self.CHECK)

    def test_a_card_that_appears_under_a_server_raises_nothing_meanwhile(self, ibmedic, gpus):
        server = ibmedic.serve("--collect.interval=1h")
        assert server.scrape()("ibmedic_check_status", check=self.CHECK) == 0
        gpus.add_card("mlx5_4", card.CX7)
        ready.add_verbs(gpus)
        statuses = [server.scrape()("ibmedic_check_status", check=self.CHECK) for _ in range(3)]
        assert 1 not in statuses and statuses[-1] == 0

    def test_a_limited_member_at_index_0_is_a_note_unless_nccl_is_told(self, ibmedic, gpus):
        def notes():
            return [note for note in ibmedic.check()["notes"] if "P_Key" in note]

        assert notes() == []
        gpus.cards[1].port.set(**{"pkeys/0": "0x7fff", "pkeys/1": "0x8001"})
        [note] = notes()
        assert ibmedic.findings() == [] and "on mlx5_1:1." in note and "NCCL_IB_PKEY" in note
        gpus.write("/etc/nccl.conf", "NCCL_DEBUG=WARN\nNCCL_IB_PKEY=1")
        assert notes() == []


class TestPeerMemory:
    CHECK = "gpudirect_unavailable"

    @staticmethod
    def set_kernel(node, release):
        node.driver.kernel = release
        node.remove("/lib/modules")
        node.driver.use(catalog.RELEASE)
        node.write("/proc/sys/kernel/osrelease", release)

    @staticmethod
    def install_peermem(node, *needs):
        node.write(f"/lib/modules/{KERNEL}/updates/nvidia-peermem.ko", module_file(license="GPL"))
        paths = " ".join(f"updates/dkms/{name}.ko" for name in needs)
        node.append(f"/lib/modules/{KERNEL}/modules.dep", f"updates/nvidia-peermem.ko: {paths}")

    def test_dma_buf_serves_with_the_open_driver_from_linux_5_12(self, ibmedic, gpus):
        ready.use_nvidia_driver(gpus, is_open=True, peermem=False)
        assert_fine(ibmedic, self.CHECK)
        gpus.remove("/proc/driver")  # as in a pod
        assert_fine(ibmedic, self.CHECK)
        self.set_kernel(gpus, "5.11.0-46-generic")
        assert "DMA-BUF needs Linux 5.12" in only_finding(ibmedic, self.CHECK, "nvidia")
        self.set_kernel(gpus, "4.18.0-553.el8_10.x86_64")
        assert "RHEL 8" in why_unknown(ibmedic, self.CHECK)

    @pytest.mark.parametrize("name", ["nv_mem", "nv_mem_nc"])
    def test_the_older_module_serves(self, ibmedic, gpus, name):
        ready.use_nvidia_driver(gpus, peermem=False)
        gpus.write(f"/sys/kernel/mm/memory_peers/{name}/version", "1.3")
        assert_fine(ibmedic, self.CHECK)

    @pytest.mark.parametrize("needs", [["nvidia"], ["nvidia", "ib_core"], ["nvidia", "ib_uverbs"]])
    def test_a_module_on_disk_is_judged_by_what_it_needs(self, ibmedic, gpus, needs):
        ready.use_nvidia_driver(gpus, peermem=False)
        self.install_peermem(gpus, *needs)
        said = only_finding(ibmedic, self.CHECK, "nvidia")
        assert ("built against another RDMA stack" in said) == (needs == ["nvidia"])

    def test_a_loaded_module_that_uses_no_rdma_module_does_not_serve(self, ibmedic, gpus):
        gpus.mkdir("/sys/module/ib_core/holders/mlx5_ib")
        assert "another RDMA stack" in only_finding(ibmedic, self.CHECK, "nvidia")
        gpus.mkdir("/sys/module/ib_uverbs/holders/nvidia_peermem")
        assert_fine(ibmedic, self.CHECK)

    def test_the_kernels_refusal_is_quoted(self, ibmedic, gpus):
        ready.use_nvidia_driver(gpus, peermem=False)
        self.install_peermem(gpus, "nvidia", "ib_core")
        line = "nvidia_peermem: disagrees about version of symbol ib_register_peer_memory_client"

        def add_log(capture):
            capture["recording"]["answers"]["ask kernel log"] = {"text": f"9000 {line}\n"}

        [finding] = ibmedic.replayed(add_log)["findings"]
        assert "another RDMA stack" in finding["message"] and line in finding["message"]

    def test_a_gpu_without_its_driver_is_unknown(self, ibmedic, gpus):
        for path in ("/proc/driver", "/sys/module/nvidia", "/sys/module/nvidia_peermem"):
            gpus.remove(path)
        assert "nvidia, is not loaded" in why_unknown(ibmedic, self.CHECK)

    @pytest.mark.parametrize("kind", [0x0380, 0x1200])
    def test_amd_needs_its_peer_only_on_an_old_kernel(self, ibmedic, kind):
        node = ready.gpu_rails(ibmedic.root, kind, 0x1002)
        node.write("/sys/module/amdgpu/taint", "OE")
        assert_fine(ibmedic, self.CHECK)
        assert len(ibmedic.metrics().find("ib_device_gpu_info", path="switch")) == 4
        self.set_kernel(node, "5.4.0-200-generic")
        assert "amdkfd" in only_finding(ibmedic, self.CHECK, "amdgpu")
        node.write("/sys/kernel/mm/memory_peers/amdkfd/version", "1.0")
        assert_fine(ibmedic, self.CHECK)

    def test_desktop_and_lent_gpus_do_not_count(self, ibmedic, node):
        ready.use_nvidia_driver(node, peermem=False)
        paths = [f"/sys/devices/pci0000:00/0000:00:1{number}.0" for number in range(4)]
        for path, vendor in zip(paths, (0x1A03, 0x1002, 0x10DE)):
            ready.add_function(node, path, 0x0300, vendor)
        node.write("/proc/driver/nvidia/gpus/0000:00:12.0/information", "Model: \t NVIDIA GeForce")
        ready.add_function(node, paths[3], 0x0302, 0x10DE)
        node.link(f"{paths[3]}/driver", "/sys/bus/pci/drivers/vfio-pci")
        assert self.CHECK not in ibmedic.check()["checks"]
        node.write(
            "/proc/driver/nvidia/gpus/0000:00:12.0/information", "Model: \t NVIDIA RTX A6000"
        )
        only_finding(ibmedic, self.CHECK, "nvidia")


def patched(offset, word):
    space = bytearray(ready.config_space(ACS_ON))
    struct.pack_into("<I", space, offset, word)
    return bytes(space)


class TestAcs:
    CHECK = "gpudirect_redirected"

    @pytest.mark.parametrize("bit", [0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40])
    def test_only_the_bits_that_the_kernel_counts_redirect(self, ibmedic, gpus, bit):
        set_acs(gpus, card_port(gpus.cards[1]), bit)
        assert ibmedic.findings() == [f"{self.CHECK} mlx5_1"] * bool(bit & 0x2C)

    @pytest.mark.parametrize(
        "kind, words",
        [(None, "is off"), ("identity", "passes it through"), ("DMA-FQ", "translates (DMA-FQ)")],
    )
    def test_the_bridges_the_command_and_the_iommu_are_named(self, ibmedic, gpus, kind, words):
        bridges = card_port(gpus.cards[2]), gpu_port(2)
        for bridge in (*bridges, root_port(2)):
            set_acs(gpus, bridge, ACS_ON)
        if kind:
            gpus.write("/sys/kernel/iommu_groups/7/type", kind)
            gpus.link(f"{gpus.cards[2].pci_path}/iommu_group", "/sys/kernel/iommu_groups/7")
        said = only_finding(ibmedic, self.CHECK, "mlx5_2")
        assert tuple(re.findall(r"setpci -s (\S+) ECAP_ACS\+6.w=0000", said)) == bridges
        assert f"The IOMMU {words}" in said and "BIOS" in said and gpu_address(2) in said

    def test_bridges_off_the_path_raise_nothing(self, ibmedic, gpus):
        set_acs(gpus, root_port(0), ACS_ON)
        disk_port = ready.add_bridge(gpus, f"{ready.switch_path(0)}/0000:04:00.0", ACS_ON)
        ready.add_function(gpus, f"{disk_port}/0000:50:00.0", 0x0108, 0x144D)
        storage = gpus.add_card("mlx5_4", card.CX6)
        ready.add_bridge(ready.add_verbs(gpus), storage.bridge_path, ACS_ON)
        assert_fine(ibmedic, self.CHECK)

    @pytest.mark.parametrize(
        "files",
        [
            {"/proc/cpuinfo": "processor\t: 0\nflags\t\t: fpu sse2 hypervisor avx"},
            {"/sys/class/dmi/id/sys_vendor": "QEMU"},
            {"/sys/class/dmi/id/product_name": "Virtual Machine"},
        ],
    )
    def test_a_virtual_machine_raises_nothing(self, ibmedic, gpus, files):
        set_acs(gpus, gpu_port(1), ACS_ON)
        for path, text in files.items():
            gpus.write(path, text)
        assert ibmedic.findings() == []

    def test_a_clouds_bare_metal_is_no_virtual_machine(self, ibmedic, gpus):
        set_acs(gpus, gpu_port(1), ACS_ON)
        gpus.write_all("/sys/class/dmi/id", sys_vendor="Amazon EC2", product_name="g4dn.metal")
        only_finding(ibmedic, self.CHECK, "mlx5_1")

    def test_data_direct_has_acs_by_design(self, ibmedic, gpus):
        set_acs(gpus, gpu_port(1), 0x15)
        set_acs(gpus, root_port(1), 0x1C)
        only_finding(ibmedic, self.CHECK, "mlx5_1")
        port = ready.add_bridge(gpus, f"{ready.switch_path(1)}/0000:04:00.0", 0x19)
        ready.add_function(gpus, f"{port}/0000:50:00.0", 0x0801, 0x15B3, 0x2100)
        assert_fine(ibmedic, self.CHECK)

    def test_grace_has_acs_and_a_translating_iommu_by_design(self, ibmedic):
        node = ready.grace(ibmedic.root)
        verdict = ibmedic.check()
        assert verdict["findings"] == []
        assert verdict["checks"][self.CHECK] == verdict["checks"]["gpudirect_unavailable"] == "ok"
        metrics = ibmedic.metrics()
        assert metrics("ib_pcie_acs_control", pci_address=card_port(node.cards[0])) == ACS_ON
        gpus = metrics.each("ib_device_gpu_info", "gpu_pci_address", device="mlx5_1", path="system")
        assert list(gpus) == ["0019:01:00.0"]

    def test_a_translating_iommu_or_a_cards_pcie_tuning_alone_is_no_fault(self, ibmedic, gpus):
        space = bytearray(ready.config_space(None))
        space[0x34] = 0x60
        # Read requests of 512 bytes, and no relaxed ordering.
        struct.pack_into("<HHIH", space, 0x60, 0x10, 2, 0, 2 << 12)
        gpus.write_all(gpus.cards[0].pci_path, config=bytes(space), **{"iommu_group/type": "DMA"})
        assert_fine(ibmedic, self.CHECK)

    @pytest.mark.parametrize(
        "space, words",
        [
            (ready.config_space(ACS_ON)[:64], "CAP_SYS_ADMIN"),
            (ready.config_space(ACS_ON)[:256], "cut short"),
            (ready.config_space(ACS_ON)[:0x14E], "cut short"),
            (b"", "cut short"),
            (b"\xff" * 4096, "all ones"),
            (patched(0x100, 0xFFFFFFFF), "all ones"),
            (patched(0x14C, 0xFFFFFFFF), "all ones"),
            (patched(0x100, 0x10010001), "loops"),
            (patched(0x148, 0x10010002), "loops"),
            (patched(0x100, 0x04010001), "leads to 0x40"),
            (None, "No such file"),
        ],
        ids=range(11),
    )
    def test_config_space_that_cannot_be_read_is_unknown(self, ibmedic, gpus, space, words):
        path = f"/sys/bus/pci/devices/{gpu_port(1)}/config"
        gpus.remove(path) if space is None else gpus.write(path, space)
        said = why_unknown(ibmedic, self.CHECK)
        assert words in said and gpu_port(1) in said
        assert ibmedic.metrics()("ib_pcie_acs_control", pci_address=gpu_port(1)) is None
        set_acs(gpus, gpu_port(3), ACS_ON)
        only_finding(ibmedic, self.CHECK, "mlx5_3")


class TestAffinity:
    def test_each_card_has_its_nearest_gpus(self, ibmedic, gpus):
        host_bridge = ready.switch_path(2).rsplit("/", 2)[0]
        gpus.add_card("mlx5_4", card.CX6, under=f"{host_bridge}/0000:81:05.0")
        gpus.add_card("mlx5_5", card.CX6)
        ready.add_verbs(gpus)
        metrics = ibmedic.metrics()
        found = {
            (labels["device"], labels["gpu_pci_address"], labels["path"])
            for labels, _ in metrics.find("ib_device_gpu_info")
        }
        assert found == {
            *((f"mlx5_{rail}", gpu_address(rail), "switch") for rail in range(4)),
            *(("mlx5_4", gpu_address(rail), "root_complex") for rail in (2, 3)),
            *(("mlx5_5", gpu_address(rail), "system") for rail in range(4)),
        }
        assert metrics.complaints() == ""
        text = ibmedic.run("status").stdout
        assert re.search(rf"mlx5_1:1 .* {gpu_address(1)} \(switch\)", text) and " GPU " in text
        assert re.search(r"mlx5_5:1 .* any \(system\)", text)
        devices = json.loads(ibmedic.run("status", "--json").stdout)["snapshot"]["devices"]
        assert devices[1]["gpus"] == [{"pci_address": gpu_address(1), "path": "switch"}]

    def test_a_link_finding_names_the_gpu_but_not_that_of_a_storage_card(self, ibmedic, gpus):
        host_bridge = ready.switch_path(2).rsplit("/", 2)[0]
        storage = gpus.add_card("mlx5_4", card.CX6, under=f"{host_bridge}/0000:81:05.0")
        ready.add_verbs(gpus)
        assert ibmedic.findings() == []
        gpus.cards[3].port.down()
        storage.port.down()
        rail, other = (finding["message"] for finding in ibmedic.check()["findings"])
        assert rail.endswith(f"The card serves GPU 3 ({gpu_address(3)}).") and "GPU" not in other

    def test_a_flat_tree_says_nothing_of_which_gpu_a_card_serves(self, ibmedic):
        node = catalog.azure_h100(ibmedic.root)
        ready.use_nvidia_driver(node)
        for number in range(1, 9):
            path = f"/sys/devices/vmbus/pci000{number}:00/000{number}:00:00.0"
            ready.add_function(node, path, 0x0302, 0x10DE)
        assert ibmedic.findings() == []
        assert not ibmedic.metrics().find("ib_device_gpu_info", path="switch")
        node.cards[3].port.down()
        assert "GPU" not in only_finding(ibmedic, "port_down", "mlx5_ib3:1", "critical")


class TestMemlock:
    CHECK = "memlock_low"

    @pytest.mark.parametrize(
        "cgroup, subject, words",
        [
            (slurm_cgroup(4711), "slurm", "job 4711 holds mlx5_1.*PropagateResourceLimitsExcept"),
            (pod_cgroup(), "pod", "systemctl edit containerd.service.*IPC_LOCK"),
            ("0::/system.slice/train.service", "process", "`systemctl edit train.service`"),
            (LOGIN, "process", "python holds mlx5_1 and may lock only 8 MiB.*limits.conf"),
        ],
    )
    def test_the_advice_fits_the_holder(self, ibmedic, gpus, cgroup, subject, words):
        hold(gpus, 900, 8 * MIB, cgroup, hard="unlimited")
        hold(gpus, 901, 8 * MIB, cgroup, rail=2)
        assert re.search(words, only_finding(ibmedic, self.CHECK, subject))

    def test_the_capability_counts_only_in_the_first_user_namespace(self, ibmedic, gpus):
        hold(gpus, 900, 64 * KIB)
        gpus.append("/proc/900/status", f"CapEff:\t{1 << 14:016x}")
        gpus.write("/proc/900/uid_map", "         0          0 4294967295")
        assert_fine(ibmedic, self.CHECK)
        gpus.write("/proc/900/uid_map", "         0       1000          1")
        assert "64 KiB" in only_finding(ibmedic, self.CHECK, "process")

    def test_a_process_that_holds_no_card_is_not_judged(self, ibmedic, gpus):
        ready.start_daemon(gpus, 700, "sshd", 64 * KIB)
        assert_fine(ibmedic, self.CHECK)

    def test_slurmd_is_judged_by_what_it_can_give_and_explains_its_jobs(self, ibmedic, gpus):
        ready.start_daemon(gpus, 700, "slurmd", 64 * KIB, "unlimited")
        assert_fine(ibmedic, self.CHECK)
        ready.set_memlock(gpus, 700, 64 * KIB)
        gpus.write("/proc/1/task/1/children", "650 700 ")
        hold(gpus, 900, 64 * KIB, slurm_cgroup(4711))
        assert "`systemctl edit slurmd.service`" in only_finding(ibmedic, self.CHECK, "slurmd")

    def test_a_runtime_that_raises_the_limit_raises_nothing(self, ibmedic, gpus):
        ready.start_daemon(gpus, 700, "containerd", 8 * MIB)
        ready.start_daemon(gpus, 701, "dockerd", 8 * MIB)
        assert_fine(ibmedic, self.CHECK)
        ready.start_daemon(gpus, 702, "kubelet", 8 * MIB)
        assert "without IPC_LOCK" in only_finding(ibmedic, self.CHECK, "containerd", "info")
        hold(gpus, 900, "unlimited", pod_cgroup())
        assert_fine(ibmedic, self.CHECK)

    @pytest.mark.parametrize("limits", [b"", b"Max locked memory  65", b"Max locked memory x y z"])
    def test_a_process_that_ends_in_mid_read_gives_no_finding(self, ibmedic, gpus, limits):
        hold(gpus, 900, 64 * KIB)
        gpus.write("/proc/900/limits", limits)
        assert why_unknown(ibmedic, self.CHECK)


class TestRoce:
    CHECK = "roce_config"

    def test_an_address_of_version_1_alone_does_not_do(self, ibmedic, roce):
        ready.set_gids(roce.cards[1].port, "ens1", 0xC0000202, v2=False)
        assert "Switch RoCE v2 on" in only_finding(ibmedic, self.CHECK, "mlx5_1:1")

    def test_a_global_ipv6_address_does(self, ibmedic, roce):
        roce.cards[1].port.set(**{"gids/3": "2001:0db8:0000:0000:0000:0000:0000:0002"})
        assert_fine(ibmedic, self.CHECK)

    def test_an_address_that_pods_bring_is_no_fault(self, ibmedic, roce):
        ready.set_gids(roce.cards[1].port, "net1", None)
        assert "another network namespace" in why_unknown(ibmedic, self.CHECK)
        ready.set_gids(roce.cards[1].port, "ens1", None)
        roce.write(f"{roce.cards[1].pci_path}/sriov_numvfs", 8)
        only_finding(ibmedic, self.CHECK, "mlx5_1:1", "info")
        roce.write(f"{roce.cards[1].pci_path}/sriov_numvfs", 0)
        roce.write("/etc/cni/net.d/00-multus.conf", "{}")
        only_finding(ibmedic, self.CHECK, "mlx5_1:1", "info")

    def test_iwarp_and_a_port_that_is_not_judged_need_no_gid(self, ibmedic, roce):
        for added in roce.cards[:2]:
            ready.set_gids(added.port, "ens0", None)
        roce.write(f"{roce.cards[0].path}/node_type", "4: RNIC")
        spare = {"name": "spare", "match": {"device": "mlx5_1"}, "ignore": True}
        ibmedic.configure(expect={"port_groups": [spare]})
        assert_fine(ibmedic, self.CHECK)

    def test_without_gid_attrs_it_is_unknown(self, ibmedic, roce):
        roce.remove(f"{roce.cards[1].port.path}/gid_attrs")
        assert "gid_attrs" in why_unknown(ibmedic, self.CHECK)

    def test_an_mtu_counts_as_roce_sees_it_and_may_differ_by_design(self, ibmedic, roce):
        ready.add_roce_card(roce, card.CX6_DX, mtu=1500)
        ready.add_verbs(roce).write("/sys/class/net/ens2/mtu", 4200)
        assert_fine(ibmedic, self.CHECK)
        roce.write("/sys/class/net/ens2/mtu", 1500)
        assert "of 1024, against 4096" in only_finding(ibmedic, self.CHECK, "mlx5_2:1")
        front = {"name": "front", "match": {"device": "mlx5_[24]"}}
        ibmedic.configure(expect={"link_layers": ["Ethernet"], "port_groups": [front]})
        assert_fine(ibmedic, self.CHECK)
        roce.write("/sys/class/net/ens4/mtu", 9000)
        assert "the group front" in only_finding(ibmedic, self.CHECK, "mlx5_2:1")

    def test_a_server_sees_an_address_that_comes_after_the_link(self, ibmedic, roce):
        ready.set_gids(roce.cards[1].port, "ens1", None)
        server = ibmedic.serve()
        assert server.scrape()("ibmedic_finding", check=self.CHECK)
        ready.set_gids(roce.cards[1].port, "ens1", 0xC0000202)
        eventually(lambda: not server.scrape().find("ibmedic_finding"))

    def test_pause_and_congestion_counters_are_exported_and_never_judged(self, ibmedic, roce):
        congestion = dict(np_cnp_sent=7, rp_cnp_handled=8, np_ecn_marked_roce_packets=9)
        roce.write_all(f"{roce.cards[1].port.path}/hw_counters", **dict.fromkeys(congestion, 0))
        ibmedic.check()
        roce.cards[1].port.count(**{name: count << 30 for name, count in congestion.items()})
        assert_fine(ibmedic, self.CHECK)

        # No made-up tree answers ethtool, but a capture of one can be given its answer.
        capture, pauses = ibmedic.capture(), {"rx_prio3_pause": 5, "tx_pause_ctrl_phy": 6}
        capture["recording"]["answers"]["ask pause ens1"] = {"text": json.dumps(pauses)}
        (file := ibmedic.directory / "paused.json").write_text(json.dumps(capture))
        metrics = ibmedic.metrics("--replay", file)
        labels = dict(device="mlx5_1", interface="ens1")
        assert metrics.each("ib_roce_flow_control_total", "counter", **labels) == pauses
        for name, count in congestion.items():
            assert metrics(f"ib_port_hw_{name}_total", device="mlx5_1") == count << 30


class TestTransport:
    CHECK = "transport_errors"
    LOST = dict(req_transport_retries_exceeded=40, local_ack_timeout_err=280)
    FLUSHED = dict(req_cqe_error=900, req_cqe_flush_error=900, resp_cqe_flush_error=4000)

    @pytest.fixture
    def job(self, ibmedic, gpus):
        hold(gpus, 900, "unlimited", slurm_cgroup(4711))
        assert_fine(ibmedic, self.CHECK)
        return gpus

    def test_it_is_an_event_with_its_job_and_ack_ends_it(self, ibmedic, job):
        job.cards[1].port.count(**self.LOST)
        assert "serves GPU 1" in only_finding(ibmedic, self.CHECK, "mlx5_1:1")
        found = {event["kind"]: event["subject"] for event in events(ibmedic, "--workload=4711")}
        assert found == {"transport_errors": "mlx5_1:1", "finding_began": "mlx5_1:1"}
        ibmedic.run("ack", "mlx5_1:1")
        assert_fine(ibmedic, self.CHECK)

    def test_a_job_that_is_killed_here(self, ibmedic, job):
        job.remove("/proc/900")
        job.cards[1].port.count(**self.LOST, **self.FLUSHED)
        assert_fine(ibmedic, self.CHECK)
        job.cards[1].port.count(**self.LOST)
        assert "+40 " in only_finding(ibmedic, self.CHECK, "mlx5_1:1")

    def test_a_peer_that_is_killed_refuses_or_is_lost_on_every_rail(self, ibmedic, job):
        job.cards[1].port.count(req_remote_access_errors=3, **self.LOST, **self.FLUSHED)
        assert_fine(ibmedic, self.CHECK)
        for added in job.cards:
            added.port.count(**self.LOST)
        assert_fine(ibmedic, self.CHECK)

    def test_jobs_that_keep_dying_on_one_port_point_at_it(self, ibmedic, job):
        def after_deaths_at(*minutes_ago):
            def change(capture):
                history, recording = capture["history"], capture["recording"]
                now = recording["taken_at"]["steady_ms"] = history["seen_at"] + 3_600_000
                history["seen_at"] = now - 1000
                times = [now - minutes * 60_000 for minutes in minutes_ago]
                rises = [{"from": time - 15_000, "to": time, "amount": 4} for time in times]
                tracks = history["ports"][f"{job.cards[1].address}/1"]["tracks"]
                tracks["req_transport_retries_exceeded"]["rises"] = rises
                tracks["ended_holders"] = {"rises": rises}

            return [finding["check"] for finding in ibmedic.replayed(change)["findings"]]

        assert after_deaths_at(5, 1) == []
        assert after_deaths_at(8, 5, 1) == [self.CHECK]

    def test_a_link_finding_explains_it(self, ibmedic, job):
        job.cards[1].port.count(port_rcv_errors=100, **self.LOST)
        assert ibmedic.findings() == ["link_errors mlx5_1:1"]

    def test_lost_packets_count_on_bare_metal(self, ibmedic, job):
        job.cards[1].port.count(packet_seq_err=599)
        assert_fine(ibmedic, self.CHECK)
        job.cards[1].port.count(packet_seq_err=1)
        only_finding(ibmedic, self.CHECK, "mlx5_1:1")

    def test_an_old_count_is_unknown_at_first_and_then_nothing(self, ibmedic, gpus):
        gpus.cards[1].port.count(**self.LOST)
        assert "only once" in why_unknown(ibmedic, self.CHECK)
        assert_fine(ibmedic, self.CHECK)


def test_an_ordinary_scrape_touches_none_of_these_files(ibmedic, gpus):
    ready.add_roce_card(gpus)
    ready.start_daemon(ready.add_verbs(gpus), 700, "slurmd", "unlimited")
    theirs = """*/config */gid_attrs* */gids* /dev* */libibverbs* */nvidia* /proc/700/limits
        */numa_node /proc/cpuinfo""".split()
    ibmedic.root = ibmedic.directory / "mirror"
    with mounted(gpus.root, ibmedic.root) as mirror:

        def touched():
            return {pattern for pattern in theirs if fnmatch.filter(list(mirror.touched), pattern)}

        server = ibmedic.serve("--collect.interval=1h")
        assert server.scrape().find("ib_device_gpu_info")
        assert touched() == set(theirs)
        mirror.touched.clear()
        for _ in range(3):
            assert server.scrape().find("ib_device_gpu_info")
        assert touched() == set()
        server.stop()
