"""Scripts in a scratch tree that stand in for the node's tools. Each call is written down."""

import shutil
import subprocess

from harness import SOURCE
from hosts.catalog import RELEASE
from hosts.node import KERNEL, Node
from repairs import AT_ONCE

# As for depmod, updates/ wins over kernel/.
FIND_MODULE = """for name; do :; done
    file=$(find $R/lib/modules/$K -name "$name.ko" | sort | tail -n 1 | grep .) || exit 1"""
FACT = r'fact() { tr "\0" "\n" <$file | sed -n "s/^$1=//p"; }'
KMOD = {
    "modinfo": f"""K=$2; {FIND_MODULE}; {FACT}
        if [ $3 = -F ]; then fact $4; else echo $file; fi""",
    "modprobe": f"""{FIND_MODULE}; {FACT}
        [ $1 != --dry-run ] || exit 0
        [ ! -e $R/refuses-$name ] || exit 1
        mkdir -p $R/sys/module/$name
        for key in version srcversion; do
          [ -z "$(fact $key)" ] || fact $key >$R/sys/module/$name/$key
        done""",
    "rmmod": """[ -z "$(ls $R/sys/module/$1/holders 2>/dev/null)" ] && [ ! -e $R/keeps-$1 ] || exit 1
        rm -r $R/sys/module/$1; rm -f $R/sys/module/*/holders/$1""",
    "ip": """! grep -qsxF -- "$*" $R/ip-refuses || exit 2
        case "$*" in
        "-o "*) cat "$R/ip-shows/$*" 2>/dev/null || true ;;
        "link add link "*) cp -r $R/children/$6 $R/sys/class/net ;;
        "link add name "*) cp -r $R/children/$4 $R/sys/class/net ;;
        "link set dev "*" up") cd $R/sys/class/net/$4; echo 0x1003 >flags; echo up >operstate ;;
        "link set dev "*" mtu "*) echo $(($6 > 4092 ? 2044 : $6)) >$R/sys/class/net/$4/mtu ;;
        esac""",
}
OLD = "23.10-2.1.3.1"
NEWER_KERNEL = "5.15.0-1080-generic"
READS = (
    "modinfo",
    "modprobe --dry-run",
    "openssl x509",
    "perl -c",
    "ip -o",
    "systemctl cat",
    "systemctl is-active",
    "rpm -q",
    "dpkg",
)


class StandIns:
    def __init__(self, ibmedic, node):
        self.ibmedic, self.node = ibmedic, node
        # The checkout may be one that its group can write to.
        self.hooks = ibmedic.directory / "hooks"
        shutil.copytree(SOURCE / "healing/hooks", self.hooks)
        for path in [self.hooks, *self.hooks.rglob("*")]:
            path.chmod(0o755)
        for name, body in KMOD.items():
            self.add(f"/usr/sbin/{name}", body)
        self.add_headers()

    def add(self, path, body=""):
        start = f'R={self.node.root}; K={KERNEL}; printf "%s\\n" "${{0##*/}} $*" >>$R/calls'
        self.node.write(path, f"#!/bin/sh\n{start}\n{body}")
        self.node.path(path).chmod(0o755)

    def add_headers(self, kernel=KERNEL, of=None):
        build = f"/lib/modules/{kernel}/build"
        self.node.write(f"{build}/Makefile", "")
        self.node.write(
            f"{build}/include/generated/utsrelease.h", f'#define UTS_RELEASE "{of or kernel}"'
        )

    def lock_down(self, *keys):
        """As Secure Boot leaves a distribution's kernel. A key is a certificate's name and id."""
        self.node.write("/sys/kernel/security/lockdown", "none [integrity] confidentiality")
        lines = [
            f"0a1b2c3d I------     1 perm 1f030000     0     0 asymmetri {key}: X509.rsa 6f6c1a9e []"
            for key in ("Debian Secure Boot CA: 6ccece7e4c6c0d1f6149f3dd27dfcc5cbb419ea1", *keys)
        ]
        self.node.write("/proc/keys", "\n".join(lines))

    def installs(self, release=RELEASE, kernel=KERNEL):
        """A line of shell that puts that release on disk."""
        staged = Node(self.ibmedic.directory / f"staged-{release}")
        staged.driver.install(release, kernel)
        return (
            f"rm -rf $R/lib/modules/{kernel}/kernel; cp -r {staged.root}/lib {staged.root}/usr $R"
        )

    def configure(self, *remedies, expect=None, **settings):
        healing = {**AT_ONCE, "hooks_directory": self.hooks, "remedies": remedies, **settings}
        self.ibmedic.configure(
            expect={"driver": {"version": RELEASE}} if expect is None else expect, healing=healing
        )

    def changes(self):
        """The calls so far, but for those that only look."""
        calls = self.node.path("/calls")
        lines = calls.read_text().splitlines() if calls.exists() else []
        looks = ("--simulate", "--assumeno", "--dry-run", "--test")
        return [
            line
            for line in lines
            if not line.startswith(READS) and not any(flag in line for flag in looks)
        ]

    def heal(self, code=0):
        return self.ibmedic.run("heal", code=code).stdout

    def refusal(self):
        """Why a pass starts nothing. It must change nothing, and cost no attempt."""
        before = self.changes(), self.ibmedic.results()
        said = self.heal(1)
        assert (self.changes(), self.ibmedic.results()) == before
        return said

    def start_hook(self, name, *arguments, **variables):
        """A hook alone, with the variables that ibmedic would give it."""
        usual = dict(ROOTFS=self.node.root, KERNEL=KERNEL, DRIVER_MODULE="mlx5_core", STEP="remedy")
        environment = {f"IBMEDIC_{key}": str(value) for key, value in (usual | variables).items()}
        return subprocess.Popen(
            [self.hooks / name, *arguments],
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run_hook(self, name, *arguments, **variables):
        hook = self.start_hook(name, *arguments, **variables)
        said, _ = hook.communicate()
        return subprocess.CompletedProcess(hook.args, hook.returncode, said)

    def call(self, library, function, **variables):
        """One function that the hooks share."""
        (self.hooks / "call").write_text(
            f'#!/bin/bash\nsource "${{0%/*}}/lib/{library}"\n{function}\n'
        )
        (self.hooks / "call").chmod(0o755)
        return self.run_hook("call", **variables)
