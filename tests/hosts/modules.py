"""Kernel modules, loaded and on disk."""

import struct

from .tree import Tree

CORE = ["ib_core", "ib_uverbs", "ib_umad", "ib_ipoib"]


def module_file(**facts: str) -> bytes:
    """The smallest ELF file that has a .modinfo section."""
    names = b"\0.shstrtab\0.modinfo\0"
    info = b"".join(f"{key}={value}\0".encode() for key, value in facts.items())
    table = 64 + len(names) + len(info)
    header = b"\x7fELF\x02\x01\x01".ljust(16, b"\0")
    header += struct.pack("<HHIQQQIHHHHHH", 1, 62, 1, 0, 0, table, 0, 64, 0, 0, 64, 3, 1)
    sections = [(0, 0, 0, 0), (1, 3, 64, len(names)), (11, 1, 64 + len(names), len(info))]
    entries = [
        struct.pack("<IIQQQQIIQQ", name, kind, 0, 0, at, size, 0, 0, 1, 0)
        for name, kind, at, size in sections
    ]
    return header + names + info + b"".join(entries)


def module_version(release: str) -> str:
    """A module carries the first five numbers of its bundle's release."""
    branch, _, rest = release.partition("-")
    return f"{branch}-{'.'.join(rest.split('.')[:3])}"


class Driver:
    """The vendor's driver stack if a release is given, and otherwise the kernel's inbox driver."""

    def __init__(self, tree: Tree, kernel: str, family: str = "mlx5") -> None:
        self.tree = tree
        self.kernel = kernel
        self.core = f"{family}_core"
        self.modules = [self.core, f"{family}_ib", *CORE]

    def install(
        self, release: str | None, kernel: str | None = None, built_for: str | None = None
    ) -> None:
        kernel = kernel or self.kernel
        directory = f"/lib/modules/{kernel}"
        self.tree.remove(directory)
        folder = "updates/dkms" if release else "kernel/drivers/infiniband"
        index = ["kernel/fs/xfs/xfs.ko: kernel/lib/libcrc32c.ko"]
        for name in self.modules + ["mlx_compat"] * bool(release):
            facts = {"license": "GPL", "vermagic": f"{built_for or kernel} SMP mod_unload "}
            if not release:
                facts["intree"] = "Y"
            if release and name == self.core:
                facts |= {"version": module_version(release), "srcversion": f"S{release}"}
            elif name == "mlx4_core":
                facts["version"] = "4.0-0"
            self.tree.write(f"{directory}/{folder}/{name}.ko", module_file(**facts))
            index.append(f"{folder}/{name}.ko:")
        self.tree.write(f"{directory}/modules.dep", "\n".join(index))
        self.tree.write(f"/boot/vmlinuz-{kernel}", "")
        if release:
            self.tree.write(
                "/usr/bin/ofed_info",
                f'#!/bin/sh\n[ "$1" = -s ] && echo "MLNX_OFED_LINUX-{release}:"',
            )

    def uninstall(self) -> None:
        self.tree.remove(f"/lib/modules/{self.kernel}")
        self.tree.remove("/usr/bin/ofed_info")
        self.tree.write(f"/lib/modules/{self.kernel}/modules.dep", "kernel/fs/xfs/xfs.ko:")

    def load(self, release: str | None) -> None:
        self.unload()
        for name in self.modules + ["mlx_compat"] * bool(release):
            self.tree.write(f"/sys/module/{name}/taint", "OE" if release else "")
        if release:
            self.tree.write_all(
                f"/sys/module/{self.core}",
                version=module_version(release),
                srcversion=f"S{release}",
            )
        elif self.core == "mlx4_core":
            self.tree.write("/sys/module/mlx4_core/version", "4.0-0")

    def unload(self) -> None:
        for name in [*self.modules, "mlx_compat"]:
            self.tree.remove(f"/sys/module/{name}")

    def use(self, release: str | None) -> None:
        self.uninstall()
        self.install(release)
        self.load(release)
