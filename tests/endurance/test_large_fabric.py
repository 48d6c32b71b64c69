"""`sweep` beside ibnetdiscover and ibqueryerrors, on ibsim with OpenSM.

With IBMEDIC_ENDURANCE=full the fabric has 2,048 adapters and 96 switches, and otherwise 64 and 12.
"""

import os
import re
from contextlib import closing

from fat_tree import (
    ERRORS,
    FatTree,
    SweptFabric,
    adapter,
    discovered,
    errors_of,
    nodes_and_links,
    plant,
    queried_errors,
)

FULL = os.environ.get("IBMEDIC_ENDURANCE") == "full"
SHAPE = (
    dict(leaves=64, spines=32, hosts=32, rails=8)
    if FULL
    else dict(leaves=8, spines=4, hosts=8, rails=4)
)


def test_it_agrees_with_the_tools_and_ten_faults_give_ten_findings(ibmedic):
    tree = FatTree(**SHAPE)
    uplink = tree.hosts + 1
    with closing(SweptFabric(ibmedic, tree)) as fabric:
        (plan := ibmedic.directory / "plan.txt").write_text(fabric.tool("ibnetdiscover"))
        sound = fabric.swept("--expect", plan)
        assert (sound["findings"], sound["notes"], errors_of(sound)) == ([], [], {})
        assert nodes_and_links(sound) == discovered(plan.read_text())
        assert (len(sound["switches"]), len(sound["adapters"])) == (
            (96, 2048) if FULL else (12, 64)
        )

    tree.slow((adapter(3, 1), 1), "1xHDR")
    tree.slow(("leaf2", uplink), "4xEDR")
    tree.pull(("leaf3", uplink + 1))
    tree.swap(("leaf4", uplink), ("leaf4", uplink + 1))
    tree.swap((adapter(5, 1), 1), (adapter(5, 2), 1))
    with closing(SweptFabric(ibmedic, tree)) as fabric:
        fabric.console(
            plant(adapter(6, 3), 1, "SymbolErrorCounter", 5000),
            plant("spine3", 5, "PortRcvErrors", 700),
            plant("leaf6", uplink, "LinkDownedCounter", 9),
            # A count of one is a fault only in these two.
            *(
                plant("leaf7", 2, counter, 1)
                for counter in ERRORS
                if not re.match("LocalLink|Excessive", counter)
            ),
        )
        faulty = fabric.swept(code=1)
        assert nodes_and_links(faulty) == discovered(fabric.tool("ibnetdiscover"))
        theirs = queried_errors(fabric.tool("ibqueryerrors", "--threshold-file", os.devnull))
        assert errors_of(faulty) == theirs and len(theirs) == 13

        [guid] = [each["guid"] for each in sound["adapters"] if each["name"] == adapter(7)]
        fabric.console(
            f'Guid "{adapter(8)}" 0x{guid.replace(":", "")}',
            'Error "spine4" 100 17',  # It answers no NodeInfo.
        )
        findings = fabric.swept("--expect", plan, code=1)["findings"]
        assert sorted(f"{each['check']} {each['subject']}" for each in findings) == [
            f"duplicate_guid {guid}",
            f"link_degraded {adapter(3, 1)}:1",
            f"link_degraded leaf2:{uplink}",
            f"link_errors {adapter(6, 3)}:1",
            f"link_errors leaf5:{uplink + 2}",
            f"link_flapping leaf6:{uplink}",
            f"link_missing leaf3:{uplink + 1}",
            f"miswired {adapter(5, 1)}:1",
            "miswired spine1:4",
            "node_unresponsive spine4",
        ]
        print(fabric.sweep("--expect", plan, code=1))
