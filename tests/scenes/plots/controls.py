# SPDX-License-Identifier: MIT
"""Nothing is wrong, though something may look it. Any finding is false."""
from scenes.players import COMMITS, KIB, MIB, READS
from scenes.plots.devices import calm_on
from scenes.plots.limits import limit_io
from scenes.plots.remote import calm_on_remote
from scenes.stage import anywhere, in_guests


def fast_filesystem(stage):
    fs = stage.mount()
    stage.bystander(fs)
    return fs


@anywhere
def idle(stage):
    """Only the bystander does anything."""
    fast_filesystem(stage)
    stage.calm()


@anywhere
def bulk_copy(stage):
    """A copy starts on a fast disk, and delays no one."""
    fs = fast_filesystem(stage)
    stage.regular(fs, READS)
    halves = [stage.player(fs, [habit], 256 * KIB, period_ms=15)
              for habit in ("cold_read", "append")]
    stage.calm()
    for half in halves:
        half.go()


@anywhere
def cold_start(stage):
    """A program starts, and reads its files from a healthy disk."""
    fs = stage.mount(stage.disk())
    stage.bystander(fs)
    starter = stage.player(fs, ["mapped_reuse", "cached_read"], 4 * KIB, period_ms=3)
    stage.calm()
    starter.go()


@anywhere
def steady_slow_commits(stage):
    """A volume has always taken about 15 ms for an fsync."""
    calm_on(stage, stage.disk(3), COMMITS, period_ms=50)


@anywhere
def steady_slow_reads(stage):
    """A spinning disk has always taken 9 ms for a read."""
    calm_on(stage, stage.disk(9), READS, size=4 * KIB)


@anywhere
def cpu_bound_job(stage):
    """A job starts to use all of one CPU."""
    fs = fast_filesystem(stage)
    job = stage.player(fs.path, ["compute"])
    stage.calm()
    job.go()


@anywhere
def paused_container(stage):
    """A busy cgroup is frozen, as by `docker pause`."""
    fs = stage.mount(stage.disk())
    stage.bystander(fs)
    container = stage.player(fs, READS + COMMITS, period_ms=10)
    container.go()
    stage.calm()
    stage.set(container.cgroup.folder / "cgroup.freeze", 1, restore=0)


@anywhere
def missing_files(stage):
    """A program starts to look for files that are not there, as any search of a path does."""
    fs = fast_filesystem(stage)
    seeker = stage.player(fs.path, ["look_for"], period_ms=10)
    stage.calm()
    seeker.go()


@in_guests
def generous_limits(stage):
    """Limits are set, and never reached."""
    disk = stage.disk()
    tenant = calm_on(stage, disk, READS)
    limit_io(stage, tenant.cgroup, disk, "riops=5000 wiops=5000")
    stage.set(tenant.cgroup.folder / "memory.max", 512 * MIB)
    stage.set(tenant.cgroup.folder / "cpu.max", "150000 100000")


@in_guests
def healthy_nfs(stage):
    """An NFS server answers promptly."""
    calm_on_remote(stage, ["nfs3", "nfs4"])
