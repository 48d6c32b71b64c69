"""Servers on loopback that answer whatever a test wants, for the HTTP client."""

import contextlib
import itertools
import socket
import threading
import time

OK = b"HTTP/1.1 200 OK\r\n"


@contextlib.contextmanager
def answering(pieces, context=None):
    """A server on loopback that sends pieces() to each client. Yields its port and the requests."""
    requests = []

    def answer(connection):
        with contextlib.suppress(OSError):
            if context:
                connection = context.wrap_socket(connection, server_side=True)
            with connection, connection.makefile("rb") as lines:
                head = b"".join(itertools.takewhile(bytes.strip, lines))
                if not head:
                    return
                requests.append(head)
                for piece in pieces():
                    connection.sendall(piece)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                answer(listener.accept()[0])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=accept, daemon=True)
        thread.start()
        yield listener.getsockname()[1], requests
        listener.shutdown(socket.SHUT_RDWR)
        thread.join(30)


def without_end(start, piece, pause=0.0):
    yield start
    while True:
        time.sleep(pause)
        yield piece
