"""A model of the commands that mlx5 sends to a card's firmware, for the files that were read."""

from pathlib import PurePath

PORT_QUERY = 5  # vport context, PTYS, PMTU twice, PVLC
COUNTER_QUERY = 1
HW_REFRESH = 3  # Q counters, PPCNT, congestion statistics
PORT_FILES = "state phys_state rate lid sm_lid sm_sl lid_mask_count cap_mask".split()


def commands_for(reads):
    """`reads` are paths in order. The kernel keeps hw_counters only after rx_write_requests, and
    the model lets that last until another of the port's files is read."""
    total = 0
    cached = {}  # by port
    for path in map(PurePath, reads):
        port, _, file = str(path).partition("/ports/1/")
        if path.parent.name == "hw_counters":
            total += HW_REFRESH * (path.name != "lifespan" and not cached.get(port))
            cached[port] = cached.get(port) or path.name == "rx_write_requests"
            continue
        cached[port] = False
        total += PORT_QUERY * (file in PORT_FILES)
        total += COUNTER_QUERY * file.startswith(("counters/", "pkeys/"))
        total += path.match("hwmon*/temp*") and not path.name.endswith("_label")
    return total


def commands_for_mads(port_infos, counter_mads):
    return PORT_QUERY * port_infos + COUNTER_QUERY * counter_mads
