"""Run in a guest as `datapath.py BRIDGE UPLINK`: asks the kernel for what ovs-vswitchd would."""

import socket
import struct
import sys

REQUEST_WITH_ACK, ERROR, CONTROLLER, GET_FAMILY, NEW = 5, 2, 16, 3, 1
NETDEV_PORT, INTERNAL_PORT = 1, 2


def attribute(kind, value):
    data = value.encode() + b"\0" if isinstance(value, str) else struct.pack("I", value)
    return struct.pack("HH", 4 + len(data), kind) + data + bytes(-len(data) % 4)


def ask(family, command, body):
    """Returns the attributes of the first answer."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 16) as link:
        header = (20 + len(body), family, REQUEST_WITH_ACK, 1, 0, command, 2)
        link.send(struct.pack("IHHIIBBxx", *header) + body)
        answer = link.recv(65536)
    kind, error = struct.unpack_from("=4xH10xi", answer)
    assert kind != ERROR or error == 0, error
    return answer[20:]


def family(name):
    attributes = ask(CONTROLLER, GET_FAMILY, attribute(2, name))
    while True:
        size, kind, number = struct.unpack_from("HHH", attributes)
        if kind == 1:
            return number
        attributes = attributes[size + -size % 4 :]


def main(bridge, uplink):
    ask(family("ovs_datapath"), NEW, bytes(4) + attribute(1, "ovs-system") + attribute(2, 0))
    datapath = struct.pack("i", socket.if_nametoindex("ovs-system"))
    for name, kind in [(bridge, INTERNAL_PORT), (uplink, NETDEV_PORT)]:
        port = attribute(2, kind) + attribute(3, name) + attribute(5, 0)
        ask(family("ovs_vport"), NEW, datapath + port)


if __name__ == "__main__":
    main(*sys.argv[1:])
