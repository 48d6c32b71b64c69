"""What `fleet` takes for 1,000 addresses on loopback.

One process plays all the nodes. It repeats the answers of a real exporter with eight ports.
"""

import asyncio
import json
import resource
import ssl
import subprocess
import threading
from collections import Counter
from pathlib import Path
from typing import Awaitable, Callable

from certificates import certify
from harness import BINARY, Program, tool
from hosts import catalog

NODES = 1000
ADDRESSES = [f"127.77.{index // 250}.{index % 250 + 1}" for index in range(NODES)]
DEADLINE = 5
HEAD = b"HTTP/1.1 200 OK\r\n\r\n"
Misbehave = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


async def stay_silent(reader: asyncio.StreamReader, _: asyncio.StreamWriter) -> None:
    await reader.read()


async def never_end(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    writer.write(HEAD)
    while True:
        writer.write(b" " * 65536)
        await writer.drain()
        await asyncio.sleep(0)


def real_answers(directory: Path) -> dict[bytes, bytes]:
    """The node has had one link bounce, so that it has a timeline."""
    program = Program(directory)
    node = catalog.eight_cards(program.root)
    server = program.serve()
    server.scrape()
    node.cards[3].port.count(link_downed=1)
    answers = {path.encode(): server.get(path)[2] for path in ("/api/v1/status", "/api/v1/events")}
    program.close()
    return answers


class Nodes:
    """Every twentieth misbehaves."""

    def __init__(self, answers: dict[bytes, bytes], misbehave: Misbehave, tls: Path | None) -> None:
        self.answers, self.misbehave, self.bad = answers, misbehave, set(ADDRESSES[::20])
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if tls else None
        if context and tls:
            context.load_cert_chain(tls / "node.crt", tls / "node.key")
        self.loop = asyncio.new_event_loop()
        start = asyncio.start_server(self.answer, ADDRESSES, 0, ssl=context)
        self.server = self.loop.run_until_complete(start)
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()

    def hosts(self) -> str:
        return "".join("%s:%d\n" % each.getsockname() for each in self.server.sockets)

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            path = (await reader.readuntil(b"\r\n\r\n")).split()[1].split(b"?")[0]
            if writer.get_extra_info("sockname")[0] in self.bad:
                await self.misbehave(reader, writer)
            else:
                writer.write(HEAD + self.answers[path])
        except (OSError, asyncio.IncompleteReadError):
            pass  # The program has hung up.
        writer.close()

    def stop(self) -> None:
        async def finish() -> None:
            self.server.close()
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

        asyncio.run_coroutine_threadsafe(finish(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()


def measure(directory: Path) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    (directory := directory / "fleet").mkdir()
    answers = real_answers(directory)
    certify(directory, "ca")
    certify(directory, "node", "ca", "DNS:node.invalid")
    secure = [f"--tls.ca-file={directory}/ca.crt", "--tls.server-name=node.invalid"]
    size = len(answers[b"/api/v1/status"]) / 1000
    print(f"fleet: {NODES} addresses, answers of {size:.1f} kB, a deadline of {DEADLINE} s")
    for name, misbehave, flags in [
        ("50 silent", stay_silent, []),
        ("50 silent, with --since", stay_silent, ["--since=1h"]),
        ("50 silent, with TLS", stay_silent, secure),
        ("50 that never end", never_end, []),
    ]:
        nodes = Nodes(answers, misbehave, directory if flags == secure else None)
        asking = [BINARY, "fleet", "@-", "--json", f"--deadline={DEADLINE}s", *flags]
        done = subprocess.run(
            [tool("time"), "--format=%e %U %S %M", *asking],
            input=nodes.hosts(),
            capture_output=True,
            text=True,
            # This is the usual limit of a login shell.
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard)),
        )
        nodes.stop()
        wall, user, system, kibibytes = map(float, done.stderr.split()[-4:])
        statuses = Counter(each["status"] for each in json.loads(done.stdout)["nodes"])
        megabytes = kibibytes * 1024 / 1e6
        is_met = wall <= DEADLINE + 2 and megabytes < 100 and statuses["unknown"] == 50
        print(
            f"  {name:<26}{wall:5.2f} s, {user + system:.2f} s of CPU, {megabytes:.0f} MB, "
            f"{NODES - statuses['unknown']} read: {'met' if is_met else 'MISSED'} "
            f"(950 read, in {DEADLINE + 2} s and 100 MB)"
        )
