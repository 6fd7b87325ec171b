# SPDX-License-Identifier: MIT
"""The xfs collector against /sys/fs/xfs."""
import collections
import concurrent.futures
import os
import re
from pathlib import Path

import pytest

from lib.disks import FuseDisk
from lib.filesystems import mount_new
from lib.layers import Span, increase, opened, sync, wait_measured, why_not
from lib.place import IN_GUEST, KERNEL
from lib.system import run, wait_for
from lib.workload import run_workload

# The kernel's lines. A dash is a column that is not reported.
LINES = {
    "extent_alloc": "extents_allocated blocks_allocated extents_freed blocks_freed",
    "dir": "dir_lookups dir_creates dir_removes dir_reads",
    "trans": "trans_sync trans_async trans_empty",
    "ig": "inode_lookups inode_hits inode_retries inode_misses inode_duplicates inode_reclaims "
          "inode_attr_changes",
    "log": "log_writes log_bytes log_buffer_waits log_forces log_force_sleeps",
    "push_ail": "log_space_requests log_space_sleeps ail_pushes ail_pushed - ail_pinned "
                "ail_locked ail_flushing - ail_log_forces",
    "rw": "write_calls read_calls",
    "buf": "- buffer_creates buffer_hits - buffer_busy buffer_misses - - buffer_reads",
    "xpc": "delalloc_bytes write_bytes read_bytes",
}

pytestmark = pytest.mark.guest


def counters(mount):
    found = {}
    for line in Path(f"/sys/fs/xfs/{mount.disk.name}/stats/stats").read_text().splitlines():
        label, *numbers = line.split()
        found.update((name, int(number))
                     for name, number in zip(LINES.get(label, "").split(), numbers) if name != "-")
    found["log_bytes"] *= 512
    return found


def at_rest(daemon, mount, ask):
    """The kernel's counters and ask()'s answer, at a moment when nothing moves them."""
    def look():
        before = counters(mount)
        daemon.settle()
        answer = ask()
        return counters(mount) == before and (before, answer)
    return wait_for(look, "XFS to rest")


def watch(daemon, mount):
    wait_measured(daemon, "xfs.log_wait", kind="force" if IN_GUEST else "space", **mount.where)
    return at_rest(daemon, mount, lambda: Span(daemon, **mount.where))


def churn(mount, files=17):
    folder = mount.new_folder()
    for number in range(files):
        with opened(folder / str(number)) as descriptor:
            os.write(descriptor, bytes(12345))
            os.fsync(descriptor)
            os.pread(descriptor, 1000, 0)
    for name in os.listdir(folder)[:5]:
        os.unlink(folder / name)
    sync(mount)


def totals(daemon, mount):
    return daemon.table("xfs.stats", "sum", "stat", where=mount.where, window="total")


def test_counters_equal_sysfs_from_the_mount_on_and_through_a_clear(daemon, new_fs):
    mount = new_fs("xfs")
    churn(mount)
    truth, found = at_rest(daemon, mount, lambda: totals(daemon, mount))
    assert found == {name: value for name, value in truth.items() if value}
    assert (found["write_calls"], found["write_bytes"]) == (17, 17 * 12345)
    assert (found["read_calls"], found["read_bytes"]) == (17, 17 * 1000)
    assert re.search(r"^write_calls +17 ", daemon.iolens("xfs", mount).stdout, re.M)

    Path(f"/sys/fs/xfs/{mount.disk.name}/stats/stats_clear").write_text("1")
    churn(mount, files=7)
    truth, later = at_rest(daemon, mount, lambda: totals(daemon, mount))
    assert later["write_calls"] == 17 + 7
    assert later == collections.Counter(found) + collections.Counter(truth)


def test_an_idle_mount_is_read_when_it_wakes_and_its_past_is_left_out(daemon, new_fs):
    mount = new_fs("xfs")
    churn(mount)
    daemon.call("disable", collector="xfs")
    churn(mount)
    span = Span(daemon, **mount.where)
    daemon.call("enable", collector="xfs")
    for _ in range(4):
        daemon.settle()
    assert "write_calls" not in span.table("xfs.stats", "sum", "stat")
    (mount / "file").write_bytes(b"woken")
    daemon.settle()
    assert span.row("xfs.stats", stat="write_bytes")["sum"] == 5


@pytest.mark.every_kernel
def test_forces_agree_with_the_counters(daemon, new_fs):
    mount = new_fs("xfs")
    before, span = watch(daemon, mount)
    if not IN_GUEST and daemon.collector("xfs")["hooks"] != "fentry":
        assert "function hooks" in why_not(daemon, "xfs.log_wait", kind="force", **mount.where)
        return
    work = run_workload(mount.new_folder(), "pwrite:19:4096", sync=True, file_size=0)
    churn(mount)
    after, found = at_rest(daemon, mount, lambda: span.table("xfs.log_wait", "count", "kind"))
    assert found == {"force": increase(before, after)["log_forces"]}
    assert span.row("xfs.log_wait", app=work.name)["count"] >= 1


def test_sleeps_for_log_space_agree_with_the_counters(daemon, cleanup, monkeypatch):
    # With these three set, mkfs.xfs allows the tiny log that the filesystem's own tests use.
    for name in "TEST_DIR", "TEST_DEV", "QA_CHECK_FS":
        monkeypatch.setenv(name, "1")
    disk = cleanup(FuseDisk(64))
    mount = cleanup(mount_new("xfs", disk=disk, mkfs=["-d", "agcount=2", "-m", "reflink=0"]))
    names = [mount / str(number) for number in range(96)]
    for name in names:
        name.touch()
    mount.remount()
    files = [cleanup(opened(name)) for name in names]
    before, span = watch(daemon, mount)
    # Each reserves log space, and keeps it while it waits for the map of free blocks to be read.
    with concurrent.futures.ThreadPoolExecutor(len(files)) as pool:
        disk.hold()
        try:
            done = pool.map(lambda file: os.posix_fallocate(file, 0, 4096), files)
            wait_for(lambda: counters(mount)["log_space_sleeps"] > before["log_space_sleeps"],
                     "the log to be spoken for")
        finally:
            disk.release()
    list(done)
    sync(mount)
    after, found = at_rest(daemon, mount, lambda: span.query("xfs.log_wait", kind="space"))
    missed = increase(before, after)["log_space_sleeps"] - found["rows"][0]["count"]
    # There the woken threads preempt each other inside the hooks.
    assert 0 <= missed <= (found["lost"] if KERNEL == "newest" else 0)
    assert found["rows"][0]["sum"] > 0


@pytest.mark.guest_only(boot="lockdown")
def test_the_module_can_be_unloaded_after_the_last_unmount(daemon, new_fs):
    """It needs a boot in which no other test keeps an XFS filesystem mounted."""
    for _ in range(2):
        mount = new_fs("xfs")
        _, span = watch(daemon, mount)
        churn(mount, files=1)
        daemon.settle()
        assert span.row("xfs.log_wait", kind="force")["count"] > 0
        mount.close()
        wait_for(lambda: run("rmmod", "xfs", check=False).returncode == 0, "rmmod to work")
