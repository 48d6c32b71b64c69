"""The config's JSON Schema, as the real Helm applies it."""

import subprocess

import pytest
import yaml

from harness import SOURCE, TOOLS


def printed(ibmedic, text):
    ibmedic.config.write_text(text)
    return ibmedic.run("config").stdout


@pytest.mark.parametrize(
    "values, complaint",
    [
        ("config: {expect: {rate_gbps: NDR, pkeys: [0x8001]}, healing: {mode: off}}", None),
        ("config: {expect: {driver: {accept: ['23.10']}}}", None),
        ("config: {expect: {driver: {accept: [23.10]}}}", "accept"),
        ("config: {expect: {firmware: {'*': 28.40}}}", "firmware"),
        ("config: {expect: {prots: 8}}", "prots"),
        ("config: {healing: {mode: enforse}}", "mode"),
    ],
)
def test_helm_checks_the_charts_config_with_its_schema(ibmedic, values, complaint):
    if not (helm := TOOLS / "kubernetes/bin/helm").exists():
        pytest.skip("helm is not installed")
    command = [helm, "template", SOURCE / "deploy/helm/ibmedic", "-f", "-"]
    done = subprocess.run(command, input=values, capture_output=True, text=True)
    if complaint:
        assert "schema" in done.stderr and complaint in done.stderr
        return
    assert done.returncode == 0, done.stderr
    manifests = filter(None, yaml.safe_load_all(done.stdout))
    [config] = [each["data"] for each in manifests if "config.yaml" in each.get("data", {})]
    given = values.removeprefix("config: ")
    assert printed(ibmedic, config["config.yaml"]) == printed(ibmedic, given)
