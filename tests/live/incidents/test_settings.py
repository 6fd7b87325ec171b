# SPDX-License-Identifier: MIT
"""A limit is recorded with its value while it holds someone back, and at no other time."""
import mmap
import os
import time
from pathlib import Path

import pytest

from lib.blocked import Task
from lib.disks import DelayDisk, LoopDisk, RaidVolume
from lib.filesystems import devnum
from lib.system import wait_for
from lib.workload import Spinner

MIB = 1 << 20


def settings(daemon, start, files="*"):
    rows = daemon.query("host.settings", by=["cgroup", "file", "value"], start=start,
                        where={"file": files})["rows"]
    return {(row["labels"]["cgroup"], row["labels"]["file"], row["labels"]["value"])
            for row in rows}


def wait_recorded(daemon, start, file, value, cgroup=None):
    wanted = (cgroup.path if cgroup else "", str(file), value)
    wait_for(lambda: wanted in settings(daemon, start), f"{wanted} to be recorded")


def reading(device):
    def work():
        file, buffer = os.open(device, os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, 4096)
        while True:
            os.preadv(file, [buffer], 0)
    return work


def test_a_limit_that_holds_no_one_back_is_not_recorded(daemon, cgroup, cleanup):
    start, disk = time.time(), cleanup(LoopDisk(size_mib=8))
    with Task(reading(disk.device), cgroup) as task:
        task.go()
        wait_for(lambda: daemon.table("wait.latency", "count", "app", where=task.where), "a wait")
    assert settings(daemon, start, f"{cgroup.folder}/*") == set()


@pytest.mark.guest_only(kernel="6.12")
def test_io_max_and_cpu_max_are_those_of_the_cgroup_that_sets_them(daemon, cgroup, cleanup):
    disk, child, idle = cleanup(LoopDisk(size_mib=8)), cgroup.child("child"), cgroup.child("idle")
    (cgroup.folder / "cgroup.subtree_control").write_text("+io +cpu")
    limit = f"{devnum(disk.device)} rbps=max wbps=max riops=5 wiops=max"
    for limited in (cgroup, idle):
        (limited.folder / "io.max").write_text(limit)
    start, spinner = time.time(), cleanup(Spinner(child))
    (child.folder / "cpu.max").write_text("20000 100000")
    with Task(reading(disk.device), child) as task:
        task.go()
        spinner.go()
        wait_recorded(daemon, start, cgroup.folder / "io.max", limit, cgroup)
        wait_recorded(daemon, start, child.folder / "cpu.max", "20000 100000", child)
    spinner.close()
    assert len(settings(daemon, start, f"{cgroup.folder}/*")) == 2
    wait_for(lambda: not settings(daemon, time.time() - 1, f"{cgroup.folder}/*"), "them to go")


@pytest.mark.guest_only(kernel="6.12")
@pytest.mark.parametrize("limit", ["max", "high"])
def test_memory_hits_are_those_of_the_cgroup_whose_limit_it_is(daemon, cgroup, shared_fs, limit):
    (cgroup.folder / "cgroup.subtree_control").write_text("+memory")
    child, path = cgroup.child("child"), shared_fs("ext4").new_folder() / "holes"
    (cgroup.folder / f"memory.{limit}").write_text(str(8 * MIB))
    path.touch()
    os.truncate(path, 24 * MIB)

    def work():
        file = os.open(path, os.O_RDONLY)
        while os.read(file, 65536):
            pass

    start = time.time()
    with Task(work, child) as task:
        task.go().finish()
    events = dict(map(str.split, (cgroup.folder / "memory.events").read_text().splitlines()))
    assert int(events[limit]) > 0
    wait_for(lambda: daemon.table("memory.limit_hits", "sum", "cgroup", start=start, where={
        "limit": limit, "cgroup": cgroup.path + "*"}) == {cgroup.path: int(events[limit])},
        "the hits to equal memory.events")
    wait_recorded(daemon, start, cgroup.folder / f"memory.{limit}", str(8 * MIB), cgroup)


@pytest.mark.guest_only(kernel="6.12")
def test_a_suspended_volume_and_a_resync_are_recorded(daemon, cleanup):
    start, volume = time.time(), cleanup(DelayDisk(size_mib=8))
    raid = cleanup(RaidVolume(1, [cleanup(LoopDisk()) for _ in range(2)], "--assume-clean"))
    md = Path("/sys/block") / raid.name / "md"
    (md / "sync_speed_max").write_text("2000")
    (md / "sync_action").write_text("check")
    with Task(reading(volume.device)) as task:
        volume.hold()
        try:
            task.go()
            wait_recorded(daemon, start, f"/sys/block/{volume.name}/dm/suspended", "1")
        finally:
            volume.release()
    wait_recorded(daemon, start, md / "sync_action", "check")
    wait_recorded(daemon, start, md / "sync_speed_max", "2000 (local)")
