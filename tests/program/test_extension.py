"""Azure's extension files."""

import json

import pytest

from hosts.node import status_text

GOOD = status_text("error", 14)


def status_of(metrics, name="InfiniBandDriverLinux"):
    statuses = metrics.each("ib_extension_status", "status", extension=name)
    assert sorted(statuses.values()) == [0, 0, 0, 0, 1]
    return max(statuses, key=statuses.get)


def test_status_code_meaning_and_handler(ibmedic, node):
    node.add_extension("error", 11)
    done, metrics = ibmedic.run("metrics", "--log.level=debug"), ibmedic.metrics()
    assert (status_of(metrics), metrics("ib_extension_code")) == ("error", 11)
    assert "no Mellanox" in metrics.labels("ib_extension_code_info")["meaning"]
    assert metrics("ib_extension_handler_info", state="Enabled", status="ready") == 1
    assert "SECRET" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    "data",
    [
        GOOD.encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        GOOD.encode("utf-16-le"),
        b"\xfe\xff" + GOOD.encode("utf-16-be"),
        GOOD.replace("\n", "\r\n").encode(),
        GOOD.replace("wget", "Fehler \xfc").encode("cp1252"),
        GOOD.replace('"error"', '"Error"').replace('"status"', '"Status"').encode(),
        status_text("error", "14").encode(),
        json.dumps(json.loads(GOOD)[0]).encode(),
    ],
    ids=[
        "bom",
        "utf16",
        "utf16-bare",
        "utf16-be",
        "crlf",
        "ansi",
        "case",
        "quoted-code",
        "bare-object",
    ],
)
def test_a_status_reads_the_same_however_it_was_saved(ibmedic, node, data):
    node.write(f"{node.add_extension()}/status/0.status", data)
    metrics = ibmedic.metrics()
    assert (status_of(metrics), metrics("ib_extension_code")) == ("error", 14)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "empty"),
        (GOOD[: GOOD.index("SECRET") + 6], r"line 11"),
        ("[]", "no status"),
        (status_text("SECRET", 1), "its status is not"),
        ("[" * 100_000, "nested deeper than 32"),
        (" " * 2**20 + GOOD, "limit of 1024 KiB"),
    ],
    ids=range(6),
)
def test_an_unreadable_status_is_unknown_and_never_error(ibmedic, node, text, cause):
    node.write(f"{node.add_extension()}/status/0.status", text)
    log, metrics = ibmedic.run("metrics").stderr, ibmedic.metrics()
    assert (status_of(metrics), metrics("ib_extension_code")) == ("unknown", None)
    assert "status/0.status: " in log and cause in log and "SECRET" not in log


def test_the_highest_version_in_use_and_the_newest_sequence_count(ibmedic, node):
    node.add_extension("error", 14, version="1.9")
    node.add_extension("error", 14, version="1.10", sequence=7, age=3600)
    node.add_extension("success", 0, version="1.10", sequence=2)
    node.write(
        f"{node.add_extension('error', 1, version='1.11')}/config/HandlerState", b"FailedUpgrade"
    )
    metrics = ibmedic.metrics()
    assert metrics.labels("ib_extension_info")["version"] == "1.10"
    assert (status_of(metrics), metrics("ib_extension_sequence_number")) == ("success", 2)


def test_settings_without_a_status_are_transitioning(ibmedic, node):
    path = node.add_extension(age=60)
    node.write(f"{path}/config/1.settings", "")
    node.write(f"{path}/status/1.status.tmp", GOOD)
    assert status_of(ibmedic.metrics()) == "transitioning"


def test_a_first_install_that_failed_is_reported(ibmedic, node):
    path = node.add_extension()
    node.remove(f"{path}/status")
    node.write(f"{path}/config/HandlerState", b"NotInstalled")
    node.write(
        f"{path}/config/HandlerStatus", '{"status": "NotReady", "code": 1007, "message": null}'
    )
    metrics = ibmedic.metrics()
    assert (status_of(metrics), metrics("ib_extension_handler_code")) == ("error", 1007)


def test_the_windows_layout(ibmedic, node):
    path = "/Packages/Plugins/Microsoft.HpcCompute.InfiniBandDriverWindows"
    for version, code in (("1.5.0.9", 100), ("1.5.0.10", 4294967295)):
        node.write(f"{path}/{version}/RuntimeSettings/0.settings", "")
        node.write(f"{path}/{version}/Status/0.status", status_text("error", code).encode("utf-16"))
    metrics = ibmedic.metrics()
    assert (status_of(metrics, "InfiniBandDriverWindows"), metrics("ib_extension_code")) == (
        "error",
        -1,
    )


def test_other_extensions_are_read_only_when_named(ibmedic, node):
    node.add_extension(name="Microsoft.HpcCompute.HpcVmDrivers")
    node.add_extension(name="Microsoft.HpcCompute.NvidiaGpuDriverLinux")
    node.mkdir("/var/lib/waagent/WALinuxAgent-2.11.1.4")
    assert set(ibmedic.metrics().each("ib_extension_info", "extension")) == {"HpcVmDrivers"}
    ibmedic.configure(collectors={"extension": {"names": ["NvidiaGpuDriverLinux"]}})
    assert len(ibmedic.metrics().find("ib_extension_info")) == 2


def test_the_agents_directory_can_be_moved(ibmedic, node):
    node.add_extension()
    node.path("/var/lib/waagent").rename(node.path("/var/lib/agent"))
    node.write("/etc/waagent.conf", "Lib.Dir=/var/lib/agent # moved")
    assert status_of(ibmedic.metrics()) == "success"
