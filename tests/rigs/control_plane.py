"""The real etcd, kube-apiserver, controller-manager and scheduler on loopback."""

import contextlib
import http.client
import json
import os
import ssl
import subprocess
import uuid

import pytest

from certificates import certify
from harness import LIMIT, SOURCE, TOOLS, Program, eventually, tool
from hosts.fleet import free_addresses

BIN = TOOLS / "kubernetes/bin"
CHART = SOURCE / "deploy/helm/ibmedic"
SERVICE_ADDRESS = "10.96.0.1"  # where pods look for the API server
CORE = "/api/v1/namespaces/ibmedic"
PATHS = {
    "node": "/api/v1/nodes",
    "pod": "/api/v1/namespaces/default/pods",
    "configmap": f"{CORE}/configmaps",
    "lease": "/apis/coordination.k8s.io/v1/namespaces/ibmedic/leases",
    "daemonset": "/apis/apps/v1/namespaces/ibmedic/daemonsets",
}


def path_of(what):
    """Takes kubectl's words: "nodes", or "node n00"."""
    kind, *name = what.split()
    return "/".join([PATHS[kind.removesuffix("s")], *name])


class ControlPlane(Program):
    """By itself it has no kubelet. It knows the token of one, for the node n1."""

    controllers = "daemonset,serviceaccount,garbagecollector"

    def __init__(self, directory):
        if not BIN.exists():
            pytest.skip(
                "Kubernetes is not there; scripts/fetch-tools --all gets it through micromamba"
            )
        super().__init__(directory)
        client, peer, self.address = free_addresses(3)
        self.ca = certify(directory, "api", names=f"IP:127.0.0.1,IP:::1,IP:{SERVICE_ADDRESS}")
        subprocess.run(
            [tool("openssl"), "genrsa", "-out", directory / "sa.key"],
            check=True,
            capture_output=True,
        )
        self.token = token = uuid.uuid4().hex
        self.node_token = uuid.uuid4().hex
        (directory / "tokens").write_text(
            f"{token},admin,1,system:masters\n{self.node_token},system:node:n1,2,system:nodes\n"
        )
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "t",
            "clusters": [
                {
                    "name": "t",
                    "cluster": {
                        "server": f"https://{self.address}",
                        "certificate-authority": str(self.ca),
                    },
                }
            ],
            "users": [{"name": "t", "user": {"token": token}}],
            "contexts": [
                {"name": "t", "context": {"cluster": "t", "user": "t", "namespace": "ibmedic"}}
            ],
        }
        rule = {"level": "Metadata", "users": ["system:serviceaccount:ibmedic:ibmedic"]}
        audit = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}
        (directory / "audit.json").write_text(json.dumps(audit))
        (directory / "kubeconfig").write_text(json.dumps(config))
        self.options = {
            "cwd": directory,
            "env": {
                "PATH": os.environ["PATH"],
                "HOME": str(directory),
                "KUBECONFIG": f"{directory}/kubeconfig",
            },
        }
        self._start(
            f"""etcd --data-dir=etcd --listen-client-urls=http://{client} --advertise-client-urls=http://{client}
            --listen-peer-urls=http://{peer} --initial-advertise-peer-urls=http://{peer}
            --initial-cluster=default=http://{peer}"""
        )
        self.api_command = f"""kube-apiserver --etcd-servers=http://{client} --bind-address=127.0.0.1
            --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --secure-port={self.address.split(":")[1]}
            --tls-cert-file=api.crt --tls-private-key-file=api.key --token-auth-file=tokens
            --authorization-mode=Node,RBAC --audit-policy-file=audit.json --audit-log-path=audit.log
            --allow-privileged --service-account-key-file=sa.key --service-account-signing-key-file=sa.key
            --service-account-issuer=https://{self.address} --service-cluster-ip-range=10.96.0.0/24"""
        self.start_api()
        alone = "--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false"
        self._start(
            f"""kube-controller-manager {alone} --controllers={self.controllers}
            --root-ca-file=api.crt --node-monitor-grace-period=30m"""
        )
        self._start(f"kube-scheduler {alone}")

    def _start(self, text):
        program, *arguments = text.split()
        return self.start([BIN / program, *arguments], **self.options)

    def start_api(self):
        self.api = self._start(self.api_command)

        def is_ready():
            with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
                return self.request("/readyz")[0] == 200

        eventually(is_ready)

    def request(self, path, body=None, method=None, agent="tests"):
        """Returns the status and the body. Tests poll, and a start of kubectl costs far more."""
        context = ssl.create_default_context(cafile=self.ca)
        connection = http.client.HTTPSConnection(self.address, context=context, timeout=LIMIT)
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/" + "merge-patch+" * (method == "PATCH") + "json",
            "User-Agent": agent,
        }
        method = method or ("POST" if body else "GET")
        with contextlib.closing(connection):
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read()

    def ask(self, path, body=None, **options):
        status, answer = self.request(path, body, **options)
        assert status in (200, 201), answer
        return json.loads(answer)

    def call(self, text, *more, check=True, stdin=None):
        program, *arguments = text.split()
        done = subprocess.run(
            [BIN / program, *arguments, *more],
            input=stdin,
            capture_output=True,
            text=True,
            **self.options,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def get(self, what):
        return self.ask(path_of(what))

    def create(self, kind, name, metadata=None, **parts):
        self.ask(path_of(kind), {"metadata": {"name": name, **(metadata or {})}, **parts})

    def patch(self, what, changes, **options):
        return self.ask(path_of(what), changes, method="PATCH", **options)

    def delete(self, what):
        self.ask(path_of(what) + "?gracePeriodSeconds=0", method="DELETE")

    def requests_of(self, node):
        """The verb and path of each request that the node's pod has begun."""
        lines = (self.directory / "audit.log").read_text().split("\n")[:-1]
        events = [json.loads(line) for line in lines if f'node-name":["{node}"]' in line]
        return [
            f"{event['verb']} {event['requestURI']}"
            for event in events
            if event["stage"] == "RequestReceived"
        ]

    def helm(self, verb, values, **options):
        return self.call(
            f"helm {verb} ibmedic {CHART} --namespace ibmedic -f -",
            stdin=json.dumps(values),
            **options,
        )

    def add_nodes(self, names, labels):
        status = {
            "capacity": {"pods": "20", "cpu": "8", "memory": "64Gi"},
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        for name in names:
            self.create("node", name, {"labels": labels}, status=status)

    def pods(self):
        """Returns the DaemonSet's pods, by the node that the scheduler has bound each to."""
        items = self.ask(f"{CORE}/pods?labelSelector=app.kubernetes.io/name%3Dibmedic")["items"]
        return {pod["spec"]["nodeName"]: pod for pod in items if "nodeName" in pod["spec"]}

    def give_credentials(self, folder, pod):
        """Writes the service account's files that the kubelet would mount into the pod."""
        folder.mkdir(exist_ok=True)
        bound = {"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"]}
        made = self.ask(
            f"{CORE}/serviceaccounts/ibmedic/token", {"spec": {"boundObjectRef": bound}}
        )
        (folder / "token").write_text(made["status"]["token"])
        (folder / "ca.crt").write_text(self.ca.read_text())
        (folder / "namespace").write_text("ibmedic")

    def close(self):
        for each in self.started:
            each.process.kill()
            each.process.wait()
