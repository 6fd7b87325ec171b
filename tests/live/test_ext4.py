# SPDX-License-Identifier: MIT
"""The ext4 collector against /proc/fs/jbd2, the journal's own disk and the allocator's figures."""
import fcntl
import os
import re
import time
from pathlib import Path

import pytest

from lib.disks import MIB, LoopDisk, SlowDisk
from lib.layers import Span, increase, opened, wait_measured, why_not
from lib.system import run

EXT4_IOC_CHECKPOINT = 0x4004662b
CLOCK_MONOTONIC_COARSE = 6
JIFFY_NS = time.clock_getres(CLOCK_MONOTONIC_COARSE) * 1e9
MS = 1_000_000

pytestmark = pytest.mark.guest


def journal_info(name):
    """jbd2's number of commits, and its averages by the words that follow them."""
    text = Path(f"/proc/fs/jbd2/{name}/info").read_text()
    averages = {words: int(number) for number, words in re.findall(r"^ +(\d+)\w* (.*)", text, re.M)}
    return int(text.split()[0]), averages


def watch(daemon, mount):
    wait_measured(daemon, "ext4.stats", stat="commits", **mount.where)
    return Span(daemon, **mount.where)


def append_and_sync(mount, count, size=4096):
    with opened(mount / "file") as descriptor:
        for _ in range(count):
            os.write(descriptor, bytes(size))
            os.fsync(descriptor)


@pytest.mark.every_kernel
def test_commits_match_jbd2(daemon, cleanup, new_fs):
    disk = cleanup(SlowDisk(32))
    mount = new_fs("ext4", disk=disk, options="commit=600")
    span = watch(daemon, mount)
    disk.set_delay(20)
    append_and_sync(mount, 13)
    daemon.settle()
    daemon.settle()

    commits, averages = journal_info(f"{disk.name}-8")
    phases = ["running", "request_delay", "locked", "flushing", "logging", "commit"]
    assert commits >= 13
    span.assert_counts("ext4.commit", "count", "phase", dict.fromkeys(phases, commits))
    means = span.table("ext4.commit", "mean", "phase")
    for phase, words in [("running", "running transaction"),
                         ("locked", "transaction was being locked"),
                         ("flushing", "flushing data (in ordered mode)"),
                         ("logging", "logging transaction")]:
        # jbd2 rounds each time to jiffies, and its average down to one.
        assert means.get(phase, 0) == pytest.approx(averages[words] * MS, abs=2 * JIFFY_NS,
                                                    rel=0.1), phase
    assert means["logging"] >= 20 * MS
    stats = span.table("ext4.stats", "sum", "stat")
    assert stats["commits"] == commits
    assert stats["journal_handles"] // commits == averages["handles per transaction"]
    assert stats["journal_bytes"] // 4096 // commits == averages["logged blocks per transaction"]


def test_the_write_path_adds_up(daemon, cleanup, new_fs):
    journal = cleanup(LoopDisk(16))
    run("mkfs.ext4", "-q", "-b", "4096", "-O", "journal_dev", journal.device)
    mount = new_fs("ext4", size_mib=32, mkfs=["-J", f"device={journal.device}"],
                   options="commit=600")

    def journal_written():
        return int(Path(f"/sys/block/{journal.name}/stat").read_text().split()[6]) * 512

    # The first commit also writes the journal's superblock.
    append_and_sync(mount, 1)
    daemon.wait_monitored(mount)
    span, before = watch(daemon, mount), journal_written()
    append_and_sync(mount, 7, MIB)
    daemon.settle()
    stats = span.table("ext4.stats", "sum", "stat")
    assert stats["writeback_bytes"] == 7 * MIB
    assert stats["journal_bytes"] == journal_written() - before
    shown = daemon.iolens("ext4", mount).stdout
    for line in "logging", r"application +7\.00MiB", r"writeback +7\.00MiB", "journal", "device":
        assert re.search(f"^{line}", shown, re.M), shown

    with opened(mount / "file") as descriptor:
        fcntl.ioctl(descriptor, EXT4_IOC_CHECKPOINT, bytes(4))
    daemon.settle()
    assert span.row("ext4.commit", phase="checkpoint")["count"] > 0
    assert span.row("ext4.stats", stat="checkpoint_bytes")["sum"] >= 4096


def test_writeback_beyond_what_the_disk_got_is_explained(daemon, new_fs):
    mount = new_fs("ext4", size_mib=32, mkfs=["-b", "4096"], options="commit=600")
    daemon.wait_monitored(mount)
    span = watch(daemon, mount)
    with opened(mount / "file") as descriptor:
        # A buffer that has to be faulted in would get small folios.
        os.write(descriptor, b"x" * 4 * MIB)
        os.fsync(descriptor)
        for _ in range(50):
            os.pwrite(descriptor, b"y", 3 * MIB)
            os.fdatasync(descriptor)
    daemon.settle()
    folio, rest = divmod(span.row("ext4.stats", stat="writeback_bytes")["sum"] - 4 * MIB, 50)
    assert (rest, folio.bit_count()) == (0, 1) and folio >= 4096
    on_disk = daemon.row("block.size", where={**mount.where, "op": "write"})["sum"]
    shown = daemon.iolens("ext4", mount).stdout
    assert ("Writeback is more than the disks got" in shown) == (4 * MIB + 50 * folio > on_disk)


@pytest.mark.parametrize("mkfs", [[], ["-O", "bigalloc", "-C", "16384"]], ids=["plain", "bigalloc"])
def test_the_allocator_matches_its_own_figures(daemon, new_fs, mkfs):
    mount = new_fs("ext4", size_mib=64, mkfs=mkfs)
    Path(f"/sys/fs/ext4/{mount.disk.name}/mb_stats").write_text("1")

    def figures():
        text = Path(f"/proc/fs/ext4/{mount.disk.name}/mb_stats").read_text()
        return {name: int(number) for name, number in re.findall(r"^\t(\w+): (\d+)$", text, re.M)}

    span, before = watch(daemon, mount), figures()
    for number in range(5):
        with opened(mount / str(number)) as descriptor:
            os.posix_fallocate(descriptor, 0, 2 * MIB)
    for number in range(3):
        os.unlink(mount / str(number))
    daemon.settle()
    stats, truth = span.table("ext4.stats", "sum", "stat"), increase(before, figures())
    assert stats["alloc_blocks"] == 5 * 2 * MIB // 4096
    assert stats["freed_blocks"] == 3 * 2 * MIB // 4096
    assert stats["frees"] >= 3
    assert stats["alloc_requests"] == truth["reqs"]
    assert stats["alloc_extents_scanned"] == truth["extents_scanned"]
    assert stats.get("alloc_groups_scanned") == truth.get("groups_scanned")


def test_fast_commits_match_their_own_figures(daemon, new_fs):
    mount = new_fs("ext4", size_mib=64, mkfs=["-O", "fast_commit"], options="commit=600")
    span = watch(daemon, mount)
    append_and_sync(mount, 11)
    daemon.settle()
    info = Path(f"/proc/fs/ext4/{mount.disk.name}/fc_info").read_text()
    commits = int(re.search(r"(\d+) commits", info)[1])
    assert commits > 0
    assert span.row("ext4.stats", stat="fast_commits")["sum"] == commits
    assert span.row("ext4.commit", phase="fast_commit")["count"] == commits


def test_commits_do_not_apply_without_a_journal(daemon, new_fs, shared_fs):
    mount = new_fs("ext2", size_mib=16)
    watch(daemon, mount)
    assert "has no journal" in why_not(daemon, "ext4.commit", phase="commit", **mount.where)
    assert "not an ext4" in why_not(daemon, "ext4.stats", stat="commits", **shared_fs("xfs").where)
