# SPDX-License-Identifier: MIT
"""What docs/limits.md promises of the recording, on a host with far too much of one thing."""
import resource

import pytest

from lib.daemon import Daemon
from lib.mount_calls import BIND, mount_by_old_api, unmount
from lib.namespaces import bind_many, private_mounts
from lib.place import BIN
from lib.system import new_folder, run, unique, wait_for
from lib.workload import Workload, run_workload

CROWD = 4500


@pytest.mark.alone
def test_a_crowd_of_stuck_threads_is_counted_and_hides_no_other(start_daemon, new_fs, cleanup):
    crowded, other = new_fs(), new_fs(size_mib=16)
    daemon = start_daemon()
    daemon.wait_monitored(other)
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    crowd = cleanup(Workload(crowded, "pwrite:1:1", threads=CROWD, file_size=0, unpinned=True))
    single = cleanup(Workload(other, "pwrite:1:1"))

    def wait_until_stuck(fs, count):
        wait_for(lambda: daemon.row("fs.stuck", where=fs.where, window=1)["value"] == count,
                 f"{count} stuck on {fs}")

    with crowded.frozen(), other.frozen():
        crowd.go()
        wait_until_stuck(crowded, CROWD)
        single.go()
        wait_until_stuck(other, 1)
        both = daemon.call("stuck", where={"app": [crowd.name, single.name]}, limit=2)
        checks = [daemon.iolens("check", "fs.latency", "p99", fs.path, f"app={work.name}", "--crit",
                                "1h", check=False)
                  for fs, work in ((crowded, crowd), (other, single))]
        why = daemon.call("why", where=other.where)
        listed = daemon.iolens("stuck", f"app={crowd.name}")
    crowd.finish()
    single.finish()

    assert [call["app"] for call in both["calls"]] == [crowd.name, single.name]
    assert (both["count"], both["exact"], both["truncated"]) == (CROWD + 1, True, True)
    assert [done.returncode for done in checks] == [2, 2]
    assert f"{CROWD} stuck on {crowded}" in checks[0].stdout
    assert why["findings"][0]["symptom"] == "stuck"
    assert f"{CROWD} in all" in listed.stderr


def test_apps_follow_the_first_of_many_patterns_across_a_reload(start_daemon, shared_fs, cgroup):
    fs, name, inner = shared_fs(), unique("db"), cgroup.child("db")
    unused = "".join(f"g{i} = /kubepods/pod{i}/* name{i}*\n" for i in range(2047))
    by_name, by_cgroup = f"named = {name}*\n", f"placed = {cgroup.path}/d*\n"
    daemon = start_daemon(config="[apps]\n" + unused + by_name + by_cgroup)
    daemon.wait_monitored(fs)

    def read(count):
        run_workload(fs.new_folder(), f"pread:{count}", name=name, cgroup=inner)
        daemon.settle()

    read(3)
    daemon.reload("[apps]\n" + by_cgroup + unused + by_name)
    read(5)
    daemon.reload("")
    read(7)
    assert daemon.calls("app", cgroup=inner.path) == {"named": 3, "placed": 5, name: 7}


def test_long_cgroup_paths_stay_distinct_and_are_marked(start_daemon, shared_fs, cgroup):
    fs, app = shared_fs(), unique("long")
    deep = cgroup.child("/".join(["x" * 250] * 5))
    found_at_start = deep.child("old")
    daemon = start_daemon()
    daemon.wait_monitored(fs)
    for count, child in ((3, found_at_start), (5, deep.child("a")), (7, deep.child("b"))):
        run_workload(fs.new_folder(), f"pread:{count}", name=app, cgroup=child)
    daemon.settle()
    assert daemon.calls("cgroup", app=app) == {
        f"{deep.path[:1000]}…#{(deep.folder / name).stat().st_ino}": count
        for name, count in (("old", 3), ("a", 5), ("b", 7))}


def test_thousands_of_bind_mounts_are_followed_exactly(shared_fs):
    fs = shared_fs()
    source = fs.new_folder()
    with private_mounts():
        points = bind_many(source, 8000)
        with Daemon() as daemon, daemon.connect(check_schemas=False) as client:
            stacked = points[0]
            mount_by_old_api(source, stacked, flags=BIND)
            for point in points[1::80]:
                unmount(point)
                client.call("status")
            expected = {str(point) for point in [fs, *points, *bind_many(source, 3)]}
            expected -= {str(point) for point in points[1::80]}
            daemon.settle()
            [entry] = client.call("mounts", where=fs.where)["filesystems"]
    assert sorted(entry["mount_points"]) == sorted(expected)
    assert len(entry["past_mount_points"]) == 64


@pytest.mark.alone
def test_a_storm_of_unmounts_leaves_a_past_filesystem_its_history(new_fs):
    points = [new_folder() for _ in range(200)]
    with private_mounts(), Daemon(config="[daemon]\nhistory = 1M\n") as daemon:
        fs = new_fs(size_mib=16)
        daemon.wait_monitored(fs)
        run_workload(fs, "pread:37")
        fs.unmount()
        for point in points:
            mount_by_old_api("storm", point, "tmpfs")
        daemon.settle()
        with daemon.stopped():
            for point in points:
                unmount(point)
        daemon.settle()
        daemon.settle()
        assert daemon.calls(**fs.where, op="read") == {"read": 37}


@pytest.mark.alone
def test_what_history_gives_up_is_logged_and_marked(start_daemon, new_fs, cgroup):
    daemon, fs = start_daemon(config="[daemon]\nhistory = 512K\n"), new_fs(size_mib=16)
    daemon.wait_monitored(fs)
    run(BIN / "churn", "cgroups", 1000, fs / "file", cgroup.folder)
    daemon.settle()
    answer = daemon.query("fs.latency", where={**fs.where, "op": "write"}, by=["cgroup"],
                          window=590)
    counts = {row["labels"]["cgroup"]: row["count"] for row in answer["rows"]}
    assert sum(counts.values()) == 1000
    assert counts["(other)"] == answer["unattributed"]
    assert "history is short of memory" in daemon.log()
