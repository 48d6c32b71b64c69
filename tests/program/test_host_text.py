"""Whatever a name or a file of the node holds stays text, wherever it is shown."""

import json
import re
import subprocess
import unicodedata
import urllib.parse

from harness import SOURCE, tool
from hosts import card, catalog
from hosts.mixed import vpd
from processes import add_verbs_nodes, start_process
from repairs import AT_ONCE

# An override, a zero-width space, an isolate, a tag, an escape and C1's own escape.
MARKS = "\u202e\u200b\u2066\U000e0041\x1b\x9b"
ODD_NAME = "a b;touch x '$(touch y)' *"


def unshown_in(text):
    kinds = ("Cc", "Cf", "Zl", "Zp")
    return {letter for letter in text if unicodedata.category(letter) in kinds} - {"\n"}


def texts_in(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return "".join(map(texts_in, value)) if isinstance(value, list) else str(value)


def test_no_output_has_a_mark_that_hides_or_turns_text(ibmedic, node):
    odd = node.add_card(f"odd{MARKS}name", card.CX7)
    node.add_ipoib(f"ib{MARKS}", odd.port, "172.16.1.11/16")
    for file in ("fw_ver", "board_id", "hca_type", "node_desc", "ports/1/counters/symbol_error"):
        node.write(f"{odd.path}/{file}", f"odd{MARKS}text")
    node.write(f"{odd.port.path}/hw_counters/odd{MARKS}counter", 1)
    node.write(f"{odd.pci_path}/vpd", vpd(f"odd{MARKS}", PN=f"odd{MARKS}", SN=f"odd{MARKS}"))
    for file in ("/proc/sys/kernel/hostname", "/sys/module/mlx5_core/version"):
        node.write(file, f"1.0{MARKS}")
    start_process(node, 4711, f"odd{MARKS}", add_verbs_nodes(node)[odd.name])
    ibmedic.configure(healing={"remedies": [{"name": "reload-driver"}]})
    server = ibmedic.serve("--log.level=debug")
    server.scrape()
    odd.port.down()

    routes = ["/metrics", "/", "/api/v1/status", "/api/v1/events"]
    outputs = {route: server.get(route)[2].decode() for route in routes}
    for command in ("status", "check", "events", "baseline", f"ticket {odd.address}"):
        done = ibmedic.run(*command.split(), code=None)
        outputs[command] = done.stdout + done.stderr
    outputs["log"] = server.log
    for name, text in outputs.items():
        shown = texts_in(json.loads(text)) if name.startswith("/api") else text
        assert not unshown_in(shown), name
        assert "odd" in shown or name == "baseline", name


def test_each_control_and_default_ignorable_character_becomes_a_space(ibmedic):
    """Perl has Unicode's own tables."""
    ask = r"print for grep { chr =~ /[\p{DI}\p{Cc}\p{Zl}\p{Zp}]/ } 1 .. 0xD7FF, 0xE000 .. 0xE1000"
    points = list(map(int, subprocess.check_output([tool("perl"), "-le", ask]).split()))
    assert {0x202E, 0x200B, 0xE0041} < set(points)
    # Those next to a range must stay, but for the annotation marks.
    beside = {point + step for point in points for step in (-1, 1)} - {0, 0xFFF9, *points}
    # The tags and their like are one range, of which the ends are enough.
    points = [point for point in points if not 0xE0080 < point < 0xE0FFF]
    letters = list(map(chr, points + sorted(beside)))
    node = catalog.eight_cards(ibmedic.root, 0)
    expected = set()
    for start in range(0, len(letters), 30):
        text = "".join(letters[start:][:30])
        node.write(f"/sys/class/infiniband/d{start}/board_id", f"<{text}>".encode())
        node.mkdir(f"/sys/class/infiniband/d{start}/ports")
        expected.add("<" + text.translate(dict.fromkeys(points, " ")) + ">")
    assert set(ibmedic.metrics().each("ib_device_info", "board_id")) == expected


def test_advice_about_an_odd_name_can_be_pasted(ibmedic, node):
    odd = node.add_card(ODD_NAME, card.CX7)
    ibmedic.check()
    odd.port.down()
    [finding] = ibmedic.check()["findings"]
    [command] = re.findall("`(ibmedic ack .*)`", finding["advice"])
    (empty := ibmedic.directory / "empty").mkdir()
    shell = f'ibmedic() {{ printf "%s\\n" "$@"; }}; {command}'
    words = subprocess.check_output(["sh", "-c", shell], cwd=empty, text=True).splitlines()
    assert words == ["ack", f"{ODD_NAME}:1"] and not list(empty.iterdir())
    ibmedic.run(*words)
    assert ibmedic.check()["status"] == "ok"


def test_a_port_whose_name_begins_with_a_dash_is_no_flag(ibmedic, node):
    odd = node.add_card("-x", card.CX7)
    ibmedic.check()
    odd.port.down()
    [finding] = ibmedic.check()["findings"]
    assert "`ibmedic ack -x:1`" in finding["advice"]
    assert '"-x:1"' in ibmedic.run("ticket", "-x:1", "--json").stdout
    ibmedic.run("ack", "-x:1")
    assert ibmedic.check()["status"] == "ok"


def test_a_hook_gets_one_word_for_each_finding(ibmedic, node):
    name = "a module_missing:evil * %41\\n"
    odd = node.add_card(name, card.CX7)
    ibmedic.check()
    odd.port.down()
    hook = ibmedic.script("hook", f'printf "%s\\n" $IBMEDIC_FINDINGS > {ibmedic.directory}/words')
    remedy = dict(name="any", checks=["port_down"], command=[hook], disruptive=False)
    ibmedic.configure(healing={**AT_ONCE, "remedies": [remedy]})
    ibmedic.run("heal", code=2)
    [word] = (ibmedic.directory / "words").read_text().splitlines()
    assert urllib.parse.unquote(word) == f"port_down:{name}:1"

    # The shipped hooks get the name back.
    shell = f"source {SOURCE}/healing/hooks/lib/common.sh; subjects_of port_down module_missing"
    variables = dict(IBMEDIC_FINDINGS=word, IBMEDIC_ROOTFS=str(ibmedic.root), PATH="/usr/bin:/bin")
    assert subprocess.check_output(["bash", "-c", shell], env=variables, text=True) == f"{name}:1\n"
