"""Has the program write one of each file that it stores, and copies them into a folder."""

import shutil
from pathlib import Path

import scenes
from cable import Cable
from harness import PATIENT, Program
from hosts import mixed
from offer import keys_in, table


def keep_capture(program: Program, file: Path) -> None:
    """Beside it goes what the release itself made of it."""
    shutil.copyfile(program.directory / "capture.gz", file)
    metrics, findings = scenes.replay(file)
    lines = [line for line in metrics.text.splitlines(True) if line.startswith("ib_")]
    file.with_name(file.name.replace(".json.gz", ".prom")).write_text("".join(lines))
    file.with_name(file.name.replace(".json.gz", ".findings")).write_text(
        "\n".join([*findings, ""])
    )


def history_and_capture(program: Program, source: Path, folder: Path) -> None:
    scenes.troubled_node(program)
    shutil.copyfile(program.state / "history.json", folder / "history.json")
    shutil.copyfile(program.state / "timeline.json", folder / "timeline.json")
    filters = ["--no-collector.dapl", "--collector.infiniband.device-exclude=mlx5_2"]
    program.run("capture", program.directory / "capture.gz", PATIENT, *filters)
    keep_capture(program, folder / "capture.json.gz")


def fabric(program: Program, source: Path, folder: Path) -> None:
    with scenes.fabric_of(program) as simulated:
        simulated.start_manager()
        simulated.configure(interval="1h")
        simulated.console('PerformanceSet "leaf1"[2] PortCounters.SymbolErrorCounter=7')
        simulated.run("check", PATIENT)
        simulated.run("capture", program.directory / "capture.gz", PATIENT)
    shutil.copyfile(program.state / "fabric.json", folder / "fabric.json")
    shutil.copyfile(program.state / "history.json", folder / "history-fabric.json")
    keep_capture(program, folder / "capture-fabric.json.gz")


def cables(program: Program, source: Path, folder: Path) -> None:
    cable = Cable(program)
    try:
        cable.run("check")
        cable.card.run_for(60, raw=(1, 2, 3, 4))
        cable.run("check")
        cable.run("capture", program.directory / "capture.gz")
    finally:
        cable.close()
    [record] = program.state.glob("cable-*.json")
    shutil.copyfile(record, folder / "cable.json")
    keep_capture(program, folder / "capture-cable.json.gz")


def journals_and_pause(program: Program, source: Path, folder: Path) -> None:
    steps = dict.fromkeys(("gates", "before", "rollback", "after"), ["/bin/true"])

    def heal(script: str, code: int, *arguments: str, **sections: object) -> None:
        allow = ["volatile_state", "network_mount"]
        healing = scenes.healing(scenes.remedy(script, **steps), allow=allow)
        program.configure(expect=scenes.EXPECT, healing=healing, **sections)
        program.run("heal", PATIENT, *arguments, code=code)

    node = scenes.drifted_node(program)
    node.append("/proc/1/mounts", "server:/home /home nfs rw 0 0")
    program.run("heal", "pause")
    shutil.copyfile(program.state / "paused.json", folder / "paused.json")
    heal(scenes.REPAIR, 0, "--healing.mode=dry-run")
    program.run("heal", "resume")
    heal(scenes.REPAIR, 0)

    node.driver.load(scenes.OLD_DRIVER)
    steps["before"] = ["/bin/sh", "-c", "exit 75"]
    heal(scenes.REPAIR, 1)
    shutil.copyfile(program.state / "journal.json", folder / "journal-blocked.json")

    steps["before"] = ["/bin/true"]
    program.run("heal", "reset")
    # The hook's process is written down just after it has started.
    state = '"$IBMEDIC_ROOTFS/../state"'
    wait = f'until grep -q "process_id.: $$," {state}/journal.json; do sleep 0.1; done'
    heal(f"{wait}; cp {state}/journal.json {state}/running; echo no mirror answers; exit 1", 2)
    shutil.copyfile(program.state / "running", folder / "journal-running.json")

    # A large cluster that refuses is not asked again for a while.
    broken = (
        "NodeName=b{}\n   State=IDLE+DRAIN\n   Reason=ibmedic failed: see `ibmedic heal history`\n"
    )
    (others := program.directory / "others").write_text("".join(map(broken.format, range(200))))
    heal(scenes.REPAIR, 1, cluster=scenes.slurm(program))
    shutil.copyfile(program.state / "journal.json", folder / "journal-refused.json")

    others.unlink()
    program.run("heal", "reset")
    heal("exit 1", 2, cluster=scenes.slurm(program))
    heal("exit 194", 1, cluster=scenes.slurm(program))
    shutil.copyfile(program.state / "journal.json", folder / "journal-rebooting.json")


def cluster(program: Program, source: Path, folder: Path) -> None:
    scenes.fail_an_accepted_link(program, scenes.healthy_node(program))
    program.configure(cluster=scenes.slurm(program, relapses=1))
    program.run("report", PATIENT)
    for name in ("incidents.json", "marks.json"):
        shutil.copyfile(program.state / name, folder / name)


def configs(program: Program, source: Path, folder: Path) -> None:
    scenes.healthy_node(program, 2)
    (folder / "baseline.yaml").write_text(program.run("baseline", PATIENT).stdout)
    for host in (mixed.rails_and_storage, mixed.hgx_b200, mixed.multi_plane):
        with scenes.program_in(program.directory / host.__name__) as other:
            host(other.root)
            baseline = other.run("baseline", PATIENT).stdout
        (folder / f"baseline-{host.__name__}.yaml").write_text(baseline)
    (folder / "config.yaml").write_text(text := scenes.full_config(program))
    used = {path.replace("Lab_2x200", "NAME") for path, _ in keys_in(scenes.parse_config(text))}
    if unused := [key for key, *_ in table(source, "keys") if key not in used]:
        raise SystemExit(f"add these keys to tests/releases/full_config.yaml: {', '.join(unused)}")


WRITERS = [history_and_capture, fabric, cables, journals_and_pause, cluster, configs]
