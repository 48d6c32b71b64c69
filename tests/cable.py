"""A cable on the simulated fabric, with firmware at both ends and ibmedic on its node."""

import json
import re

import registers
from harness import Metrics, eventually
from responder import Responder
from simulator import Fabric

NVIDIA = 0x2C9


class Cable:
    """That from node2 to port 2 of leaf1."""

    def __init__(self, ibmedic, maker=NVIDIA, **layout):
        registers.database("hca")
        self.ibmedic = ibmedic
        self.fabric = Fabric(ibmedic, maker=maker, **layout)
        self.fabric.start_manager()
        self.card, self.switch = registers.End(), registers.switch_end(2)
        own_lid = int(re.search(r"Base lid: (\d+)", self.fabric.ask("ibstat", node="node2"))[1])
        self.lids = {"local": own_lid, "peer": self.fabric.lid_of("leaf1")}
        self.responder = Responder(
            self.fabric, {own_lid: self.card, self.lids["peer"]: self.switch}
        )
        self.flags = [*self.fabric.FLAGS, "--collector.phy"]
        self.configure()

    def configure(self, interval="100ms", **sections):
        mad = {"interval": "200ms", "timeout": "30s"}
        self.ibmedic.configure(collectors={"mad": mad, "phy": {"interval": interval}}, **sections)

    def run(self, *arguments, code=0):
        return self.ibmedic.run(*self.flags, *arguments, code=code, **self.responder.options())

    def metrics(self, *arguments):
        """Of a first read."""
        for file in self.ibmedic.state.glob("cable-*"):
            file.unlink()
        return Metrics(self.run("metrics", *arguments).stdout)

    def serve(self):
        self.server = self.ibmedic.serve(*self.flags, **self.responder.options())
        self.wait_for_a_read()
        return self.server

    def wait_for_a_read(self):
        """Returns the scrape of a read of both ends that began after this call."""
        times = set()

        def scrape():
            metrics = self.server.scrape()
            if read_at := metrics("ib_phy_read_timestamp_seconds", end="peer"):
                times.add(read_at)
            return len(times) >= 3 and metrics

        return eventually(scrape)

    def status(self):
        """That of a collection which has the cable: on a busy machine one can miss the port."""

        def with_cable():
            status = json.loads(self.server.get("/api/v1/status")[2])
            [port] = status["snapshot"]["devices"][0]["ports"]
            return "read_at" in port.get("cable", {}).get("peer", {}) and status

        return eventually(with_cable)

    def page(self):
        return eventually(lambda: "Raw BER" in (page := self.server.get("/")[2].decode()) and page)

    def findings(self):
        self.wait_for_a_read()
        return self.status()["findings"]

    def close(self):
        self.fabric.close()
        self.responder.close()
