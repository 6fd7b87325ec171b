# SPDX-License-Identifier: MIT
"""Run-queue waits and CPU time agree with the scheduler's own accounts."""
import collections
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from lib.blocked import Task
from lib.place import IN_GUEST
from lib.system import Resource, wait_for
from lib.workload import Spinner

pytestmark = pytest.mark.guest

SECOND = 1_000_000_000
# `lost` is of the whole host, and would excuse a collector that loses everything.
MOST_SWITCHES_EXCUSED = 10
Account = collections.namedtuple("Account", "cpu wait")


def schedstat(pid):
    return Account(*map(int, Path(f"/proc/{pid}/schedstat").read_text().split()[:2]))


def stop(pid):
    os.kill(pid, signal.SIGSTOP)
    os.waitid(os.P_PID, pid, os.WSTOPPED)


def check_against_schedstat(daemon, tasks, start):
    """`tasks` maps each cgroup to its one process, which must be asleep until start()."""
    mark = daemon.mark()
    before = {pid: schedstat(pid) for pid in tasks.values()}
    start()
    wait_for(lambda: sum(sum(schedstat(pid)) - sum(before[pid]) for pid in before) > 3 * SECOND,
             "the tasks to run")
    for pid in before:
        stop(pid)
    daemon.settle()
    # Some kernels run no hook for a few switches. Each costs one run and the wait before it.
    lost = daemon.query("runq.latency", after=mark)["lost"]
    assert not (IN_GUEST and lost)
    slack = SECOND / 500 + min(lost, MOST_SWITCHES_EXCUSED) * SECOND / 50
    for group, pid in tasks.items():
        span = {"where": {"cgroup": group.path}, "after": mark}
        measured = Account(daemon.row("cpu.usage", **span)["sum"],
                           daemon.row("runq.latency", **span)["sum"])
        truth = Account(*(end - begin for end, begin in zip(schedstat(pid), before[pid])))
        assert measured == pytest.approx(truth, rel=0.05, abs=slack), group.path


@pytest.mark.parametrize("cpus", [(1, 1), ("hop", "hop", 0)], ids=["one_cpu", "migrating"])
def test_spinners_match_schedstat(daemon, cgroup, cleanup, cpus):
    groups = [cgroup.child(str(number)) for number in range(len(cpus))]
    spinners = [cleanup(Spinner(group, cpu)) for group, cpu in zip(groups, cpus)]
    check_against_schedstat(daemon, {group: task.pid for group, task in zip(groups, spinners)},
                            lambda: [task.go() for task in spinners])


def test_wait_is_charged_to_the_woken_task_and_not_its_waker(daemon, cgroup, cleanup):
    groups = [cgroup.child(name) for name in ("waker", "woken", "spinner")]
    spinner = cleanup(Spinner(groups[2], cpu=1))
    processes = cleanup(Resource())
    waker = processes.spawn("yes", stdout=subprocess.PIPE)
    woken = processes.spawn("cat", stdin=waker.stdout, stdout=subprocess.DEVNULL)
    for process, group, cpu in zip((waker, woken), groups, sorted(os.sched_getaffinity(0))):
        stop(process.pid)
        group.add(process.pid)
        os.sched_setaffinity(process.pid, [cpu])

    def start():
        spinner.go()
        for process in (waker, woken):
            process.send_signal(signal.SIGCONT)

    check_against_schedstat(daemon, dict(zip(groups, (waker.pid, woken.pid, spinner.pid))), start)


def test_task_that_never_leaves_its_cpu_is_charged_at_each_tick(daemon, cgroup, cleanup):
    spinner = cleanup(Spinner(cgroup, cpu=1))
    if IN_GUEST:
        os.sched_setscheduler(spinner.pid, os.SCHED_FIFO, os.sched_param(1))
    mark = daemon.mark()
    idle = schedstat(spinner.pid).cpu
    spinner.go()
    for _ in range(3):
        at_least = schedstat(spinner.pid).cpu - idle
        daemon.settle()
        row = daemon.row("cpu.usage", where={"cgroup": cgroup.path}, after=mark)
        assert 0.95 * at_least <= row["sum"] <= 1.05 * (schedstat(spinner.pid).cpu - idle)


def test_idle_task_is_never_counted(daemon):
    daemon.settle()
    for metric, field in (("cpu.usage", "sum"), ("runq.latency", "count")):
        apps = daemon.table(metric, field, "app", window=300)
        assert apps and not [app for app in apps if app.startswith("swapper")]


@pytest.mark.guest_only
def test_throttled_time_equals_cpu_stat(daemon, cgroup, cleanup):
    def throttled_ns():
        fields = dict(map(str.split, (cgroup.folder / "cpu.stat").read_text().splitlines()))
        return int(fields["throttled_usec"]) * 1000

    spinner = cleanup(Spinner(cgroup))
    (cgroup.folder / "cpu.max").write_text("20000 100000")
    spinner.go()
    wait_for(lambda: throttled_ns() > SECOND, "a second of throttling")
    spinner.close()
    daemon.settle()
    daemon.settle()
    measured = daemon.row("cpu.throttled", where={"cgroup": cgroup.path})["sum"]
    assert measured == pytest.approx(throttled_ns(), abs=1000)


@pytest.mark.every_kernel
def test_a_sleep_is_no_wait_though_the_task_is_moved_in_it(daemon, cgroup, cleanup):
    """From Linux 6.12 a task that has had more than its share stays queued as it goes to sleep."""
    naps, nap = 12, 0.25

    def work():
        for _ in range(naps):
            until = time.thread_time() + 0.005
            while time.thread_time() < until:
                pass
            time.sleep(nap)

    for cpu in 0, 1:
        cleanup(Spinner(cgroup, cpu)).go()
    with Task(work, cgroup) as task:
        began, moves = time.monotonic(), 0
        task.go()
        while task.state() != "Z":
            os.sched_setaffinity(task.pid, {moves % 2})
            moves += 1
            time.sleep(0.001)
        awake = (time.monotonic() - began - naps * nap) * SECOND
        kernels = schedstat(task.pid).wait
    daemon.settle()
    measured = daemon.row("runq.latency", where=task.where, window=590)
    print(f"awake {awake}, the kernel's wait {kernels}, ours {measured['sum']}")
    assert measured["count"] >= naps and measured["sum"] <= awake
