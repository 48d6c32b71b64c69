"""Hostlists, against the real scontrol."""

import random
import subprocess

from harness import LIMIT, TOOLS, tool


def test_hostlists_expand_as_the_real_scontrol_does(ibmedic):
    scontrol, [plugins] = tool("scontrol"), TOOLS.glob("slurm/usr/lib/*/slurm-wlm")
    (config := ibmedic.directory / "slurm.conf").write_text(
        f"ClusterName=t\nSlurmctldHost=localhost\nPluginDir={plugins}\n"
    )
    dice = random.Random(1)

    def span():
        first = dice.choice([0, 1, 8, 9, 98, 99, 999, 99998])
        low, high = (str(n).zfill(dice.randint(1, 4)) for n in (first, first + dice.randint(0, 2)))
        return dice.choice([low, f"{low}-{high}"])

    def brackets():
        inside = ",".join(span() for _ in range(dice.randint(1, 2)))
        return f"{dice.choice(['', 'n', '-gpu', '.r0'])}[{inside}]"

    lists = "".join(
        f"h{number}x{''.join(brackets() for _ in range(dice.randint(0, 4)))}{dice.choice(', ')}"
        for number in range(200)
    )
    expected = subprocess.check_output(
        [scontrol, "show", "hostnames", lists],
        env={"SLURM_CONF": config, "LD_LIBRARY_PATH": f"{plugins}:{plugins.parent}"},
        text=True,
        timeout=LIMIT,
    ).split()
    assert len(expected) > 1000
    listed = ibmedic.run("fleet", "--list", "--port=1", lists, "@-", input="last\n").stdout.split()
    assert listed == [f"{name}:1" for name in dict.fromkeys([*expected, "last"])]
