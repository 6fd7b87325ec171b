# SPDX-License-Identifier: MIT
"""Waits outside timed calls, and the causes of any wait: who waited, for what, and where."""
import contextlib
import ctypes
import mmap
import os
import select
import threading
import time
from pathlib import Path

import pytest

from lib import nfs
from lib.blocked import Task, blocked_by_cause, libc
from lib.daemon import become, connected_as
from lib.disks import SlowDisk
from lib.filesystems import devnum
from lib.place import IN_GUEST
from lib.system import run, wait_for
from lib.workload import Workload

MS, SECOND, MIB = 1_000_000, 1_000_000_000, 1 << 20
SYS_IO_URING_SETUP, SYS_IO_URING_ENTER, IORING_ENTER_GETEVENTS = 425, 426, 1
NOBODY = 61003


def waits(daemon, task, by, field="sum", **where):
    return daemon.table("wait.latency", field, by, where={**task.where, **where}, window=590)


def listed(daemon, method, task, **params):
    return daemon.call(method, where=task.where, **params)["calls"]


def wait_until_stuck(daemons, task, seconds=1):
    def entries():
        found = [listed(daemon, "stuck", task) for daemon in daemons]
        return all(calls and calls[0]["age"] >= seconds * SECOND for calls in found) and found
    return [call for [call] in wait_for(entries, f"{task.name} to be stuck for {seconds} s")]


def some(call, *names):
    return tuple(call[name] for name in names)


def cold_file(folder, size):
    with open(folder / "cold", "wb") as file:
        file.write(b"x" * size)
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return folder / "cold"


def direct_reads(path, count):
    def work():
        file, buffer = os.open(path, os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, 4096)
        for _ in range(count):
            os.preadv(file, [buffer], 0)
    return work


@pytest.mark.guest
def test_the_light_mode_counts_each_sleep_and_lists_the_long_ones(light, slow_fs):
    path = cold_file(slow_fs.new_folder(), MIB)

    def work():
        file = os.open(path, os.O_RDONLY)
        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_RANDOM)
        mapping = mmap.mmap(file, 0, prot=mmap.PROT_READ)
        mapping.madvise(mmap.MADV_RANDOM)
        for page in [*range(5), *[0] * 100]:
            os.pread(file, 1, page * 4096)
        return [mapping[page * 4096] for page in (64, 128, 192)]

    with Task(work) as task:
        wait_for(lambda: light.filesystem(slow_fs))
        slow_fs.disk.set_delay(100)
        task.go().finish()
    light.settle()
    assert waits(light, task, ["call", "cause"], "count", **slow_fs.where) == {
        ("pread64", "disk"): 5, ("fault", "disk"): 3}
    calls = light.call("slow", where={**task.where, **slow_fs.where})["calls"]
    assert [some(call, "kind", "call", "op", "path", "pid") for call in calls] == (
        [("wait", "fault", "fault", str(path), task.pid)] * 3
        + [("wait", "pread64", "read", str(path), task.pid)] * 5)
    assert all(sum(call["causes"].values()) == call["duration"] for call in calls)
    counted = waits(light, task, "mount")[str(slow_fs)]
    assert sum(call["causes"]["disk"] for call in calls) == counted
    assert str(path) in light.iolens("slow", f"app={task.name}").stdout


@pytest.mark.guest
def test_idle_tasks_add_nothing(everyone, shared_fs):
    fifo = shared_fs("ext4").new_folder() / "fifo"
    os.mkfifo(fifo)

    def empty_ring():
        ring = libc.syscall(SYS_IO_URING_SETUP, 4, ctypes.create_string_buffer(120))
        assert ring >= 0
        libc.syscall(SYS_IO_URING_ENTER, ring, 0, 1, IORING_ENTER_GETEVENTS, None, 0)

    def event_loop():
        loop = select.epoll()
        while True:
            loop.poll(0.01)

    def late_writer():
        threading.Timer(0.3, os.open, (fifo, os.O_WRONLY)).start()
        os.read(os.open(fifo, os.O_RDONLY), 1)

    # With a FUSE mount, interruptible sleeps are looked at too.
    everyone.begin(shared_fs("fuse"))
    with contextlib.ExitStack() as stack:
        tasks = [stack.enter_context(Task(work)).go() for work in (
            empty_ring, event_loop, late_writer, threading.Event().wait, lambda: time.sleep(600))]
        for _ in range(3):
            everyone.settle()
        assert [task.state() in "SR" for task in tasks] == [True] * len(tasks)
        where = {"app": [task.name for task in tasks]}
        for daemon in everyone:
            # Starting a thread can wait for a lock, for a moment.
            causes = daemon.table("wait.latency", "sum", "cause", where=where, window=590)
            assert causes.keys() <= {"lock"}
            assert daemon.call("stuck", where=where, window=60)["calls"] == []
            kernel = {"app": ["jbd2*", "kswapd*", "rcu*"]}
            assert daemon.row("wait.latency", where=kernel, window="total")["count"] == 0


@pytest.mark.guest
@pytest.mark.every_kernel
def test_a_freeze_and_a_lock_are_told_apart_and_the_holder_is_named(everyone, slow_fs, shared_fs,
                                                                    cgroup):
    frozen, path = shared_fs("xfs"), cold_file(slow_fs.new_folder(), 4096)

    def append():
        os.write(os.open(path, os.O_WRONLY | os.O_DIRECT | os.O_APPEND), mmap.mmap(-1, 4096))

    def as_nobody():
        file = os.open(path, os.O_RDONLY | os.O_DIRECT)
        become(NOBODY)
        os.preadv(file, [mmap.mmap(-1, 4096)], 0)

    with (Task(append, cgroup) as holder, Task(as_nobody) as reader,
          Task(lambda: os.mkdir(frozen / f"new{os.getpid()}")) as maker):
        everyone.begin(frozen)
        start = everyone.begin(slow_fs)
        with frozen.frozen():
            slow_fs.disk.hold()
            try:
                maker.go()
                holder.go()
                wait_until_stuck(everyone[:1], holder)
                locked = wait_until_stuck(everyone, reader.go())
                thawing = wait_until_stuck(everyone, maker)
                with connected_as(everyone[0], NOBODY) as client:
                    [own] = client.call("stuck", where=reader.where)["calls"]
            finally:
                slow_fs.disk.release()
        for task in (holder, reader, maker):
            task.finish()
    everyone.settle()

    named = {"pid": holder.pid, "app": holder.name, "cgroup": cgroup.path}
    assert (own["pid"], own["holder"]) == (reader.pid, {**named, "pid": None})
    for daemon, lock, freeze in zip(everyone, locked, thawing):
        assert some(lock, "waiting", "holder", "path") == ("lock", named, str(path))
        assert some(freeze, "waiting", "mount", "op") == ("freeze", str(frozen), "mkdir")
        [slow] = listed(daemon, "slow", reader, over=SECOND)
        assert slow["holder"] == named and slow["causes"]["lock"] >= 0.9 * lock["age"]
        causes = blocked_by_cause(daemon, {**maker.where, **frozen.where})
        assert causes["freeze"] >= 0.9 * freeze["age"]
    assert everyone[-1].table("wait.stuck", "max", "cause", where=frozen.where,
                              start=start) == {"freeze": 1}


@pytest.mark.guest
def test_a_fuse_reply_is_waited_for(everyone, shared_fs):
    fs = shared_fs("fuse")
    with Workload(fs.new_folder(), "pread:3", "fsync:2", direct=True, timings=True) as work:
        everyone.begin(fs)
        fs.server.set_delay(200)
        try:
            work.finish()
        finally:
            fs.server.set_delay(0)
    took = sum(sum(step.timings) for step in work.steps)
    everyone.settle()
    for daemon in everyone:
        causes = blocked_by_cause(daemon, {"app": work.name, **fs.where})
        assert 0.9 * 5 * 200 * MS <= causes["fuse"] <= took, (causes, took)


@pytest.mark.guest
def test_a_huge_read_that_makes_progress_is_not_stuck(everyone, slow_fs):
    path = cold_file(slow_fs.new_folder(), 48 * 4096)
    ahead = Path(f"/sys/block/{slow_fs.disk.name}/queue")
    settings = {name: (ahead / name).read_text() for name in ("max_sectors_kb", "read_ahead_kb")}
    with Task(lambda: os.read(os.open(path, os.O_RDONLY), MIB)) as task:
        start = everyone.begin(slow_fs)
        try:
            for name in settings:
                (ahead / name).write_text("4")
            slow_fs.disk.set_delay(70)
            task.go().finish()
        finally:
            for name, value in settings.items():
                (ahead / name).write_text(value)
    everyone.settle()
    for daemon in everyone:
        assert len(listed(daemon, "slow", task, over=3 * SECOND)) == 1
        assert listed(daemon, "stuck", task, start=start) == []


@pytest.mark.guest_only
def test_a_hang_on_nfs_is_one_wait_through_its_retries(everyone, new_fs, trace):
    fs = new_fs("nfs3")
    with (Task(lambda: os.statvfs(fs)) as df, Task(lambda: os.path.exists(fs / "new")) as ls):
        start = everyone.begin(fs)
        with nfs.server_stopped():
            trace.follow(df).go()
            ls.go()
            sightings = {task: wait_until_stuck(everyone, task, 7) for task in (df, ls)}
        df.finish()
        ls.finish()
    sleeps = trace.sleeps()
    assert max(sleeps) < 0.7 * sum(sleeps), "no retry woke it"
    everyone.settle()
    for task, calls in sightings.items():
        for daemon, call in zip(everyone, calls):
            assert some(call, "mount", "waiting") == (str(fs), "network")
            [past] = listed(daemon, "stuck", task, start=start)
            assert past["since"] == pytest.approx(call["since"], abs=0.05)
            [slow] = listed(daemon, "slow", task, over=SECOND)
            assert slow["mount"] == str(fs) and slow["duration"] >= call["age"]
    for daemon in everyone:
        [slow] = listed(daemon, "slow", df, over=SECOND)
        assert some(slow, "op", "call") == ("wait", "statfs")
        assert slow["causes"]["network"] == pytest.approx(sum(sleeps), rel=0.1)
        assert waits(daemon, df, "mount")[str(fs)] == pytest.approx(sum(sleeps), rel=0.1)
        assert daemon.row("wait.stuck_age", where=fs.where, start=start)["max"] >= 7 * SECOND


@pytest.mark.guest_only
def test_a_limit_is_told_from_the_disk(everyone, slow_fs, cgroup, trace):
    path = cold_file(slow_fs.new_folder(), 4096)
    limited = cgroup.child("limited")
    (cgroup.folder / "cgroup.subtree_control").write_text("+io")
    everyone.begin(slow_fs)
    for reads_a_second, delay_ms, cause in ((2, 0, "throttle"), (1000, 400, "disk")):
        (cgroup.folder / "io.max").write_text(
            f"{devnum(slow_fs.disk.device)} riops={reads_a_second}")
        slow_fs.disk.set_delay(delay_ms)
        with Task(direct_reads(path, 8), limited) as task:
            trace.follow(task).go().finish()
        blocked = sum(trace.sleeps())
        everyone.settle()
        for daemon in everyone:
            causes = blocked_by_cause(daemon, task.where)
            print(daemon.hooks, dict(causes), blocked)
            assert causes.total() == pytest.approx(blocked, rel=0.1)
            assert causes[cause] > 0.8 * blocked


def memory_stat(cgroup, name):
    return int((cgroup.folder / "memory.stat").read_text().partition(name + " ")[2].split()[0])


@pytest.mark.guest_only
def test_thrashing_is_counted_and_its_waits_balance(everyone, cleanup, new_fs, cgroup, trace):
    slow_fs = new_fs("ext4", disk=cleanup(SlowDisk()))
    path = cold_file(slow_fs.new_folder(), 24 * MIB)
    (cgroup.folder / "cgroup.subtree_control").write_text("+memory")
    leaky = cgroup.child("leaky")
    (leaky.folder / "memory.max").write_text(str(12 * MIB))

    def work():
        mapping = mmap.mmap(os.open(path, os.O_RDONLY), 0, prot=mmap.PROT_READ)
        return [mapping[step * 7 % 24 * MIB] for step in range(48)]

    with Task(work, leaky) as task:
        everyone.begin(slow_fs)
        slow_fs.disk.set_delay(100)
        # Afterwards, since a new table can reset it.
        (Path("/sys/block") / slow_fs.disk.name / "queue/read_ahead_kb").write_text("1024")
        trace.follow(task).go().finish()
    blocked = sum(trace.sleeps())
    for daemon in everyone:
        def refaults():
            pages = memory_stat(leaky, "workingset_refault_file")
            return pages and daemon.table("memory.refaults", "sum", "cgroup", window=590, where={
                "cgroup": [cgroup.path, leaky.path]}) == {leaky.path: pages * 4096}
        wait_for(refaults, "the refaults to equal memory.stat's", timeout=20)
        causes = blocked_by_cause(daemon, {**task.where, **slow_fs.where})
        print(daemon.hooks, dict(causes), blocked)
        assert causes.total() == pytest.approx(blocked, rel=0.1)
        assert causes["other"] < 0.05 * blocked


@pytest.mark.guest_only
def test_a_delay_paid_on_the_return_to_user_space_is_a_wait_for_memory(everyone, cgroup, trace):
    (cgroup.folder / "memory.high").write_text(str(4 * MIB))

    def work():
        memory, until = mmap.mmap(-1, 64 * MIB, flags=mmap.MAP_PRIVATE), time.monotonic() + 5
        for offset in range(0, len(memory), 4096):
            memory[offset] = 1
            if time.monotonic() > until:
                break

    with Task(work, cgroup) as task:
        trace.follow(task).go().finish()
    blocked = sum(trace.sleeps())
    assert blocked > SECOND
    everyone.settle()
    for daemon in everyone:
        assert waits(daemon, task, "cause")["memory"] == pytest.approx(blocked, rel=0.1)
        # A fault that charges two batches of pages pays its delay at once.
        by_call = waits(daemon, task, "call", cause="memory")
        assert set(by_call) <= {"resume", "fault"} and by_call["resume"] > 0.25 * blocked


def test_refaults_are_not_measured_without_the_memory_controller(daemon):
    controllers = run("sh", "-c", "cat /sys/fs/cgroup/cgroup.controllers", check=False).stdout
    if IN_GUEST or "memory" in controllers:
        assert daemon.query("memory.refaults", window=1)["unmeasured"] == []
    else:
        assert "memory controller" in str(daemon.refusal("query", metric="memory.refaults"))


def test_status_recommends_the_light_mode_and_names_the_causes(watchers, light):
    for daemon in watchers:
        advice = " ".join(daemon.call("status")["advice"])
        assert ("iolens disable fs" in advice) == (daemon.hooks == "syscall")
    status = light.call("status")
    assert status["advice"] == []
    assert {"lock", "freeze", "memory", "throttle", "fuse"} <= set(status["causes"])
