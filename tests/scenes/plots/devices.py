# SPDX-License-Identifier: MIT
"""The disk itself is at fault, and no one's load has changed."""
from pathlib import Path

from scenes.players import ANY_IO, COMMITS, KIB, READS
from scenes.stage import anywhere, device, error, in_guests


def calm_on(stage, disk, habits=ANY_IO, **options):
    """Returns the victim."""
    fs = stage.mount(disk)
    victim = stage.regular(fs, habits, **options)
    stage.bystander(fs)
    stage.calm()
    return victim


@in_guests
def disk_always_slow(stage):
    """Every request has taken 60 ms since the disk was attached."""
    disk = stage.disk(60, parallel=True)
    victim = calm_on(stage, disk, READS + COMMITS)
    stage.planted(victim, "disk", device(disk), from_birth=True)


@anywhere
def disk_slows(stage):
    """Requests go from 1 ms to between 40 and 90."""
    disk = stage.disk()
    victim = calm_on(stage, disk)
    disk.behave(stage.random.randint(40, 90))
    stage.planted(victim, "disk", device(disk))


@anywhere
def busy_disk_slows(stage):
    """The disk slows under a heavy reader, whose load stays as it was."""
    disk = stage.disk()
    victim = calm_on(stage, disk, ["direct_read", "aio_read"], size=128 * KIB, period_ms=50)
    disk.behave(35)
    stage.planted(victim, "disk", device(disk))


@anywhere
def mediocre_disk_slows(stage):
    """A disk that has always taken 7 ms takes 60."""
    disk = stage.disk(7)
    victim = calm_on(stage, disk, READS, size=4 * KIB)
    disk.behave(60)
    stage.planted(victim, "disk", device(disk))


@in_guests
def disk_slow_at_times(stage):
    """One request in 20 takes 600 ms."""
    disk = stage.disk()
    victim = calm_on(stage, disk)
    disk.behave(1, hiccup_ms=600, hiccup_every=20)
    stage.planted(victim, "disk", device(disk))


@anywhere
def disk_hung(stage):
    """The disk completes nothing."""
    disk = stage.disk()
    victim = calm_on(stage, disk)
    disk.hold()
    stage.planted(victim, "disk", device(disk))


@in_guests
def slow_flush(stage):
    """Flushing the disk's cache takes 150 ms, and nothing else is slower."""
    disk = stage.disk()
    victim = calm_on(stage, disk, COMMITS + ["msync"])
    disk.behave(1, flush_ms=150)
    stage.planted(victim, "disk", device(disk))


@in_guests
def disk_errors(stage):
    """The disk fails every read, promptly."""
    disk = stage.disk()
    victim = calm_on(stage, disk, ["direct_read", "cold_read", "aio_read", "uring_read"])
    disk.behave(1, reads_fail=True)
    stage.planted(victim, "errors", error("EIO"), device(disk), beneath=["disk"])


@in_guests
def bare_disk_slows(stage):
    """A disk with no filesystem, which a program uses directly, goes from 1 ms to 60."""
    disk = stage.disk()
    victim = stage.regular(Path(disk.device), ["direct_read", "direct_write", "aio_read"])
    stage.bystander(stage.mount(stage.disk()))
    stage.ask_about_the_host()
    stage.calm()
    disk.behave(60)
    stage.planted(victim, "disk", device(disk))
