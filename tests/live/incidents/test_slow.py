# SPDX-License-Identifier: MIT
"""The slow log: what it says of a call, who may see that, and what a storm does to it."""
import csv
import json
import os
import shutil
import signal
import subprocess

import pytest

from lib.daemon import connected_as
from lib.place import BIN, PATIENCE
from lib.rpc import validate
from lib.system import Resource, new_folder, unique, wait_for
from lib.workload import Workload, run_workload

MS = 1_000_000
PRIVATE = ("path", "inode", "pid", "tid", "uid")
ALICE, BOB = 61001, 61002


def slow_calls(daemon, work, **params):
    """A busy machine can also make a program wait for long as it starts or ends."""
    calls = daemon.call("slow", where={"app": work.name}, **params)["calls"]
    return [call for call in calls if call["kind"] == "call"]


def read_slowly(fs, folder, count, delay_ms=30, **options):
    with Workload(folder, f"pread:{count}", direct=True, timings=True, **options) as reader:
        fs.disk.set_delay(delay_ms)
        reader.finish()
        fs.disk.set_delay(0)
    return reader


@pytest.mark.guest
@pytest.mark.every_kernel
def test_each_slow_call_is_listed_with_its_file_and_causes(watchers, slow_fs, cgroup):
    start, folder = watchers.begin(slow_fs), slow_fs.new_folder()
    reader = read_slowly(slow_fs, folder, 7, cgroup=cgroup)
    watchers.settle()
    file = folder / "data.0"
    expected = {"op": "read", "io": "direct", "mount": str(slow_fs), "fstype": "ext4",
                "path": str(file), "path_cut": False, "inode": file.stat().st_ino,
                "pid": reader.pid, "uid": 0, "cgroup": cgroup.path, "bytes": 4096, "error": None,
                "redacted": False}
    for daemon in watchers:
        calls = slow_calls(daemon, reader)
        assert [{name: call[name] for name in expected} for call in calls] == [expected] * 7
        for call, took in zip(reversed(calls), reader.steps[0].timings):
            assert 30 * MS <= call["duration"] <= took
            assert sum(call["causes"].values()) == call["duration"]
            assert call["time"] > start and call["tid"] != call["pid"]
        assert sum(call["causes"]["disk"] for call in calls) > 7 * 20 * MS

        durations = sorted((call["duration"] for call in calls), reverse=True)
        top = daemon.call("slow", where={"app": reader.name, **slow_fs.where}, sort="duration",
                          limit=3)
        assert top["truncated"] and [call["duration"] for call in top["calls"]] == durations[:3]
        assert len(slow_calls(daemon, reader, over=durations[2])) == 2
        assert slow_calls(daemon, reader, end=start) == []


@pytest.mark.guest
def test_a_path_that_is_too_deep_or_long_is_marked_as_cut(watchers, slow_fs):
    watchers.begin(slow_fs)
    for names in ([f"d{level}" for level in range(300)], [f"{n}" * 250 for n in range(10)]):
        folder = slow_fs.new_folder().joinpath(*names)
        folder.mkdir(parents=True)
        reader = read_slowly(slow_fs, folder, 1)
        for daemon in watchers:
            [call] = wait_for(lambda: slow_calls(daemon, reader), "the call")
            assert call["path_cut"] and call["path"].startswith("…")
            assert call["path"].endswith(f"/{names[-1]}/data.0")
            assert str(folder / "data.0").endswith(call["path"][1:])


def test_the_views_show_names_as_text(daemon, slow_fs):
    daemon.wait_monitored(slow_fs)
    folder = slow_fs.new_folder() / os.fsdecode(b'a\x1b[2J\n"b,\xff')
    folder.mkdir()
    reader = read_slowly(slow_fs, folder, 2, delay_ms=400)
    daemon.settle()
    label = f'{folder.parent}/a\x1b[2J\n"b,\\xff/data.0'
    who = f"app={reader.name}"

    calls = json.loads(daemon.iolens("slow", slow_fs.path, who, "--json").stdout)["calls"]
    assert [call["path"] for call in calls] == [label] * 2
    table = daemon.iolens("slow", slow_fs.path, who, "--csv").stdout
    rows = list(csv.DictReader(table.splitlines(True)))
    assert [int(row["duration"]) for row in rows] == [call["duration"] for call in calls]
    assert [int(row["disk"]) for row in rows] == [call["causes"]["disk"] for call in calls]
    for view, times in (("slow", 2), ("why", 2)):
        text = daemon.iolens(view, who).stdout
        assert "\x1b" not in text and text.count('a\\x1b[2J\\x0a"b,\\xff/data.0') == times
        assert "data.0" not in daemon.iolens(view, who, "--redact").stdout
    assert "None." in daemon.iolens("slow", who, "--over", "1h").stdout
    assert "[slow]" in daemon.iolens("slow", who, "--over", "1ms").stderr
    for wrong in (["--over", "4K"], ["--follow", "--window", "1m"], ["--json", "--csv"]):
        assert daemon.iolens("slow", *wrong, check=False).returncode == 2


@pytest.mark.parametrize("flags", [[], ["--csv"]])
def test_follow_prints_each_call_as_it_returns(daemon, slow_fs, cleanup, flags):
    daemon.wait_monitored(slow_fs)
    name = unique("work")
    follower = cleanup(Resource()).spawn(
        BIN / "iolens", "--socket", daemon.socket, "slow", slow_fs.path, f"app={name}", "--follow",
        *flags, stdout=subprocess.PIPE, text=True)
    assert follower.stdout.readline().lower().startswith("time")
    reader = read_slowly(slow_fs, slow_fs.new_folder(), 5, name=name)
    for _ in range(5):
        line = follower.stdout.readline()
        assert str(reader.pid) in line and "data.0" in line
    follower.send_signal(signal.SIGTERM)
    assert follower.communicate(timeout=PATIENCE)[0] == ""


def test_other_users_paths_and_pids_go_to_root_only(daemon, slow_fs, cleanup):
    daemon.wait_monitored(slow_fs)
    secret = slow_fs.new_folder() / "secret-name"
    secret.write_bytes(b"x" * 4096)
    with open(secret) as file:
        os.fsync(file.fileno())
    dd = new_folder() / unique("dd")
    dd.symlink_to(shutil.which("dd"))
    where = {**slow_fs.where, "app": dd.name, "op": "read"}
    alice, bob = (cleanup(connected_as(daemon, uid)) for uid in (ALICE, BOB))
    viewers = [(daemon.client, {}, True), (alice, {}, True), (bob, {}, False),
               (daemon.client, {"redact": True}, False), (alice, {"redact": True}, False)]

    def check(call, answer, sees):
        assert call["redacted"] != sees
        if sees:
            assert (call["path"], call["pid"], call["uid"]) == (str(secret), reader.pid, ALICE)
        else:
            assert [call[name] for name in PRIVATE] == [None] * len(PRIVATE)
            assert secret.name not in json.dumps(answer)
            assert f"pid {reader.pid}" not in json.dumps(answer)

    def check_method(method, pick):
        for client, params, sees in viewers:
            answer = client.call(method, where=where, **params)
            check(pick(answer), answer, sees)

    for client in (alice, bob):
        client.call("subscribe", {"topic": "slow", "params": {"where": where}})
    with open(secret) as file:
        # Opened here, so that the read is the first thing to wait for the disk.
        direct = os.open(f"/proc/self/fd/{file.fileno()}", os.O_RDONLY | os.O_DIRECT)
    slow_fs.disk.hold()
    reader = cleanup(Resource()).spawn(dd, "of=/dev/null", "bs=4096", "count=1", "status=none",
                                       stdin=direct, user=ALICE, group=ALICE)
    os.close(direct)
    try:
        wait_for(lambda: daemon.call("stuck", where=where)["calls"], "the read to be stuck")
        check_method("stuck", lambda answer: answer["calls"][0])
        check_method("why", lambda answer: answer["findings"][0]["stuck"]["calls"][0])
    finally:
        slow_fs.disk.release()
    assert reader.wait(PATIENCE) == 0
    daemon.settle()
    check_method("slow", lambda answer: answer["calls"][0])
    check_method("why", lambda answer: answer["findings"][0]["slow"]["longest"])
    for client, sees in ((alice, True), (bob, False)):
        notification = client.notification()
        validate("notify", "params", notification)
        check(notification["result"], notification, sees)


def test_each_operation_has_its_own_threshold(start_daemon, slow_fs):
    daemon = start_daemon(config="[slow]\ndefault = 1m\nwrite = 20ms\n")
    daemon.wait_monitored(slow_fs)
    with Workload(slow_fs.new_folder(), "pread:3", "pwrite:5", direct=True) as work:
        slow_fs.disk.set_delay(30)
        work.finish()
    daemon.settle()
    answer = daemon.call("slow", where={"app": work.name})
    assert [call["op"] for call in answer["calls"]] == ["write"] * 5
    assert (answer["thresholds"]["read"], answer["thresholds"]["write"]) == (60_000 * MS, 20 * MS)


def await_event(listener, kind, mount):
    """Another run's thousands of mounts may push it out, and then the next event says so."""
    while True:
        event = listener.notification()["result"]
        if event["dropped"] or (event["event"], event["mount"]) == (kind, str(mount)):
            return


def test_a_storm_is_limited_and_counted_and_leaves_mount_events_alone(start_daemon, shared_fs,
                                                                      new_fs):
    fs = shared_fs("ext4")
    daemon = start_daemon(config="[slow]\ndefault = 1h\nread = 1us\n")
    daemon.wait_monitored(fs)
    with (Workload(fs.new_folder(), "pread:0:65536", threads=2) as storm,
          daemon.connect() as follower, daemon.connect() as listener):
        follower.call("subscribe", {"topic": "slow", "params": {"where": {"app": storm.name}}})
        listener.call("subscribe", topic="mounts")
        storm.go()
        wait_for(lambda: daemon.call("slow", limit=1)["dropped"] > 10_000, "dropped calls")
        for _ in range(5):
            mount = new_fs("tmpfs")
            await_event(listener, "mount", mount)
            mount.unmount()
            await_event(listener, "unmount", mount)
        storm.finish()

        # The rate limit recovers, and this call then tells of every drop before it.
        daemon.settle()
        daemon.settle()
        last = run_workload(fs.new_folder(), "pread:1:65536", name=storm.name)
        received = dropped = 0
        while (call := follower.notification()["result"])["pid"] != last.pid:
            received, dropped = received + 1, dropped + call["dropped"]
        dropped += call["dropped"]

    daemon.settle()
    counts = daemon.query("fs.latency", where={"app": storm.name, "op": "read"}, over=1000,
                          window="total")
    [counted] = counts["rows"]
    # Dropping changes no count. A kernel that preempts hooks may skip a few, and must say so.
    assert 0 <= storm.count + 1 - counted["count"] <= counts["lost"] < counted["count"] / 100
    assert 0 < received < storm.count / 10
    # Other programs' reads are dropped too, so this can only be a lower bound.
    assert received + dropped >= 0.99 * counted["over"]
    lost = daemon.table("self.lost", "sum", "collector", window="total")
    assert "mounts" not in lost
    answer = daemon.call("slow", limit=100_000, window="total")
    assert answer["dropped"] >= lost["slow"] > 10_000
    assert len(answer["calls"]) <= 1000 + (4 << 20) // 256, "the latest, and 4 MiB of older ones"
    assert "came too fast" in daemon.iolens("slow").stderr
