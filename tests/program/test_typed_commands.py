"""The command line as people type it, and --fail-on in the snippets for Slurm."""

import json
import os
import subprocess

import pytest

from harness import BINARY, SOURCE, tool


def output(*arguments):
    return subprocess.check_output([BINARY, *arguments], text=True)


@pytest.mark.parametrize(
    "typed, usual",
    [
        ("help", "--help"),
        ("help check", "check --help"),
        ("help heal history", "heal history --help"),
        ("heal help", "heal --help"),
        ("HELP Ack", "ack --help"),
        ("version", "--version"),
    ],
)
def test_help_and_version_are_commands_too(typed, usual):
    assert output(*typed.split()) == output(*usual.split()) != ""


@pytest.mark.parametrize("command", ["check", "heal history", "heal explain", "config"])
def test_json_is_short_for_the_format(ibmedic, node, command):
    short = ibmedic.run(*command.split(), "--json").stdout
    assert json.loads(short) == json.loads(ibmedic.run(*command.split(), "--format=json").stdout)


def test_status_as_json_has_the_verdict_and_the_snapshot(ibmedic, node):
    node.cards[0].port.down()
    status = json.loads(ibmedic.run("status", "--json").stdout)
    assert status["findings"][0]["check"] == "port_down" and "mlx5_0" in str(status["snapshot"])


@pytest.mark.parametrize(
    "typed",
    [
        ["Check", "--JSON"],
        ["--json", "check"],
        ["check", "–json"],
        ["check", "-format", "JSON"],
        ["check", "--json", "--fail_on", "Port-Down, link_errors"],
        ["check", "--json", "--log-level=WARNING", "--collect-timeout", "1 min"],
        ["check", "--json", "--no-collector.kernel-log", "--healing.mode=dry_run"],
    ],
    ids=" ".join,
)
def test_flags_and_their_values_take_other_spellings(ibmedic, node, typed):
    node.cards[0].port.down()
    assert json.loads(ibmedic.run(*typed, code=2).stdout)["status"] == "critical"


def test_a_value_is_not_taken_for_a_command(ibmedic, node):
    ibmedic.run("metrics", "--output", "help", cwd=ibmedic.directory)
    ibmedic.run("capture", "Status", cwd=ibmedic.directory)
    assert {"help", "Status"} <= set(os.listdir(ibmedic.directory))


@pytest.mark.parametrize(
    "typed, message",
    [
        ("stauts", 'unknown command "stauts"; did you mean "status"?'),
        ("pause", 'unknown command "pause"; did you mean "heal pause"?'),
        ("frobnicate", 'unknown command "frobnicate"; `ibmedic help` lists them'),
        ("help frobnicate", 'unknown command "frobnicate"; `ibmedic help` lists them'),
        ("heal explian", '`ibmedic heal` cannot take "explian"; did you mean "explain"?'),
        ("status mlx5_0", '`ibmedic status` cannot take "mlx5_0"'),
        (
            "config a.yaml",
            '`ibmedic config` cannot take "a.yaml"; name a config with --config.file',
        ),
        ("status --frobnicate", 'unknown flag "--frobnicate"'),
        ("status -x", 'unknown flag "-x"'),
        ("status --config=a", 'unknown flag "--config"; did you mean "--config.file"?'),
        ("check --fail-on=everything", '--fail-on: unknown check "everything"'),
        ("heal reset --dry-run", "`ibmedic heal reset` cannot take --dry-run"),
        ("heal --dry-run pause", "`ibmedic heal pause` cannot take --dry-run"),
    ],
)
def test_a_hint_is_given_only_if_it_is_close(ibmedic, typed, message):
    assert ibmedic.run(*typed.split(), code=3).stderr == f"ibmedic: {message}\n"


def test_a_dry_run_starts_no_hook_whatever_else_says_enforce(ibmedic, drifted):
    hook = ibmedic.script("hook", f"touch {ibmedic.directory}/ran")
    remedy = {"name": "mend", "checks": ["driver_drift"], "command": [hook], "disruptive": False}
    ibmedic.configure(
        expect={"driver": {"version": "24.10"}},
        healing={"mode": "enforce", "boot_grace": "0s", "verify_timeout": "0s", "remedies": remedy},
    )
    assert "mend" in ibmedic.run("heal", "--dry-run", "--healing.mode=enforce").stdout
    assert not (ibmedic.directory / "ran").exists()
    ibmedic.run("heal", code=None)
    assert (ibmedic.directory / "ran").exists()


class TestTheSnippets:
    @pytest.fixture
    def prolog(self, ibmedic, big_node):
        text = (SOURCE / "deploy/slurm/prolog").read_text()
        script = ibmedic.script("prolog", text.replace("PATH=", f"PATH={BINARY.parent}:"))

        def run(*arguments, **variables):
            command = [script, *arguments, *ibmedic.command()[1:]]
            return subprocess.run(command, capture_output=True, text=True, env=variables)

        return run

    @pytest.fixture
    def nhc(self, ibmedic, big_node):
        text = (SOURCE / "deploy/slurm/ibmedic.nhc").read_text()

        def run(arguments="", before=f"PATH={BINARY.parent}"):
            server = ibmedic.started[0] if ibmedic.started else ibmedic.serve()
            script = f'{before}; die() {{ echo "$2"; }}\n{text.replace(":10315", server.address)}\n'
            script += f"check_ibmedic --deadline=2m {arguments}"
            done = subprocess.run([tool("bash"), "-c", script], capture_output=True, text=True)
            assert done.returncode == bool(done.stdout), done.stderr
            return done.stdout

        return run

    @staticmethod
    def narrow(node):
        node.cards[3].port.set(rate="100 Gb/sec (1X NDR)")

    def test_the_prolog_fails_on_a_warning_only_if_its_check_is_named(self, prolog, big_node):
        assert prolog("--fail-on", "link_degraded").returncode == 0
        self.narrow(big_node)
        assert prolog().returncode == prolog("--fail-on=overheating").returncode == 0
        for done in [
            prolog("--fail-on", "link_degraded"),
            prolog("--fail-on=overheating", "--fail-on=link_degraded"),
            prolog(IBMEDIC_FAIL_ON="port_down,link_degraded"),
        ]:
            assert done.returncode == 1 and done.stdout.startswith("WARNING: link_degraded")
            # `report` has understood its flags.
            assert "cluster.scheduler is not set" in done.stderr

    def test_the_prologs_flag_adds_checks_and_its_variable_replaces_them(self, prolog, big_node):
        big_node.cards[3].port.down()
        assert prolog().returncode == prolog("--fail-on=overheating").returncode == 1
        assert prolog(IBMEDIC_FAIL_ON="overheating").returncode == 0

    def test_nhc_dies_on_a_warning_only_if_its_check_is_named(self, nhc, big_node):
        self.narrow(big_node)
        assert nhc() == nhc("--fail-on=overheating") == ""
        assert "WARNING: link_degraded" in nhc("--fail-on link_degraded")

    def test_nhc_dies_on_a_critical_finding_behind_a_missing_manager(self, ibmedic, big_node, nhc):
        ibmedic.configure(expect={"pkeys": ["0x8123"]})
        for card in big_node.cards[:7]:
            card.port.set(state="2: INIT")
        assert ibmedic.findings()[0].startswith("no_subnet_manager")
        assert "CRITICAL: pkey_missing" in nhc()
        assert "CRITICAL: no_subnet_manager" in nhc("--fail-on=no_subnet_manager")
        big_node.cards[7].port.set(state="2: INIT")
        assert nhc() == ""

    @pytest.mark.parametrize("variables", [{}, {"IBMEDIC_FAIL_ON": "overheating"}])
    def test_the_prolog_fails_if_the_program_is_not_found(self, ibmedic, variables):
        text = (SOURCE / "deploy/slurm/prolog").read_text()
        script = ibmedic.script("prolog", text.replace("PATH=", "PATH=/nowhere #"))
        done = subprocess.run([script], capture_output=True, text=True, env=variables)
        assert done.returncode == 1 and "ibmedic: not found" in done.stderr

    def test_nhc_dies_if_the_program_cannot_be_run(self, nhc):
        assert "cannot be run" in nhc(before="ibmedic() { return 127; }")


@pytest.mark.parametrize(
    "written, code",
    [("14.0", 14), ("1.4e1", 14), ('"14.0"', 14), ('" +14 "', 14), ('"0x0E"', 14), ("-1.0", -1)]
    + [("4294967295.0", -1), ("14.5", None), ("true", None), ("[14]", None), ("1e300", None)],
)
def test_an_extensions_code_is_read_if_it_is_a_whole_number(ibmedic, node, written, code):
    text = '[{"status": {"status": "error", "code": %s}}]' % written
    node.write(f"{node.add_extension()}/status/0.status", text)
    metrics = ibmedic.metrics()
    assert metrics("ib_extension_code") == code
    assert metrics("ib_extension_status", status="error") == 1


@pytest.mark.parametrize("value", ["maybe", "x", "9" * 20])
def test_a_switch_refuses_a_value_that_is_neither_true_nor_false(ibmedic, node, value):
    done = ibmedic.run("check", f"--json={value}", code=None)
    assert done.returncode == ibmedic.run("check", "--no-such-flag", code=None).returncode
    assert f'--json: "{value}" is neither true nor false' in done.stderr
    assert ibmedic.run("check", "--json=yes").stdout.startswith("{")
