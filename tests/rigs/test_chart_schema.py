"""The chart's values, as the real Helm takes them: each is kept, or refused by name."""

import subprocess

import pytest
import yaml

from harness import SOURCE, TOOLS

# Every value of the first release, each with a setting other than its default.
FIRST_RELEASE = """
image: {repository: registry.example/ibmedic, tag: "1.10", pullPolicy: Always}
imagePullSecrets: [{name: pull}]
config:
  expect: {ports: 8, driver: {version: "24.10"}}
  cluster: {scheduler: kubernetes, keep_jobs_off: yes, max_repairs: 3, hold: 5m}
  healing: {mode: enforce, remedies: [{use: reload-driver, before: [[/bin/sleep, 30]]}]}
extraArgs: [--collect.interval=30s]
port: "9315"
webConfigSecret: "2024"
https: true
report: {condition: true, events: true, taint: true}
fabricAccess: true
healing: {enabled: true, slots: 3}
admissionPolicy: false
cardLabels: [example.com/card]
nodeSelector: {kubernetes.io/os: null, pool: gpu}
tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
priorityClassName: system-node-critical
resources: {requests: {cpu: 0.1, memory: 64Mi}, limits: {memory: 1G, rdma/hca: 1}}
podMonitor:
  enabled: true
  interval: 1m30s
  labels: {release: monitoring}
  poolLabel: agentpool
  endpoint: {tlsConfig: {serverName: ibmedic}}
prometheusRule: {enabled: true, labels: {release: monitoring}}
dashboards: {enabled: true, labels: {grafana_dashboard: "yes"}}
"""


def template(values):
    if not (helm := TOOLS / "kubernetes/bin/helm").exists():
        pytest.skip("helm is not installed")
    command = [helm, "template", SOURCE / "deploy/helm/ibmedic", "-f", "-"]
    return subprocess.run(command, input=values, capture_output=True, text=True)


def rendered(values):
    """The manifests by their kind. Of the ConfigMaps it is the one with the config."""
    done = template(values)
    assert done.returncode == 0, done.stderr
    manifests = filter(None, yaml.safe_load_all(done.stdout))
    return {each["kind"]: each for each in manifests if each["metadata"]["name"] == "ibmedic"}


def config_of(manifests):
    return manifests["ConfigMap"]["data"]["config.yaml"]


def refusal(values):
    done = template(values)
    assert done.returncode != 0
    return done.stderr


def printed(ibmedic, text):
    ibmedic.config.write_text(text)
    return ibmedic.run("config").stdout


def paths_in(values, path=""):
    for key, value in values.items():
        yield path + key
        if isinstance(value, dict):
            yield from paths_in(value, f"{path}{key}.")


@pytest.mark.parametrize(
    "config",
    [
        "{expect: {rate_gbps: NDR, pkeys: [0x8001]}, healing: {mode: off}}",
        "{expect: {driver: {accept: ['23.10']}}, cluster: {repair_budget: 1000000}}",
        "{expect: null, healing: null, cluster: {keep_jobs_off: no}}",
    ],
)
def test_the_program_gets_the_config_that_was_given(ibmedic, config):
    assert printed(ibmedic, config_of(rendered(f"config: {config}"))) == printed(ibmedic, config)


def test_off_stays_a_word():
    config = config_of(rendered("config: {healing: {mode: off}}"))
    assert yaml.safe_load(config) == {"healing": {"mode": "off"}}


def test_the_schema_names_all_that_is_misspelt_or_mistyped():
    said = refusal(
        """
        fabricAcess: true
        image: {tag: 1.10, pullPolicy: never}
        port: 70000
        https: "false"
        report: {taints: true}
        healing: {enabled: "false", slots: 1.5, mode: enforce}
        hostPaths: {mnt/agent: true}
        nodeSelector: {gpu: true}
        tolerations: [{efect: NoSchedule}]
        resources: {limit: {}, requests: {memory: 64MB, cpus: 1}}
        podMonitor: {interval: 30}
        dashboards: {labels: {grafana_dashboard: 1}}
        config:
          expect: {prots: 8, driver: {accept: [23.10]}, firmware: {"*": 28.40}}
          healing: {mode: enforse, remedies: [{use: reload-driver, after: [[/bin/lro, off]]}]}
        """
    )
    keys = "fabricAcess taints mode mnt/agent efect limit cpus prots".split()
    places = """image/tag image/pullPolicy port https healing/enabled healing/slots nodeSelector/gpu
        resources/requests/memory podMonitor/interval dashboards/labels/grafana_dashboard
        config/expect/driver/accept/0 config/expect/firmware/* config/healing/mode
        config/healing/remedies/0/after/0/1""".split()
    assert [key for key in keys if f"'{key}'" not in said] == [], said
    assert [place for place in places if f"'/{place}'" not in said] == [], said


@pytest.mark.parametrize(
    "values, advice",
    [
        ("config: {cluster: {keep_jobs_off: true}}", "report.taint"),
        ("{config: {cluster: {keep_jobs_off: true}}, report: {events: true}}", "report.taint"),
        ("{config: {cluster: {max_repairs: 5}}, healing: {enabled: true}}", "healing.slots"),
        ("config: {cluster: {kubernetes: {condition: 'on'}}}", "report.condition"),
        ("{config: {cluster: {kubernetes: {events: 0}}}, report: {events: true}}", "report.events"),
        ("{config: {cluster: {scheduler: slurm}}, report: {taint: true}}", "scheduler is slurm"),
        ("config: {cluster: {scheduler: kubernetes}}", "needs a token"),
        ("config: {expect: {driver: {version: 24.10}}}", "quote config.expect.driver.version"),
        ("config: {healing: {remedies: [reload-driver]}}", "needs healing.enabled"),
        ("hostPaths: {/boot/efl: false}", "cannot drop /boot/efl"),
    ],
)
def test_a_value_that_would_be_overruled_is_refused(values, advice):
    assert advice in refusal(values)


def test_the_values_of_the_first_release_keep_working():
    given = yaml.safe_load(FIRST_RELEASE)
    offered = (SOURCE / "tests/releases/fa85c0f/offer/chart_values.txt").read_text().split()
    assert {path for path in offered if "[]" not in path} <= set(paths_in(given))

    manifests = rendered(FIRST_RELEASE)
    given["config"]["cluster"]["kubernetes"] = {"condition": True, "events": True}
    assert yaml.safe_load(config_of(manifests)) == given["config"]
    pod = manifests["DaemonSet"]["spec"]["template"]["spec"]
    for key in "imagePullSecrets", "tolerations", "priorityClassName":
        assert pod[key] == given[key]
    assert pod["nodeSelector"] == {"pool": "gpu"}
    assert {"name": "web", "secret": {"secretName": "2024"}} in pod["volumes"]
    [container] = pod["containers"]
    assert container["image"] == "registry.example/ibmedic:1.10"
    assert container["resources"] == given["resources"]
    assert {"--web.listen-address=:9315", *given["extraArgs"]} <= set(container["args"])
    [endpoint] = manifests["PodMonitor"]["spec"]["podMetricsEndpoints"]
    assert (endpoint["interval"], endpoint["scheme"]) == ("1m30s", "https")
    assert endpoint["tlsConfig"] == {"serverName": "ibmedic"}


def test_an_endpoints_relabelings_do_not_replace_the_charts():
    own = {"targetLabel": "cluster", "replacement": "east"}
    values = {"podMonitor": {"enabled": True, "endpoint": {"relabelings": [own]}}}
    [endpoint] = rendered(yaml.dump(values))["PodMonitor"]["spec"]["podMetricsEndpoints"]
    assert endpoint["relabelings"][0]["targetLabel"] == "node"
    assert endpoint["relabelings"][-1] == own


def test_it_can_be_a_subchart_and_hold_anchors():
    assert rendered("{global: {a: 1}, enabled: true, x-port: &port 9315, port: *port}")


def test_an_upgrade_that_reuses_the_first_releases_values_lacks_the_newer_ones():
    offered = (SOURCE / "tests/releases/fa85c0f/offer/chart_values.txt").read_text().split()
    defaults = yaml.safe_load((SOURCE / "deploy/helm/ibmedic/values.yaml").read_text())
    without = {key: None for key in defaults if key not in offered}
    pod = rendered(yaml.dump(without))["DaemonSet"]["spec"]["template"]["spec"]
    assert not pod["hostPID"] and "privileged" not in pod["containers"][0]["securityContext"]
