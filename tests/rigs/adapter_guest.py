"""A guest with the test adapter's cards, the real systemd and DKMS, and a writable /usr."""

import shutil
import socket
from pathlib import Path

import adapter
from guest import Guest, unpacked
from harness import TOOLS, free_port, tool

CARDS = 3
OLD_RELEASE, NEW_RELEASE = "24.10-1.1.4", "25.01-0.6.0"
CONTROLS = "/sys/kernel/debug/test_fabric"
# mlx5_ib is Debian's own, which a node falls back to when it has lost the vendor's.
MODULES = """virtio_pci virtio_net 9pnet_virtio 9p overlay bonding ib_umad ib_uverbs ib_ipoib
mlx5_ib rdma_ucm""".split()
# In the order in which they can be unloaded.
STACK = "bonding ib_ipoib mlx5_ib mlx5_core mlxfw rdma_ucm rdma_cm iw_cm ib_cm ib_umad ib_uverbs ib_core"

FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\n",
    "etc/group": "root:x:0:\n",
    "etc/hosts": "127.0.0.1 localhost guest\n",
    "etc/machine-id": "5f0c1d2e3a4b45c6879a0b1c2d3e4f50\n",
    "var/lib/dpkg/status": "",
    # Making a key and signing with it would only cost time.
    "etc/dkms/framework.conf": "sign_file=/none\n",
    "etc/modprobe.d/bonding.conf": "options bonding max_bonds=0\n",
    "etc/systemd/system/rig.service": """[Unit]
Wants=systemd-journald.service
[Service]
ExecStart=/usr/sbin/guest-init answer
IgnoreSIGPIPE=no
LimitMEMLOCK=infinity
Environment=LC_ALL=C
""",
}


class AdapterGuest(Guest):
    """It boots with no RDMA module loaded. The built modules are in /share/adapter."""

    def _fill_initrd(self, root):
        for program in ("ibstat", "lspci", "strace", "systemctl"):
            tool(program)
        unpacked("newer-diags")
        unpacked("ethtool")
        adapter.build(self.kernel, [OLD_RELEASE, NEW_RELEASE], self.share / "adapter")
        for name in "bin proc sys dev new".split():
            (root / name).mkdir(parents=True)
        shutil.copy(tool("busybox"), root / "bin")
        shutil.copy(Path(__file__).with_name("adapter-init"), root / "init")
        shutil.copy(self.share / "adapter/test_fabric.ko", root)
        (root / "lib").symlink_to("system/usr/lib")
        self._fill_system(root / "system")

    def _fill_system(self, root):
        for name, text in FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        for name in ("var/lib/dkms", "usr/src", "etc/alternatives"):
            (root / name).mkdir(parents=True)
        for name in ("bin", "sbin", "lib", "lib64"):
            (root / name).symlink_to(f"usr/{name}")
        for name in ("alternatives/awk", "alternatives/which", "os-release"):
            (root / "etc" / name).symlink_to(Path("/etc", name).resolve())
        shutil.copy("/etc/ld.so.cache", root / "etc")
        shutil.copytree("/etc/libibverbs.d", root / "etc/libibverbs.d")

        self._copy_modules(MODULES, root / "usr")
        # Soft RoCE is kept apart, so that no other test finds it on the disk.
        self._copy_modules(["rdma_rxe", "crc32_generic"], self.share / "roce")
        for package in ("dkms", "opensm"):
            shutil.copytree(unpacked(package) / "usr/sbin", root / "usr/sbin", dirs_exist_ok=True)
        shutil.copy(Path(__file__).with_name("guest-init"), root / "usr/sbin")
        for headers in unpacked("kernel-headers").glob("usr/src/linux-headers-*"):
            (root / "usr/src" / headers.name).symlink_to("/tools" / headers.relative_to(TOOLS))
        build = root / "usr/lib/modules" / self.kernel / "build"
        build.symlink_to(f"/usr/src/linux-headers-{self.kernel}")

    def _further_qemu_options(self):
        # The guest can reach nothing, and only its exporter can be reached.
        self.address = f"127.0.0.1:{free_port()}"
        options = f"""-machine q35 -monitor unix:{self.directory}/monitor,server,nowait
            -netdev user,id=net,restrict=on,ipv6=off,hostfwd=tcp:{self.address}-:10315
            -device virtio-net-pci,netdev=net,romfile=
            -virtfs local,path={TOOLS},mount_tag=tools,security_model=none,readonly=on"""
        for card in range(CARDS):
            options += f""" -device pcie-root-port,id=slot{card},chassis={card + 1}
                -device virtio-rng-pci,id=card{card},bus=slot{card},aer=on"""
        return options.split()

    def control(self, card, **values):
        """Writes a card's controls, which tests/adapter/README.md lists. A dict is a folder."""
        lines = []
        for name, value in values.items():
            files = value if isinstance(value, dict) else {"": value}
            for file, number in files.items():
                lines.append(f"echo {int(number)} >{Path(CONTROLS, f'card{card}', name, file)}")
        self.run("\n".join(lines))

    def read_numbers(self, folder):
        lines = self.run(f"cd {folder}; grep -H . *").splitlines()
        return {name: int(value) for name, value in (line.split(":") for line in lines)}

    def requests(self, card):
        """How often the card has been asked for each kind of thing."""
        return self.read_numbers(f"{CONTROLS}/card{card}/requests")

    def inject_pcie_error(self, card, error):
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.settimeout(self.patience)
            monitor.connect(str(self.directory / "monitor"))
            monitor.sendall(f"pcie_aer_inject_error card{card} {error}\n".encode())
            text = b""
            while text.count(b"(qemu) ") < 2:
                text += monitor.recv(65536)
        assert b"OK id:" in text, text

    def load_stack(self):
        self.run("modprobe -a mlx5_ib ib_umad ib_uverbs rdma_ucm ib_ipoib")

    def reset(self):
        """As after the boot: sound cards, no manager, no RDMA module. The disk stays as it is."""
        self.stop_opensm()
        self.run(
            f"""cd {CONTROLS}
            echo 0 >manager
            for card in card[0-{CARDS - 1}]; do
              for file in $card/{{hang,fail,mute,wide_errors}}; do echo 0 >$file; done
            done
            loaded=
            for module in {STACK}; do [ ! -d /sys/module/$module ] || loaded+=" $module"; done
            [ -z "$loaded" ] || rmmod $loaded
            # The kernel keeps its counts of PCIe errors for as long as it knows the root port.
            for file in $(grep -lvx 0 /sys/bus/pci/devices/*/aer_rootport_total_err_*fatal); do
              [ ! -e $file ] || echo 1 >${{file%/*}}/remove
            done
            echo 1 >/sys/bus/pci/rescan
            for card in card[0-{CARDS - 1}]; do
              echo 1 >$card/cable; echo 4 >$card/lanes; echo 0x15b3101b >$card/pci_id
              echo 50 >$card/lane_rate; echo 50 >$card/best_lane_rate
              for file in $card/*counters/* $card/*registers; do echo 0 >$file; done
            done"""
        )

    def start_opensm(self, *pkeys):
        """On the first card, with these partitions beside the default one."""
        partitions = "".join(f"P{key:x}={key:#x},ipoib:ALL=full;\n" for key in (0x7FFF, *pkeys))
        self.run(
            f"""echo 0 >{CONTROLS}/manager
            echo '{partitions}' >/etc/partitions.conf
            if [ -e /run/opensm.pid ]; then kill -HUP $(</run/opensm.pid); exit; fi
            opensm --guid 0x0002c90300a00000 --Pconfig /etc/partitions.conf --sweep 0 >/dev/null &
            echo $! >/run/opensm.pid"""
        )

    def stop_opensm(self):
        self.run(
            """[ -e /run/opensm.pid ] || exit 0
            id=$(</run/opensm.pid); rm /run/opensm.pid; kill -KILL $id
            while [ -e /proc/$id ]; do sleep 0.2; done"""
        )

    def start_switch_manager(self):
        """It gives each port the partition 0x8001 too."""
        self.stop_opensm()
        self.run(f"echo 1 >{CONTROLS}/manager")

    def wait_for_active_ports(self):
        self._wait_for_all("/sys/class/infiniband/mlx5_$card/ports/1/state", "4: ACTIVE")

    def bring_ipoib_up(self):
        self.run(f"for card in {{0..{CARDS - 1}}}; do echo link set ib$card up; done | ip -batch -")
        self._wait_for_all("/sys/class/net/ib$card/operstate", "up")

    def _wait_for_all(self, file, text):
        self.run(
            f"""for card in {{0..{CARDS - 1}}}; do
              until read -r line <{file} && [ "$line" = "{text}" ]; do
                ((SECONDS < 120)); sleep 0.3
              done
            done"""
        )
