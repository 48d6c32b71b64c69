"""Loopback ports for programs that cannot choose their own."""

import contextlib
import socket

CLAIMS: list[socket.socket] = []


def free_port() -> int:
    """A port that stays this process's own, though nothing listens on it yet.

    It lies below those that the kernel hands out, and a named socket tells other tests of it.
    """
    for port in range(21000, 32768):
        claim = socket.socket(socket.AF_UNIX)
        with contextlib.suppress(OSError), socket.socket() as probe:
            claim.bind(f"\0ibmedic-test-port-{port}")
            probe.bind(("127.0.0.1", port))
            CLAIMS.append(claim)
            return port
        claim.close()
    raise OSError("no port is free")
