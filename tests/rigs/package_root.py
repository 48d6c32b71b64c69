"""A made-up node with the real apt, dnf, zypper and rpm, and the small packages that they install."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import SOURCE, tool
from stand_ins import StandIns

PROGRAMS = {"apt": "apt-get", "dnf": "dnf", "zypper": "zypper"}
CONTENTS = """apt bash coreutils createrepo-c dash diffutils dnf findutils grep libc-bin needrestart
    rpm sed systemd zypper""".split()
# Each test links every file, so these folders under /usr would only cost time.
UNUSED = (
    "share/doc share/lintian share/locale share/man share/perl* lib/*/perl* lib/*/gconv".split()
)
REPOSITORY = "[{0}]\nname={0}\nbaseurl=file:///{0}\ngpgcheck=0\nenabled=1\nautorefresh=1"


def run(*command, code=0, **options):
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert done.returncode == code, done.stdout
    return done.stdout


def run_in(root, *command, **options):
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C"}
    return run(tool("chroot"), root, *command, env=environment, **options)


@dataclass
class Package:
    name: str
    version: str
    requires: str = ""
    conflicts: str = ""
    replaces: str = ""
    # Scriptlets need /bin/sh, and rpm does not know that Debian's packages have brought it.
    provides: str = "/bin/sh"
    files: Path | None = None
    before_install: str = ""
    after_install: str = ""
    before_removal: str = ""

    def build_rpm(self, work, folder):
        tags = {
            "Name": self.name,
            "Version": self.version,
            "Release": "1",
            "Summary": "A test's package",
            "License": "none",
            "BuildArch": "noarch",
            "AutoReqProv": "no",
            "Requires": self.requires,
            "Conflicts": self.conflicts,
            "Obsoletes": self.replaces,
            "Provides": self.provides,
        }
        paths = [path for path in self.files.rglob("*") if path.is_file()] if self.files else []
        sections = {
            "description": tags["Summary"],
            "install": self.files and f"cp -a {self.files}/. %buildroot",
            "pre": self.before_install,
            "post": self.after_install,
            "preun": self.before_removal,
            "files": "\n".join(f"/{path.relative_to(self.files)}" for path in paths) + "\n",
        }
        (spec := work / "spec").write_text(
            "".join(f"{tag}: {value}\n" for tag, value in tags.items() if value)
            + "".join(f"%{name}\n{body}\n" for name, body in sections.items() if body)
        )
        macros = {
            "_topdir": work,
            "_dbpath": work / "database",
            "_rpmdir": folder,
            "_rpmfilename": "%%{NAME}-%%{VERSION}.rpm",
            "_binary_payload": "w0.ufdio",
            "_binaries_in_noarch_packages_terminate_build": "0",
            "_build_id_links": "none",
            "__os_install_post": "%{nil}",
        }
        run(tool("rpmbuild"), "-bb", *(f"-D{key} {value}" for key, value in macros.items()), spec)

    def build_deb(self, work, folder):
        tree = work / f"{self.name}-{self.version}"
        (control := tree / "DEBIAN").mkdir(parents=True)
        if self.files:
            shutil.copytree(self.files, tree, dirs_exist_ok=True)
        name, _, condition = self.requires.partition(" ")
        fields = {
            "Package": self.name,
            "Version": f"{self.version}-1",
            "Architecture": "all",
            "Maintainer": "tests",
            "Description": "A test's package",
            "Depends": f"{name} ({condition}-1)" if condition else name,
            "Conflicts": self.conflicts or self.replaces,
            "Replaces": self.replaces,
        }
        (control / "control").write_text(
            "".join(f"{field}: {value}\n" for field, value in fields.items() if value)
        )
        for script, body in {
            "preinst": self.before_install,
            "postinst": self.after_install,
        }.items():
            if body:
                (control / script).write_text(f"#!/bin/sh\n{body}\n")
                (control / script).chmod(0o755)
        run(tool("dpkg-deb"), "-Znone", "--build", tree, folder / f"{tree.name}.deb")


def make_template(directory, packages):
    """Makes the root that each test copies, with a repository of the given packages.

    Debian's own packages are only unpacked, so each manager knows of none but the test's.
    """
    if os.geteuid() != 0:
        pytest.skip("it needs root")
    root = directory / "root"
    mirror = run("bash", "-c", 'source "$0/scripts/lib.sh"; debian_mirror', SOURCE).strip()
    include = "--include=" + ",".join(CONTENTS)
    run(tool("mmdebstrap"), "--quiet", "--variant=extract", include, "bookworm", root, mirror)
    for pattern in UNUSED:
        for unused in list(root.glob(f"usr/{pattern}/")):
            shutil.rmtree(unused)
    (root / "etc/apt/apt.conf.d/70debconf").unlink()
    for name, text in {
        "passwd": "root:x:0:0::/root:/bin/sh",
        "group": "root:x:0:",
        # Debian's rpm and dnf would keep their database in ~/.rpmdb, where zypper does not look.
        "rpm/macros": "%_dbpath /var/lib/rpm",
        "apt/sources.list": "deb [trusted=yes] copy:/packages ./",
        "yum.repos.d/packages.repo": REPOSITORY.format("packages"),
        "zypp/repos.d/packages.repo": REPOSITORY.format("packages"),
    }.items():
        (root / "etc" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "etc" / name).write_text(text + "\n")

    (folder := root / "packages").mkdir()
    for package in packages:
        package.build_rpm(directory, folder)
        package.build_deb(directory, folder)
    index = subprocess.check_output([tool("dpkg-scanpackages"), "--multiversion", "."], cwd=folder)
    (folder / "Packages").write_bytes(index)
    run_in(root, "createrepo_c", "/packages")
    run_in(root, "apt-get", "update")
    run_in(root, "zypper", "refresh")
    # This also compiles dnf's Python, once for all copies.
    run_in(root, "dnf", "makecache")
    return root


class PackageNode(StandIns):
    """A copy of the template that has only one of the managers.

    The hook enters it by chroot, with no mounts.
    """

    def __init__(self, ibmedic, template, manager, make_node):
        self.manager, self.root = manager, ibmedic.root
        # Files are changed in place only in these folders. The rest are hard links, which cost far
        # less than copies.
        copied = [template / name for name in ("etc", "root", "run", "tmp", "var")]
        run("cp", "-a", *copied, self.root)
        run("cp", "-al", *set(template.iterdir()) - set(copied), self.root)
        for other in PROGRAMS.keys() - {manager}:
            (self.root / "usr/bin" / PROGRAMS[other]).unlink()
        # The stand-ins for kmod and ip know the tree by its path outside the chroot.
        (outside := self.root / self.root.relative_to("/")).parent.mkdir(parents=True)
        outside.symlink_to("/")
        super().__init__(ibmedic, make_node(self.root))

    def run(self, *command, **options):
        return run_in(self.root, *command, **options)

    def install(self, *names):
        """Puts packages, each named NAME-VERSION, on the node without the manager."""
        if self.manager == "apt":
            self.run("dpkg", "--install", *(f"/packages/{name}.deb" for name in names))
        else:
            self.run("rpm", "--upgrade", *(f"/packages/{name}.rpm" for name in names))

    def installed(self):
        """Each package's version, as the manager's own database has it."""
        if self.manager == "apt":
            listed = self.run("dpkg-query", "-Wf", "${db:Status-Status} ${Package} ${Version}\n")
        else:
            listed = self.run("rpm", "-qa", "--qf", "installed %{NAME} %{VERSION}-%{RELEASE}\n")
        rows = map(str.split, listed.splitlines())
        return {row[1]: row[2].removesuffix("-1") for row in rows if row[0] == "installed"}

    def add_repository(self, name):
        folder = "/etc/zypp/repos.d" if self.manager == "zypper" else "/etc/yum.repos.d"
        self.node.write(f"{folder}/{name}.repo", REPOSITORY.format(name))

    def use(self, *arguments, **settings):
        self.configure({"name": "install-packages", "args": arguments}, **settings)

    def refusal(self):
        before = self.installed()
        said = super().refusal()
        assert self.installed() == before
        return said
