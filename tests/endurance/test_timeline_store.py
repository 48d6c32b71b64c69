"""The stored timeline under kills in mid-write, and its size after a month and in a storm.

IBMEDIC_ENDURANCE=full kills 200 times and plays 30 days.
"""

import os
import random
import re
import signal
import subprocess

import pytest

from harness import LIMIT, tool
from timelines import answer, events, falls, fill, hold, look, tolerate_flaps

FULL = os.environ.get("IBMEDIC_ENDURANCE") == "full"
FILES = ("timeline-older.json", "timeline.json")
STEPS = ("write", "sync", "rename", "sync-directory")

# This library prints each step of a write of the timeline. At a step that is named in DIE_AT, it
# kills its process group: half way through a write, and before any other step.
KILLER = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static __thread const char* renamed;

static const char* file_in(const char* path) {
  if (strstr(path, "/timeline-older.json")) return "timeline-older.json";
  return strstr(path, "/timeline.json") ? "timeline.json" : NULL;
}

static const char* file_of(int descriptor) {
  char link[64], path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  return readlink(link, path, sizeof path - 1) > 0 ? file_in(path) : NULL;
}

static int is_fatal(const char* file, const char* step) {
  char text[64];
  if (!file) return 0;
  syscall(SYS_write, 2, text, snprintf(text, sizeof text, "<%s %s>", file, step));
  return strstr(getenv("DIE_AT"), text) != NULL;
}

ssize_t write(int descriptor, const void* data, size_t size) {
  int dies = is_fatal(file_of(descriptor), "write");
  ssize_t written = syscall(SYS_write, descriptor, data, dies ? size / 2 : size);
  if (dies) kill(0, SIGKILL);
  return written;
}

int fsync(int descriptor) {
  if (is_fatal(file_of(descriptor), "sync") || is_fatal(renamed, "sync-directory"))
    kill(0, SIGKILL);
  renamed = NULL;
  return syscall(SYS_fsync, descriptor);
}

int rename(const char* from, const char* to) {
  if (is_fatal(renamed = file_in(to), "rename")) kill(0, SIGKILL);
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
"""


@pytest.fixture
def busy_node(ibmedic, big_node):
    tolerate_flaps(ibmedic)
    for card in big_node.cards:
        hold(big_node, card, 4711000 + card.slot)
    look(ibmedic)
    return big_node


@pytest.fixture
def dying(ibmedic):
    """Runs a command with the library, in a process group of its own."""
    library = ibmedic.directory / "killer.so"
    command = [tool("cc"), "-xc", "-shared", "-fPIC", "-o", library, "-"]
    subprocess.run(command, input=KILLER, text=True, check=True)

    def run(arguments, *steps):
        own = dict(
            LD_PRELOAD=str(library),
            ASAN_OPTIONS="verify_asan_link_order=0",
            DIE_AT="".join(f"<{file} {step}>" for file, step in steps),
        )
        return subprocess.run(
            ibmedic.command(*arguments),
            capture_output=True,
            text=True,
            timeout=LIMIT,
            env=os.environ | own,
            start_new_session=True,
        )

    return run


def steps_in(done):
    return re.findall(r"<(timeline\S+) (\S+)>", done.stderr)


def bounce_all(node):
    for card in node.cards:
        card.port.count(link_downed=1)


def stored_bytes(ibmedic):
    return sum(file.stat().st_size for file in ibmedic.state.glob("timeline*"))


def test_an_event_is_on_the_disk_before_it_is_told(ibmedic, busy_node, dying):
    """No test can cut the power, but after these steps in this order a cut loses nothing."""
    for _ in range(30):
        bounce_all(busy_node)
        done = dying(["events"])
        if (ibmedic.state / FILES[0]).exists():
            break
    assert steps_in(done) == [(file, step) for file in FILES for step in STEPS]
    assert done.stderr.rindex("sync-directory") < done.stderr.index("link_down")


def test_kills_in_mid_write_lose_and_double_no_event(ibmedic, busy_node, dying):
    dice = random.Random(17)
    commands = [["check"], ["events"], ["serve", "--web.listen-address=127.0.0.1:0"]]
    places = dict.fromkeys([(file, step) for file in FILES for step in STEPS], 0)
    reported, made = [], 0
    while sum(places.values()) < (200 if FULL else 0) or not all(places.values()):
        assert made < 8 * 400, places
        bounce_all(busy_node)
        made += 8
        # The older file is seldom written, so its steps take turns.
        rarest = min(((FILES[0], step) for step in STEPS), key=places.get)
        done = dying(dice.choice(commands), rarest, (FILES[1], dice.choice(STEPS)))
        assert done.returncode == -signal.SIGKILL, done.stderr
        assert "link_down" not in done.stdout + done.stderr
        places[steps_in(done)[-1]] += 1
        # At times the next kill comes before anything has tidied up after this one.
        if dice.random() < 0.4:
            continue
        now = answer(ibmedic)
        assert now["events"][: len(reported)] == reported
        assert (falls(now["events"]), now["notes"]) == (made, [])
        reported = now["events"]
        # A reboot ends a storm, so that events stay single and can be compared.
        if all(event["kind"] != "reboot" for event in reported[-160:]):
            busy_node.boot()
            reported = events(ibmedic)
    bounce_all(busy_node)
    assert falls(events(ibmedic)) == made + 8
    assert not list(ibmedic.state.glob("timeline.json.*"))
    older = sum(places[FILES[0], step] for step in STEPS)
    print(f"\n{sum(places.values())} kills, {older} in the older file", end=", ")
    print(f"{len(reported)} events reported, none lost", end=" ")


def test_a_month_of_a_hundred_events_a_day_is_kept_whole_in_under_5_mb(ibmedic, busy_node):
    """Only their size ends events, so the days need not pass. No event here is folded."""
    days = 30 if FULL else 2
    for _ in range(days):
        fill(ibmedic, busy_node, 7)
        busy_node.boot()
        look(ibmedic)
    count, size = len(events(ibmedic)), stored_bytes(ibmedic)
    assert count == days * (7 * 16 + 1) and size < 5_000_000 * days / 30
    print(f"\n{days} days: {count} events in {size} bytes", end=" ")


def test_a_storm_is_folded_and_pushes_out_nothing(ibmedic, busy_node):
    fill(ibmedic, busy_node, 1)
    before = events(ibmedic, "--subject=mlx5_1")
    server = ibmedic.serve()
    server.scrape()
    for _ in range(bounces := 1000 if FULL else 50):
        busy_node.cards[0].port.count(link_downed=1)
        assert server.get("/metrics")[0] == 200
    storm = events(ibmedic, "--subject=mlx5_0")
    assert falls(storm) == bounces + 1 and len(storm) < 70
    assert events(ibmedic, "--subject=mlx5_1") == before
    print(f"\n{bounces} bounces: {len(storm)} events, {stored_bytes(ibmedic)} bytes", end=" ")
