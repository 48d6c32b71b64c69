"""Keeping `serve` off the cores of jobs."""

import os

import pytest

from harness import eventually, threads_of_tsan
from repairs import AT_ONCE


def test_every_thread_is_pinned_and_yields_and_a_repair_does_neither(ibmedic, drifted):
    own = os.sched_getaffinity(0)
    seen = ibmedic.directory / "seen"
    hook = ibmedic.script("hook", f"echo $(nproc) $(nice) > {seen}.new; mv {seen}.new {seen}")
    remedy = dict(name="own", checks=["driver_stale"], command=[hook], disruptive=False)
    ibmedic.configure(healing={**AT_ONCE, "remedies": [remedy]})
    # Linux shares the processor between sessions first, so busy neighbours cannot starve it.
    flags = f"--process.cpus={max(own)}", "--process.low-priority"
    server = ibmedic.serve(*flags, start_new_session=True)
    server.scrape()
    server.wait_until_at_rest()
    placements = [
        (os.sched_getaffinity(thread), os.getpriority(os.PRIO_PROCESS, thread))
        for thread in map(int, os.listdir(f"/proc/{server.process.pid}/task"))
    ]
    assert sum(each != ({max(own)}, 19) for each in placements) <= threads_of_tsan()
    eventually(seen.exists)
    assert seen.read_text().split() == [str(len(own)), str(os.nice(0))]


@pytest.mark.parametrize("cpus", ["1023", "1024", "3-1", "0-1-2", "0,", "a"])
def test_cpus_that_cannot_be_had_are_refused(ibmedic, cpus):
    flags = ["--web.listen-address=127.0.0.1:0", f"--process.cpus={cpus}"]
    assert "--process.cpus" in ibmedic.run("serve", *flags, code=3).stderr
