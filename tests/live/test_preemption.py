# SPDX-License-Identifier: MIT
"""A preemptible kernel with crowded CPUs, where tasks are preempted in the middle of a hook."""
import pytest

from lib.disks import SlowDisk
from lib.workload import Spinner, Workload

BUCKET_ERROR = 0.032
# `fentry` is skipped while a preempted task is inside it, which is why `auto` passes it over.
MOST_LOST = {"auto": 0, "syscall": 0, "fentry": 0.5}
BOOTS = [pytest.mark.guest_only(kernel="6.12", boot="preempt"),
         [pytest.mark.guest_only(kernel="newest"), pytest.mark.every_kernel]]


@pytest.mark.parametrize("boot", [pytest.param(name, marks=marks)
                                  for name, marks in zip(("full", "as_shipped"), BOOTS)])
@pytest.mark.parametrize("hooks", MOST_LOST)
def test_no_call_is_hidden_and_no_latency_invented(start_daemon, shared_fs, new_fs, cleanup, cgroup,
                                                   hooks, boot):
    fs, slow = shared_fs(), new_fs(disk=cleanup(SlowDisk(64)))
    daemon = start_daemon(hooks=hooks)
    for mount in (fs, slow):
        daemon.wait_monitored(mount)
    readers = cleanup(Workload(fs.new_folder(), "pread:20000:512", threads=6))
    # Each wake-up preempts a reader.
    wakers = cleanup(Workload(fs.new_folder(), "pread:0:512", threads=4, pause=100))
    # More at once than the kernel's own pool of returns would hold.
    sleepers = cleanup(Workload(slow.new_folder(), "pread:8", threads=24, direct=True))
    spinner = cleanup(Spinner(cgroup))
    slow.disk.set_delay(100)
    mark = daemon.mark()
    for load in (spinner, wakers, readers, sleepers):
        load.go()
    loads = [readers, sleepers, wakers]
    for load in loads:
        load.finish()
    slow.disk.set_delay(0)
    spinner.close()
    daemon.settle()
    daemon.settle()

    answer = daemon.query("fs.latency", where={"app": [load.name for load in loads]}, after=mark)
    [row], made = answer["rows"], sum(load.count for load in loads)
    print(f"{hooks}: {row['count']} of {made} counted, {answer['lost']} lost")
    assert row["count"] + answer["lost"] == made
    assert answer["lost"] <= made * MOST_LOST[hooks]
    status = " ".join(daemon.iolens("status").stdout.split())
    assert ("this kernel is preemptible" in status) == (hooks == "auto")
    assert ("The kernel skips a hook" in status) == bool(
        daemon.row("self.lost", where={"collector": "fs", "reason": "skipped"},
                   window="total")["sum"])
    for load in loads:
        longest = daemon.row("fs.latency", where={"app": load.name})["max"]
        assert longest <= load.steps[0].longest * (1 + BUCKET_ERROR)


@pytest.mark.guest_only(kernel="6.1")
def test_a_kernel_that_does_not_preempt_keeps_the_cheapest_hooks(start_daemon, shared_fs):
    assert start_daemon().wait_monitored(shared_fs())["hooks"] == "fentry"
