"""Nodes with other makers' cards. Their files are those of each driver's attribute group."""

from dataclasses import dataclass

from hosts import card
from hosts.node import Node


@dataclass(frozen=True)
class Maker:
    name: str  # of its first device, without the number
    module: str
    driver: str  # on the PCI bus; empty for a device that is made in software
    vendor: int = 0
    device: int = 0
    pci_class: int = 0x020000
    link_layer: str = "Ethernet"
    firmware: str = ""
    has_counters: bool = False


BROADCOM = Maker("bnxt_re", "bnxt_re", "bnxt_en", 0x14E4, 0x1760, firmware="231.2.63.0")
INTEL = Maker("irdma", "irdma", "ice", 0x8086, 0x1592, firmware="1.72")
OMNI_PATH = Maker("hfi1_", "hfi1", "hfi1", 0x8086, 0x24F0, 0x020800, "InfiniBand", "1.27.0", True)
EFA = Maker("efa_", "efa", "efa", 0x1D0F, 0xEFA1, link_layer="Unknown", firmware="0.0.0.0")
CHELSIO = Maker("cxgb4_", "iw_cxgb4", "cxgb4", 0x1425, 0x6408, firmware="1.27.5.0")
SOFT_ROCE = Maker("rxe", "rdma_rxe", "")
MAKERS = [BROADCOM, INTEL, OMNI_PATH, EFA, CHELSIO, SOFT_ROCE]


def node_of(root, maker, count=2):
    node = Node(root)
    node.driver.core = maker.module
    node.driver.modules = [maker.module, "ib_core", "ib_uverbs"]
    node.driver.use(None)
    model = card.Model(
        maker.device, "", maker.firmware, "100 Gb/sec (4X EDR)", "16.0", driver=maker.driver or "x"
    )
    for index in range(count):
        added = node.add_card(f"{maker.name}{index}", model, link_layer=maker.link_layer)
        node.write_all(added.pci_path, vendor=hex(maker.vendor), **{"class": hex(maker.pci_class)})
        if not maker.driver:
            added.pull()
            added.pci_path = f"/sys/devices/virtual/{added.name}"
            added.register(maker.link_layer)
            node.remove(f"{added.path}/device")
        node.remove(f"{added.path}/hca_type")
        node.remove(f"{added.path}/board_id")
        if maker is OMNI_PATH:
            node.write(f"{added.path}/board_id", "Omni-Path Host Fabric Interface Adapter 100")
        if not maker.has_counters:
            node.remove(f"{added.port.path}/counters")
            node.write(f"{added.port.path}/hw_counters/link_downed", 0)
    return node
