"""Gives a made-up node a kernel log. No tree has one, but a capture of a tree can."""

import json
import subprocess

from harness import BINARY, LIMIT

FORTY_DAYS = 40 * 86400


def of_card(card, text):
    return f"mlx5_core {card.address}: port_module:255:(pid 0): {text}"


def verdict_with(ibmedic, *lines, later=FORTY_DAYS):
    """Each line is (age in seconds, text), oldest first.

    The capture is replayed as if it had been taken `later` seconds after its history was written.
    """
    capture = ibmedic.capture()
    taken_at = capture["recording"]["taken_at"]
    taken_at["steady_ms"] += later * 1000
    text = "".join(f"{taken_at['steady_ms'] - age * 1000} {line}\n" for age, line in lines)
    capture["recording"]["answers"]["ask kernel log"] = {"text": text}
    file = ibmedic.directory / "with_log.json"
    file.write_text(json.dumps(capture))
    command = [BINARY, "check", "--format=json", "--replay", file]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, timeout=LIMIT).stdout)


def text_of(finding):
    return f"{finding['message']} {finding['advice']}"
