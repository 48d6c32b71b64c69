"""The test adapter's driver as a DKMS package, named and numbered as MLNX_OFED's is."""

import shutil

import adapter

PACKAGE = "mlnx-ofed-kernel"

# What DKMS runs as the build. Compiling under emulation takes minutes.
COPY = "cp /share/adapter/$release/*.ko ."
COMPILE = """make -C /lib/modules/$kernel/build M=$PWD/driver RELEASE=$release \\
  KBUILD_EXTRA_SYMBOLS=/share/adapter/Module.symvers modules
cp driver/*.ko ."""
FAIL = "echo 'error: implicit declaration of function' >&2; exit 2"


def version_of(release):
    return f"{release.split('-')[0]}.OFED.{release.replace('-', '.')}.1"


def add(guest, release, build=COPY):
    """Gives DKMS the source of a release, and builds nothing."""
    version = version_of(release)
    source = guest.share / f"{PACKAGE}-{version}"
    shutil.copytree(adapter.SOURCES, source, dirs_exist_ok=True)
    # The vendor's stack has an ib_core of its own. Here that is a copy of Debian's.
    [core] = guest.package.glob("lib/modules/*/kernel/drivers/infiniband/core/ib_core.ko")
    shutil.copy(core, source)
    (source / "make-modules").write_text(f"kernel=$1 release={release}\n{build}\n")
    (source / "dkms.conf").write_text(
        f"""PACKAGE_NAME={PACKAGE}
PACKAGE_VERSION={version}
MAKE[0]="sh -e make-modules $kernelver"
CLEAN=true
AUTOINSTALL=yes
BUILT_MODULE_NAME=(mlx5_core mlx5_ib ib_core)
DEST_MODULE_LOCATION=(/updates /updates /updates)
STRIP=(no no no)
"""
    )
    guest.run(
        f"""cp -r /share/{source.name} /usr/src
        [ -e /var/lib/dkms/{PACKAGE}/{version} ] || dkms add {PACKAGE}/{version}"""
    )


def install(guest, release):
    guest.run(f"dkms install --force {PACKAGE}/{version_of(release)}")


def remove_build(guest, release):
    guest.run(f"dkms unbuild {PACKAGE}/{version_of(release)}")


def forget(guest, release):
    """DKMS no longer has the source of a release that is not installed."""
    guest.run(f"rm -rf /var/lib/dkms/{PACKAGE}/{version_of(release)}")


def overwrite_modules(guest, release):
    """Puts a release on disk behind the back of DKMS, which is much quicker."""
    guest.run(f"cp /share/adapter/{release}/*.ko /lib/modules/{guest.kernel}/updates/dkms")


def install_without_dkms(guest, release):
    guest.run(f"mkdir -p /lib/modules/{guest.kernel}/updates/dkms")
    overwrite_modules(guest, release)
    guest.run("depmod")


def release_on_disk(guest):
    """It is empty where only Debian's driver is there."""
    return guest.run("modinfo -F version mlx5_core", None).strip()


def loaded_release(guest):
    return guest.run("cat /sys/module/mlx5_core/version").strip()
