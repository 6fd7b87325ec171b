# SPDX-License-Identifier: MIT
"""Two faults at once, each with its own victim. Both must be found."""
from scenes.players import KIB, SYNC_READS
from scenes.plots.filesystems import reader_and_extender, writer_to_freeze
from scenes.plots.limits import limit_io
from scenes.stage import anywhere, device, in_guests, program


@anywhere
def slow_disk_and_freeze(stage):
    """One filesystem's disk slows while another filesystem is frozen."""
    slow, still = stage.mount(stage.disk()), stage.mount(stage.disk())
    first, second = stage.regular(slow), writer_to_freeze(stage, still)
    stage.bystander(slow)
    stage.calm()
    slow.disk.behave(60)
    stage.planted(first, "disk", device(slow.disk))
    stage.lifting.enter_context(still.frozen())
    stage.planted(second, "freeze")


@in_guests
def io_max_and_lock(stage):
    """On one filesystem, one reader meets its io.max and another an inode lock."""
    fs = stage.mount(stage.disk(6, parallel=True), ["ext4"])
    limited = stage.regular(fs, SYNC_READS)
    locked, holder = reader_and_extender(stage, fs, 64 * KIB, threads=8)
    stage.calm()
    stage.planted(limited, "throttle", limit_io(stage, limited.cgroup, fs.disk, "riops=8"))
    holder.go()
    stage.planted(locked, "lock", program(holder), beneath=["disk"])
