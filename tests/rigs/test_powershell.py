"""install.ps1 under the real PowerShell, with stand-ins for the program and Windows's cmdlets."""

import os
import shutil
import subprocess

import pytest

from harness import SOURCE, TOOLS

CMDLETS = ["Restart-Service", "New-NetFirewallRule", "Remove-NetFirewallRule"]


@pytest.fixture
def install(tmp_path):
    if not (shell := TOOLS / "powershell/bin/pwsh").exists():
        pytest.skip("PowerShell is not installed")
    shutil.copytree(SOURCE / "deploy/windows", tmp_path / "zip")
    (tmp_path / "data/ibmedic").mkdir(parents=True)
    environment = dict(
        PATH=os.environ["PATH"],
        HOME=tmp_path,
        ProgramFiles=tmp_path / "Program Files",
        ProgramData=tmp_path / "data",
        POWERSHELL_TELEMETRY_OPTOUT="1",
        POWERSHELL_UPDATECHECK="Off",
        DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1",
    )

    def run(arguments="", code=0):
        (program := tmp_path / "zip/ibmedic.exe").write_text(f'#!/bin/sh\necho "$*"; exit {code}')
        program.chmod(0o755)
        stand_ins = "".join(f"function {name} {{ Write-Host {name} $args }};" for name in CMDLETS)
        script = f"Set-StrictMode -Version Latest; {stand_ins} ./zip/install.ps1 {arguments}"
        done = subprocess.run(
            [shell, "-NoProfile", "-NonInteractive", "-Command", script],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert (done.returncode == 0) == (code == 0), done.stderr
        return done.stdout.splitlines()

    return run


def test_an_install_opens_no_port_and_an_upgrade_keeps_the_config(install, tmp_path):
    assert install() == ["service install", "Restart-Service ibmedic"]
    config = tmp_path / "data/ibmedic/config.yaml"
    assert config.read_text() == (SOURCE / "deploy/windows/config.yaml").read_text()

    config.write_text("expect: {ports: 1}")
    lines = install("-Flags '--log.level=debug','--collect.max-age=5s' -AllowFrom 10.0.0.0/24")
    assert lines[0] == "service install --log.level=debug --collect.max-age=5s"
    assert lines[2].startswith("New-NetFirewallRule") and lines[2].endswith("10.0.0.0/24")
    assert config.read_text() == "expect: {ports: 1}"
    assert len(list((tmp_path / "Program Files/ibmedic").glob("ibmedic.exe*"))) == 2


def test_a_refused_install_restarts_nothing(install):
    assert install("-AllowFrom 10.0.0.0/24", code=3) == ["service install"]
