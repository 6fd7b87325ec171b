# SPDX-License-Identifier: MIT
"""The daemon's CPU time and memory at 1 and 10 times each load. Prints JSON."""
import contextlib
import json
import os
import resource
import subprocess
import sys
import time

from footprint import cpu_ns
from lib.cgroups import Cgroup
from lib.daemon import Daemon
from lib.filesystems import mount_new
from lib.mount_calls import BIND, mount_by_old_api, unmount
from lib.namespaces import bind_many, private_mounts
from lib.place import BIN
from lib.system import Resource, new_folder, remove_scratch, wait_for
from lib.workload import Workload

SECONDS = 15


class Pods(Resource):
    """See pods.c. `finish()` returns its counts."""

    def __init__(self, fs, pods, jobs_a_second):
        super().__init__()
        self.cgroup = self.enter_context(Cgroup())
        self.process = self.enter_context(subprocess.Popen(
            [BIN / "bench_pods", fs / "pods", self.cgroup.folder, str(pods), str(jobs_a_second)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE))

    def finish(self):
        return json.loads(self.process.communicate()[0])


def anonymous_bytes(pid):
    with open(f"/proc/{pid}/status") as status:
        return int(status.read().partition("RssAnon:")[2].split()[0]) * 1024


def cost_of(daemon, each, step=lambda: None):
    """The step is taken once a second."""
    time.sleep(3)
    before = cpu_ns(daemon.pid)
    for _ in range(SECONDS):
        step()
        time.sleep(1)
    return {"cpu_ms": (cpu_ns(daemon.pid) - before) / 1e6 / SECONDS, "each": each,
            "mib": anonymous_bytes(daemon.pid) / 2**20}


def with_pods(fs, pods=0, jobs=0, config=""):
    with Daemon(config=config) as daemon, Pods(fs, pods, jobs) as load:
        cost = cost_of(daemon, "second")
        made = load.finish()["writes"]
        daemon.settle()
        where = {**fs.where, "op": "write"}
        assert daemon.row("fs.latency", where=where, window="total")["count"] == made
        return cost


def with_patterns(fs, count):
    patterns = (f"g{i} = /*/kubepods-pod{i:08x}_*.service name{i}*\n" for i in range(count // 2))
    return with_pods(fs, 300, 10, "[apps]\n" + "".join(patterns))


def with_mounts(fs, count):
    def change():
        if not os.path.ismount(point):
            mount_by_old_api(fs, point, flags=BIND)
        else:
            unmount(point)

    point = new_folder()
    with private_mounts():
        bind_many(fs, count)
        with Daemon() as daemon:
            return cost_of(daemon, "change", change)


def with_stuck_tasks(fs, count):
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    with (Daemon() as daemon,
          Workload(fs, "pwrite:1:1", threads=count, file_size=0, unpinned=True) as crowd,
          fs.frozen()):
        crowd.go()
        wait_for(lambda: daemon.row("fs.stuck", where=fs.where, window=1)["value"] == count)
        return cost_of(daemon, "second")


LOADS = {
    "lasting cgroups": (200, with_pods),
    "new names and cgroups a second": (30, lambda fs, count: with_pods(fs, jobs=count)),
    "patterns in [apps]": (408, with_patterns),
    "bind mounts": (800, with_mounts),
    "stuck tasks": (450, with_stuck_tasks),
}


def measure(size, load):
    with mount_new("ext4") as fs:
        return {"size": size, **load(fs, size)}


@contextlib.contextmanager
def scratch_removed():
    os.environ["PATH"] += ":/usr/sbin"
    try:
        yield
    finally:
        remove_scratch()


if __name__ == "__main__":
    with scratch_removed():
        print(json.dumps({name: [measure(size * times, load) for times in (1, 10)]
                          for name, (size, load) in LOADS.items()
                          if name in sys.argv or not sys.argv[1:]}))
