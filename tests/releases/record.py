"""Writes a release's folder. scripts/record-release runs it, with the program in IBMEDIC."""

import gzip
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import scenes
from harness import BINARY, SOURCE
from offer import KINDS
from samples import WRITERS


def record(source: Path, work: Path) -> Path:
    for part in ("offer", "samples"):
        (work / "release" / part).mkdir(parents=True)
    for name, kind in KINDS.items():
        with scenes.program_in(work / f"offer-{name}") as program:
            lines = sorted(set(kind(program, source)))
        if not lines:
            sys.exit(f"nothing was found of the release's {name}")
        (work / "release/offer" / f"{name}.txt").write_text("\n".join([*lines, ""]))
    for write in WRITERS:
        with scenes.program_in(work / write.__name__) as program:
            write(program, source, work / "release/samples")
    (work / "release/clocks.json").write_text(json.dumps(scenes.clocks()) + "\n")
    return work / "release"


def refuse_local_paths(folder: Path, paths: list[Path]) -> None:
    for file in folder.glob("*/*"):
        data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        for path in paths:
            if bytes(path) in data:
                sys.exit(f"{file.name} holds {path}, a path of this machine")


def main() -> None:
    target, source = Path(__file__).parent / sys.argv[1], Path(sys.argv[2])
    if target.exists():
        sys.exit(f"{target} exists, and a release is recorded only once")
    os.umask(0o022)  # a config that its group can write to is refused
    with tempfile.TemporaryDirectory() as work:
        folder = record(source, Path(work))
        refuse_local_paths(folder, [Path(work), source, SOURCE, BINARY])
        shutil.copytree(folder, target)
    print(f"Recorded {target}")


if __name__ == "__main__":
    main()
