# SPDX-License-Identifier: MIT
"""The block collector against /proc/diskstats, and the way from a filesystem to its disks."""
import concurrent.futures
import ctypes
import fcntl
import mmap
import os
import platform
import struct
import time
import types
from pathlib import Path

import pytest

from lib import bpf
from lib.disks import DIRECT, MIB, SECTOR, FuseDisk, LoopDisk, diskstats, transfer, tune
from lib.layers import Span, assert_short_only_by_hidden, increase, opened, why_not
from lib.place import IN_GUEST
from lib.system import Resource, run, unique, wait_for
from lib.workload import run_workload

BLKDISCARD = 0x1277
MS = 1_000_000
# struct flight of bpf/block.bpf.c: owner, inserted_ns, issued_ns, done_bytes and failed.
FLIGHT = struct.Struct("QQQII")
FLIGHTS = 1 << 14


def every_operation(disk):
    with opened(disk.device, DIRECT) as descriptor:
        transfer(os.pwritev, descriptor, 4096, 37)
        transfer(os.preadv, descriptor, 4096, 23)
        transfer(os.preadv, descriptor, 4608, 11)
        for number in range(5):
            os.fsync(descriptor)
        for number in range(3):
            fcntl.ioctl(descriptor, BLKDISCARD, struct.pack("QQ", number * MIB, 65536))


def io_ticks(disk):
    return int(Path(f"/sys/block/{disk.name}/stat").read_text().split()[9])


def keep_busy(disk):
    """Reads until the kernel's count, which moves in jiffies, has moved."""
    before = io_ticks(disk)
    with opened(disk.device, DIRECT) as descriptor:
        wait_for(lambda: transfer(os.preadv, descriptor, 65536, 200) or io_ticks(disk) > before)


def test_each_of_a_dozen_disks_is_as_busy_as_the_kernel_says(daemon, cleanup):
    """Their names sort one way as text, and another as numbers."""
    disks = [cleanup(LoopDisk(16)) for _ in range(12)]
    daemon.settle()
    span = Span(daemon, disk=[disk.name for disk in disks])
    before = [io_ticks(disk) for disk in disks]
    for disk in disks:
        keep_busy(disk)
    daemon.settle()
    span.assert_counts("block.busy", "sum", "disk", {
        disk.name: (io_ticks(disk) - ticks) * MS for disk, ticks in zip(disks, before)})


def test_a_disk_is_busy_from_the_tick_that_finds_its_iostats_back(daemon, cleanup):
    disk = cleanup(LoopDisk(16))
    tune(disk, iostats=0)
    with opened(disk.device, DIRECT) as descriptor:
        transfer(os.preadv, descriptor, 4096, 1)
    daemon.settle()
    span, before = Span(daemon, disk=disk.name), io_ticks(disk)
    with daemon.stopped():
        tune(disk, iostats=1)
        keep_busy(disk)
    daemon.settle()
    assert span.row("block.busy")["sum"] == (io_ticks(disk) - before) * MS


@pytest.mark.guest
@pytest.mark.parametrize("scheduler, iostats",
                         [("none", 1), ("mq-deadline", 1), ("none", 0), ("mq-deadline", 0)])
@pytest.mark.every_kernel
def test_requests_match_diskstats(daemon, cleanup, scheduler, iostats):
    disk = cleanup(LoopDisk(16))
    tune(disk, scheduler=scheduler, iostats=iostats)
    span, (counts_before, bytes_before) = Span(daemon, disk=disk.name), diskstats(disk)
    every_operation(disk)
    daemon.settle()

    counts = {"write": 37, "read": 34, "flush": 5, "discard": 3}
    sizes = {"write": 37 * 4096, "read": 23 * 4096 + 11 * 4608, "discard": 3 * 65536}
    for metric in "block.latency", "block.queue", "block.size":
        span.assert_requests(metric, "count", "op", counts)
    span.assert_requests("block.size", "sum", "op", sizes, each=65536)
    span.assert_requests("block.requests", "sum", "op", counts)
    span.assert_requests("block.bytes", "sum", "op", sizes, each=65536)
    assert span.row("block.errors")["sum"] == 0
    reads = daemon.row("block.size", where={"disk": disk.name, "op": "read"}, after=span.cursor,
                       buckets=True)
    assert [edge for edge, _ in reads["buckets"]] == [4096, 4608]
    assert reads["p50"] == 4096
    assert bool(span.query("block.queue")["unmeasured"]) == (not iostats)
    if iostats:
        counts_after, bytes_after = diskstats(disk)
        # The kernel counts the empty write that asks for a flush as a write too.
        assert increase(counts_before, counts_after) == {**counts, "write": 37 + 5}
        assert increase(bytes_before, bytes_after) == sizes


@pytest.mark.guest
def test_writes_that_need_a_flush_and_zeroing_count_once(daemon, cleanup):
    disk = cleanup(LoopDisk(16))
    span, (counts_before, bytes_before) = Span(daemon, disk=disk.name), diskstats(disk)
    with opened(disk.device, DIRECT | os.O_DSYNC) as descriptor:
        transfer(os.pwritev, descriptor, 8192, 13)
    daemon.settle()
    counts_after, bytes_after = diskstats(disk)
    flushes = increase(counts_before, counts_after)["flush"]
    span.assert_requests("block.latency", "count", "op", {"write": 13, "flush": flushes})
    span.assert_requests("block.size", "sum", "op", increase(bytes_before, bytes_after), each=8192)

    run("fallocate", "--punch-hole", "--length", 65536, disk.device)
    daemon.settle()
    assert span.row("block.size", op="write_zeroes")["sum"] == 65536
    assert increase(bytes_after, diskstats(disk)[1]) == {"write": 65536}


def test_a_crowd_of_requests_matches_diskstats(daemon, new_fs):
    mount = new_fs("ext4", size_mib=64)
    tune(mount.disk, scheduler="mq-deadline")
    with mount.frozen():
        span = Span(daemon, disk=mount.disk.name)
        counts_before, bytes_before = diskstats(mount.disk)
    run_workload(mount.path, "pwrite:2003:8192", "pread:3001:4096", threads=8, direct=True)
    with mount.frozen():
        counts_after, bytes_after = diskstats(mount.disk)
        daemon.settle()
        moved = increase(bytes_before, bytes_after)
        span.assert_requests("block.size", "sum", "op", moved, each=8192)
        assert span.table("block.bytes", "sum", "op") == span.table("block.size", "sum", "op")
        reads = span.query("block.latency", op="read")
    assert_short_only_by_hidden(reads["rows"][0]["count"],
                                counts_after["read"] - counts_before["read"], reads)


@pytest.mark.parametrize("iostats", [1, 0])
def test_time_in_the_queue_is_told_from_time_on_the_disk(daemon, cleanup, iostats):
    disk = cleanup(FuseDisk(64))
    loop = cleanup(Resource())
    loop.name = disk.name
    depth = int(Path(f"/sys/block/{disk.name}/mq/0/nr_tags").read_text())
    tune(loop, scheduler="mq-deadline", iostats=iostats, nr_requests=2 * depth)
    span, waiters = Span(daemon, disk=disk.name, op="read"), depth + 7
    with opened(disk.device, DIRECT) as descriptor, \
            concurrent.futures.ThreadPoolExecutor(waiters) as pool:
        disk.hold()
        try:
            started = time.monotonic_ns()
            for number in range(waiters):
                pool.submit(transfer, os.preadv, descriptor, 4096, 1, number * 65536)
            daemon.settle()
            daemon.settle()
        finally:
            disk.release()
    elapsed = time.monotonic_ns() - started
    daemon.settle()

    for metric, slow in ("block.queue", 7), ("block.latency", depth):
        answer = daemon.query(metric, where=span.where, after=span.cursor, over=500 * MS)
        assert answer["rows"][0]["max"] <= elapsed * 1.04
        assert_short_only_by_hidden(answer["rows"][0]["over"], slow, answer)


@pytest.mark.guest
def test_a_hung_disk_does_not_look_idle(daemon, start_daemon, cleanup):
    disk = cleanup(FuseDisk(16))
    span = Span(daemon, disk=disk.name)

    def gauge(of, metric):
        return of.row(metric, where={"disk": disk.name}, window=1)["value"]
    with opened(disk.device, DIRECT) as descriptor, \
            concurrent.futures.ThreadPoolExecutor(5) as pool:
        disk.hold()
        try:
            started = time.monotonic_ns()
            for number in range(5):
                pool.submit(transfer, os.preadv, descriptor, 4096, 1, number * 65536)
            wait_for(lambda: gauge(daemon, "block.inflight") == 5, "five requests in flight")
            issued = time.monotonic_ns()
            latecomer = start_daemon("--disable", "all", "--enable", "block")
            wait_for(lambda: gauge(latecomer, "block.stuck_age"), "an age from the latecomer")
            assert gauge(latecomer, "block.inflight") == 5
            at_least = time.monotonic_ns() - issued
            daemon.settle()
            assert at_least <= gauge(daemon, "block.stuck_age") <= time.monotonic_ns() - started
            assert span.row("block.latency")["count"] == 0
        finally:
            disk.release()
    for each in daemon, latecomer:
        each.settle()
        assert gauge(each, "block.inflight") == gauge(each, "block.stuck_age") == 0


class FlightTable(Resource):
    """The daemon's table of requests in flight."""
    LOOKUP, UPDATE, GET_FD_BY_ID = 1, 2, 14

    def __init__(self, daemon):
        super().__init__()
        self._key = ctypes.c_uint32()
        held, self._start = bpf.static_variable(daemon.pid, "flights")
        self._value = ctypes.create_string_buffer(held["bytes_value"])
        descriptor = self._call(self.GET_FD_BY_ID, struct.pack("I", held["id"]))
        self.callback(os.close, descriptor)
        self._element = struct.pack("IQQ", descriptor, ctypes.addressof(self._key),
                                    ctypes.addressof(self._value))

    @staticmethod
    def _call(command, attributes):
        number = {"x86_64": 321, "aarch64": 280}[platform.machine()]
        result = ctypes.CDLL(None).syscall(number, command, attributes, len(attributes))
        assert result >= 0
        return result

    def slots_in_flight(self):
        self._call(self.LOOKUP, self._element)
        slots = FLIGHT.iter_unpack(self._value.raw[self._start:][:FLIGHT.size * FLIGHTS])
        return {(index, slot) for index, slot in enumerate(slots) if slot[2]}

    def put_back(self, slots):
        self._call(self.LOOKUP, self._element)
        for index, slot in slots:
            FLIGHT.pack_into(self._value, self._start + index * FLIGHT.size, *slot)
        self._call(self.UPDATE, self._element)


@pytest.mark.guest
@pytest.mark.parametrize("iostats, disk_goes_on", [(1, False), (0, False), (0, True)])
def test_completions_that_no_hook_saw_are_lost_by_the_next_tick(start_daemon, cleanup, iostats,
                                                                disk_goes_on):
    """Plants what such a completion leaves behind: its slot, as it was during the request."""
    daemon, disk = start_daemon("--disable", "all", "--enable", "block"), cleanup(FuseDisk(16))
    loop = cleanup(Resource())
    loop.name = disk.name
    tune(loop, scheduler="none", iostats=iostats)
    table, span = cleanup(FlightTable(daemon)), Span(daemon, disk=disk.name)
    with opened(disk.device, DIRECT) as descriptor, \
            concurrent.futures.ThreadPoolExecutor(7) as pool:
        disk.hold()
        try:
            for number in range(7):
                pool.submit(transfer, os.preadv, descriptor, 4096, 1, number * 65536)
            daemon.settle()
            slots = table.slots_in_flight()
            daemon.settle()
            slots &= table.slots_in_flight()
        finally:
            disk.release()
    daemon.settle()
    assert len(slots) >= 7
    if IN_GUEST:
        assert span.query("block.latency")["lost"] == 0

    span = Span(daemon, disk=disk.name)
    table.put_back(slots)
    if disk_goes_on:
        with opened(disk.device, DIRECT) as descriptor:
            transfer(os.preadv, descriptor, 4096, 131)
    daemon.settle()
    lost = span.query("block.latency")["lost"]
    # Losses are those of all disks, and only a guest has no others.
    assert (lost if IN_GUEST else min(lost, 7)) == 7
    assert span.row("block.stuck_age")["max"] < 1000 * MS
    assert span.row("block.inflight")["value"] == 0


@pytest.mark.guest_only
def test_a_new_disk_has_the_latency_it_was_given(daemon, cleanup):
    span = Span(daemon)
    run("modprobe", "null_blk", "nr_devices=1", "irqmode=2", f"completion_nsec={20 * MS}")
    cleanup(Resource()).callback(run, "rmmod", "null_blk")
    with opened("/dev/nullb0", DIRECT) as descriptor:
        started = time.monotonic_ns()
        transfer(os.pwritev, descriptor, 4096, 11)
        elapsed = time.monotonic_ns() - started
    daemon.settle()
    row = span.row("block.latency", disk="nullb0", op="write")
    assert row["count"] == 11
    assert 11 * 20 * MS <= row["sum"] <= elapsed


def test_failed_requests_are_counted(daemon, cleanup, new_fs):
    full = new_fs("tmpfs", options="size=64k")
    with open(full / "image", "wb") as image:
        image.truncate(MIB)
    (full / "ballast").write_bytes(bytes(65536))
    disk = cleanup(LoopDisk(image=full / "image"))
    span = Span(daemon, disk=disk.name)
    with opened(disk.device, DIRECT) as descriptor, mmap.mmap(-1, 4096) as aligned:
        for _ in range(7):
            with pytest.raises(OSError):
                os.pwritev(descriptor, [aligned], 0)
    daemon.settle()
    span.assert_counts("block.errors", "sum", "op", {"write": 7})


def disks_of(daemon, mount):
    entry = wait_for(lambda: daemon.filesystem(mount), "the mount to be listed")
    return {disk["name"]: disk["via"] for disk in entry["disks"]}


def kernel_name(device):
    number = os.stat(device).st_rdev
    return Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve().name


def test_side_devices_are_disks_of_their_filesystem(daemon, cleanup, new_fs):
    journal, log, member = (cleanup(LoopDisk(size)) for size in (16, 64, 320))
    run("mkfs.ext4", "-q", "-b", "4096", "-O", "journal_dev", journal.device)
    for side, mount in [
        (journal, new_fs("ext4", size_mib=16, mkfs=["-J", f"device={journal.device}"])),
        (log, new_fs("xfs", mkfs=["-l", f"logdev={log.device}"], options=f"logdev={log.device}")),
        (member, new_fs("btrfs", mkfs=[member.device], options=f"device={member.device}")),
    ]:
        assert disks_of(daemon, mount) == {mount.disk.name: [], side.name: []}


@pytest.mark.guest_only
def test_a_filesystem_is_traced_through_lvm_md_and_a_partition(daemon, cleanup, new_fs):
    def tool(*command):
        run(*command, env={**os.environ, "DM_DISABLE_UDEV": "1", "MDADM_NO_UDEV": "1"})

    whole, parted = cleanup(LoopDisk(48)), cleanup(LoopDisk(64, losetup=["--partscan"]))
    undo, group = cleanup(Resource()), unique("vg").replace("-", "")
    run("addpart", parted.device, 1, 2048, 48 * MIB // SECTOR)
    run("modprobe", "-a", "raid0", "dm-mod")
    tool("mdadm", "--create", "/dev/md7", "--run", "--level=0", "--raid-devices=2",
         whole.device, f"{parted.device}p1")
    undo.callback(tool, "mdadm", "--stop", "/dev/md7")
    tool("vgcreate", group, "/dev/md7")
    undo.callback(tool, "vgchange", "--activate", "n", group)
    tool("lvcreate", "--zero", "n", "--size", "32m", "--name", "data", group)
    volume = types.SimpleNamespace(device=f"/dev/mapper/{group}-data")
    mount, mapped = new_fs("ext4", disk=volume), kernel_name(volume.device)

    assert disks_of(daemon, mount) == {whole.name: [mapped, "md7"],
                                       parted.name: [mapped, "md7", f"{parted.name}p1"]}
    span = Span(daemon, **mount.where)
    with opened(mount / "file", DIRECT | os.O_CREAT) as descriptor:
        transfer(os.pwritev, descriptor, 65536, 32)
    daemon.settle()
    written = span.table("block.size", "sum", "disk", op="write")
    assert set(written) == {whole.name, parted.name}
    assert sum(written.values()) >= 2 * MIB
    shown = daemon.iolens("block", mount).stdout
    assert whole.name in shown and parted.name in shown
    assert "disks beneath it" in why_not(daemon, "block.latency", disk=mapped)


@pytest.mark.guest_only
def test_a_disk_without_requests_is_untraced(daemon, cleanup, new_fs):
    run("modprobe", "brd", "rd_nr=1", "rd_size=16384")
    cleanup(Resource()).callback(run, "rmmod", "brd")
    mount = new_fs("ext4", disk=types.SimpleNamespace(device="/dev/ram0"))
    assert disks_of(daemon, mount) == {"ram0": []}
    [disk] = daemon.filesystem(mount)["disks"]
    assert not disk["traced"] and "no request" in disk["reason"]
    assert "no request" in why_not(daemon, "block.latency", **mount.where)


@pytest.mark.guest_only(kernel="6.12")
def test_model_and_serial_come_from_the_disk(daemon, cleanup):
    run("modprobe", "-a", "sd_mod", "scsi_debug")
    cleanup(Resource()).callback(run, "rmmod", "scsi_debug", check=False)
    disk = wait_for(lambda: next((disk for disk in daemon.call("mounts")["disks"]
                                  if disk["name"].startswith("sd")), None), "the SCSI disk")
    serial = Path(f"/sys/block/{disk['name']}/device/vpd_pg80").read_bytes()[4:].decode()
    assert (disk["model"], disk["serial"], disk["traced"]) == ("scsi_debug", serial, True)


@pytest.mark.guest_only
def test_a_requeued_request_counts_once_and_is_no_loss(daemon, cleanup, folder):
    driver, host_busy = Path("/sys/bus/pseudo/drivers/scsi_debug"), 0x8000
    run("modprobe", "-a", "sd_mod", "scsi_debug")
    undo = cleanup(Resource())
    undo.callback(run, "rmmod", "scsi_debug", check=False)
    disk = wait_for(lambda: next(Path("/dev").glob("sd?"), None), "the SCSI disk")
    run("mount", "-t", "tracefs", "none", folder)
    undo.callback(run, "umount", folder)
    requeues = folder / "events/block/block_rq_requeue/enable"
    requeues.write_text("1")
    undo.callback(requeues.write_text, "0")
    with opened(disk, DIRECT) as descriptor:
        span = Span(daemon, disk=disk.name)
        (driver / "every_nth").write_text("3")
        (driver / "opts").write_text(str(host_busy))
        transfer(os.pwritev, descriptor, 4096, 37)
        (driver / "opts").write_text("0")
    daemon.settle()
    assert (folder / "trace").read_text().count("block_rq_requeue") >= 37 // 3
    answer = span.query("block.latency", op="write")
    assert (answer["rows"][0]["count"], answer["lost"]) == (37, 0)
