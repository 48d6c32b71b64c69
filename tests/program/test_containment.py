"""What a hook starts, writes and holds, when its time, its pass or its state directory is gone."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import eventually, growing, is_alive
from repairs import REPAIR, configure, runs, step


def id_in(path):
    return int(eventually(lambda: path.exists() and path.read_text().strip()))


@pytest.mark.parametrize(
    "start", ["bash -c 'set -m; $0 &' {}", "(setsid {} &)"], ids=["group", "session"]
)
def test_the_installer_is_ended_before_the_rollback(ibmedic, drifted, start):
    mark = ibmedic.directory / "installer.id"
    installer = ibmedic.script("installer", f"echo $$ >{mark}; exec sleep 600")
    rollback = step(ibmedic, "rollback", f"[ ! -e /proc/$(cat {mark}) ]")
    for seconds in growing(1):
        shutil.rmtree(ibmedic.state, ignore_errors=True)
        steps = {"timeout": f"{seconds}s", "rollback": rollback}
        configure(ibmedic, f"{start.format(installer)}; sleep 600", steps)
        ibmedic.run("heal", code=2)
        ends = [each["result"] for each in ibmedic.journal()[0]["steps"]]
        if mark.exists() and "timed out" not in ends[1]:
            break
    assert ends == [f"timed out after {seconds}s", "exited with 0"]
    assert not is_alive(id_in(mark))


def test_a_daemon_goes_on_writing_and_holds_up_nothing(ibmedic, drifted):
    go, mark = ibmedic.directory / "go", ibmedic.directory / "daemon.id"
    daemon = ibmedic.script(
        "daemon",
        f"""until [ -e {go} ]; do sleep 0.05; done
        head -c 300M /dev/zero && echo $$ >{mark} && exec sleep 600""",
    )
    configure(ibmedic, f"setsid {daemon} & {REPAIR}")
    try:
        # This reads the pass's output to its end, which nothing that is left may hold open.
        ibmedic.run("heal")
        ibmedic.run("heal")
    finally:
        go.touch()
    process = id_in(mark)
    try:
        assert Path(f"/proc/{process}/fd/1").stat().st_blocks == 0
    finally:
        os.kill(process, signal.SIGKILL)


@pytest.mark.parametrize("pass_lives", [True, False])
def test_no_second_hook_starts_when_the_state_directory_is_removed(ibmedic, drifted, pass_lives):
    go = ibmedic.directory / "go"
    configure(ibmedic, f"until [ -e {go} ]; do sleep 0.05; done; exit 1")
    first = ibmedic.start(ibmedic.command("heal"))
    try:
        eventually(lambda: runs(ibmedic))
        if not pass_lives:
            first.process.kill()
            first.process.wait()
        shutil.rmtree(ibmedic.state)
        for _ in ("the directory is gone", "it has been made again"):
            assert "blocked (running)" in ibmedic.run("heal", code=1).stdout
        assert len(runs(ibmedic)) == 1
    finally:
        go.touch()
    first.process.wait()
    eventually(lambda: ibmedic.run("heal", code=None).returncode == 2)
    assert len(runs(ibmedic)) == 2
