"""What Azure's agent and Hyper-V leave on a VM."""

from .modules import module_file
from .node import Node

AGENT_CONFIG = "/etc/waagent.conf"
SHARED_CONFIG = "/var/lib/waagent/SharedConfig.xml"
KVP_POOL = "/var/lib/hyperv/.kvp_pool_0"
RDMA_ADDRESS = "172.16.1.23"


def add_agent(node: Node, version: str = "2.9.1.1") -> None:
    node.write(AGENT_CONFIG, "# Set RDMA up\nOS.EnableRDMA=y\nHttpProxy.Host=user:SECRET@proxy")
    set_agent_version(node, version)


def set_agent_version(node: Node, version: str) -> None:
    node.write(
        "/usr/lib/python3/dist-packages/azurelinuxagent/common/version.py",
        f"AGENT_NAME = 'WALinuxAgent'\nAGENT_VERSION = '{version}'",
    )


def write_kvp_pool(node: Node, **records: str) -> None:
    """As in real pools, junk follows the NUL that ends a field."""
    fields = [
        (text.encode() + b"\0junk").ljust(size, b"\0")
        for record in records.items()
        for text, size in zip(record, (512, 2048))
    ]
    node.write(KVP_POOL, b"".join(fields))


def write_shared_config(node: Node, attributes: str) -> None:
    node.write(
        SHARED_CONFIG,
        f"""<?xml version="1.0" encoding="utf-8"?>
<SharedConfig version="1.0.0.0">
  <Deployment name="SECRET"><ServiceInstance name="SECRET.0" /></Deployment>
  <Instances>
    <Instance id="h16" address="10.0.0.4" {attributes} />
  </Instances>
</SharedConfig>""",
    )


def install_network_direct(node: Node, host: int = 144, kernel: str | None = None) -> None:
    """Installs the module for that version of the host's driver, and loads it."""
    kernel = kernel or node.driver.kernel
    version, path = f"4.2.3.1.{host}", "extra/microsoft-hyper-v-rdma/hv_network_direct.ko"
    node.write(
        f"/lib/modules/{kernel}/{path}", module_file(version=version, vermagic=f"{kernel} SMP")
    )
    node.write(f"/lib/modules/{kernel}/modules.dep", f"{path}:")
    node.write(f"/boot/vmlinuz-{kernel}", "")
    node.write_all("/sys/module/hv_network_direct", version=version, taint="OE")


def dat_record(adapter: str = RDMA_ADDRESS, library: str = "libdaplofa.so.2", port: int = 0) -> str:
    return f'ofa-v2-ib0 u2.0 nonthreadsafe default {library} dapl.2.0 "{adapter} {port}" ""'


def add_network_direct(node: Node) -> None:
    add_agent(node)
    install_network_direct(node)
    write_kvp_pool(node, VirtualMachineName="SECRET", NdDriverVersion="144.0")
    node.write("/proc/1/comm", "systemd")
    node.write("/proc/640/comm", "hypervkvpd")
    node.write("/proc/900/comm", "SECRET")
    write_shared_config(node, f'rdmaMacAddress="00155D33FF0B" rdmaIPv4Address="{RDMA_ADDRESS}"')
    node.add_interface("eth1", 1, "00:15:5d:33:ff:0b")
    node.add_address("eth1", f"{RDMA_ADDRESS}/16")
    node.write("/etc/dat.conf", f"# SECRET\n{dat_record()}")
    node.write("/usr/lib64/libdaplofa.so.2", "")

    # Network Direct's verbs device is on no PCI bus, and its driver reports made-up link values.
    device = "/sys/devices/vmbus/infiniband/mlx4_0"
    node.write_all(device, node_guid="0015:5dff:fe33:ff0b", fw_ver="0.0.0")
    node.write_all(
        f"{device}/ports/1",
        state="4: ACTIVE",
        phys_state="0: <unknown>",
        rate="5 Gb/sec (1X DDR)",
        link_layer="InfiniBand",
    )
    node.link("/sys/class/infiniband/mlx4_0", device)
