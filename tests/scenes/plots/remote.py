# SPDX-License-Identifier: MIT
"""A server or a listener answers for the filesystem."""
from lib.nfs import server_stopped
from lib.system import run

from scenes.players import MIB, SYNC_READS
from scenes.rigs import load
from scenes.stage import anywhere, in_guests, program


def calm_on_remote(stage, kinds):
    fs = stage.mount(kinds=kinds)
    victim = stage.regular(fs, [*SYNC_READS, "fsync", "direct_write"], extent=4 * MIB)
    stage.bystander(fs, ["append"])
    stage.calm()
    return fs, victim


@in_guests
def slow_nfs(stage):
    """The network to an NFS server gains 30 ms each way."""
    load("sch_netem")
    _, victim = calm_on_remote(stage, ["nfs3", "nfs4"])
    run("tc", "qdisc", "add", "dev", "lo", "root", "netem", "delay", "30ms")
    stage.lifting.callback(run, "tc", "qdisc", "del", "dev", "lo", "root")
    stage.planted(victim, "network")


@in_guests
def dead_nfs(stage):
    """The NFS server stops."""
    _, victim = calm_on_remote(stage, ["nfs3"])
    stage.lifting.enter_context(server_stopped())
    stage.planted(victim, "network")


@anywhere
def slow_fuse(stage):
    """A FUSE server takes 70 ms over each read, write and sync."""
    fs, victim = calm_on_remote(stage, ["fuse"])
    fs.server.set_delay(70)
    stage.lifting.callback(fs.server.set_delay, 0)
    stage.planted(victim, "fuse")


@in_guests
def slow_fanotify(stage):
    """A virus scanner takes 80 ms to allow each open."""
    fs = stage.mount(stage.disk())
    victim = stage.regular(fs, ["open"], extent=MIB)
    stage.bystander(fs)
    scanner = stage.player(fs.path, ["vet_opens"])
    stage.may_be_blamed.append(program(scanner))
    stage.calm()
    scanner.go()
    stage.planted(victim, "fuse")
