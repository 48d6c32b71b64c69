"""Writes FOLDER/TARGET/ with the seeds of each target, and FOLDER/TARGET.dict.

usage: python3 -m fuzz.seeds IBMEDIC FOLDER
"""

import re
import sys
import tempfile
from pathlib import Path

from . import findings, nodes, samples

SOURCE = Path(__file__).resolve().parents[2]

# A target's dictionary is the short string literals of these sources, so it is never stale.
SOURCES = dict(
    values="base/*.cpp model/version.cpp collectors/*/*_values.cpp healing/policy/*_window.cpp",
    host_files="collectors/**/*.cpp healing/gates/*.cpp",
    node="collectors/**/*.cpp model/*.cpp",
    capture="collectors/**/*.cpp model/*.cpp health/history.cpp host/recording.cpp",
    mad="collectors/fabric/mad_attributes.cpp",
    cables="host/rdma/registers.cpp collectors/phy/record.cpp model/cable.cpp",
    config="agent/config/*.cpp exporter/http/web_config.cpp healing/remedies/shipped.cpp",
    documents="healing/journal/journal.cpp health/history.cpp model/fabric.cpp model/finding.cpp",
    timeline="base/typed_time.cpp health/timeline/*.cpp model/event.cpp",
    requests="cli/*.cpp cli/list.def exporter/http/routes.cpp collectors/list.def",
    cluster="cluster/*/*.cpp host/net/http_response.cpp",
    config_space="collectors/readiness/acs.cpp",
)


def as_bytes(seed):
    if isinstance(seed, (dict, list)):
        parts = seed.items() if isinstance(seed, dict) else seed
        return b"\n".join(f"@@ {name}\n".encode() + as_bytes(content) for name, content in parts)
    return seed.encode() if isinstance(seed, str) else seed


def dictionary(patterns):
    files = [file for pattern in patterns.split() for file in SOURCE.glob(pattern)]
    code = re.sub(r"#include.*|'\"'", "", "".join(file.read_text() for file in files))
    literals = set(re.findall(r'"(?:[^"\\\n]|\\.)*"', code))
    words = [text for text in literals if 2 < len(text) <= 40 and not re.search(r"[\\{]", text)]
    return "".join(f"{word}\n" for word in sorted(words))


def write_seeds(program, folder):
    with tempfile.TemporaryDirectory() as scratch:
        seeds = list(nodes.seeds(program, Path(scratch)))
    for target, examples in samples.BY_TARGET.items():
        seeds += [(target, f"sample_{number}", seed) for number, seed in enumerate(examples)]
    sound = {(target, name): as_bytes(seed) for target, name, seed in seeds}
    for name, (target, start, *changes) in findings.ALL.items():
        seed = sound.get((target, start)) or as_bytes(start)
        for old, new in changes:
            assert old.encode() in seed, name
            seed = seed.replace(old.encode(), new.encode())
        seeds.append((target, name, seed))
    for target, name, seed in seeds:
        (folder / target).mkdir(parents=True, exist_ok=True)
        (folder / target / name).write_bytes(as_bytes(seed))
    for target, patterns in SOURCES.items():
        (folder / f"{target}.dict").write_text(dictionary(patterns))


if __name__ == "__main__":
    write_seeds(sys.argv[1], Path(sys.argv[2]))
