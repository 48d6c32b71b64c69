"""What scripts/package builds, installed and run away from the checkout."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from debian_root import DebianRoot
from guest import output
from harness import SOURCE, Metrics, eventually, fetch, free_port, package, tool
from hosts import catalog


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    root = DebianRoot(tmp_path_factory.mktemp("debian") / "root")
    catalog.one_card(root.path / "sample")
    return root


def serves(ibmedic, command):
    address = f"127.0.0.1:{free_port()}"
    server = ibmedic.start([*command, "--path.rootfs=/sample", f"--web.listen-address={address}"])
    body = eventually(
        lambda: fetch(f"http://{address}/metrics")[2]
        or server.process.poll() is not None
        and pytest.fail(server.log)
    )
    server.stop()
    return Metrics(body.decode())("ib_port_state_id") == 4


def test_the_deb_installs_serves_and_upgrades(ibmedic, debian):
    assert not re.search(
        "rdma|ibverbs|ibumad|civetweb",
        output("dpkg-deb", "-f", package("deb"), "Depends", "Recommends"),
    )
    shutil.copy(package("deb"), debian.path / "new.deb")
    output(
        *debian.command(
            "sh",
            "-ec",
            "apt-get update; apt-get install -y --no-install-recommends /new.deb systemd",
        )
    )
    config = debian.path / "etc/ibmedic/config.yaml"
    config.write_text(
        text := re.sub(r"(?m)^#(?=\w|  )", "", config.read_text()).replace("slurm", "none")
    )
    assert serves(ibmedic, debian.command("ibmedic"))
    output(*debian.command("dpkg", "-i", "/new.deb"))
    assert config.read_text() == text and (debian.path / "var/lib/ibmedic/history.json").exists()
    assert "hooks_directory: /usr/libexec/ibmedic" in output(*debian.command("ibmedic", "config"))
    for path in [
        "libexec/ibmedic/lib/reload.sh",
        "share/man/man8/ibmedic.8",
        "share/ibmedic/alerts/ibmedic.rules.yml",
        "share/ibmedic/dashboards/node.json",
    ]:
        assert (debian.path / "usr" / path).exists()
    output(
        *debian.command(
            "systemd-analyze",
            "verify",
            "--man=no",
            "--recursive-errors=no",
            "ibmedic.service",
            "ibmedic-wait.service",
        )
    )
    output(*debian.command("dpkg", "-r", "ibmedic"))
    assert config.exists()


def test_the_tarball_and_the_rpm_need_no_more_than_glibc_2_28(ibmedic, debian):
    (debian.path / "portable").mkdir()
    output("tar", "-xf", package("tarball"), "--strip-components=1", "-C", debian.path / "portable")
    files = [debian.path / "portable/bin/ibmedic", *debian.path.glob("portable/lib/ibmedic/*")]
    for file in files:
        needs = output(tool("objdump"), "-p", file)
        assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", needs)) <= 28
        names = set(re.findall(r"NEEDED +(\S+)", needs)) - {each.name for each in files}
        assert all(
            re.match(r"(libc|libm|libdl|librt|libpthread|ld-linux.*)\.so", name) for name in names
        ), names
    assert serves(ibmedic, debian.command("/portable/bin/ibmedic"))

    assert not re.search("rdma|ibverbs|ibumad", output(tool("rpm"), "-qpR", package("rpm")))
    output(
        tool("rpm"),
        "--root",
        root := ibmedic.directory / "rpm",
        "-i",
        "--nodeps",
        "--noscripts",
        package("rpm"),
    )
    assert (root / "usr/bin/ibmedic").read_bytes() == files[0].read_bytes()
    assert "ibmedic" in output(root / "usr/bin/ibmedic", "--version")


def test_the_image_is_scraped(ibmedic):
    store = ibmedic.directory
    buildah = [
        tool("buildah"),
        "--root",
        store / "storage",
        "--runroot",
        store / "run",
        "--storage-driver",
        "vfs",
    ]
    container = output(*buildah, "from", "--quiet", f"oci-archive:{package('image')}").strip()
    settings = json.loads(output(*buildah, "inspect", container))["OCIv1"]["config"]
    root = output(*buildah, "mount", container).strip()
    catalog.one_card(ibmedic.root)
    subprocess.run(["cp", "-a", ibmedic.root, f"{root}/sample"], check=True)
    assert serves(
        ibmedic,
        [*DebianRoot.enter(root, f"--userspec={settings['User']}:0"), *settings["Entrypoint"]],
    )
    # What the chart's init container runs.
    [daemons] = [
        each
        for each in yaml.safe_load_all((SOURCE / "deploy/kubernetes/heal.yaml").read_text())
        if each and each["kind"] == "DaemonSet"
    ]
    [init] = daemons["spec"]["template"]["spec"]["initContainers"]
    output(
        "sh", "-c", f"mkdir {root}/node {root}/etc/ibmedic; touch {root}/etc/ibmedic/config.yaml"
    )
    output(*DebianRoot.enter(root), *init["command"], *init["args"])
    assert "ibmedic" in output(f"{root}/node/bin/ibmedic", "--version")


def test_the_azure_examples_hold_scripts_that_a_shell_accepts():
    template = json.loads((SOURCE / "deploy/azure/template.json").read_text())
    files = yaml.safe_load((SOURCE / "deploy/azure/cloud-init.yaml").read_text())["write_files"]
    for script in (template["variables"]["install"], files[1]["content"]):
        output("sh", "-n", input=script)
    used = set(re.findall(r"parameters\('(\w+)'\)", json.dumps(template)))
    assert used == set(template["parameters"])
