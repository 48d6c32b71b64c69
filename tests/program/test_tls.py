"""--web.config.file: TLS, client certificates and passwords."""

import base64
import http.client
import json
import re
import socket
import ssl
import subprocess

import pytest

from certificates import PASSWORD_HASH, certify
from harness import LIMIT, eventually, fetch, free_port, tool

SERVER = {"cert_file": "server.crt", "key_file": "server.key"}
CLIENTS = {**SERVER, "client_auth_type": "RequireAndVerifyClientCert", "client_ca_file": "ca.crt"}


class Web:
    def __init__(self, ibmedic):
        self.ibmedic, self.folder = ibmedic, ibmedic.directory / "web"
        self.folder.mkdir()
        self.file = self.folder / "web.yml"
        for name, signer in [
            ("ca", None),
            ("other-ca", None),
            ("server", "ca"),
            ("stranger", "other-ca"),
        ]:
            certify(self.folder, name, signer)
        certify(self.folder, "client", "ca", "DNS:prometheus")

    def write(self, **sections):
        self.file.write_text(json.dumps(sections, indent=1))

    def serve(self, *flags, **sections):
        self.write(**sections)
        self.server = self.ibmedic.serve(f"--web.config.file={self.file}", *flags)

    def get(self, path="/metrics", client=None, login=None, ca="ca", address=None, newest=None):
        """The status, or None if the connection is refused."""
        context = ssl.create_default_context(cafile=self.folder / f"{ca}.crt")
        context.maximum_version = newest or context.maximum_version
        if client:
            context.load_cert_chain(self.folder / f"{client}.crt", self.folder / f"{client}.key")
        connection = http.client.HTTPSConnection(
            address or self.server.address, context=context, timeout=LIMIT
        )
        headers = (
            {"Authorization": "Basic " + base64.b64encode(login.encode()).decode()} if login else {}
        )
        try:
            connection.request("GET", path, headers=headers)
            self.response = connection.getresponse()
            return self.response.status
        except (ssl.SSLError, ConnectionError):
            return None
        finally:
            connection.close()


@pytest.fixture
def web(ibmedic, node):
    return Web(ibmedic)


def test_prometheus_gets_in_with_a_certificate_and_a_password_and_with_nothing_less(ibmedic, web):
    web.serve(tls_server_config=CLIENTS, basic_auth_users={"prometheus": PASSWORD_HASH})

    def job(name, client, password):
        tls = {"ca_file": "ca.crt"} | (
            {"cert_file": f"{client}.crt", "key_file": f"{client}.key"} if client else {}
        )
        login = {"username": "prometheus", "password": password}
        return dict(
            job_name=name,
            scheme="https",
            scrape_interval="1s",
            tls_config=tls,
            basic_auth=login,
            static_configs=[{"targets": [web.server.address]}],
        )

    jobs = [
        job("right", "client", "open: sesame"),
        job("none", None, "open: sesame"),
        job("foreign", "stranger", "open: sesame"),
        job("wrong", "client", "guess"),
    ]
    (config := web.folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": jobs}))
    address = f"127.0.0.1:{free_port()}"
    ibmedic.start(
        [tool("prometheus"), f"--config.file={config}", f"--web.listen-address={address}"],
        cwd=web.folder,
    )

    def health():
        status, _, body = fetch(f"http://{address}/api/v1/targets")
        targets = json.loads(body)["data"]["activeTargets"] if status == 200 else []
        # A scrape that ran out of its second shows neither that it was let in nor kept out.
        found = {
            target["labels"]["job"]: target["health"]
            for target in targets
            if not re.search("deadline exceeded|timeout", target["lastError"])
        }
        return len(found) == 4 and "unknown" not in found.values() and found

    assert eventually(health) == {
        "right": "up",
        "none": "down",
        "foreign": "down",
        "wrong": "down",
    }


@pytest.mark.parametrize("newest", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize(
    "settings, admitted",
    [
        (SERVER, {None, "client", "server", "stranger"}),
        ({**SERVER, "client_auth_type": "RequireAnyClientCert"}, {"client", "server", "stranger"}),
        ({**CLIENTS, "client_auth_type": "VerifyClientCertIfGiven"}, {None, "client", "server"}),
        (CLIENTS, {"client", "server"}),
        ({**CLIENTS, "client_allowed_sans": ["prometheus"]}, {"client"}),
    ],
)
def test_who_is_let_in(web, settings, admitted, newest):
    web.serve(tls_server_config=settings)
    assert {
        each
        for each in (None, "client", "server", "stranger")
        if web.get(client=each, newest=newest) == 200
    } == admitted


def test_a_password_covers_every_route_but_the_probes(web):
    web.serve(
        "--web.enable-lifecycle", tls_server_config=SERVER, basic_auth_users={"a": PASSWORD_HASH}
    )
    for path in [
        "/",
        "/metrics",
        "/api/v1/status",
        "/page.js",
        "/-/reload",
        "/nothing",
        "/-/ready/../../metrics",
    ]:
        assert web.get(path) == 401
    assert web.response.headers["WWW-Authenticate"].startswith("Basic")
    assert web.get("/-/healthy") == 200 and eventually(lambda: web.get("/-/ready") == 200)
    assert [
        web.get(login=login)
        for login in ("a:open: sesame", "b:open: sesame", "a:", "a", "a:open: sesame\0")
    ] == [200, 401, 401, 401, 401]
    web.write(tls_server_config=SERVER, basic_auth_users={"b": PASSWORD_HASH})
    assert [web.get(login=f"{user}:open: sesame") for user in "ab"] == [401, 200]
    web.write(tls_server_config=SERVER)
    assert web.get() == 401


def test_certificates_rotate_and_half_a_rotation_changes_nothing(web):
    web.serve(tls_server_config=CLIENTS)
    (web.folder / "server.crt").write_text((web.folder / "stranger.crt").read_text())
    assert web.get(client="client") == 200 and "the old one stays" in web.server.log
    (web.folder / "server.key").write_text((web.folder / "stranger.key").read_text())
    assert (web.get(client="client"), web.get(client="client", ca="other-ca")) == (None, 200)
    web.write(tls_server_config={**CLIENTS, "client_ca_file": "other-ca.crt"})
    assert [web.get(client=each, ca="other-ca") for each in ("client", "stranger")] == [None, 200]


def test_versions_ciphers_headers_and_the_rate_limit_hold(web):
    suite = {
        "cipher_suites": ["TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"],
        "max_version": "TLS12",
        "curve_preferences": ["CurveP256"],
    }
    web.serve(tls_server_config=SERVER | suite)
    said = subprocess.run(
        [tool("openssl"), "s_client", "-brief", "-connect", web.server.address],
        input="",
        capture_output=True,
        text=True,
    ).stderr
    assert all(part in said for part in ("TLSv1.2", "ECDHE-ECDSA-AES128-GCM-SHA256", "prime256v1"))
    web.write(
        tls_server_config={**SERVER, "min_version": "TLS13"},
        http_server_config={"http2": True, "headers": {"X-Frame-Options": "deny"}},
        rate_limit={"interval": "1h", "burst": 2},
    )
    assert web.get(newest=ssl.TLSVersion.TLSv1_2) is None
    assert [web.get() for _ in range(3)] == [200, 200, 429]
    assert web.get("/-/healthy") == 200 and web.response.headers["X-Frame-Options"] == "deny"


def test_ipv6(web):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    address = f"[::1]:{free_port()}"
    web.serve(f"--web.listen-address={address}", tls_server_config=SERVER)
    assert web.get(address=address) == 200


@pytest.mark.parametrize(
    "sections, text",
    [
        (
            {"tls_server_config": {**SERVER, "crl_file": "x"}},
            'web.yml:5: tls_server_config: unknown key "crl_file"',
        ),
        ({"tls_server_config": {**SERVER, "client_ca_file": "ca.crt"}}, "needs a client_auth_type"),
        (
            {"tls_server_config": {**SERVER, "client_auth_type": "RequireAndVerifyClientCert"}},
            "needs a client CA",
        ),
        (
            {"tls_server_config": {**SERVER, "client_allowed_sans": ["a"]}},
            "client_allowed_sans needs",
        ),
        ({"tls_server_config": {**SERVER, "key_file": "ca.key"}}, "not the certificate's"),
        ({"tls_server_config": {**SERVER, "cert_file": "none.crt"}}, "web/none.crt"),
        ({"tls_server_config": {**SERVER, "min_version": "TLS10"}}, "TLS12"),
        ({"tls_server_config": {**SERVER, "cipher_suites": ["TLS_ROT13"]}}, "is not supported"),
        ({"tls_server_config": {"min_version": "TLS13"}}, "needs both"),
        ({"basic_auth_users": {"a": "SECRET"}}, "no bcrypt hash"),
    ],
)
def test_what_cannot_be_honoured_is_refused(ibmedic, web, sections, text):
    web.write(**sections)
    said = ibmedic.run(
        "--web.listen-address=127.0.0.1:0", f"--web.config.file={web.file}", code=3
    ).stderr
    assert text in said and "SECRET" not in said
