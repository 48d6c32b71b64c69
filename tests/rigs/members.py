"""Made-up nodes of one cluster, whose hooks keep a common log."""

from harness import Program
from hosts import catalog
from hosts.fleet import OLD_MODULE
from repairs import AT_ONCE, REPAIR


class Member(Program):
    def __init__(self, directory, name):
        (directory / name).mkdir()
        super().__init__(directory / name)
        self.name, self.shared = name, directory
        self.node = catalog.one_card(self.root)

    def drift(self, cluster, body=f"sleep 0.5; {REPAIR}", **healing):
        """The usual hook's length is an input: repairs that the fleet lets overlap then do."""
        self.node.write("/sys/module/mlx5_core/version", OLD_MODULE)
        log = self.shared / "repairs"
        hook = self.script(
            "hook", f"echo + {self.name} >>{log}; trap 'echo - {self.name} >>{log}' EXIT\n{body}"
        )
        remedy = {
            "name": "reinstall",
            "checks": ["driver_drift"],
            "command": [hook],
            "timeout": healing.pop("timeout", "10m"),
        }
        self.configure(
            expect={"driver": {"version": catalog.RELEASE}},
            healing={**AT_ONCE, "standalone": False, "remedies": [remedy], **healing},
            cluster=cluster,
        )

    def blocked(self, **options):
        said = self.run("heal", code=1, **options).stdout
        return said.split("(")[1].split(")")[0] if " is blocked (" in said else said


def repairs(directory):
    """The nodes whose hooks have started, and the most that ran at once."""
    log = directory / "repairs"
    started, running, most = [], 0, 0
    for line in log.read_text().splitlines() if log.exists() else []:
        started += [line[2:]] * (line[0] == "+")
        running += 1 if line[0] == "+" else -1
        most = max(most, running)
    return started, most
