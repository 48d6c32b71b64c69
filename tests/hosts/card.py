"""An RDMA card as sysfs shows it."""

from dataclasses import dataclass

from .tree import Tree

TRAFFIC = """port_xmit_data port_rcv_data port_xmit_packets port_rcv_packets unicast_xmit_packets
unicast_rcv_packets multicast_xmit_packets multicast_rcv_packets port_xmit_wait""".split()

ERRORS = """symbol_error link_error_recovery link_downed port_rcv_errors
port_rcv_remote_physical_errors port_rcv_switch_relay_errors port_xmit_discards
port_xmit_constraint_errors port_rcv_constraint_errors local_link_integrity_errors
excessive_buffer_overrun_errors VL15_dropped""".split()

MLX5_COUNTERS = """rx_write_requests rx_read_requests rx_atomic_requests rx_dct_connect
out_of_buffer out_of_sequence duplicate_request rnr_nak_retry_err packet_seq_err
implied_nak_seq_err local_ack_timeout_err resp_local_length_error resp_cqe_error req_cqe_error
req_remote_invalid_request req_remote_access_errors resp_remote_access_errors
resp_cqe_flush_error req_cqe_flush_error req_transport_retries_exceeded
req_rnr_retries_exceeded roce_adp_retrans roce_adp_retrans_to rx_icrc_encapsulated""".split()

STATISTICS = [
    f"{way}_{what}" for way in ("rx", "tx") for what in ("bytes", "packets", "errors", "dropped")
]


@dataclass(frozen=True)
class Model:
    pci_id: int
    board_id: str
    firmware: str
    rate: str
    pcie: str
    lanes: int = 16
    driver: str = "mlx5_core"
    virtual: bool = False
    vendor: int = 0x15B3


CX3 = Model(0x1003, "MT_1090120019", "2.42.5000", "40 Gb/sec (4X QDR)", "8.0", 8, "mlx4_core")
CX5_VF = Model(0x1018, "MSF0010110035", "16.30.1284", "40 Gb/sec (4X QDR)", "", virtual=True)
CX6 = Model(0x101B, "MT_0000000223", "20.39.1002", "200 Gb/sec (4X HDR)", "16.0")
CX6_VF = Model(0x101C, "MT_0000000223", "20.31.1014", "200 Gb/sec (4X HDR)", "", virtual=True)
CX6_DX = Model(0x101D, "MT_0000000359", "22.39.1002", "100 Gb/sec (4X EDR)", "16.0")
CX7 = Model(0x1021, "MT_0000000838", "28.41.1000", "400 Gb/sec (4X NDR)", "32.0")
CX7_VF = Model(0x101E, "MSF0000000047", "28.40.1702", "400 Gb/sec (4X NDR)", "", virtual=True)
CX7_BRIDGE = Model(0x1021, "MT_0000001121", "28.43.2026", "100 Gb/sec (2X HDR)", "8.0", 2)
CX8 = Model(0x1023, "MT_0000001167", "40.45.1020", "800 Gb/sec (4X XDR)", "32.0")
EFA = Model(0xEFA1, "", "0.0.0.0", "100 Gb/sec (4X EDR)", "16.0", 8, "efa", vendor=0x1D0F)
THOR = Model(0x1760, "", "231.2.63.0", "400 Gb/sec (4X NDR)", "32.0", 16, "bnxt_en", vendor=0x14E4)


def in_groups(digits: str, size: int) -> str:
    return ":".join(digits[at:][:size] for at in range(0, len(digits), size))


class Port:
    def __init__(self, card: "Card", number: int) -> None:
        self.card = card
        self.tree = card.tree
        self.number = number
        self.guid = f"{card.guid + number:016x}"

    @property
    def path(self) -> str:
        return f"{self.card.path}/ports/{self.number}"

    def set(self, **files: object) -> None:
        self.tree.write_all(self.path, **files)

    def count(self, **amounts: int) -> None:
        for name, amount in amounts.items():
            directory = "counters" if name in TRAFFIC + ERRORS else "hw_counters"
            self.tree.add(f"{self.path}/{directory}/{name}", amount)

    def up(self) -> None:
        self.set(phys_state="5: LinkUp", rate=self.card.model.rate, state="4: ACTIVE")

    def down(self) -> None:
        self.set(phys_state="2: Polling", rate="10 Gb/sec (4X SDR)", state="1: DOWN")

    def create(self, link_layer: str) -> None:
        infiniband = link_layer == "InfiniBand"
        lid = 16 * self.card.slot + self.number
        self.set(
            link_layer=link_layer,
            lid=hex(lid * infiniband),
            sm_lid=hex(infiniband),
            lid_mask_count=0,
        )
        self.up()
        self.tree.write(f"{self.path}/gids/0", in_groups("fe80000000000000" + self.guid, 4))
        keys = (
            ["0x8001", "0x7fff"] if self.card.model.virtual and infiniband else ["0xffff", "0x0000"]
        )
        for index, key in enumerate(keys):
            self.tree.write(f"{self.path}/pkeys/{index}", key)
        for index, name in enumerate(TRAFFIC):
            self.tree.write(f"{self.path}/counters/{name}", lid * 1_000_003 // (index + 1))
        self.tree.write_all(f"{self.path}/counters", **dict.fromkeys(ERRORS, 0))
        if self.card.model.driver == "mlx5_core":
            self.tree.write_all(
                f"{self.path}/hw_counters", lifespan=10, **dict.fromkeys(MLX5_COUNTERS, 0)
            )


class Card:
    def __init__(
        self,
        tree: Tree,
        name: str,
        model: Model,
        slot: int,
        ports: int,
        link_layer: str,
        beside: "Card | None" = None,
        under: str | None = None,
    ) -> None:
        self.tree = tree
        self.name = name
        self.model = model
        self.slot = slot
        self.guid = 0x0002C90300A00000 + 16 * slot
        # A bus has room for only so many, so a large node has several PCI domains.
        domain, place = divmod(slot, 224)
        self.address = (
            f"{0x100 + slot:04x}:00:00.0"
            if model.virtual
            else f"{domain:04x}:{place + 16:02x}:00.0"
        )
        self.bridge_path = (
            f"/sys/devices/pci{domain:04x}:00/{domain:04x}:00:{place // 8:02x}.{place % 8}"
        )
        if beside:  # this is the next PCI function of that card
            self.address = beside.address[:-1] + str(int(beside.address[-1]) + 1)
            self.bridge_path = beside.bridge_path
        if under:  # the card is behind the PCIe switch that has this upstream port
            self.bridge_path = f"{under}/0000:02:{slot:02x}.0"
        parent = f"/sys/devices/vmbus/pci{self.address[:7]}" if model.virtual else self.bridge_path
        self.pci_path = f"{parent}/{self.address}"
        self.ports = [Port(self, number + 1) for number in range(ports)]
        self._create_function(link_layer)
        self.register(link_layer)

    @property
    def path(self) -> str:
        return f"{self.pci_path}/infiniband/{self.name}"

    @property
    def port(self) -> Port:
        return self.ports[0]

    def _create_function(self, link_layer: str) -> None:
        tree, model = self.tree, self.model
        kind = "0x020700" if link_layer == "InfiniBand" else "0x020000"
        ids = {"vendor": f"{model.vendor:#06x}", "device": hex(model.pci_id), "class": kind}
        tree.write_all(self.pci_path, **ids)
        tree.link(f"/sys/bus/pci/devices/{self.address}", self.pci_path)
        tree.mkdir(f"/sys/bus/pci/drivers/{model.driver}")
        tree.link(f"{self.pci_path}/driver", f"/sys/bus/pci/drivers/{model.driver}")
        speed, lanes = ("Unknown", 0) if model.virtual else (f"{model.pcie} GT/s PCIe", model.lanes)
        for path in [self.pci_path] + [self.bridge_path] * (not model.virtual):
            tree.write_all(
                path,
                current_link_speed=speed,
                max_link_speed=speed,
                current_link_width=lanes,
                max_link_width=lanes,
            )
        if not model.virtual:
            self.set_pcie_errors()

    def set_pcie_errors(self, correctable: int = 0, nonfatal: int = 0, fatal: int = 0) -> None:
        self.tree.write_all(
            self.pci_path,
            aer_dev_correctable=f"RxErr {correctable}\nBadTLP 0\nTOTAL_ERR_COR {correctable}",
            aer_dev_nonfatal=f"CmpltTO {nonfatal}\nTOTAL_ERR_NONFATAL {nonfatal}",
            aer_dev_fatal=f"DLP {fatal}\nTOTAL_ERR_FATAL {fatal}",
        )

    def set_temperature(self, celsius: int) -> None:
        self.tree.write_all(
            f"{self.pci_path}/hwmon/hwmon{self.slot}",
            name="mlx5",
            temp1_label="asic",
            temp1_input=celsius * 1000,
            temp1_crit=105000,
        )

    def register(self, link_layer: str = "InfiniBand") -> None:
        model = self.model
        guid = in_groups(f"{self.guid:016x}", 4)
        self.tree.write_all(self.path, node_guid=guid, fw_ver=model.firmware)
        if model.board_id:  # only Mellanox's drivers have these two
            self.tree.write_all(self.path, board_id=model.board_id, hca_type=f"MT{model.pci_id}")
        self.tree.raw_link(f"{self.path}/device", f"../../../{self.address}")
        for port in self.ports:
            port.create(link_layer)
        self.tree.link(f"/sys/class/infiniband/{self.name}", self.path)

    def unregister(self) -> None:
        """The RDMA device goes; the card stays on the bus."""
        self.tree.remove(f"/sys/class/infiniband/{self.name}")
        for interface in self.tree.path(f"{self.pci_path}/net").glob("*"):
            self.tree.remove(f"/sys/class/net/{interface.name}")
        self.tree.remove(f"{self.pci_path}/net")
        self.tree.remove(f"{self.pci_path}/infiniband")

    def pull(self) -> None:
        self.unregister()
        self.tree.remove(f"/sys/bus/pci/devices/{self.address}")
        self.tree.remove(self.pci_path)

    def rename(self, name: str) -> None:
        old = self.path
        self.tree.remove(f"/sys/class/infiniband/{self.name}")
        self.name = name
        self.tree.path(old).rename(self.tree.path(self.path))
        self.tree.link(f"/sys/class/infiniband/{name}", self.path)
