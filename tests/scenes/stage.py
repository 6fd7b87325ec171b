# SPDX-License-Identifier: MIT
"""What a plot is given: it builds a scene, lets it run calmly, plants a fault and says which."""
import contextlib
import os
import random
import time
from pathlib import Path

from lib.cgroups import Cgroup
from lib.filesystems import mount_new
from lib.place import IN_GUEST
from lib.system import Resource, run

from scenes.players import ANY_IO, KIB, MIB, Player
from scenes.rigs import Disk

FILESYSTEMS = ["ext4", "xfs", "btrfs"]
# Any name can have any part.
APPS = """postgres mysqld redis-server mongod etcd kafka java node nginx rsync tar restic gitlab
          influxd minio rabbitmq clickhouse dockerd vector fluent-bit php-fpm ruby borg""".split()
FILE_SIZE = 8 * MIB
PACE_MS = 25


class Stage(Resource):
    def __init__(self, name, seed, watchers, calm_seconds):
        super().__init__()
        self.random = random.Random(f"{seed}/{name}")
        self._watchers, self._calm_seconds = watchers, calm_seconds
        self._apps = self.random.sample(APPS, len(APPS))
        self.mounts, self.players, self.steady, self.faults = [], [], [], []
        self.may_be_blamed = []
        self.where = None
        self.start = self.calm_end = None
        # Faults are lifted before the players are stopped, since those may be stuck in them.
        self.lifting = contextlib.ExitStack()
        self.slice = self.cgroup(None)

    def draw(self, choices):
        return self.random.choice(choices)

    def cgroup(self, parent, name=None):
        """One that holds other cgroups."""
        made = self.enter_context(parent.child(name) if parent else Cgroup())
        if IN_GUEST:
            (made.folder / "cgroup.subtree_control").write_text("+cpu +io +memory")
        return made

    def disk(self, request_ms=1, **behaviour):
        """It behaves so from its birth, and has no better past."""
        disk = self.enter_context(Disk())
        disk.behave(request_ms, **behaviour)
        self.lifting.callback(disk.behave)
        return disk

    def mount(self, disk=None, kinds=FILESYSTEMS, **options):
        kind = self.draw(kinds)
        self._watchers.keep_hooked(kind)
        self.mounts.append(self.enter_context(mount_new(kind, disk=disk, **options)))
        return self.mounts[-1]

    def file(self, fs, size=FILE_SIZE):
        """Written, and not in the page cache."""
        path = fs / f"file{len(self.players)}"
        with open(path, "wb") as file:
            file.write(bytes(size))
            file.flush()
            if size:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return path

    def player(self, place, habits, size=4 * KIB, *, period_ms=0, threads=1, extent=FILE_SIZE,
               parent=None, twin_of=None):
        """One that waits for `go()`. `place` is a path, or a mount on which it gets a file."""
        habit = self.draw(habits)
        if not isinstance(place, Path):
            appends = habit.endswith(("append", "fsync", "fdatasync", "syncfs"))
            place = self.file(place, 0 if appends else extent)
        app = twin_of.app if twin_of else self._apps.pop()
        cgroup = twin_of.cgroup if twin_of else (parent or self.slice).child(f"{app}.service")
        self.players.append(self.enter_context(
            Player(app, cgroup, habit, place, size, extent, period_ms, threads)))
        return self.players[-1]

    def regular(self, place, habits=ANY_IO, size=None, period_ms=PACE_MS, **options):
        """One that keeps its pace from the start of the calm."""
        self.steady.append(self.player(place, habits, size or self.draw([4 * KIB, 8 * KIB]),
                                       period_ms=period_ms, **options))
        return self.steady[-1]

    def bystander(self, fs, habits=("append", "append", "direct_read", "cold_read")):
        """Light, steady and innocent; yet it often moves more bytes than the victim."""
        return self.regular(fs, habits, 64 * KIB, period_ms=200)

    def set(self, path, value, restore=None):
        """Writes a setting. With `restore`, that is written when the faults are lifted."""
        Path(path).write_text(str(value))
        if restore is not None:
            self.lifting.callback(Path(path).write_text, str(restore))

    def ask_about_the_host(self):
        self.where = {}

    def calm(self, warm_up=0):
        if self.where is None:
            self.where = {"mount": [str(fs) for fs in self.mounts]}
        for fs in self.mounts:
            run("sync", "--file-system", fs.path)
        self._watchers.wait_until_watching(self.mounts)
        for player in self.steady:
            player.go()
        time.sleep(warm_up)
        self.start = time.time()
        time.sleep(self._calm_seconds)
        self.calm_end = time.time()

    def planted(self, victim, cause, *culprits, via=(), beneath=(), from_birth=False):
        """Records the truth, as of now.

        The chain must hold `via` and `cause`, and after `cause` only what is `beneath` it. Naming
        any one of the `culprits` is right. With none, the filesystem and the cause say it all.
        """
        self.faults.append({
            "victim": victim, "cause": cause, "via": list(via), "beneath": list(beneath),
            "culprits": list(culprits), "from_birth": from_birth,
            "onset": self.start if from_birth else time.time()})


def program(player):
    return {"kind": "program", **player.who}


def device(disk):
    return {"kind": "device", "name": disk.name}


def setting(file, cgroup=None):
    return {"kind": "setting", "file": file, "cgroup": cgroup and cgroup.path}


def origin(name):
    return {"kind": "origin", "name": name}


def error(name):
    return {"kind": "error", "name": name}


def anywhere(plot):
    """Marks a plot that changes nothing but its own devices, mounts and cgroups."""
    plot.anywhere = True
    return plot


def in_guests(plot):
    plot.anywhere = False
    return plot
