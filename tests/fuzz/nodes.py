"""Seeds that are made from the fixture hosts: their captures, and the files that were read."""

import gzip
import json
import subprocess
from pathlib import Path

from hosts import azure, card, catalog, ready
from hosts.node import KERNEL

from . import samples

FEW_COUNTERS = {"port_rcv_data", "symbol_error", "link_downed", "lifespan", "out_of_buffer"}
EXPECT = dict(
    ports=1,
    rate_gbps=200,
    pkeys=["0x8001"],
    driver=dict(flavor="vendor", version=catalog.RELEASE),
    firmware={"*": ">= 20"},
    modules=["ib_umad"],
    ipoib=dict(interfaces=1, mode="datagram", mtu=2044, address=True),
)
# By their keys. With them, every run makes the same seeds.
FIXED = {"wall_ms": 1_800_000_000_000, "steady_ms": 900_000, "registration": 0}
FIXED |= {"seen_at": 890_000, "last_at": 890_000, "from": 880_000, "to": 890_000, "steady": 1000}
FIXED |= {"time_ms": 1_799_999_990_000, "after_ms": 1_799_999_980_000}
FIXED |= {"seen_by_wall": 1_799_999_990_000, "calm_at": 1_200_000, "fold_began": 890_000}
FIXED |= dict.fromkeys(["seen", "read_until", "fell_at", "driver_seen", "firmware_seen"], 890_000)
FIXED |= dict.fromkeys(["link_seen", "rate_seen", "errors_seen"], 890_000)


def faulty(root):
    node = catalog.eight_cards(root, 2)
    node.cards[1].port.down()
    node.cards[1].set_temperature(104)
    node.write("/sys/module/mlx5_core/version", "23.10-2.1.3")
    node.driver.install(None, "6.1.0-9-amd64")
    for path, text in samples.BOOT.items():
        node.write(path, text)
    return node, EXPECT


def on_azure(root):
    node = catalog.azure_hb(root)
    node.add_extension("transitioning", version="1.2.0.2", sequence=1)
    return node, dict(vm_size="Standard_HB120rs_v3", extension="InfiniBandDriverLinux")


def network_direct(root):
    node = catalog.network_direct(root)
    node.write(azure.KVP_POOL, samples.KVP_POOL)
    return node, dict(vm_size="Standard_H16mr", dapl_provider="ofa-v2-ib0")


def with_gpus(root):
    node = ready.gpu_rails(root)
    for added in node.cards[1:]:
        added.pull()
    del node.cards[1:]
    ready.add_roce_card(node)
    ready.set_acs(ready.add_verbs(node), ready.gpu_port(0), ready.ACS_ON)
    ready.use_nvidia_driver(node, peermem=False)
    ready.start_daemon(node, 700, "slurmd", 64 * ready.KIB)
    return node, dict(link_layers=["InfiniBand", "Ethernet"])


def one_card(root):
    return catalog.one_card(root), EXPECT


def no_card(root):
    return catalog.no_card(root), {}


def with_fixed_times(value):
    if isinstance(value, dict):
        return {key: FIXED.get(key) or with_fixed_times(item) for key, item in value.items()}
    return list(map(with_fixed_times, value)) if isinstance(value, list) else value


def capture_of(program, folder, node, config):
    """With a history in which errors have risen."""
    (folder / "config").write_text(config)
    command = [program, f"--path.rootfs={node.root}", f"--state.dir={folder}/state"]
    command += [f"--config.file={folder}/config", "--collect.timeout=1m"]
    for path in node.root.glob("sys/devices/**/*counters/*"):
        if path.name in {*card.TRAFFIC, *card.ERRORS, *card.MLX5_COUNTERS} - FEW_COUNTERS:
            path.unlink()
    for _ in range(2):
        subprocess.run([*command, "check"], capture_output=True)
        for each in node.cards:
            each.port.count(link_downed=2, symbol_error=500)
            each.set_pcie_errors(
                correctable=int(each.tree.read(f"{each.port.path}/counters/symbol_error"))
            )
    packed = subprocess.run([*command, "capture", "-"], stdout=subprocess.PIPE, check=True).stdout
    capture = with_fixed_times(json.loads(gzip.decompress(packed)))
    for question, answer in capture["recording"]["answers"].items():
        if question.startswith("status "):
            answer["text"] = answer["text"].split()[0] + " 100 1799999000000"
    for port in capture["history"]["ports"].values():
        port["registration"] = 0
    return capture | {"config": config}


def files_of(node, capture):
    files = {}
    for question, answer in capture["recording"]["answers"].items():
        verb, path = question.split(" ", 1)
        if verb == "link":
            files[path] = f"-> {answer['text']}"
        elif verb == "list":
            entries = {f"{path}/{name}": "" for name in answer["text"].split("/") if name}
            files = entries | files
        elif verb != "ask" and node.path(path).is_file():
            files[path] = node.path(path).read_bytes()
    return dict(sorted(files.items()))


def capture_text(capture):
    """One answer on each line, so that a line can go or be doubled."""
    recording = capture["recording"]
    lines = [f"{json.dumps(key)}: {json.dumps(item)}" for key, item in recording["answers"].items()]
    whole = json.dumps(capture | {"recording": recording | {"answers": "ANSWERS"}}, indent=0)
    return whole.replace('"ANSWERS"', "{\n" + ",\n".join(lines) + "\n}")


def seeds(program, scratch: Path):
    """Yields (target, name, content)."""
    for make in (faulty, on_azure, network_direct, with_gpus, one_card, no_card):
        folder = scratch / make.__name__
        node, expect = make(folder / "root")
        config = json.dumps({"expect": expect})
        capture = capture_of(program, folder, node, config)
        yield "node", make.__name__, {"config": config, **files_of(node, capture)}
        yield "capture", make.__name__, capture_text(capture)
        history = {"version": 1, **capture["history"]}
        yield "documents", f"history_{make.__name__}", {"history": json.dumps(history, indent=0)}
        if make in (faulty, one_card):
            stored = with_fixed_times(json.loads((folder / "state/timeline.json").read_text()))
            yield "timeline", make.__name__, {"file": json.dumps(stored, indent=0)}
        if make is one_card:
            yield from live_captures(capture, node.cards[0].address)
    yield "node", "modules", {"config": "", "/proc/sys/kernel/osrelease": KERNEL, **samples.MODULES}


def live_captures(capture, address):
    """What only a running kernel answers."""
    answers = capture["recording"]["answers"]
    for topic, answer in samples.kernel_answers(address).items():
        answers[f"ask {topic}"] = {
            "text": answer if isinstance(answer, str) else json.dumps(answer)
        }
    yield "capture", "live", capture_text(capture)
    config = json.dumps({"expect": EXPECT, "collectors": {"infiniband": {"counters": "mad"}}})
    yield "capture", "mad", capture_text(capture | {"config": config, "device_include": "^mlx"})
    # Little but those answers, so that most changes fall on them.
    port = "read /sys/class/infiniband/mlx5_0/ports/1"
    kept = ("ask ", "list /sys/class/infiniband", f"{port}/state", f"{port}/gids")
    few = {key: item for key, item in answers.items() if key.startswith(kept)}
    few["read /proc/uptime"] = {"text": "Input/output error", "error": "failed"}
    small = capture | {"recording": capture["recording"] | {"answers": few}, "history": {}}
    yield "capture", "kernel", capture_text(small | {"config": ""})
    yield "capture", "packed", gzip.compress(capture_text(small).encode(), mtime=0)
