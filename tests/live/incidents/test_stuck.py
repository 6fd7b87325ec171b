# SPDX-License-Identifier: MIT
"""A call that does not return is listed while it waits, and counted once when it does."""
import csv
import time

import pytest

from lib.place import IN_GUEST
from lib.system import wait_for
from lib.workload import Workload

SECOND = 1_000_000_000


def stuck(daemon, work, **params):
    return daemon.call("stuck", where={"app": work.name}, **params)["calls"]


def wait_until_stuck(watchers, work, seconds=1):
    def listed():
        calls = [stuck(daemon, work) for daemon in watchers]
        return all(found and found[0]["age"] >= seconds * SECOND for found in calls) and calls
    return [call for [call] in wait_for(listed, f"{work.name} to be stuck for {seconds} s")]


def assert_nothing_left(watchers, fs, work):
    watchers.settle()
    if IN_GUEST:
        # Emulation can make the look for stuck tasks so dear that it skips ticks.
        wait_for(lambda: not any(stuck(daemon, work) for daemon in watchers), "the next look", 15)
        watchers.settle()
    for daemon in watchers:
        assert stuck(daemon, work) == []
        assert daemon.row("fs.stuck", where=fs.where, window=1)["value"] == 0


@pytest.mark.guest
@pytest.mark.every_kernel
def test_a_blocked_call_is_stuck_and_then_slow_once(watchers, slow_fs, cgroup):
    folder = slow_fs.new_folder()
    with Workload(folder, "pread:1", direct=True, cgroup=cgroup) as reader:
        start = watchers.begin(slow_fs)
        slow_fs.disk.hold()
        try:
            began = time.time()
            reader.go()
            calls = wait_until_stuck(watchers, reader)
            text = watchers[0].iolens("stuck", slow_fs.path).stdout
            by_io = [[len(daemon.call("stuck", where={"app": reader.name, "io": io})["calls"])
                      for io in ("direct", "uncached")] for daemon in watchers]
            table = watchers[0].iolens("stuck", f"app={reader.name}", "--csv").stdout
            wait_until_stuck(watchers, reader, 5)
        finally:
            slow_fs.disk.release()
        took = reader.finish().steps[0].longest

    file = folder / "data.0"
    expected = {"op": "read", "io": "direct", "mount": str(slow_fs), "path": str(file),
                "pid": reader.pid, "inode": file.stat().st_ino, "cgroup": cgroup.path,
                "waiting": "disk", "ongoing": True}
    for call in calls:
        assert {name: call[name] for name in expected} == expected
        assert call["since"] >= began - 0.01
    assert by_io == [[1, 0]] * len(watchers)
    assert any(reader.name in line and str(file) in line for line in text.splitlines())
    assert [row["pid"] for row in csv.DictReader(table.splitlines())] == [str(reader.pid)]

    assert_nothing_left(watchers, slow_fs, reader)
    # The reader's own pages can keep it waiting too, on another filesystem.
    where = {"app": reader.name, **slow_fs.where}
    for daemon in watchers:
        # The first tick after its first second has it: within 2 s, unless that tick was late.
        ages = daemon.row("fs.stuck_age", where=slow_fs.where, start=start, step=1)["points"]
        first = next(point for point in ages if point["value"])
        assert SECOND <= first["value"] <= (1.05 + first["covered"]) * SECOND
        assert daemon.row("fs.stuck", where=slow_fs.where, start=start)["max"] == 1

        [slow] = daemon.call("slow", where=where, start=start)["calls"]
        counted = daemon.row("fs.latency", where=where, start=start)
        assert (counted["count"], counted["sum"]) == (1, slow["duration"])
        assert 5 * SECOND <= slow["duration"] <= took
        [past] = stuck(daemon, reader, start=start)
        assert not past["ongoing"] and 5 * SECOND <= past["age"] <= took
        assert stuck(daemon, reader, start=start - 5, end=start) == []


@pytest.mark.guest
def test_a_write_to_a_frozen_filesystem_is_stuck(watchers, shared_fs):
    fs = shared_fs("ext4")
    folder = fs.new_folder()
    with Workload(folder, "pwrite:1") as writer:
        start = watchers.begin(fs)
        with fs.frozen():
            writer.go()
            calls = wait_until_stuck(watchers, writer, 2)
            answers = [daemon.call("why", where=fs.where, start=start) for daemon in watchers]
            assert "iolens stuck" in watchers[0].iolens("slow", f"app={writer.name}").stderr
        writer.finish()
    for call, answer in zip(calls, answers):
        assert (call["op"], call["mount"], call["pid"]) == ("write", str(fs), writer.pid)
        assert (call["path"], call["waiting"]) == (str(folder / "data.0"), "freeze")
        assert call["io"] == "buffered"
        finding = answer["findings"][0]
        assert (finding["op"], finding["symptom"], finding["ongoing"]) == ("write", "stuck", True)
        assert finding["waiters"][0]["app"] == writer.name
        assert finding["neighbours"] == []

    assert_nothing_left(watchers, fs, writer)
    for daemon in watchers:
        # Function hooks never saw that wait, and the past must have it all the same.
        finding = daemon.call("why", where=fs.where, start=start)["findings"][0]
        assert (finding["op"], finding["cause"]) == ("write", "freeze")
        assert finding["delay"] >= 1.9 * SECOND
        assert len(stuck(daemon, writer, start=start)) == 1
        shown = daemon.iolens("slow", f"app={writer.name}", "--over", "1s")
        assert writer.name in shown.stdout or "iolens stuck" in shown.stderr


@pytest.mark.guest
def test_a_task_killed_in_a_call_leaves_nothing_behind(watchers, shared_fs):
    fs = shared_fs("fuse")
    with Workload(fs.new_folder(), "pread:1", cold=True) as reader:
        watchers.begin(fs)
        fs.server.hold()
        try:
            reader.go()
            wait_until_stuck(watchers, reader)
            reader.process.kill()
        finally:
            fs.server.release()
        reader.process.wait()
    assert_nothing_left(watchers, fs, reader)
    for daemon in watchers:
        assert daemon.row("fs.latency", where={"app": reader.name, "op": "read"})["count"] <= 1


def test_turning_the_collector_off_ends_what_was_stuck(start_daemon, shared_fs):
    daemon, fs = start_daemon(), shared_fs("ext4")
    daemon.wait_monitored(fs)
    with Workload(fs.new_folder(), "pwrite:1") as writer:
        with fs.frozen():
            wait_until_stuck([daemon], writer.go())
            daemon.call("disable", collector="fs")
            daemon.call("disable", collector="waits")
        writer.finish()
    daemon.settle()
    assert [call["ongoing"] for call in stuck(daemon, writer, window=60)] == [False]
