"""Debian's DKMS and kmod at work on a scratch tree, which they see as their root."""

import subprocess

import pytest

from harness import tool
from hosts.modules import CORE, module_version
from hosts.node import KERNEL

PACKAGE = "mlnx-ofed-kernel"
VENDOR_MODULES = ["mlx5_core", "mlx5_ib", "mlx_compat", *CORE]
# The tree has no /bin/sh, so that the hooks take its programs as they are. These enter a root that
# has the tree's modules, sources and settings, and this machine's programs read-only.
ENTER = """
exec {unshare} --map-root-user --mount sh -ec '
  cd {jail}
  for place in lib/modules var/lib/dkms etc opt; do mount --bind {root}/$place $place; done
  mount --rbind /usr usr && mount -o remount,bind,ro usr
  mount --bind {root}/usr/src usr/src
  mount --rbind /dev dev && mount --rbind /proc proc
  PATH=/usr/sbin:/usr/bin exec {chroot} . "$@"' sh {program} "$@"
"""
# A module with nothing but its facts. As in a real build, the headers decide its vermagic.
BUILD = r"""#!/bin/sh -e
[ ! -e /opt/breaks-$PACKAGE ] || {{ echo "error: it does not compile"; exit 2; }}
[ ! -e /opt/hangs-$PACKAGE ] || sleep 1000
release=$(cut -d'"' -f2 $1/include/generated/utsrelease.h)
for name in {modules}; do
  {{
    echo '.section .modinfo,"a"; .globl facts; facts:'
    printf '.asciz "%s"\n' "vermagic=$release SMP" "description=$(cat /opt/stamp)"
    [ $name != mlx5_core ] || printf '.asciz "%s"\n' version={version} srcversion=S{release}
  }} | as -o $name.ko
done
"""


def dkms_version(release):
    """As the vendor's Debian package numbers it."""
    return f"{release.partition('-')[0]}.OFED.{module_version(release).replace('-', '.')}.1"


class RealDkms:
    def __init__(self, tools):
        self.tools, self.node = tools, tools.node
        node, jail = tools.node, tools.ibmedic.directory / "jail"
        tool("as")
        if subprocess.run([tool("unshare"), "--map-root-user", "--mount", "true"]).returncode:
            pytest.skip("it needs a user namespace")
        for place in "lib/modules var/lib/dkms etc opt usr dev proc tmp".split():
            (jail / place).mkdir(parents=True)
        for place in "bin sbin lib64 lib/x86_64-linux-gnu".split():
            (jail / place).symlink_to(f"/usr/{place}")
        for place in "/var/lib/dkms /usr/src /opt".split():
            node.mkdir(place)
        node.write("/etc/os-release", "ID=debian")
        node.raw_link("/etc/alternatives/awk", "/usr/bin/mawk")
        node.write("/opt/dkms", open(tool("dkms"), "rb").read())
        node.write("/opt/stamp", "old")
        for name, program in dict(
            dkms="bash /opt/dkms", modinfo="modinfo", depmod="depmod"
        ).items():
            places = dict(unshare=tool("unshare"), chroot=tool("chroot"), jail=jail, root=node.root)
            tools.add(f"/usr/sbin/{name}", ENTER.format(program=program, **places))
        self.add_kernel(KERNEL)

    def run(self, name, *arguments):
        command = [self.node.path(f"/usr/sbin/{name}"), *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def add_kernel(self, kernel):
        """With its own driver, and its headers."""
        self.node.driver.install(None, kernel)
        self.tools.add_headers(kernel)
        self.run("depmod", kernel)

    def add_source(self, package, version, modules, release="0.0-0"):
        source = f"/usr/src/{package}-{version}"
        script = BUILD.format(
            modules=" ".join(modules), version=module_version(release), release=release
        )
        self.node.write(f"{source}/build.sh", script)
        self.node.write(
            f"{source}/dkms.conf",
            f"""PACKAGE_NAME={package}
            PACKAGE_VERSION={version}
            MAKE="PACKAGE={package} sh -e build.sh $kernel_source_dir"
            CLEAN=true
            STRIP=no
            AUTOINSTALL=yes
            BUILT_MODULE_NAME=({" ".join(modules)})
            DEST_MODULE_LOCATION=({" /kernel/drivers/vendor" * len(modules)})""",
        )
        # As `dkms add` links it, but so that the link also holds from outside.
        self.node.link(f"/var/lib/dkms/{package}/{version}/source", source)
        return f"{package}/{version}"

    def add_driver(self, release):
        return self.add_source(PACKAGE, dkms_version(release), VENDOR_MODULES, release)

    def install(self, *builds):
        """What is built from now on is told from these by `stamp_of`."""
        for build in builds:
            self.run("dkms", "install", "--force", build, "-k", KERNEL)
        self.node.write("/opt/stamp", "new")

    def fact(self, module, name, kernel=KERNEL):
        return self.run("modinfo", "-k", kernel, "-F", name, module)

    def stamp_of(self, module):
        return self.fact(module, "description")

    def disk(self):
        """The modules and their index, and what DKMS believes."""
        files = self.node.path("/lib/modules").rglob("*")
        kept = {
            path: sorted(path.read_bytes().splitlines())
            for path in files
            if path.suffix in (".ko", ".dep")
        }
        return kept, self.run("dkms", "status")
