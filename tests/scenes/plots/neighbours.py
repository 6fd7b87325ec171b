# SPDX-License-Identifier: MIT
"""Someone starts to fill a disk, or a CPU, that is as fast as ever."""
import os
from pathlib import Path

from scenes.players import ANY_IO, COMMITS, KIB, MIB, READS
from scenes.stage import FILESYSTEMS, anywhere, in_guests, program

CROWD = 12


def shared_disk(stage, habits=ANY_IO, kinds=FILESYSTEMS):
    """A filesystem on a disk that serves one request at a time, and its victim."""
    fs = stage.mount(stage.disk(3, mib_ms=15), kinds)
    victim = stage.regular(fs, habits, period_ms=40)
    stage.bystander(fs)
    return fs, victim


def crowd_out(stage, victim, hog, **truth):
    stage.calm()
    hog.go()
    stage.planted(victim, "disk", program(hog), **truth)


@in_guests
def buffered_neighbour(stage):
    """A neighbour writes 4 MiB at a time to the page cache, and syncs it."""
    fs, victim = shared_disk(stage)
    fs.disk.behave(3, mib_ms=30)
    crowd_out(stage, victim, stage.player(fs, ["fdatasync"], 4 * MIB))


@in_guests
def writeback_neighbour(stage):
    """A neighbour dirties pages faster than the disk takes them, and the kernel writes them."""
    fs, victim = shared_disk(stage, READS)
    fs.disk.behave(3, mib_ms=40)
    ratio = Path("/proc/sys/vm/dirty_background_ratio")
    stage.lifting.callback(ratio.write_text, ratio.read_text())
    stage.set("/proc/sys/vm/dirty_background_bytes", 8 * MIB)
    crowd_out(stage, victim, stage.player(fs, ["append"], MIB, period_ms=40))


@anywhere
def neighbour_of_commits(stage):
    """A neighbour's direct writes fill the disk beneath a journal."""
    fs, victim = shared_disk(stage, COMMITS)
    crowd_out(stage, victim, stage.player(fs, ["direct_write"], 128 * KIB, threads=CROWD))


@anywhere
def async_neighbour(stage):
    """A neighbour fills the disk through libaio or io_uring."""
    fs, victim = shared_disk(stage)
    crowd_out(stage, victim, stage.player(fs, ["aio_read", "uring_read", "aio_write"], 128 * KIB,
                                          threads=CROWD))


@anywhere
def mapped_neighbour(stage):
    """A neighbour fills the disk with the faults of a mapped file."""
    fs, victim = shared_disk(stage)
    crowd_out(stage, victim, stage.player(fs, ["mapped_read"], threads=CROWD))


@anywhere
def raw_neighbour(stage):
    """A neighbour reads the device beneath the filesystem."""
    fs, victim = shared_disk(stage)
    crowd_out(stage, victim, stage.player(Path(fs.disk.device), ["direct_read"], 128 * KIB,
                                          threads=CROWD, extent=256 * MIB))


@anywhere
def metadata_scan(stage):
    """A neighbour lists thousands of folders that are not cached."""
    fs = stage.mount(stage.disk(0), ["ext4"])
    for thread in range(CROWD):
        for turn in range(200):
            os.makedirs(fs / f"{thread}/{turn}")
    fs.remount()
    fs.disk.behave(4)
    victim = stage.regular(fs, period_ms=40)
    stage.bystander(fs)
    crowd_out(stage, victim, stage.player(fs.path, ["list_folders"], threads=CROWD))


@in_guests
def discards(stage):
    """fstrim fills the disk with discards."""
    fs, victim = shared_disk(stage, READS, ["ext4", "xfs"])
    stage.set(fs.disk.queue / "discard_max_bytes", 128 * KIB)
    crowd_out(stage, victim, stage.player(fs.path, ["trim"], period_ms=1000))


@anywhere
def own_load(stage):
    """The victim itself starts to ask far more of the disk."""
    fs = stage.mount(stage.disk(3, mib_ms=15))
    victim = stage.regular(fs, ["direct_read"], period_ms=40)
    # One that shared the disk would be the victim, and this program its neighbour.
    stage.bystander(fs, ["append"])
    crowd_out(stage, victim, stage.player(fs, ["direct_read"], 128 * KIB, threads=CROWD,
                                          twin_of=victim))


@in_guests
def cpu_neighbour(stage):
    """A job with a high weight takes the CPU from a reader of cached data."""
    fs = stage.mount(stage.disk())
    victim = stage.regular(fs, ["cached_read"], 8 * MIB, period_ms=80)
    stage.bystander(fs)
    hog = stage.player(fs.path, ["compute"], threads=2)
    for player in (victim, hog):
        for thread in os.listdir(f"/proc/{player.process.pid}/task"):
            os.sched_setaffinity(int(thread), {1})
    stage.set(hog.cgroup.folder / "cpu.weight", 5000, restore=100)
    victim.cache_file()
    stage.calm()
    hog.go()
    stage.planted(victim, "runq", program(hog))
