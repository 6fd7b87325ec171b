# SPDX-License-Identifier: MIT
"""The programs of a scene, and what each measured of itself. The habits are in tools/habits.c."""
import subprocess
import time
from typing import NamedTuple

from lib.place import BIN, PATIENCE
from lib.system import Resource, run

KIB, MIB = 1 << 10, 1 << 20

SYNC_READS = ["direct_read", "cold_read", "mapped_read", "sendfile"]
READS = [*SYNC_READS, "aio_read", "uring_read"]
COMMITS = ["fsync", "fdatasync", "dsync_append"]
WRITES = [*COMMITS, "syncfs", "msync", "direct_write", "aio_write", "uring_write"]
ANY_IO = READS + WRITES


class Figures(NamedTuple):
    turns: int
    failures: int
    mean_ms: float
    worst_ms: float  # the highest mean of a quarter of a second


class Player(Resource):
    """Repeats its habit on `path` from `go()` on. `who` is what the daemon should call it."""

    def __init__(self, app, cgroup, habit, path, size, extent, period_ms, threads):
        super().__init__()
        self.app, self.cgroup, self.habit, self.path = app, cgroup, habit, path
        self.who = {"cgroup": cgroup.path, "app": app}
        self.started, self._slots = False, []
        self.process = self.spawn(
            BIN / "player", app, cgroup.folder, habit, path,
            *map(str, (size, extent, period_ms, threads)),
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        with self.building():
            assert self.process.stdout.readline() == "ready\n", f"{habit} did not start"

    def cache_file(self):
        """Reads its file into the page cache, at its cgroup's expense."""
        run("sh", "-c", 'echo 0 >"$1" && exec cat "$2" >/dev/null', "-",
            self.cgroup.folder / "cgroup.procs", self.path)

    def go(self):
        self.started = True
        print(file=self.process.stdin, flush=True)

    def stop(self):
        self.process.stdin.close()

    def collect(self):
        to_wall = time.time() - time.monotonic()
        assert self.process.wait(PATIENCE) == 0, f"{self.habit} failed"
        for line in self.process.stdout:
            start, turns, failures, spent = map(int, line.split())
            self._slots.append((start / 1e9 + to_wall, turns, failures, spent / 1e6))

    def figures(self, start, end):
        """Of the turns that began in that span."""
        slots = [slot[1:] for slot in self._slots if start <= slot[0] < end]
        turns, failures, spent = map(sum, zip((0, 0, 0), *slots))
        return Figures(turns, failures, round(spent / max(turns, 1), 2),
                       round(max((ms / count for count, _, ms in slots), default=0), 2))
