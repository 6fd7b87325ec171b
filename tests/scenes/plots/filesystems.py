# SPDX-License-Identifier: MIT
"""The filesystem's own journal, locks and room."""
import contextlib
import os

from lib.system import run

from scenes.players import COMMITS, KIB, MIB
from scenes.plots.limits import limit_io
from scenes.stage import anywhere, device, error, in_guests, program

TENANT = 61017


@anywhere
def slow_journal(stage):
    """The journal has a disk of its own, which goes from 1 ms to 60."""
    log = stage.disk()
    if stage.draw(["ext4", "xfs"]) == "ext4":
        run("mke2fs", "-q", "-F", "-b", 4096, "-O", "journal_dev", log.device, 4096)
        fs = stage.mount(stage.disk(), ["ext4"], mkfs=["-J", f"device={log.device}"],
                         options=f"journal_path={log.device}")
    else:
        fs = stage.mount(stage.disk(), ["xfs"], mkfs=["-l", f"logdev={log.device},size=64m"],
                         options=f"logdev={log.device}")
    victim = stage.regular(fs, COMMITS)
    stage.bystander(fs)
    stage.calm()
    log.behave(60)
    stage.planted(victim, "journal", device(log), beneath=["disk"])


def reader_and_extender(stage, fs, size, threads):
    """On ext4, a direct write that extends a file holds its lock until the disk is done."""
    victim = stage.regular(fs, ["direct_read"])
    stage.bystander(fs)
    return victim, stage.player(victim.path, ["direct_append"], size, threads=threads)


@anywhere
def inode_lock(stage):
    """A loader extends the file that the victim reads, and holds its lock."""
    fs = stage.mount(stage.disk(5, mib_ms=30), ["ext4"])
    victim, holder = reader_and_extender(stage, fs, 128 * KIB, threads=8)
    stage.calm()
    holder.go()
    stage.planted(victim, "lock", program(holder), beneath=["disk"])


@in_guests
def throttled_lock_holder(stage):
    """The holder of the victim's inode lock is held back by its own io.max."""
    fs = stage.mount(stage.disk(), ["ext4"])
    victim, holder = reader_and_extender(stage, fs, 64 * KIB, threads=1)
    limit = limit_io(stage, holder.cgroup, fs.disk, "wbps=262144")
    stage.may_be_blamed.append(program(holder))
    stage.calm()
    holder.go()
    stage.planted(victim, "throttle", limit, via=["lock"])


@anywhere
def directory_lock(stage):
    """Synchronous creations hold the lock of a folder in which the victim looks for names."""
    fs = stage.mount(stage.disk(5), ["ext4", "xfs"], options="dirsync")
    folder = fs.new_folder()
    victim = stage.regular(folder, ["look_for"])
    stage.bystander(fs)
    holder = stage.player(folder, ["create", "mkdir"], threads=6)
    stage.calm()
    holder.go()
    stage.planted(victim, "lock", program(holder), beneath=["journal", "disk"])


def writer_to_freeze(stage, fs):
    if stage.draw([True, False, False]):
        return stage.regular(fs.new_folder(), ["create", "mkdir"])
    return stage.regular(fs, ["append", "direct_write", "aio_write", "msync", *COMMITS])


@anywhere
def frozen(stage):
    """The filesystem is frozen for a snapshot, and not thawed."""
    fs = stage.mount(stage.disk())
    victim = writer_to_freeze(stage, fs)
    stage.bystander(fs)
    stage.calm()
    stage.lifting.enter_context(fs.frozen())
    stage.planted(victim, "freeze")


@anywhere
def full(stage):
    """The filesystem runs out of room."""
    fs = stage.mount(stage.disk(), ["ext4", "xfs"])
    victim = stage.regular(fs, ["append", "direct_append", "fsync"], 128 * KIB, period_ms=50)
    stage.bystander(fs, ["direct_read", "cold_read"])
    stage.calm()
    with open(fs / "filler", "wb") as file:
        for size in (64 * MIB, 4 * MIB, 64 * KIB):
            with contextlib.suppress(OSError):
                while True:
                    os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, size)
    stage.planted(victim, "errors", error("ENOSPC"))


@in_guests
def over_quota(stage):
    """The owner of the victim's file is put over a disk quota."""
    fs = stage.mount(stage.disk(), ["xfs"], options="uquota,allocsize=64k")
    victim = stage.regular(fs, ["append", "direct_append", "fsync"], 64 * KIB)
    os.chown(victim.path, TENANT, TENANT)
    stage.bystander(fs)
    stage.calm()
    run("xfs_quota", "-x", "-c", f"limit bhard=1m {TENANT}", fs.path)
    stage.planted(victim, "errors", error("EDQUOT"))
