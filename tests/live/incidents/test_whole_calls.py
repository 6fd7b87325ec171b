# SPDX-License-Identifier: MIT
"""Waits outside a filesystem's read and write functions, held to the waiter's own clock."""
import mmap
import os
import socket
import threading
import time

import pytest

from lib.actor import act, libc
from lib.disks import MIB, SlowDisk
from lib.filesystems import Mount

DELAY_MS = 100


@pytest.fixture
def slow_fs(hooked, new_fs, cleanup):
    fs = new_fs("ext4", disk=cleanup(SlowDisk(64)))
    hooked.wait_monitored(fs)
    return fs


def cold_file(path, size):
    with open(path, "wb") as file:
        file.write(b"x" * size)
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return path


def assert_timed_whole(daemon, fs, actor, metric, op, count):
    daemon.settle()
    row = daemon.row(metric, where={**fs.where, "app": actor.name, "op": op})
    print(f"{op}: {row['sum'] / 1e6:.1f} ms, and {actor.took / 1e6:.1f} ms by its own clock")
    assert row["count"] == count
    assert row["sum"] == pytest.approx(actor.took, rel=0.1)


def slow_calls(daemon, fs, actor, op):
    return daemon.call("slow", where={**fs.where, "app": actor.name, "op": op})["calls"]


@pytest.mark.guest
def test_reads_of_a_mapped_file(hooked, slow_fs):
    if hooked.hooks == "syscall":
        refusal = hooked.refusal("query", metric="fs.other_latency",
                                 where={**slow_fs.where, "op": "fault"})
        assert refusal.kind == "not_measured" and "function hooks" in refusal.message
        return
    table = cold_file(slow_fs / "table", 4 * MIB)

    def setup():
        mapping = mmap.mmap(os.open(table, os.O_RDONLY), 0, prot=mmap.PROT_READ)
        mapping.madvise(mmap.MADV_RANDOM)
        return [mapping]

    slow_fs.disk.set_delay(DELAY_MS)
    start = time.time()
    actor = act(lambda mapping: mapping[::MIB // 8], setup)
    assert_timed_whole(hooked, slow_fs, actor, "fs.other_latency", "fault", 32)
    assert {call["path"] for call in slow_calls(hooked, slow_fs, actor, "fault")} == {str(table)}
    [finding] = hooked.call("why", where={**slow_fs.where, "app": actor.name},
                            start=start)["findings"]
    assert (finding["op"], finding["cause"]) == ("fault", "disk")


@pytest.mark.guest
def test_sendfile_of_cold_data(hooked, slow_fs):
    segment = cold_file(slow_fs / "segment", 4 * MIB)

    def setup():
        file = os.open(segment, os.O_RDONLY)
        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_RANDOM)
        return file, *socket.socketpair()

    def action(file, near, far):
        return sum(len(far.recv(os.sendfile(near.fileno(), file, offset, 16384)))
                   for offset in range(0, 4 * MIB, MIB // 4))

    slow_fs.disk.set_delay(DELAY_MS)
    actor = act(action, setup)
    assert_timed_whole(hooked, slow_fs, actor, "fs.latency", "read", 16)
    assert hooked.table("fs.bytes", "sum", "io", where={**slow_fs.where, "app": actor.name}) == {
        "uncached": actor.result}


def test_a_slow_receiver_does_not_make_a_read_slow(hooked, shared_fs):
    fs = shared_fs()
    hooked.wait_monitored(fs)
    path = fs.new_folder() / "page"
    path.write_bytes(b"x" * MIB)

    def receive_late(far):
        time.sleep(1.5)
        while far.recv(MIB):
            pass

    def setup():
        near, far = socket.socketpair()
        threading.Thread(target=receive_late, args=[far], daemon=True).start()
        return os.open(path, os.O_RDONLY), near

    actor = act(lambda file, near: os.sendfile(near.fileno(), file, 0, MIB), setup)
    hooked.settle()
    where = {**fs.where, "app": actor.name}
    assert hooked.row("fs.bytes", where=where)["sum"] == actor.result == MIB
    assert hooked.row("fs.latency", where=where)["sum"] < actor.took / 2


@pytest.mark.guest
def test_syncfs(hooked, slow_fs):
    slow_fs.disk.set_delay(2 * DELAY_MS)
    (slow_fs / "big").write_bytes(b"x" * MIB)
    actor = act(libc.syncfs, lambda: [os.open(slow_fs, os.O_RDONLY)])
    assert_timed_whole(hooked, slow_fs, actor, "fs.other_latency", "sync", 1)
    assert len(slow_calls(hooked, slow_fs, actor, "sync")) == 1


@pytest.mark.guest_only
def test_sync_counts_on_each_filesystem(daemon, shared_fs):
    filesystems = [shared_fs("ext4"), shared_fs("xfs")]
    for fs in filesystems:
        daemon.wait_monitored(fs)
    actor = act(os.sync)
    daemon.settle()
    for fs in filesystems:
        assert daemon.table("fs.other_latency", "count", "op",
                            where={**fs.where, "app": actor.name}) == {"sync": 1}


@pytest.mark.guest
@pytest.mark.parametrize("op", ["unlink", "rename"])
def test_freeing_the_inode_is_part_of_the_call(hooked, new_fs, cleanup, op):
    """Freeing a file waits for the pages that are being read ahead, here from a slow disk."""
    fs = new_fs("xfs", disk=cleanup(SlowDisk()))
    hooked.wait_monitored(fs)
    victim, other = cold_file(fs / "victim", 65536), cold_file(fs / "other", 1)

    def setup():
        with open(victim, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)
        return [victim] if op == "unlink" else [other, victim]

    fs.disk.set_delay(10 * DELAY_MS)
    actor = act(getattr(os, op), setup)
    fs.disk.set_delay(0)
    assert_timed_whole(hooked, fs, actor, "fs.latency", op, 1)
    assert hooked.table("fs.other_latency", "count", "op",
                        where={**fs.where, "app": actor.name}) == {}
    [call] = slow_calls(hooked, fs, actor, op)
    assert hooked.hooks == "syscall" or call["path"] == str(victim)


@pytest.mark.guest
def test_copy_up_is_part_of_the_open(hooked, slow_fs, cleanup):
    lower, upper, work = (slow_fs.new_folder() for _ in range(3))
    (lower / "deep").mkdir()
    cold_file(lower / "deep" / "db", MIB)
    layers = f"lowerdir={lower},upperdir={upper},workdir={work}"
    overlay = cleanup(Mount("overlay", "overlay", options=layers)).mount()
    slow_fs.disk.set_delay(2 * DELAY_MS)
    actor = act(lambda: os.open(overlay / "deep" / "db", os.O_RDWR))
    slow_fs.disk.set_delay(0)
    assert_timed_whole(hooked, slow_fs, actor, "fs.latency", "open", 1)
    assert hooked.row("fs.bytes", where={**slow_fs.where, "app": actor.name})["sum"] == 0
    [call] = slow_calls(hooked, slow_fs, actor, "open")
    assert call["path"] == str(upper / "deep" / "db")
