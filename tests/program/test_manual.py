"""The manual's links lead somewhere, and its reference pages show what the program prints."""

import collections
import re
import shutil
import subprocess

import pytest

import walkthrough
from certificates import PASSWORD_HASH, certify
from harness import BINARY, LIMIT, SOURCE
from hosts import catalog, mixed, ready, windows
from simulator import Fabric

PAGES = [SOURCE / "README.md", SOURCE / "tests/adapter/README.md", *SOURCE.glob("docs/*.md")]
CODE_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@pytest.fixture
def ibmedic(ibmedic):
    """An empty config file would add a note to every verdict."""
    ibmedic.configure()
    return ibmedic


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page):
    """GitHub's names for the headings. A heading that repeats gets a number."""
    seen = collections.Counter()
    for heading in re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE):
        name = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{name}-{seen[name]}" if seen[name] else name
        seen[name] += 1


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    found = [(page.name, *link) for page in PAGES for link in links(page)]
    assert len(found) > len(PAGES)
    assert [
        f"{page} links to {file.name}#{anchor}"
        for page, file, anchor in found
        if not file.exists() or (anchor and anchor not in anchors(file))
    ] == []


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in links(SOURCE / "README.md")}
    assert set(SOURCE.glob("docs/*.md")) - linked == set()


def blocks(page, language):
    found = CODE_BLOCK.findall((SOURCE / "docs" / page).read_text())
    return [body for kind, body in found if kind == language]


def examples(page):
    """Each command of the page's console blocks, with the output that is shown for it."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.M)


def follow(ibmedic, example, flags=None, **variables):
    """Runs an example, by default on the made-up node. The manual leaves log lines out."""
    command, shown = example
    if flags is None:
        flags = ibmedic.command()[1:]
    done = walkthrough.run(
        command.replace("/etc/ibmedic/", ""), ibmedic.directory, flags, **variables
    )
    printed = done.stdout or re.sub(r"(?m)^time=.*\n", "", done.stderr)
    printed = printed.replace(str(ibmedic.directory), "/etc/ibmedic")
    assert walkthrough.is_shown_as(printed, shown), printed


def test_commands(ibmedic, big_node):
    check, capture, replay = examples("commands.md")
    big_node.cards[3].port.down()
    follow(ibmedic, check)
    follow(ibmedic, capture)
    follow(ibmedic, replay, flags=[])


def test_configuration(ibmedic, big_node):
    check, misspelt = examples("configuration.md")
    ibmedic.config.write_text(config := blocks("configuration.md", "yaml")[0])
    big_node.driver.use("23.10-2.1.3.1")
    follow(ibmedic, check)
    ibmedic.config.write_text(config.replace("driver:", "drivr:"))
    follow(ibmedic, misspelt)


def test_checks(ibmedic):
    narrow, baseline, lacking = examples("checks.md")
    node = mixed.rails_and_storage(ibmedic.root)
    node.cards[3].port.set(rate="200 Gb/sec (2X NDR)")
    follow(ibmedic, narrow)
    node.cards[3].port.set(rate="400 Gb/sec (4X NDR)")
    shutil.rmtree(ibmedic.state)
    follow(ibmedic, baseline)
    shutil.rmtree(ibmedic.state, ignore_errors=True)
    node.cards[3].pull()
    follow(ibmedic, lacking)


def test_metrics(ibmedic, node):
    [series] = examples("metrics.md")
    follow(ibmedic, series)


def test_fabric(ibmedic):
    series, check = examples("fabric.md")
    fabric = Fabric(ibmedic)
    try:
        manager = fabric.start_manager()
        flags = ibmedic.command(*fabric.FLAGS)[1:]
        variables = fabric.on(fabric.home)["env"]
        del variables["PATH"]
        follow(ibmedic, series, flags, **variables)
        manager.kill()
        manager.wait()
        shutil.rmtree(ibmedic.state)
        follow(ibmedic, check, flags, **variables)
    finally:
        fabric.close()


def test_readiness(ibmedic, node):
    [check] = examples("readiness.md")
    ready.start_daemon(ready.add_verbs(node), 900, "slurmd", 8 * ready.MIB)
    follow(ibmedic, check)


def test_azure(ibmedic):
    [check] = examples("azure.md")
    ibmedic.config.write_text(blocks("azure.md", "yaml")[0])
    catalog.azure_h100(ibmedic.root).add_extension("error", 14)
    follow(ibmedic, check)


def test_windows(tmp_path):
    [shown] = blocks("windows.md", "text")
    machine = windows.azure_connectx6()
    machine.adapters[1]["status"] = windows.DOWN
    command = [BINARY, "check", "--replay", machine.write(tmp_path / "capture.json")]
    printed = subprocess.run(command, capture_output=True, text=True, timeout=LIMIT).stdout
    assert walkthrough.is_shown_as(printed, shown), printed


def test_security(ibmedic, node):
    certify(ibmedic.directory, "ca")
    certify(ibmedic.directory, "node", "ca")
    (ibmedic.directory / "password").write_text("open: sesame")
    web = ibmedic.directory / "web.yaml"
    web.write_text(blocks("security.md", "yaml")[0].replace("HASH", PASSWORD_HASH))
    server = ibmedic.serve(f"--web.config.file={web}")
    refused, accepted = examples("security.md")
    for example in refused, accepted:
        here = [text.replace("node17:10315", server.address) for text in example]
        follow(ibmedic, here, [*ibmedic.command()[1:], "--deadline=2m"])


def test_limits(ibmedic):
    [refused] = examples("limits.md")
    (ibmedic.directory / "huge.yaml").write_text("# A comment.\n" * 100_000)
    follow(ibmedic, refused, flags=[])
