"""Debian's kernel under QEMU, with soft RoCE. The guest has no network, and sees /usr read-only."""

import json
import select
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BINARY, PATIENT, SOURCE, TOOLS, Metrics, eventually, tool

MODULES = """virtio_pci 9pnet_virtio 9p veth crc32_generic crc32c_generic ib_uverbs ib_umad rdma_ucm
rdma_rxe ib_ipoib dummy openvswitch nvme_tcp nvmet_tcp bridge sch_tbf""".split()

# Hardening and accounting are slow under emulation. With random addresses, for one, QEMU would
# translate each program anew at every start.
SPEEDUPS = (
    "norandmaps mitigations=off init_on_alloc=0 randomize_kstack_offset=0 lsm=capability audit=0 "
    "cgroup_disable=memory,pressure cryptomgr.notests"
)

ADD_DEVICE = """
modprobe -a ib_uverbs ib_umad rdma_ucm rdma_rxe
if [ ! -e /sys/class/net/v0 ]; then
  ip link add v0 type veth peer name v1
  ip address add 192.0.2.1/24 dev v0
fi
ip link set v0 up
ip link set v1 up
[ -e /sys/class/infiniband/rxe0 ] || rdma link add rxe0 type rxe netdev v0
until grep -q ACTIVE /sys/class/infiniband/rxe0/ports/1/state; do sleep 0.1; done
"""


def output(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True, **options
    ).stdout


def unpacked(name):
    """The folder into which scripts/fetch-tools has unpacked some of Debian's packages."""
    if not (TOOLS / name).exists():
        pytest.skip(f"{TOOLS / name} is not there; scripts/fetch-tools --all gets it")
    return TOOLS / name


class Guest:
    # The longest that a script or the boot may take. It only ends a test that has failed.
    patience = 300
    speedups = SPEEDUPS

    def __init__(self, directory):
        self.directory = directory
        self.share = directory / "share"
        self.share.mkdir()
        self.package = unpacked("kernel")
        [self.kernel] = [path.name for path in self.package.glob("lib/modules/*")]
        for program in ("qemu-system-x86_64", "rdma", "ibv_rc_pingpong"):
            tool(program)
        self.scripts = 0
        root = directory / "initrd"
        self._fill_initrd(root)
        output(
            "sh",
            "-c",
            f"find . | {tool('cpio')} -o -H newc -R 0:0 --quiet > ../initrd.cpio",
            cwd=root,
        )

    def _copy_modules(self, names, root):
        """Copies these modules of the kernel, and those that they need, to root/lib/modules."""
        modules = Path("lib/modules") / self.kernel
        if not (self.package / modules / "modules.dep").exists():
            output(tool("depmod"), "-b", self.package, self.kernel)
        needed = output(
            tool("modprobe"), "-d", self.package, "-S", self.kernel, "--show-depends", "-a", *names
        )
        files = {Path(line.split()[1]) for line in needed.splitlines() if line.startswith("insmod")}
        for file in [*files, *(self.package / modules).glob("modules.[ob]*")]:
            copy = root / file.resolve().relative_to(self.package.resolve())
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        output(tool("depmod"), "-b", root, self.kernel)

    def _fill_initrd(self, root):
        for name in "bin sbin proc sys dev tmp run usr share etc var/lib opt".split():
            (root / name).mkdir(parents=True)
        self._copy_modules(MODULES, root)
        shutil.copy(tool("busybox"), root / "bin")
        shutil.copy(Path(__file__).with_name("guest-init"), root / "init")
        shutil.copy(BINARY, root / "bin")
        (root / "sbin/ibmedic").write_text(f'#!/bin/sh\nexec /bin/ibmedic {PATIENT} "$@"\n')
        (root / "sbin/ibmedic").chmod(0o755)
        shutil.copytree(SOURCE / "healing/hooks", root / "libexec/ibmedic")
        shutil.copytree("/etc/libibverbs.d", root / "etc/libibverbs.d")
        (root / "lib/x86_64-linux-gnu").symlink_to("/usr/lib/x86_64-linux-gnu")
        (root / "lib/systemd").symlink_to("/usr/lib/systemd")
        (root / "lib64").symlink_to("/usr/lib64")
        (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n")
        (root / "etc/group").write_text("root:x:0:\n")
        (root / "etc/hosts").write_text("127.0.0.1 localhost\n")

    def _further_qemu_options(self):
        return []

    def boot(self, parameters=""):
        command = f"""-accel tcg -m 2048 -nic none -nodefaults -display none -no-reboot
            -serial file:{self.directory}/console -serial stdio
            -kernel {self.package}/boot/vmlinuz-{self.kernel} -initrd {self.directory}/initrd.cpio
            -virtfs local,path=/usr,mount_tag=usr,security_model=none,readonly=on
            -virtfs local,path={self.share},mount_tag=share,security_model=none""".split()
        command += self._further_qemu_options()
        command += ["-append", f"console=ttyS0 quiet panic=-1 {self.speedups} {parameters}"]
        self.qemu = subprocess.Popen(
            [tool("qemu-system-x86_64"), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        assert self._answer() == "ready"

    def power_off(self):
        self.qemu.kill()
        self.qemu.communicate()

    def reboot(self):
        """As after a power cut. Only /share lasts."""
        self.power_off()
        self.boot()

    def _answer(self):
        readable = select.select([self.qemu.stdout], [], [], self.patience)[0]
        line = self.qemu.stdout.readline() if readable else b""
        assert line, "the guest is silent:\n" + (self.directory / "console").read_text()[-3000:]
        return line.decode().strip()

    def run(self, script, code=0):
        """Runs bash as the guest's root, and returns the output."""
        self.scripts += 1
        (self.share / f"{self.scripts}.sh").write_text(script)
        self.qemu.stdin.write(f"{self.scripts}\n".encode())
        actual = int(self._answer())
        text = (self.share / f"{self.scripts}.out").read_text()
        assert code in (None, actual), f"exit {actual} from {script}\n{text}"
        return text

    def output(self, command, code=0):
        """Leaves out standard error, where ibmedic logs the events that it finds."""
        return self.run(f"{command} 2>/dev/null", code)

    def write(self, path, text, mode="644"):
        (self.share / "upload").write_text(text)
        self.run(f"install -D -m {mode} /share/upload {path}")

    def configure(self, **sections):
        if "healing" in sections:
            usual = {
                "mode": "enforce",
                "standalone": True,
                "boot_grace": "0s",
                "allow": ["volatile_state"],
            }
            sections["healing"] = usual | sections["healing"]
        self.write("/etc/ibmedic/config.yaml", json.dumps(sections))

    def serve(self, flags=""):
        self.run(
            f"""ibmedic --web.listen-address=127.0.0.1:10315 --collect.max-age=0s {flags} \\
              >>/tmp/log 2>&1 &
            echo $! >/tmp/server"""
        )
        eventually(
            lambda: "is ready"
            in self.run("busybox wget -qO- http://127.0.0.1:10315/-/ready", None),
            120,
        )

    def stop_serving(self):
        self.run(
            """[ -e /tmp/server ] || exit 0
            id=$(</tmp/server); rm /tmp/server; kill $id
            while grep -qs " [RSD] " /proc/$id/stat; do sleep 0.1; done"""
        )

    def scrape(self):
        return Metrics(self.run("busybox wget -qO- http://127.0.0.1:10315/metrics"))

    def journal(self):
        return json.loads(self.run("ibmedic heal history --format=json"))["entries"]

    def versioned_module(self, version):
        """A copy of the real rdma_rxe.ko that carries a version. Returns its path in the guest."""
        [original] = self.package.glob("lib/modules/*/kernel/**/rdma_rxe.ko")
        facts, name = self.directory / "modinfo", f"rdma_rxe-{version}.ko"
        output(tool("objcopy"), "-O", "binary", "--only-section=.modinfo", original, facts)
        facts.write_bytes(
            facts.read_bytes() + f"version={version}\0srcversion=RIG{version}\0".encode()
        )
        output(tool("objcopy"), f"--update-section=.modinfo={facts}", original, self.share / name)
        return f"/share/{name}"

    def log_as_kernel(self, text):
        """The kernel logs a module's name when it refuses a parameter, and a name is any text."""
        [original] = self.package.glob("lib/modules/*/kernel/**/dummy.ko")
        unsigned = self.share / "speaker.ko"
        output(tool("objcopy"), original, unsigned)
        name = b"\0" * 8 + b"dummy".ljust(56, b"\0")
        content = unsigned.read_bytes()
        assert content.count(name) == 1
        unsigned.write_bytes(content.replace(name, b"\0" * 8 + text.encode().ljust(56, b"\0")))
        self.run("insmod /share/speaker.ko numdummies=0 unknown=1")

    def install_script(self, version):
        target = f"/lib/modules/{self.kernel}/updates/rdma_rxe.ko"
        return f"install -D {self.versioned_module(version)} {target}\ndepmod\n"
