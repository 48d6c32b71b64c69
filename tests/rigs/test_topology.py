"""The real slurmctld loads the topology.conf of a sweep."""

import re
from contextlib import closing

from fat_tree import FatTree, SweptFabric
from harness import eventually
from slurm import Slurm


def test_slurmctld_loads_the_topology_whatever_the_switches_are_called(ibmedic):
    (home := ibmedic.directory / "slurm").mkdir()
    with closing(SweptFabric(ibmedic, FatTree(leaves=8, spines=2, hosts=4, rails=2))) as fabric:
        guids = {each["name"]: each["guid"] for each in fabric.swept()["switches"]}
        names = {
            "leaf1": '"a [1-9],b # Nodes=x \\"',
            "leaf3": '"0002c90300112233445566778899"',
            "leaf5": '"Quantum Mellanox Technologies"',
            "spine1": '"SwitchName=é"',
        }
        (map_file := home / "names").write_text(
            "".join(f"{guids[switch]} {name}\n" for switch, name in names.items())
        )
        fabric.sweep(
            "--format=slurm", "--node-name-map", map_file, "--output", home / "topology.conf"
        )

    with closing(Slurm(home)) as slurm:
        slurm.bring_up_controller(
            "TopologyPlugin=topology/tree\n"
            + "\n".join(
                f"NodeName=gpu{host:03} NodeAddr=127.0.0.1 Port={18000 + host}"
                for host in range(1, 17)
            )
        )
        controller = slurm.started[-1]
        eventually(lambda: re.search("Running as primary|fatal", controller.log))
        assert "fatal" not in controller.log
        shown = eventually(lambda: slurm.call(slurm.scontrol, "show", "topology", check=False))
        levels = re.findall(r"Level=(\d).* Nodes=(\S+)", shown)
        assert sorted(levels) == [
            ("0", "gpu[001-004]"),
            ("0", "gpu[005-008]"),
            ("0", "gpu[009-012]"),
            ("0", "gpu[013-016]"),
            ("1", "gpu[001-016]"),
        ]
        assert "Invalid hostnames" not in controller.log
