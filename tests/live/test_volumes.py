# SPDX-License-Identifier: MIT
"""volume.latency, and owners beneath device-mapper and md."""
import mmap
import os
import time
from pathlib import Path

import pytest

from lib.disks import DIRECT, MIB, SECTOR, LoopDisk, MappedVolume, RaidVolume
from lib.layers import Span, opened, wait_measured, why_not
from lib.system import wait_for

MS = 1_000_000
HALF = 8 * MIB // SECTOR
VOLUMES = {
    "linear": lambda a, b: MappedVolume(f"0 {HALF} linear {a.device} 0",
                                        f"{HALF} {HALF} linear {b.device} 0"),
    "delay": lambda a, b: MappedVolume(f"0 {HALF} delay {a.device} 0 30",
                                       f"{HALF} {HALF} delay {b.device} 0 30"),
    "raid0": lambda *members: RaidVolume(0, members, "--chunk=16"),
    "raid1": lambda *members: RaidVolume(1, members, "--assume-clean"),
}


def own_name():
    return Path("/proc/self/comm").read_text().strip()


def across_the_middle(call, descriptor, count):
    """64 KiB at a time, which every volume but raid1 has to split. Returns the time taken."""
    with mmap.mmap(-1, 65536) as aligned:
        aligned.write(bytes(65536))
        started = time.monotonic_ns()
        for _ in range(count):
            assert call(descriptor, [aligned], 8 * MIB - 32768) == 65536
        return time.monotonic_ns() - started


@pytest.mark.guest_only
@pytest.mark.parametrize("kind", VOLUMES)
@pytest.mark.every_kernel
def test_a_bio_counts_once_and_keeps_its_owner(daemon, cleanup, kind):
    disks = [cleanup(LoopDisk(16)) for _ in range(2)]
    volume = cleanup(VOLUMES[kind](*disks))
    wait_measured(daemon, "volume.latency", volume=volume.name)
    with opened(volume.device, DIRECT) as descriptor:
        # The first open of an md device has it read, for partitions.
        span = Span(daemon)
        writing = across_the_middle(os.pwritev, descriptor, 13)
        across_the_middle(os.preadv, descriptor, 11)
        for _ in range(3):
            os.fsync(descriptor)
    daemon.settle()
    assert span.table("volume.latency", "count", "op", volume=volume.name) == {
        "write": 13, "read": 11, "flush": 3}
    writes = span.query("volume.latency", volume=volume.name, op="write")
    assert writes["lost"] == 0
    assert 0 < writes["rows"][0]["sum"] <= writing
    if kind == "delay":
        assert writes["rows"][0]["sum"] == pytest.approx(writing, rel=0.1)
    beneath = span.table("block.bytes", "sum", ["op", "origin", "app"],
                         disk=[disk.name for disk in disks])
    if kind == "raid1":
        # Some kernels mark the array as in use at its first write.
        beneath.pop(("write", "raid", "(unknown)"), None)
    assert beneath == {("write", "task", own_name()): 13 * 65536 * (2 if kind == "raid1" else 1),
                       ("read", "task", own_name()): 11 * 65536}


@pytest.mark.guest_only
def test_a_resync_is_the_raids_own_and_a_mount_picks_its_volumes(daemon, cleanup, new_fs):
    disks = [cleanup(LoopDisk(16)) for _ in range(2)]
    span = Span(daemon)
    raid = cleanup(RaidVolume(1, disks))
    wait_for(lambda: Path(f"/sys/block/{raid.name}/md/resync_start").read_text() == "none\n",
             "the resync")
    daemon.settle()
    read = span.table("block.bytes", "sum", "origin", disk=[disk.name for disk in disks], op="read")
    assert read["raid"] >= 14 * MIB

    mapped = cleanup(MappedVolume(f"0 {HALF} linear {raid.device} 0"))
    mount, plain = new_fs("ext4", disk=mapped), new_fs("ext4", size_mib=16)
    wait_measured(daemon, "volume.latency", **mount.where)
    with opened(mount / "file") as descriptor:
        os.fsync(descriptor)
    daemon.settle()
    assert set(span.table("volume.latency", "count", "volume", **mount.where)) == {mapped.name,
                                                                                   raid.name}
    assert "no volume of this host is beneath it" in why_not(daemon, "volume.latency",
                                                             **plain.where)
    assert raid.name in why_not(daemon, "volume.latency", volume="md99")


def test_an_unknown_volume_is_refused(daemon, cleanup):
    for name in "dm-9999", cleanup(LoopDisk(16)).name:
        daemon.settle()
        assert f'unknown volume "{name}"' in why_not(daemon, "volume.latency", volume=name)
