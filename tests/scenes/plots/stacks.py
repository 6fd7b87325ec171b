# SPDX-License-Identifier: MIT
"""Device-mapper and md, between the filesystem and its disks."""
from lib.disks import RaidVolume

from scenes.players import COMMITS, MIB, READS
from scenes.plots.devices import calm_on
from scenes.rigs import Volume, load
from scenes.stage import device, in_guests, origin, program


@in_guests
def dm_delay(stage):
    """A volume holds each bio for 60 ms, over a disk that stays fast."""
    load("dm-delay")
    volume = stage.enter_context(Volume(stage.disk(), "linear {} 0"))
    victim = calm_on(stage, volume)
    volume.retarget("delay {} 0 60")
    stage.lifting.callback(volume.retarget, "linear {} 0")
    stage.planted(victim, "volume", device(volume))


@in_guests
def dm_suspended(stage):
    """A volume is suspended, and left so."""
    volume = stage.enter_context(Volume(stage.disk(), "linear {} 0"))
    victim = calm_on(stage, volume)
    volume.dmsetup("suspend", "--nolockfs")
    stage.lifting.callback(volume.dmsetup, "resume")
    stage.planted(victim, "volume", device(volume))


@in_guests
def dm_crypt(stage):
    """A bulk reader fills the queue of an encrypted volume, whose disk stays fast."""
    load("-a", "dm-crypt", "xts", "ecb", "serpent_generic")
    key = stage.random.randbytes(32).hex()
    volume = stage.enter_context(
        Volume(stage.disk(0, parallel=True), f"crypt serpent-xts-plain64 {key} 0 {{}} 0"))
    fs = stage.mount(volume, ["ext4"])
    victim = stage.regular(fs, READS, extent=4 * MIB)
    stage.bystander(fs, ["append"])
    hog = stage.player(fs, ["direct_read"], MIB, threads=8)
    stage.calm()
    hog.go()
    stage.planted(victim, "volume", device(volume), program(hog))


def mirror(stage, **behaviour):
    disks = [stage.disk(**behaviour) for _ in range(2)]
    return stage.enter_context(RaidVolume(1, disks, "--assume-clean", "--bitmap=none")), disks


@in_guests
def md_resync(stage):
    """A mirror is checked at full speed."""
    array, _ = mirror(stage, request_ms=2, mib_ms=25)
    victim = calm_on(stage, array)
    stage.set(f"/sys/block/{array.name}/md/sync_speed_min", 200_000)
    stage.set(f"/sys/block/{array.name}/md/sync_action", "check", restore="idle")
    # Writes wait in md itself for the part that is being checked.
    stage.planted(victim, "disk", origin("raid"), beneath=["volume"])


@in_guests
def md_slow_member(stage):
    """One disk of a mirror goes from 1 ms to 50."""
    array, disks = mirror(stage)
    victim = calm_on(stage, array, COMMITS + ["direct_write", "aio_write"])
    slow = stage.draw(disks)
    slow.behave(50)
    stage.planted(victim, "disk", device(slow))
