"""What scripts/package builds, installed and run away from the checkout."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from debian_root import DebianRoot
from guest import output
from harness import PATIENT, SOURCE, TOOLS, Metrics, eventually, fetch, free_port, package, tool
from hosts import catalog

FIRST_RELEASE = "fa85c0f"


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


def earlier_deb():
    """The first release's package, by its own script. CI has no time to build it, and takes ours."""
    if os.environ.get("IBMEDIC_ENDURANCE") != "full":
        return package("deb")
    tree = TOOLS.parent / "releases" / FIRST_RELEASE
    if not list(tree.glob("build/packages/*.deb")):
        tree.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output([tool("git"), "-C", SOURCE, "archive", FIRST_RELEASE])
        subprocess.run(["tar", "-x", "-C", tree], input=archive, check=True)
        subprocess.run([tree / "scripts/package", "deb"], check=True)
    [file] = tree.glob("build/packages/*.deb")
    return file


def test_the_deb_needs_only_the_c_library_and_runs_on_debian_13(ibmedic):
    assert output("dpkg-deb", "-f", package("deb"), "Depends") == "libc6 (>= 2.28)\n"
    assert output("dpkg-deb", "-f", package("deb"), "Pre-Depends", "Recommends").strip() == ""
    trixie = DebianRoot(ibmedic.directory / "trixie", "trixie")
    catalog.one_card(trixie.path / "sample")
    shutil.copy(package("deb"), trixie.path / "new.deb")
    output(*trixie.command("dpkg", "--install", "/new.deb"))
    assert serves(ibmedic, trixie.command("ibmedic"))


def test_the_deb_upgrades_with_the_config_and_the_state_kept(ibmedic, debian):
    def install(file, *more):
        shutil.copy(file, debian.path / "ibmedic.deb")
        apt = ["apt-get", "install", "-y", "--reinstall", "--no-install-recommends"]
        output(*debian.command(*apt, "/ibmedic.deb", *more))

    def run(*arguments):
        command = debian.command("ibmedic", *arguments, "--path.rootfs=/flapping", PATIENT)
        return subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout

    output(*debian.command("apt-get", "update"))
    install(earlier_deb(), "systemd")
    config = debian.path / "etc/ibmedic/config.yaml"
    config.write_text(text := "# The site's own.\nexpect: {ports: 1}\n")
    port = catalog.one_card(debian.path / "flapping").cards[0].port
    assert run("check").startswith("OK")
    port.count(link_downed=3)
    assert "link_flapping" in run("check")

    install(package("deb"))
    version = output("dpkg-deb", "-f", package("deb"), "Version").strip()
    assert f"ibmedic {version}" in run("--version") and config.read_text() == text
    assert "link_flapping" in run("check"), "only the stored history knows of the flaps"
    example = (debian.path / "usr/share/ibmedic/examples/config.yaml").read_text()
    config.write_text(re.sub(r"(?m)^#(?=\w|  )", "", example).replace("slurm", "none"))
    assert serves(ibmedic, debian.command("ibmedic"))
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
            "ibmedic-sweep.service",
            "ibmedic-sweep.timer",
        )
    )
    output(*debian.command("dpkg", "-r", "ibmedic"))
    assert config.exists()


def test_the_tarball_and_both_packages_need_no_more_than_glibc_2_28(ibmedic, debian):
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
    output("dpkg-deb", "--extract", package("deb"), root := ibmedic.directory / "deb")
    assert (root / "usr/bin/ibmedic").read_bytes() == files[0].read_bytes()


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


def test_the_azure_template_needs_the_driver_extension_only_where_it_is_asked_for():
    """ARM drops a `dependsOn` whose resource is not deployed, but not a `provisionAfter...`."""
    template = json.loads((SOURCE / "deploy/azure/template.json").read_text())
    wanted = "parameters('installDriverExtension')"
    for resource in template["resources"]:
        is_driver = "InfiniBandDriverLinux" in resource["name"]
        assert (wanted in resource["condition"]) == is_driver
        if not is_driver and "ScaleSets" in resource["type"]:
            assert resource["properties"]["provisionAfterExtensions"].startswith(f"[if({wanted},")
    assert template["parameters"]["config"]["defaultValue"].startswith(f"[if({wanted},")
