# SPDX-License-Identifier: MIT
"""Too many dirty pages, or too little memory."""
import os
from pathlib import Path

from lib.system import run

from scenes.players import KIB, MIB, READS
from scenes.plots.neighbours import CROWD, crowd_out, shared_disk
from scenes.stage import device, in_guests, origin, program, setting


def limit_dirty_pages(stage, size):
    ratio = Path("/proc/sys/vm/dirty_ratio")
    stage.lifting.callback(ratio.write_text, ratio.read_text())
    stage.set("/proc/sys/vm/dirty_bytes", size)
    return setting("dirty_bytes")


def limit_memory(stage, player, file, size):
    stage.set(player.cgroup.folder / file, size, restore="max")
    return setting(file, player.cgroup)


def swap_on(stage, path):
    run("mkswap", path)
    run("swapon", path)
    stage.callback(run, "swapoff", path)


@in_guests
def dirty_limit(stage):
    """The limit on dirty pages is lowered under a writer that outruns its disk."""
    fs = stage.mount(stage.disk(), ["ext4", "xfs"])
    victim = stage.regular(fs, ["append"], 128 * KIB)
    stage.bystander(stage.mount(stage.disk()), ["direct_read", "cold_read"])
    fs.disk.behave(1, mib_ms=400)
    # At 2.5 MiB/s it is slow indeed.
    stage.may_be_blamed.append(device(fs.disk))
    stage.calm()
    stage.planted(victim, "dirty", limit_dirty_pages(stage, 16 * MIB), program(victim),
                  beneath=["disk"])


@in_guests
def dirty_neighbour(stage):
    """A neighbour dirties pages up to the limit, and a modest writer is held back with it."""
    fs = stage.mount(stage.disk(), ["ext4", "xfs"])
    victim = stage.regular(fs, ["append"], 64 * KIB)
    stage.bystander(fs, ["append"])
    hog = stage.player(fs, ["append"], 256 * KIB, threads=CROWD)
    fs.disk.behave(1, mib_ms=120)
    stage.may_be_blamed.append(limit_dirty_pages(stage, 16 * MIB))
    stage.calm()
    hog.go()
    stage.planted(victim, "dirty", program(hog), beneath=["disk"])


@in_guests
def memory_max(stage):
    """memory.max is lowered until the victim's file no longer fits in its cache."""
    fs = stage.mount(stage.disk(4, mib_ms=40))
    victim = stage.regular(fs, ["cached_read"], 512 * KIB, extent=12 * MIB, period_ms=50)
    stage.bystander(fs)
    victim.cache_file()
    stage.calm()
    stage.planted(victim, "memory", limit_memory(stage, victim, "memory.max", 5 * MIB),
                  beneath=["disk"])


@in_guests
def thrashing(stage):
    """memory.max is lowered until the victim faults its mapped file in again and again."""
    fs = stage.mount(stage.disk(2))
    victim = stage.regular(fs, ["mapped_reuse"], 64 * KIB, extent=4 * MIB, period_ms=40)
    stage.bystander(fs)
    victim.cache_file()
    stage.calm()
    stage.planted(victim, "memory", limit_memory(stage, victim, "memory.max", 2 * MIB),
                  beneath=["disk"])


@in_guests
def memory_high(stage):
    """A program that keeps growing is put over memory.high, with no swap."""
    fs = stage.mount(stage.disk())
    victim = stage.regular(fs.path, ["use_memory"], 64 * KIB, extent=256 * MIB)
    stage.bystander(fs)
    stage.ask_about_the_host()
    stage.calm()
    stage.planted(victim, "memory", limit_memory(stage, victim, "memory.high", 12 * MIB))


@in_guests
def swapping(stage):
    """memory.high pushes half of the victim's heap out to swap."""
    swap_on(stage, stage.disk(5).device)
    fs = stage.mount(stage.disk())
    victim = stage.regular(fs.path, ["use_memory"], 256 * KIB, extent=12 * MIB)
    stage.bystander(fs)
    stage.ask_about_the_host()
    stage.calm(warm_up=2)
    stage.planted(victim, "memory", limit_memory(stage, victim, "memory.high", 6 * MIB),
                  beneath=["disk"])


@in_guests
def thrashing_neighbour(stage):
    """A neighbour at its memory.max fills the disk with the pages that it has just lost."""
    fs, victim = shared_disk(stage, READS)
    hog = stage.player(fs, ["mapped_reuse"], threads=CROWD, extent=16 * MIB)
    stage.may_be_blamed.append(limit_memory(stage, hog, "memory.max", 3 * MIB))
    crowd_out(stage, victim, hog, beneath=["memory"])


@in_guests
def swapping_neighbour(stage):
    """A neighbour swaps to a file on the victim's disk."""
    fs, victim = shared_disk(stage, READS, ["ext4", "xfs"])
    with open(fs / "swap", "wb") as file:
        os.posix_fallocate(file.fileno(), 0, 128 * MIB)
    swap_on(stage, fs / "swap")
    hog = stage.player(fs.path, ["use_memory"], 64 * KIB, threads=CROWD, extent=48 * MIB)
    stage.may_be_blamed.append(limit_memory(stage, hog, "memory.max", 16 * MIB))
    stage.calm()
    hog.go()
    stage.planted(victim, "disk", program(hog), origin("swap"), beneath=["memory"])
