# SPDX-License-Identifier: MIT
"""A setting holds the victim back, while the disk is as fast as ever."""
from lib.cgroups import ROOT
from lib.filesystems import devnum

from scenes.players import KIB, MIB, READS
from scenes.plots.devices import calm_on
from scenes.stage import in_guests, program, setting

UNLIMITED = "riops=max wiops=max rbps=max wbps=max"


def limit_io(stage, cgroup, disk, limits):
    """Returns the culprit."""
    number = devnum(disk.device)
    stage.set(cgroup.folder / "io.max", f"{number} {limits}", restore=f"{number} {UNLIMITED}")
    return setting("io.max", cgroup)


@in_guests
def io_max(stage):
    """The victim's cgroup is limited to 10 requests a second."""
    disk = stage.disk()
    victim = calm_on(stage, disk, READS + ["direct_write", "aio_write"])
    stage.planted(victim, "throttle", limit_io(stage, victim.cgroup, disk, "riops=10 wiops=10"))


@in_guests
def io_max_above(stage):
    """The slice above the victim is limited to 512 KiB a second."""
    disk, parent = stage.disk(), stage.cgroup(stage.slice, "tenant.slice")
    victim = calm_on(stage, disk, ["direct_read", "uring_read", "direct_write"], size=64 * KIB,
                     parent=parent)
    stage.planted(victim, "throttle", limit_io(stage, parent, disk, "rbps=524288 wbps=524288"))


@in_guests
def iocost(stage):
    """iocost is turned on with a model that is far below what the disk can do."""
    disk = stage.disk()
    victim = calm_on(stage, disk, ["direct_read", "cold_read", "sendfile", "direct_write"])
    number = devnum(disk.device)
    model = " ".join(f"{way}bps=100000000 {way}seqiops=15 {way}randiops=15" for way in "rw")
    stage.set(ROOT / "io.cost.model", f"{number} ctrl=user model=linear {model}")
    stage.set(ROOT / "io.cost.qos", f"{number} enable=1 ctrl=user min=100 max=100",
              restore=f"{number} enable=0")
    stage.planted(victim, "throttle", setting("io.cost"))


@in_guests
def writeback_throttled(stage):
    """Write-back throttling gets a target that the disk never met, and stalls a checkpoint."""
    disk = stage.disk(8, parallel=True)
    fs = stage.mount(disk, ["ext4", "xfs"])
    victim = stage.regular(fs, ["checkpoint"], 128 * KIB, period_ms=200)
    stage.regular(fs, ["direct_read"])
    # Its bursts do delay the reader a little.
    stage.may_be_blamed.append(program(victim))
    stage.calm()
    stage.set(disk.queue / "wbt_lat_usec", 500, restore=0)
    stage.planted(victim, "throttle", setting("wbt_lat_usec"))


@in_guests
def cpu_max(stage):
    """A reader of cached data is given 1% of a CPU."""
    fs = stage.mount(stage.disk())
    victim = stage.regular(fs, ["cached_read"], 4 * MIB, extent=4 * MIB, period_ms=50)
    stage.bystander(fs)
    victim.cache_file()
    stage.calm()
    stage.set(victim.cgroup.folder / "cpu.max", "1000 100000", restore="max")
    stage.planted(victim, "quota", setting("cpu.max", victim.cgroup), beneath=["runq"])
