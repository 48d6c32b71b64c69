"""The config as people type it, and its JSON Schema."""

import json
import re
import signal
import subprocess

import pytest
import yaml

from harness import SOURCE, eventually


def nested(path, value):
    """The value's text under a dotted key, in block style. It is on the last line."""
    keys = path.split(".")
    return "\n".join("  " * depth + key + ":" for depth, key in enumerate(keys)) + f" {value}\n"


def load(ibmedic, text, code=0):
    ibmedic.config.write_text(text)
    return ibmedic.run("config", code=code)


def notes(ibmedic, *arguments):
    return "\n".join(ibmedic.check(*arguments)["notes"])


FIRMWARE = "expect.firmware.MT_0000000838"
GROUP = "[{name: a, match: {%s}}]"
# Each row has a key, its clean value, and other spellings of that.
SPELLINGS = [
    ("expect.rate_gbps", "400", ["400G", "400 Gb/s", "400Gbps", "NDR", "400 Gb/sec (4X NDR)"]),
    ("expect.rate_gbps", "100", ["HDR100", "edr", '"100"', "100.0"]),
    ("expect.ports", "8", ["8.0", '"8"', "+8", "0x8"]),
    ("expect.link_layers", "[InfiniBand]", ["[infiniband]", "InfiniBand", "IB"]),
    ("expect.link_layers", "[InfiniBand, Ethernet]", ["infiniband, ethernet", "[ib, RoCE]"]),
    ("expect.pkeys", "[0x8001]", ["0x8001", "[0X8001]", "[32769]", "8001h"]),
    ("expect.pkeys", "[0x8001, 0xffff]", ["0x8001,0xFFFF", "0x8001 0xffff", "[0x8001, ffff]"]),
    ("expect.modules", "[ib_umad, rdma_ucm]", ["ib_umad, rdma_ucm", "ib_umad rdma_ucm"]),
    ("expect.modules", "[ib_umad]", ["[ib_umad.ko]", "ib_umad.ko.xz"]),
    ("expect.driver.flavor", "vendor", ["Vendor", "MLNX_OFED", "doca-ofed"]),
    ("expect.driver.flavor", "network_direct", ["network-direct", "NetworkDirect"]),
    ("expect.driver.version", "24.10", ["v24.10", "V24.10", "24,10", "24_10", "= 24.10"]),
    ("expect.driver.version", "24.10-1.1.4.0", ["24.10–1.1.4.0", "24.10 − 1.1.4.0"]),
    ("expect.driver.version", "24.10-1.1.4.0", ["mlnx_ofed_linux-24.10-1.1.4.0", "24,10‑1,1,4,0"]),
    ("expect.driver.version", '">= 24.10"', ['">=v24.10"', "≥ 24.10"]),
    ("expect.driver.accept", "[23.10]", ["23.10", "[v23.10]"]),
    ("expect.driver.accept", "[23.10, 24.04]", ["23.10, 24.04", "23.10,24.04", "[23.10,24.04]"]),
    (FIRMWARE, "28.43.1014", ["28_43_1014", "28,43,1014", "28 43 1014", "28．43．1014"]),
    (FIRMWARE, "28.43.1014", ["28..43.1014", "28/43/1014", "28.43\u200b.1014", "28.43,1014"]),
    ("expect.ipoib.mode", "connected", ["Connected", "CM"]),
    ("expect.port_groups", GROUP % "pci_address: '0000:5e:00.1'", [GROUP % "pci_address: 5E:00.1"]),
    ("expect.port_groups", GROUP % "device: [a0, a1]", [GROUP % "device: 'a0, a1'"]),
    ("expect.port_groups", "[{name: a, rate_gbps: 200}]", ["{name: a, rate_gbps: HDR}"]),
    ("checks.port_down.severity", "warning", ["warn", "WARNING"]),
    ("healing.mode", "dry-run", ["dry_run", "dryrun", "Dry Run"]),
    ("healing.mode", '"off"', ["off", "false", "OFF"]),
    ("cluster.hold", "5m", ["5min", "5 minutes", "300 s", "PT5M", '"00:05:00"']),
    ("healing.rearm_after", "7d12h", ["1w 12h", "7.5 days"]),
    ("healing.rearm_after", "14d", ["2w"]),
    ("healing.standalone", "true", ["Yes", "ON", "y", "1", "enabled", '"true"']),
    ("healing.allow", "[default_route]", ["default-route"]),
    ("healing.ignore_processes", "[a, b]", ["a, b", "a,b"]),
    ("healing.gates", "[[/bin/true]]", ["/bin/true", "[/bin/true]"]),
    ("healing.remedies", "[{name: reload-driver}]", ["reload-driver", "[Reload_Driver]"]),
    ("healing.remedies", "[{name: reload-driver}]", ["{name: reload-driver}"]),
    ("healing.maintenance_windows", '["Sat,Sun 02:00-06:00"]', ["Sat,Sun 02:00 – 06:00"]),
    ("cluster.scheduler", "slurm", ["Slurm", "SLURM"]),
    ("cluster.scheduler", "kubernetes", ["k8s", "Kubernetes"]),
    ("cluster.kubernetes.ignore_pod_labels", '["app=a,tier!=b"]', ["app=a,tier!=b"]),
    ("collectors.windows.ipoib_adapters", "[Fabric 1]", ["Fabric 1"]),
]
CLEAN_GROUPS = """
expect:
  port_groups:
    - {name: a, rate_gbps: 400, ports: 8}
    - {name: b, rate_gbps: 200, ports: 8}
"""
# Each row has a clean file, and another that means the same.
FILES = [
    (nested(key, clean), nested(key, typed)) for key, clean, all in SPELLINGS for typed in all
] + [
    ("expect: {rate_gbps: 400}", "Expect: {Rate-Gbps: 400}"),
    ("healing: {max_attempts: 5}", "HEALING: {maxAttempts: 5}"),
    ("checks: {port_down: {enabled: false}}", "checks: {port-down: {enabled: no}}"),
    ("expect: {driver: {flavor: inbox}}", "expect: {driver: {flavour: in-tree}}"),
    (
        CLEAN_GROUPS,
        """
expect:
  port_groups:
    - &rail {name: a, rate_gbps: 400, ports: 8}
    - {name: b, Rate-Gbps: 200, <<: *rail}
""",
    ),
    (
        CLEAN_GROUPS,
        """
x-fast: &fast {rate_gbps: 400, ports: 8}
.slow: &slow {rate_gbps: 200}
expect:
  port_groups:
    - {<<: *fast, name: a}
    - {<<: [*slow, *fast], name: b}
""",
    ),
]
# The program reads these too. A schema does not see anchors, and wants plain quotes and spaces.
BEYOND_THE_SCHEMA = [
    ("expect: {rate_gbps: 400}", 'expect: {rate_gbps: "400\u00a0Gb/s"}'),
    ("healing: {hold: 9m}", 'healing: {hold: "9\u202fmin"}'),
    ("healing: {hold: 9m}", "defaults: &usual {hold: 9m}\nhealing:\n  <<: *usual"),
    ('expect: {driver: {version: ">= 24.10"}}', "expect:\n  driver:\n    version: “>= 24.10”"),
]
printed = {}  # by clean file


@pytest.mark.parametrize("clean, typed", FILES + BEYOND_THE_SCHEMA)
def test_another_spelling_gives_the_clean_forms_config(ibmedic, clean, typed):
    if clean not in printed:
        printed[clean] = load(ibmedic, clean).stdout
    done = load(ibmedic, typed)
    assert (done.stdout, done.stderr) == (printed[clean], "")


# Each row has a file that the schema refuses too, the line, and a part of the cause.
WRONG = [
    (nested("expect.rate_gbps", "400GB/s"), 2, "B stands for bytes"),
    (nested("expect.rate_gbps", "fast"), 2, "is not a rate"),
    (nested("expect.rate_gbps", "0"), 2, "is not a rate"),
    (nested("expect.ports", "8.5"), 2, "not a whole number"),
    (nested("expect.ports", "-1"), 2, "from 0 to"),
    (nested("expect.ports", ""), 2, "found no value"),
    (nested("expect.ipoib.mtu", "4,092"), 3, "ambiguous"),
    (nested("expect.pkeys", "[0x18001]"), 2, "not a P_Key"),
    (nested("expect.driver.version", "latest"), 3, "not a version"),
    (nested("expect.port_groups", GROUP % "pci_address: 5e"), 2, "not a PCI address"),
    (nested("expect.port_groups", GROUP % "slot: 1"), 2, "expected one of device, pci_address"),
    (nested("expect.firmware", "28.43.1014"), 2, 'as in {"*": 28.43.1014}'),
    (nested("checks.port_down", "false"), 2, "keys such as enabled, severity"),
    (nested("healing.hold", "300"), 2, "give it a unit"),
    (nested("healing.mode", "on"), 2, "expected one of off, dry-run, enforce"),
    (nested("healing.standalone", "2"), 2, "expected true or false"),
    (nested("checks.port_down.severity", "error"), 3, "expected one of info, warning, critical"),
    (nested("checks.port_dwon.enabled", "no"), 2, 'did you mean "port_down"?'),
    (nested("cluster.scheduler", "pbs"), 2, "expected one of none, kubernetes, slurm"),
    ("expect:\n  ports: 8\nkeep_jobs_off: true\n", 3, "it belongs in cluster"),
    ("expect:\n  ports:8\n", 2, "a colon needs a space"),
    ("unused: &a {ports: 8}\n", 1, 'unknown key "unused"'),
]
# Only the program can tell what is wrong with these.
WRONG_FOR_THE_PROGRAM = [
    ("expect: {driver: {version: 24,04}}", 1, 'the comma before "04" ends the value'),
    (nested("healing.hold", "5M"), 2, "ambiguous"),
    (nested("expect.driver.version", "24.10 24.04"), 3, "not a version"),
    (nested("expect.driver.version", ">= 24.10"), 3, "needs quotes"),
    ("expect:\n  firmware:\n    *: 28.43\n", 3, "needs quotes"),
    (nested("healing.gates", "/bin/test -e /a"), 2, "expected a list"),
    (nested("healing.ignore_processes", "a b"), 2, "expected a list"),
    ("healing:\n  ignore_processes:\n    -ibacm\n", 3, "needs a space after it"),
    (nested("expect.port_groups", "[{name: a}, {name: A}]"), 2, "duplicate group name"),
    (nested("expect.port_groups", "[{name: Management}]"), 2, "management functions"),
    (nested("expect.port_groups", "[{ports: 1}]"), 2, "needs a name"),
    (nested("expect.port_groups", GROUP % "device: []"), 2, "no value to match"),
    (nested("expect.port_groups", GROUP % "device: '('"), 2, "not a regular expression"),
    (nested("expect.port_groups", GROUP % f"device: '{'(' * 2000}'"), 2, "longer than 1024"),
    ("expect:\n  rate_gbps: 400\n  rate-gbps: 200\n", 3, "it is also on line 2"),
    ("expect:\n  <<: 8\n", 2, "<< takes a map"),
    ("expect:\n\tports: 8\n", 2, "a tab in the indentation"),
    ("expect:\n\u00a0\u00a0ports: 8\n", 2, "a no-break space"),
    ("expect:\n\u2003ports: 8\n", 2, "a Unicode space"),
    ("expect:\n  ports: 8\n\u3000rate_gbps: 400\n", 3, "a Unicode space"),
    ("expect:\n  ports:8\n  rate_gbps: 400\n", 2, "a colon needs a space"),
    ("expect:\n  ports: 8\n   rate_gbps: 400\n", 3, "check the indentation"),
    ("```yaml\nexpect: {}\n```\n", 1, "a Markdown fence"),
]


@pytest.mark.parametrize(
    "text, line, cause", WRONG + WRONG_FOR_THE_PROGRAM, ids=lambda value: str(value)[:60]
)
def test_what_is_wrong_or_in_doubt_gets_the_file_the_line_and_the_cause(ibmedic, text, line, cause):
    message = load(ibmedic, text, code=3).stderr
    assert message.startswith(f"ibmedic: {ibmedic.config}:{line}: ") and cause in message


@pytest.mark.parametrize(
    "version", ["28_43_1014", "28,43,1014", "28–43–1014", "28·43·1014", "28+43_1O14"]
)
def test_a_respelt_version_allows_one_release_and_not_its_branch(ibmedic, node, version):
    ibmedic.config.write_text(nested('expect.firmware."*"', version))
    for firmware, findings in ("28.43.1014", []), ("28.39.1002", ["firmware_drift mlx5_0"]):
        node.write("/sys/class/infiniband/mlx5_0/fw_ver", firmware)
        assert ibmedic.findings() == findings


def test_a_version_that_yaml_splits_at_its_comma_is_not_widened(ibmedic):
    done = load(ibmedic, nested("expect.driver.accept", "[24,04, 23]"))
    assert 'accept: ["24.04", "23"]' in done.stdout and ":3: " in done.stderr


OWN_HOOK = "healing:\n  remedies:\n    - name: a\n      checks: port_down\n      "
DOUBTFUL = [
    ("expect:\n", 1, "expect: it has no value"),
    ("expect:\n  ports: 1\n  driver:\n", 3, "expect.driver: it has no value"),
    ("expect:\n  firmware:\n\n  ports: 1\n", 2, "expect.firmware: it has no value"),
    ("expect:\n  pkeys: ~\n", 2, "expect.pkeys: it has no value"),
    ("checks:\n  port_down:\n", 2, "checks.port_down: it has no value"),
    ("", 1, "the file is empty"),
    ("# expect: {}\n", 1, "the file is empty"),
    ("cluster:\n  hold: 1m\n  Keep-Jobs-Off: true\n", 3, "cluster.scheduler is not set"),
    (OWN_HOOK + "command: [/no/such/hook]\n", 5, "command: the program does not exist"),
    (OWN_HOOK + "command: /bin/true\n      after: /no/such\n", 6, "after[0]: the program does"),
    ("healing:\n  gates:\n    - [/bin/true]\n    - [/no/such]\n", 4, "gates[1]: the program"),
    ("healing:\n  hooks_directory: /no/such\n  remedies: [reload-driver]\n", 3, "the program"),
    ("expect:\n  pkeys: [8001]\n", 2, "was 0x8001 meant?"),
    ("expect:\n  rate_gbps: 400000\n", 2, "is the unit right?"),
    (nested("expect.driver.version", "24.O4"), 3, 'a digit belongs, and is read as "24.04"'),
    (nested(FIRMWARE, "28.43.l014"), 3, 'is read as "28.43.1014"'),
    (nested("expect.driver.version", "24.10+"), 3, '"+" is left aside'),
    (nested("expect.driver.version", "24.10,24.04"), 3, '",24.04" is left aside'),
    ("expect:\n  firmware:\n    mt_1: 1\n    MT_1: 2\n", 4, "also on line 3"),
    (nested("expect.port_groups", "[{name: a, ignore: yes, ports: 2}]"), 2, "is not checked"),
]


@pytest.mark.parametrize("text, line, cause", DOUBTFUL)
def test_what_is_likely_a_mistake_loads_with_a_warning(ibmedic, node, text, line, cause):
    [warning] = load(ibmedic, text).stderr.splitlines()
    assert warning.startswith(f"ibmedic: warning: {ibmedic.config}:{line}: ") and cause in warning
    assert warning.removeprefix("ibmedic: warning: ") in ibmedic.run("status").stdout
    assert "/no/such" not in warning


def test_what_is_empty_on_purpose_gets_no_warning(ibmedic):
    assert load(ibmedic, "expect: {pkeys: [], driver: {}}").stderr == ""
    assert load(ibmedic, load(ibmedic, "{}").stdout).stderr == ""
    assert ibmedic.run("config", f"--config.file={ibmedic.config}").stderr == ""
    command = [ibmedic.command()[0], "config", "--config.file=/dev/null"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""


def test_warnings_are_logged_at_the_start_and_after_a_reload(ibmedic, node):
    ibmedic.config.write_text("expect:\n")
    server = ibmedic.serve()
    server.scrape()
    eventually(lambda: re.search("level=warn .*yaml:1: expect: it has no value", server.log))
    ibmedic.config.write_text("\nhealing:\n")
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: server.scrape() and "config.yaml:2: healing: it has no" in server.log)


def test_a_replay_has_the_warnings_of_its_node(ibmedic, node):
    ibmedic.config.write_text("expect:\n")
    assert ibmedic.replayed()["notes"] == ibmedic.check()["notes"] != []


def test_warnings_are_bounded(ibmedic):
    lines = load(ibmedic, "vm_sizes:\n" + "".join(f"  s{n}:\n" for n in range(500))).stderr
    assert len(lines.splitlines()) == 21 and "further warnings" in lines


def test_a_config_file_that_a_second_one_replaces_is_reported(ibmedic, node):
    (second := ibmedic.directory / "second.yaml").write_text("expect: {ports: 1}")
    done = ibmedic.run("config", "--config.file", second)
    assert "ports: 1" in done.stdout and f"{ibmedic.config}: it is not read" in done.stderr
    assert "only the last --config.file" in notes(ibmedic, "--config.file", second)


def test_the_web_config_keeps_its_own_format(ibmedic):
    (web := ibmedic.directory / "web.yml").write_text("TLS_server_config: {cert: a}")
    flags = "--web.listen-address=127.0.0.1:0", f"--web.config.file={web}"
    assert "unknown key" in ibmedic.run("serve", *flags, code=3).stderr


def test_the_config_as_json_is_a_config(ibmedic):
    printed = load(ibmedic, (SOURCE / "tests/releases/full_config.yaml").read_text()).stdout
    text = ibmedic.run("config", "--json").stdout
    expect = json.loads(text)["expect"]
    assert (expect["ports"], expect["driver"]["accept"]) == (4, ["23.10-2.1.3.1"])
    assert load(ibmedic, text).stdout == printed


def examples():
    """Each config in the manual and in deploy/."""
    sections = "x-.*|expect|vm_sizes|boot_grace|checks|collectors|healing|cluster"
    for page in [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]:
        for block in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.S | re.M):
            keys = re.findall(r"^([^\s#]\S*):", block, re.M)
            # The chart's values have a `healing` too.
            if keys and all(re.fullmatch(sections, key) for key in keys) and "slots:" not in block:
                yield block
    for file in SOURCE.glob("deploy/**/config.yaml"):
        yield re.sub(r"^#(?! \S)", "", file.read_text(), flags=re.M)
    for file in SOURCE.glob("deploy/kubernetes/*.yaml"):
        for manifest in yaml.safe_load_all(file.read_text()):
            if text := (manifest or {}).get("data", {}).get("config.yaml"):
                yield text
    for file in SOURCE.glob("tests/releases/**/*config.yaml"):
        yield file.read_text()


class TestTheSchema:
    @pytest.fixture
    def errors(self, ibmedic):
        jsonschema = pytest.importorskip("jsonschema")
        schema = json.loads(ibmedic.run("config", "schema").stdout)
        jsonschema.Draft7Validator.check_schema(schema)
        validator = jsonschema.Draft7Validator(schema)
        return lambda text: [each.message for each in validator.iter_errors(yaml.safe_load(text))]

    def test_it_accepts_every_example(self, ibmedic, errors):
        texts = list(examples())
        assert len(texts) >= 10
        for text in texts:
            assert errors(text) == [], text
            if "C:" not in text:
                assert errors(load(ibmedic, text).stdout) == [], text

    def test_it_accepts_the_spellings_that_the_program_does(self, errors):
        texts = [text for pair in FILES for text in pair] + [text for text, *_ in DOUBTFUL]
        assert [(text, found) for text in texts if (found := errors(text))] == []

    def test_it_refuses_wrong_configs(self, errors):
        assert [text for text, *_ in WRONG if not errors(text)] == []
