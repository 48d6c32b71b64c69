"""A model of the commands that mlx5 sends to a card's firmware, for the files that were read.

How many queries a read causes is up to ib_core, and tests/rigs/test_infiniband.py checks that part
against the test adapter's count. What each query costs is from the source of mlx5.
"""

from collections import Counter
from pathlib import PurePath

COMMANDS_PER_QUERY = {
    "port_queries": 5,  # vport context, PTYS, PMTU twice, PVLC
    "pkey_queries": 1,
    "counter_queries": 1,
    "hw_counter_queries": 3,  # Q counters, PPCNT, congestion statistics
    "sensor_queries": 1,
}
PORT_FILES = "state phys_state rate lid sm_lid sm_sl lid_mask_count cap_mask".split()
FIRST_HW_COUNTER = "rx_write_requests"


def queries_for(reads: list[str]) -> Counter[str]:
    """`reads` are paths in order. The kernel keeps hw_counters for 10 ms after the first of them is
    read. The model lets that last until that one is read again, or another file of the port is."""
    queries: Counter[str] = Counter()
    cached: dict[str, bool] = {}  # by port
    for path in map(PurePath, reads):
        port, _, file = str(path).partition("/ports/1/")
        if path.parent.name != "hw_counters":
            cached[port] = False
        elif path.name == FIRST_HW_COUNTER or not (cached.get(port) or path.name == "lifespan"):
            queries["hw_counter_queries"] += 1
            cached[port] = path.name == FIRST_HW_COUNTER
        queries["port_queries"] += file in PORT_FILES
        queries["pkey_queries"] += file.startswith("pkeys/")
        queries["counter_queries"] += file.startswith("counters/")
        queries["sensor_queries"] += path.match("hwmon*/temp*") and not path.name.endswith("_label")
    return +queries


def cost_of(queries: Counter[str]) -> int:
    return sum(COMMANDS_PER_QUERY[kind] * count for kind, count in queries.items())


def commands_for(reads: list[str]) -> int:
    return cost_of(queries_for(reads))


def commands_for_mads(port_infos: int, counter_mads: int) -> int:
    """Each MAD is taken to cost as much as the query that it replaces."""
    return cost_of(Counter(port_queries=port_infos, counter_queries=counter_mads))
