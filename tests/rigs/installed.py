"""The .deb in the adapter's guest, run by its own unit, and a Prometheus that scrapes it."""

import contextlib
import json
import shutil
import signal
import time
import urllib.parse

from harness import PATIENT, Background, Metrics, fetch, free_port, tool

MOUNT_STATE = "mkdir -p /share/state /var/lib/ibmedic; mount --bind /share/state /var/lib/ibmedic"


def until(check, seconds=180):
    """Returns what `check` does, once it fails no assertion. The limit only ends a failed test."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return check()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        # A try may cost the emulated processor a collection.
        time.sleep(0.7)


class Service:
    def __init__(self, guest, package):
        self.guest = guest
        self.config = None
        shutil.copy(package, guest.share / "ibmedic.deb")
        self._install()

    def _install(self):
        # The C library is there, but the guest's dpkg has no record of it.
        self.guest.run("dpkg --install --force-depends /share/ibmedic.deb")

    def stop(self):
        self.config = None
        self.guest.run("systemctl stop ibmedic; systemctl stop ibmedic-heal || true")

    def start(self, config, interval="4s", lasting=False):
        """With no history and no journal. A `lasting` state directory outlives a power cut."""
        self._configure(config, interval)
        self.guest.run(
            f"""rm -rf /var/lib/ibmedic /run/ibmedic
            {MOUNT_STATE if lasting else ""}
            systemctl start ibmedic"""
        )
        until(lambda: self.get("/-/ready"))

    def resume_after_reboot(self):
        """The guest's root is in memory, so all but the lasting state has to be put back."""
        self._configure(self.config, "1h")
        self.guest.run(MOUNT_STATE)
        self._install()
        until(lambda: self.get("/-/ready"))

    def _configure(self, config, interval):
        self.guest.configure(**config)
        flags = f"{PATIENT} --collect.max-age=0s --collect.interval={interval}"
        self.guest.write("/etc/default/ibmedic", f'IBMEDIC_FLAGS="{flags}"')
        self.config = config

    def get(self, path):
        status, _, body = fetch(f"http://{self.guest.address}{path}", timeout=120)
        assert status == 200, body
        return body.decode()

    def scrape(self):
        return Metrics(self.get("/metrics"))

    def status(self):
        return json.loads(self.get("/api/v1/status"))

    def findings(self):
        return {f"{each['check']} {each['subject']}": each for each in self.status()["findings"]}

    def wait_for_findings(self, *expected):
        def check():
            findings = self.findings()
            assert set(findings) == set(expected), findings
            return [findings[name] for name in expected]

        return until(check)

    def log(self):
        return self.guest.run(
            "journalctl --output=cat _SYSTEMD_INVOCATION_ID=$(systemctl show -P InvocationID ibmedic)"
        )


class Prometheus(Background):
    def __init__(self, directory, target):
        self.address = f"127.0.0.1:{free_port()}"
        job = {"job_name": "ibmedic", "static_configs": [{"targets": [target]}]}
        config = directory / "prometheus.yml"
        config.write_text(
            json.dumps({"global": {"scrape_interval": "4s"}, "scrape_configs": [job]})
        )
        command = [
            tool("prometheus"),
            f"--config.file={config}",
            f"--storage.tsdb.path={directory}/data",
            f"--web.listen-address={self.address}",
        ]
        super().__init__(command, directory / "prometheus.log")

    def query(self, expression):
        query = urllib.parse.urlencode({"query": expression})
        status, _, body = fetch(f"http://{self.address}/api/v1/query?{query}")
        assert status == 200, body
        return json.loads(body)["data"]["result"]

    def wait_for(self, check, **patience):
        """The series of the first scrape after this call that passes `check`."""
        since = time.time()

        def fresh_series():
            assert self.query(f"timestamp(up) > {since} and up == 1"), self.log
            lines = []
            for series in self.query('{job="ibmedic"}'):
                labels = series["metric"]
                name, _, _ = (labels.pop(key) for key in ("__name__", "job", "instance"))
                pairs = ",".join(f"{key}={json.dumps(value)}" for key, value in labels.items())
                lines.append(f"{name}{{{pairs}}} {series['value'][1]}\n")
            check(metrics := Metrics("".join(lines)))
            return metrics

        return until(fresh_series, **patience)

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)
